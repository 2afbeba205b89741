# shellcheck shell=bash disable=SC2034
# What the images, the demo and the end-to-end suite are made of. docs/contributing/development.md explains
# the settings that the environment can override.

# Each has an image of its own.
OPERATOR_BINARIES=(cluster-controller manager-controller schema-controller node-controller monitoring-controller node-daemon
  node-sidecar)

LOCAL_REGISTRY=localhost/scylla-operator
REGISTRY=${REGISTRY:-$LOCAL_REGISTRY}
REGISTRY=${REGISTRY%/}
TAG=${TAG:-$(sed -n 's/^appVersion: "\(.*\)"$/\1/p' "$ROOT/charts/scylla-operator/Chart.yaml")}
DIST=$ROOT/dist

DEMO_CLUSTER=scylla-demo
E2E_CLUSTER=scylla-e2e
CHAOS_CLUSTER=scylla-chaos
TEST_IMAGES=$TARGET/test-images
TEST_TAG=dev
# The last release: the suite upgrades from it, and its images have this tag.
export LAST_RELEASE=887e725
# The same binaries again, for a test to upgrade to.
export NEXT_TEST_TAG=next

STAND_INS=localhost/stand-ins
export STAND_IN_PROVISIONER=$STAND_INS/provisioner:dev

export IMAGES=${IMAGES:-stand-in}
case $IMAGES in
  real) images_from=docker.io/scylladb patience=600 manager_timeout=30 ;;
  stand-in) images_from=$STAND_INS patience=180 manager_timeout=5 ;;
  *) die "IMAGES=$IMAGES: choose real or stand-in" ;;
esac

# The repository is a prefix, as in the chart.
MANAGER_REPOSITORY=${MANAGER_REPOSITORY:-$images_from}
MANAGER_VERSION=${MANAGER_VERSION:-3.12.0}
# Any image whose entrypoint is rclone. It serves S3 to the real agents.
S3_IMAGE=${S3_IMAGE:-docker.io/rclone/rclone:1.71}
# Where the operator finds Manager.
MANAGER_SERVICE=${MANAGER_SERVICE:-scylla-manager}

# The suite reads these too.
export OPERATOR_NAMESPACE=${OPERATOR_NAMESPACE:-scylla-operator}
export OPERATOR_RELEASE=scylla-operator
export MANAGER_NAMESPACE=${MANAGER_NAMESPACE:-scylla-manager}
export RESYNC_SECONDS=${RESYNC_SECONDS:-2}
export MANAGER_TIMEOUT_SECONDS=${MANAGER_TIMEOUT_SECONDS:-$manager_timeout}
export SCYLLA_REPOSITORY=${SCYLLA_REPOSITORY:-$images_from/scylla}
export SCYLLA_VERSION=${SCYLLA_VERSION:-2026.1.3}
export SCYLLA_NEXT_PATCH=${SCYLLA_NEXT_PATCH:-2026.1.4}
export SCYLLA_NEXT_MINOR=${SCYLLA_NEXT_MINOR:-2026.2.0}
export SCYLLA_OLD_VERSION=2025.1.9
export AGENT_REPOSITORY=${AGENT_REPOSITORY:-$images_from/scylla-manager-agent}
export AGENT_VERSION=${AGENT_VERSION:-$MANAGER_VERSION}
export MEMBER_CPU=${MEMBER_CPU:-1}
export MEMBER_MEMORY=${MEMBER_MEMORY:-1Gi}
export PATIENCE=${PATIENCE:-$patience}

# Many members share one small machine: few tokens, tablets and I/O slots, and long timeouts.
small_member=(
  --disable-version-check --num-tokens=4 --tablets-initial-scale-factor=1
  --max-networking-io-control-blocks=1000 --commitlog-use-o-dsync=0 --unsafe-bypass-fsync=1
  --ring-delay-ms=0 --skip-wait-for-gossip-to-settle=0 --direct-failure-detector-ping-timeout-in-ms=10000
  --request-timeout-in-ms=30000 --range-request-timeout-in-ms=30000 --write-request-timeout-in-ms=30000
)
export SCYLLA_ARGS=${SCYLLA_ARGS:-${small_member[*]}}
# The agents' settings for e2e/real/s3.yaml.
export AGENT_STORAGE="s3: {provider: Other, endpoint: 'http://s3.$MANAGER_NAMESPACE.svc:9000', region: test, \
access_key_id: test-key, secret_access_key: test-secret}"

# Where the suite keeps the evidence from the cluster $1.
artifacts_of() { if [ "$1" = $E2E_CLUSTER ]; then echo "$TARGET/e2e"; else echo "$TARGET/e2e-$1"; fi; }

# plain_manifests CHART HELM_FLAG...: the operator and its namespace, for kubectl.
plain_manifests() {
  printf '%s\n' 'apiVersion: v1' 'kind: Namespace' 'metadata:' '  name: scylla-operator'
  helm template scylla-operator "$@" --namespace scylla-operator | sed '/^# Source:/d; /^$/d'
}

cluster() { "$ROOT/hack/cluster" "$@"; }
