# shellcheck shell=bash disable=SC2034
# What the images, the demo and the end-to-end suite are made of. docs/development.md explains
# the settings that the environment can override.

# Each has an image of its own.
OPERATOR_BINARIES=(cluster-controller manager-controller node-sidecar)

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
# The same binaries again, for a test to upgrade to.
export NEXT_TEST_TAG=next

STAND_INS=localhost/stand-ins
STAND_IN_SCYLLA_VERSION=2026.1.3
export STAND_IN_NEXT_PATCH=2026.1.4
export STAND_IN_NEXT_MINOR=2026.2.0
export STAND_IN_OLD_VERSION=2025.1.9
STAND_IN_AGENT_VERSION=3.10.1
STAND_IN_MANAGER_VERSION=3.10.1

# The repository is a prefix, as in the chart.
MANAGER_REPOSITORY=${MANAGER_REPOSITORY:-$STAND_INS}
MANAGER_VERSION=${MANAGER_VERSION:-$STAND_IN_MANAGER_VERSION}

# The suite reads these too.
export OPERATOR_NAMESPACE=${OPERATOR_NAMESPACE:-scylla-operator}
export OPERATOR_RELEASE=scylla-operator
export MANAGER_NAMESPACE=${MANAGER_NAMESPACE:-scylla-manager}
export RESYNC_SECONDS=${RESYNC_SECONDS:-2}
export MANAGER_TIMEOUT_SECONDS=${MANAGER_TIMEOUT_SECONDS:-5}
export SCYLLA_REPOSITORY=${SCYLLA_REPOSITORY:-$STAND_INS/scylla}
export SCYLLA_VERSION=${SCYLLA_VERSION:-$STAND_IN_SCYLLA_VERSION}
export AGENT_REPOSITORY=${AGENT_REPOSITORY:-$STAND_INS/scylla-manager-agent}
export AGENT_VERSION=${AGENT_VERSION:-$STAND_IN_AGENT_VERSION}
export MEMBER_CPU=${MEMBER_CPU:-1}
export MEMBER_MEMORY=${MEMBER_MEMORY:-1Gi}
export PATIENCE=${PATIENCE:-180}

# Where the suite keeps the evidence from the cluster $1.
artifacts_of() { if [ "$1" = $E2E_CLUSTER ]; then echo "$TARGET/e2e"; else echo "$TARGET/e2e-$1"; fi; }

# plain_manifests CHART HELM_FLAG...: the operator and its namespace, for kubectl.
plain_manifests() {
  printf '%s\n' 'apiVersion: v1' 'kind: Namespace' 'metadata:' '  name: scylla-operator'
  helm template scylla-operator "$@" --namespace scylla-operator | sed '/^# Source:/d; /^$/d'
}

cluster() { "$ROOT/hack/cluster" "$@"; }
