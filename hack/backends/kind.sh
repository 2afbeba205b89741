# shellcheck shell=bash
# The back end for hack/cluster that runs each node as a Docker container, by kind.

KIND_NODE_IMAGE=${KIND_NODE_IMAGE:-kindest/node:v1.34.0}
CONTROL_PLANE=$CLUSTER-control-plane
API_MANIFEST=/etc/kubernetes/manifests/kube-apiserver.yaml
PARKED_API_MANIFEST=/etc/kubernetes/kube-apiserver.parked

backend_check() { docker_answers || die "kind needs a Docker engine, and 'docker info' reaches none"; }

kind_config() {
  cat <<YAML
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
networking: {ipFamily: $(if has_ipv6; then echo dual; else echo ipv4; fi)}
nodes:
  - role: control-plane
    extraMounts:
      - {hostPath: "$ROOT/hack/backends/audit-policy.yaml", containerPath: /etc/audit-policy.yaml, readOnly: true}
    kubeadmConfigPatches:
      - |
        kind: ClusterConfiguration
        apiServer:
          extraArgs:
            enable-admission-plugins: NodeRestriction,OwnerReferencesPermissionEnforcement
            audit-policy-file: /etc/audit-policy.yaml
            audit-log-path: /var/log/audit/writes.log
            audit-log-maxsize: "2000"
          extraVolumes:
            - {name: audit-policy, hostPath: /etc/audit-policy.yaml, mountPath: /etc/audit-policy.yaml, pathType: File, readOnly: true}
            - {name: audit-log, hostPath: /var/log/audit, mountPath: /var/log/audit, pathType: DirectoryOrCreate}
YAML
  for ((n = 0; n < $1; n++)); do
    echo "  - {role: worker, labels: {topology.kubernetes.io/zone: zone-$((n % 3 + 1))}}"
  done
}

# Each node's kubelet, containerd and kube-proxy take some. Without them, Pods fail with "too many open files".
# The limit is that of Docker's kernel, which on macOS is not this machine's.
check_inotify() {
  local needed=$((64 * ($1 + 1))) allowed
  allowed=$(docker run --rm --entrypoint cat "$KIND_NODE_IMAGE" /proc/sys/fs/inotify/max_user_instances)
  [ "$allowed" -ge $needed ] ||
    die "$(($1 + 1)) kind nodes need $needed inotify instances, and Docker's kernel allows $allowed. Raise it with:
  sudo sysctl fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288
On macOS, run that in Docker's virtual machine."
}

backend_create() {
  check_inotify "$1"
  kind_config "$1" >"$STATE/kind.yaml"
  kind create cluster --name "$CLUSTER" --image "$KIND_NODE_IMAGE" --config "$STATE/kind.yaml" \
    --kubeconfig "$KUBECONFIG" >&2
  # The tests' own provisioner supplies the default class on both back ends.
  kubectl delete storageclass standard >/dev/null
}

backend_delete() { kind delete cluster --name "$CLUSTER" --kubeconfig "$KUBECONFIG"; }

backend_run() { "$@"; }

backend_nodes() { kind get nodes --name "$CLUSTER" | sort | grep -vxF "$CONTROL_PLANE" || true; }

backend_node_runs() { [ "$(docker inspect --format '{{.State.Running}}' "$1")" = true ]; }

backend_on_node() { docker exec --interactive "$@"; }

backend_stop_node() { ! backend_node_runs "$1" || docker kill "$1" >/dev/null; }

backend_start_node() { docker start "$1" >/dev/null; }

# The kubelet runs the API server for as long as its manifest is in place.
move_on_control_plane() { docker exec "$CONTROL_PLANE" sh -c "[ ! -e $1 ] || mv $1 $2"; }

backend_stop_api() { move_on_control_plane $API_MANIFEST $PARKED_API_MANIFEST; }

backend_start_api() { move_on_control_plane $PARKED_API_MANIFEST $API_MANIFEST; }

backend_audit_log() { docker exec "$CONTROL_PLANE" cat /var/log/audit/writes.log; }

backend_save_logs() { kind export logs --name "$CLUSTER" "$1" >/dev/null; }

backend_link() { die "only local clusters can be linked: set BACKEND=local"; }
