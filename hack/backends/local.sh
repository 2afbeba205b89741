# shellcheck shell=bash
# The back end for hack/cluster that runs Kubernetes' own binaries in Linux namespaces.
#
# The control plane and each node have a network namespace. A bridge in the control plane's joins
# them, and nothing joins it to the machine's network, so every cluster can use the same addresses.

source "$ROOT/hack/lib/archive.sh"
source "$ROOT/hack/backends/local-control-plane.sh"
source "$ROOT/hack/backends/local-node.sh"

# per_family IPV4 IPV6
per_family() { if has_ipv6; then echo "$1,$2"; else echo "$1"; fi; }

# No proxy can be reached from inside.
without_proxy=(env -u HTTP_PROXY -u HTTPS_PROXY -u ALL_PROXY -u http_proxy -u https_proxy -u all_proxy)

backend_check() {
  is_linux || die "without Docker the cluster needs Linux, and this is $(uname -s). Start a Docker engine."
  is_root || die "without Docker the cluster needs root, for namespaces, mounts and cgroups.
Run this as root, or start a Docker engine that you may use."
}

# A dot can't occur in a cluster's name, so two clusters never share a namespace or a cgroup.
scoped() { echo "$CLUSTER.$1"; }

network_exists() { [ -e "/run/netns/$(scoped "$1")" ]; }

# in_network HOST COMMAND...
# Unlike `ip netns exec`, nsenter keeps the caller's mounts, so nodes can be started from inside.
in_network() { nsenter --net="/run/netns/$(scoped "$1")" "${without_proxy[@]}" "${@:2}"; }

create_network() {
  ip netns add "$(scoped "$1")"
  in_network "$1" ip link set lo up
  in_network "$1" tee /proc/sys/net/ipv4/ip_forward <<<1 >/dev/null
  if has_ipv6; then
    in_network "$1" tee /proc/sys/net/ipv6/conf/all/forwarding <<<1 >/dev/null
    in_network "$1" tee /proc/sys/net/ipv6/conf/{all,default}/accept_dad <<<0 >/dev/null
  fi
}

delete_network() { ! network_exists "$1" || ip netns delete "$(scoped "$1")"; }

# start_daemon HOST NAME COMMAND...
start_daemon() {
  local host=$1 name=$2
  shift 2
  # shellcheck disable=SC2016 # The inner shell expands these.
  in_network "$host" setsid --fork sh -c 'echo $$ >"$0"; exec "$@"' "$STATE/pids/$name" "$@" \
    </dev/null >>"$STATE/logs/$name.log" 2>&1
  wait_until "$name runs (log: $STATE/logs/$name.log)" daemon_runs "$host" "$name"
}

# daemon_runs HOST NAME. A process ID may have been reused, but not inside our network namespace.
daemon_runs() {
  [ -s "$STATE/pids/$2" ] && [ "/proc/$(cat "$STATE/pids/$2")/ns/net" -ef "/run/netns/$(scoped "$1")" ]
}

daemon_is_gone() { ! daemon_runs "$@"; }

# stop_daemon HOST NAME
stop_daemon() {
  if daemon_runs "$@"; then kill -KILL "$(cat "$STATE/pids/$2")"; fi
  wait_until "$2 has stopped" daemon_is_gone "$@"
  rm -f "$STATE/pids/$2"
}

backend_create() {
  mkdir -p "$STATE"/{logs,pids,nodes}
  pack_pause_image
  start_control_plane
  for ((added = ${FIRST_NODE:-1}; added < ${FIRST_NODE:-1} + $1; added++)); do
    write_node_config "node-$added"
    backend_start_node "node-$added"
  done
}

backend_delete() {
  for node in $(backend_nodes); do backend_stop_node "$node"; done
  stop_control_plane
}

backend_run() {
  network_exists control-plane ||
    die "the cluster $CLUSTER did not outlive a reboot. Remove it with: CLUSTER=$CLUSTER hack/cluster down"
  in_network control-plane "$@"
}

# A veth pair joins the two control planes, so there is still no way out of the two. Services stay apart.
backend_link() {
  local other=$1 node
  [ -d "$CLUSTERS/$other/nodes" ] || die "there is no local cluster named $other"
  in_network control-plane ip link delete other 2>/dev/null || true
  in_network control-plane ip link add other type veth peer name other netns "$other.control-plane"
  in_network control-plane sh -c 'ip address add 10.201.0.1/30 dev other && ip link set other up'
  CLUSTER=$other in_network control-plane sh -c 'ip address add 10.201.0.2/30 dev other && ip link set other up'
  for node in $(STATE=$CLUSTERS/$other backend_nodes); do
    in_network control-plane ip route add "10.244.${node#node-}.0/24" via 10.201.0.2
  done
  for node in $(backend_nodes); do
    CLUSTER=$other in_network control-plane ip route add "10.244.${node#node-}.0/24" via 10.201.0.1
  done
  sed 's|127.0.0.1:6443"|10.201.0.2:6443", tls-server-name: kubernetes.default.svc|' "$CLUSTERS/$other/kubeconfig"
}

backend_audit_log() { cat "$STATE/logs/audit.log"; }

backend_save_logs() {
  cp "$STATE"/logs/*.log "$1"
  for node in $(backend_nodes); do
    [ ! -d "$STATE/nodes/$node/log/pods" ] || cp -R "$STATE/nodes/$node/log/pods" "$1/$node"
  done
}
