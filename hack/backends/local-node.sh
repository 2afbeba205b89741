# shellcheck shell=bash
# The local back end's nodes, seen from outside. Node N has the address 10.200.0.(10 + N), and its
# Pods have 10.244.N.0/24; in IPv6, fd00:200::(10 + N) and fd00:244:N::/64.
# local-node-init is what runs inside.

PAUSE_IMAGE=localhost/pause:local

pack_pause_image() {
  mkdir -p "$STATE/pause"
  cp "$(command -v busybox)" "$STATE/pause/busybox"
  pack_image "$STATE/pause.tar" "$STATE/pause" 65535:65535 '["/busybox", "sleep", "inf"]' $PAUSE_IMAGE
}

cni_folder() {
  for folder in /usr/lib/cni /usr/libexec/cni /opt/cni/bin; do
    [ ! -x $folder/ptp ] || break
  done
  echo "$folder"
}

write_node_config() {
  local node=$1 number=${1#node-} home=$STATE/nodes/$1
  mkdir -p "$home"/{cni,containerd,disk,kubelet,log}
  cat >"$home/containerd.toml" <<TOML
version = 2
root = "$home/containerd"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE_IMAGE"
# These three let it run inside a container or a small VM, where root lacks some powers.
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "$(cni_folder)"
conf_dir = "$home/cni"
TOML
  # Without the tuning, each Pod would spend a second or two on checking that its IPv6 address is free.
  jq -n --arg subnets "$(per_family "10.244.$number.0/24" "fd00:244:$number::/64")" \
    --arg defaults "$(per_family 0.0.0.0/0 ::/0)" '{
    cniVersion: "0.4.0",
    name: "pods",
    plugins: [
      {type: "loopback"},
      (select($defaults | contains(":")) | {type: "tuning", sysctl: {"net.ipv6.conf.default.accept_dad": "0"}}),
      {
        type: "ptp",
        ipam: {
          type: "host-local",
          ranges: ($subnets / "," | map([{subnet: .}])),
          routes: ($defaults / "," | map({dst: .})),
          dataDir: "/run/cni"
        }
      }
    ]
  }' >"$home/cni/pods.conflist"
  cat >"$home/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# Only the cluster's own network reaches the kubelet.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
clusterDomain: cluster.local
clusterDNS: [$CONTROL_PLANE_IP]
resolvConf: ""
cgroupDriver: cgroupfs
cgroupRoot: /$(scoped "$node")
oomScoreAdj: 0
failSwapOn: false
# The disk is the machine's, and a loaded image can't be pulled again: never evict or collect.
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
YAML
}

# One folder under cgroup v2, and one for each controller under v1.
cgroup_hierarchies() {
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    echo /sys/fs/cgroup
  else
    find /sys/fs/cgroup -mindepth 2 -maxdepth 2 -name cgroup.procs -printf '%h\n'
  fi
}

create_cgroups() {
  local hierarchy group
  for hierarchy in $(cgroup_hierarchies); do
    group=$hierarchy/$(scoped "$1")
    mkdir -p "$group"
    # A v1 cpuset starts with no CPU and no memory, and takes no process until it has some.
    if [ -e "$hierarchy/cpuset.cpus" ]; then
      cat "$hierarchy/cpuset.cpus" >"$group/cpuset.cpus"
      cat "$hierarchy/cpuset.mems" >"$group/cpuset.mems"
    fi
  done
}

# Fails while any process of the node is left.
delete_cgroups() {
  local hierarchy group
  for hierarchy in $(cgroup_hierarchies); do
    group=$hierarchy/$(scoped "$1")
    [ ! -d "$group" ] || find "$group" -type d -delete || return
  done
}

connect_node() {
  local node=$1 number=${1#node-} address=$2 ipv6=$3
  create_network "$node"
  # A fixed MAC address keeps the neighbours' caches right when the node restarts.
  in_network control-plane ip -batch - <<IP
link add $node type veth peer name eth0 address 02:00:00:00:00:$(printf %02x "$number") netns $(scoped "$node")
link set $node master nodes up
route replace 10.244.$number.0/24 via $address
IP
  in_network "$node" ip -batch - <<IP
address add $address/24 dev eth0
link set eth0 up
route add default via $CONTROL_PLANE_IP
IP
  has_ipv6 || return 0
  in_network control-plane ip route replace "fd00:244:$number::/64" via "$ipv6"
  in_network "$node" ip -batch - <<IP
address add $ipv6/64 dev eth0
route add ::/0 via $CONTROL_PLANE_IPV6
IP
}

# Only nodes run kube-proxy, so the API server reaches webhooks' Services through the first that is on.
# The route is for its own packets alone: one that a node sends here must not go back.
route_to_services() {
  local node
  for node in $(backend_nodes); do
    network_exists "$node" || continue
    in_network control-plane ip route replace "$SERVICE_NETWORK" via "10.200.0.$((10 + ${node#node-}))" table "$SERVICE_TABLE"
    return
  done
}

backend_nodes() { [ ! -d "$STATE/nodes" ] || ls -v "$STATE/nodes"; }

backend_node_runs() { daemon_runs "$1" "$1"; }

backend_on_node() {
  local pid
  pid=$(cat "$STATE/pids/$1")
  nsenter --target "$pid" --mount --net --uts --pid="/proc/$pid/ns/pid_for_children" "${@:2}"
}

backend_start_node() {
  local node=$1 number=${1#node-}
  local address=10.200.0.$((10 + number)) ipv6=fd00:200::$((10 + number))
  backend_stop_node "$node" # What a crash left.
  create_cgroups "$node"
  connect_node "$node" "$address" "$ipv6"
  route_to_services
  start_daemon "$node" "$node" unshare --mount --uts --pid --mount-proc --fork --kill-child \
    "$ROOT/hack/backends/local-node-init" "$node" "$(per_family "$address" "$ipv6")" \
    "$(per_family 10.244.0.0/16 fd00:244::/32)" "zone-$(((number - 1) % 3 + 1))"
}

network_is_idle() { ! network_exists "$1" || [ -z "$(ip netns pids "$(scoped "$1")")" ]; }

backend_stop_node() {
  stop_daemon "$1" "$1"
  wait_until "the processes of $1 are gone" network_is_idle "$1"
  wait_until "the containers of $1 are gone" delete_cgroups "$1"
  in_network control-plane ip link delete "$1" 2>/dev/null || true
  delete_network "$1"
  ! network_exists control-plane || route_to_services
}
