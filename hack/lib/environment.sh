# shellcheck shell=bash
# What the demo and the suite share: a cluster with images, volumes, the operator and Manager.

kubectl_in_cluster() { cluster run kubectl "$@"; }

# scylla_values NAME MEMBERS: the values of the chart `scylla` for a small cluster with a backup.
scylla_values() {
  cat <<YAML
fullnameOverride: $1
scyllaImage: {repository: "$SCYLLA_REPOSITORY", tag: "$SCYLLA_VERSION"}
agentImage: {repository: "$AGENT_REPOSITORY", tag: "$AGENT_VERSION"}
developerMode: true
scyllaArgs: "$SCYLLA_ARGS"
backups:
  # Without a start date, the first run is at once.
  - {name: hourly, interval: 1h, location: ["${BACKUP_LOCATION:-s3:backups}"]}
datacenter: dc
racks:
  - name: a
    members: $2
    storage: {capacity: 1Gi}
    resources:
      requests: {cpu: 10m, memory: 32Mi}
      limits: {cpu: "$MEMBER_CPU", memory: "$MEMBER_MEMORY"}
YAML
}

# install_beside_manager FILE: applies a file of e2e/real, with the settings filled in.
install_beside_manager() {
  sed "s|S3_IMAGE|$S3_IMAGE|; s|STAND_IN_MANAGER|$STAND_INS/scylla-manager:$MANAGER_VERSION|" "$ROOT/e2e/real/$1" |
    kubectl_in_cluster apply --namespace "$MANAGER_NAMESPACE" --filename - >/dev/null
}

# give_agents_storage NAMESPACE
give_agents_storage() {
  kubectl_in_cluster create secret generic scylla-agent-config-secret --dry-run=client --output yaml \
    --from-literal "scylla-manager-agent.yaml=$AGENT_STORAGE" |
    kubectl_in_cluster apply --namespace "$1" --filename - >/dev/null
}

install_operator() {
  step "Installing the volume provisioner"
  kubectl_in_cluster apply --filename "$ROOT/e2e/stand-ins/provisioner.yaml" >/dev/null
  step "Installing the operator's chart in the namespace $OPERATOR_NAMESPACE"
  "$ROOT/hack/install-operator"
}

# Starts or reuses the cluster CLUSTER. It comes first, so that missing rights or tools show at once.
prepare_environment() {
  local restarted=--all deployment
  [ "$IMAGES" = stand-in ] || restarted=--selector=app=manager-proxy
  cluster up "${NODES:-3}"
  "$ROOT/hack/test-images"

  step "Loading images"
  # shellcheck disable=SC2086 # EXTRA_ARCHIVES is a list of files.
  cluster load "$TEST_IMAGES"/*.tar ${EXTRA_ARCHIVES:-}

  # On a reused cluster these would go on running their old images.
  kubectl_in_cluster delete pods --namespace local-provisioner --all >/dev/null
  kubectl_in_cluster delete pods --namespace "$OPERATOR_NAMESPACE" --all >/dev/null
  kubectl_in_cluster delete pods --namespace "$MANAGER_NAMESPACE" "$restarted" >/dev/null

  install_operator
  step "Installing Scylla Manager's chart in the namespace $MANAGER_NAMESPACE"
  "$ROOT/hack/install-manager"
  give_agents_storage "$MANAGER_NAMESPACE"
  [ "$IMAGES" = stand-in ] || install_beside_manager s3.yaml
  [ "$MANAGER_SERVICE" = scylla-manager ] || install_beside_manager manager-proxy.yaml
  kubectl_in_cluster rollout status daemonset/provisioner --namespace local-provisioner \
    --timeout "${PATIENCE}s" >/dev/null
  for deployment in $(kubectl_in_cluster get deployments --namespace "$MANAGER_NAMESPACE" --output name); do
    kubectl_in_cluster rollout status "$deployment" --namespace "$MANAGER_NAMESPACE" --timeout "${PATIENCE}s" >/dev/null
  done
}
