# shellcheck shell=bash
# The local back end's control plane: etcd, Kubernetes' three servers, and DNS.

CONTROL_PLANE_IP=10.200.0.1
CONTROL_PLANE_IPV6=fd00:200::1
SERVICE_NETWORK=10.96.0.0/16
SERVICE_NETWORK_IPV6=fd00:96::/112
SERVICE_TABLE=96
API_SERVICE_IP=10.96.0.1
PKI=$STATE/pki

# certificate NAME SUBJECT OPENSSL_FLAG...
certificate() {
  local output
  output=$(openssl req -x509 -nodes -days 365 -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
    -keyout "$PKI/$1.key" -out "$PKI/$1.crt" -subj "$2" "${@:3}" 2>&1) || die "openssl failed: $output"
}

write_credentials() {
  local signed=(-CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" -addext basicConstraints=CA:FALSE)
  mkdir -p "$PKI"
  certificate ca "/CN=$CLUSTER"
  certificate tokens /CN=service-account-tokens
  certificate admin /O=system:masters/CN=admin "${signed[@]}"
  certificate api /CN=kube-apiserver "${signed[@]}" \
    -addext "subjectAltName=IP:127.0.0.1,IP:$CONTROL_PLANE_IP,IP:$API_SERVICE_IP,DNS:kubernetes.default.svc"
  # Outside `hack/cluster run`, a private address might be someone else's machine.
  cat >"$KUBECONFIG" <<YAML
apiVersion: v1
kind: Config
current-context: "$CLUSTER"
contexts:
  - name: "$CLUSTER"
    context: {cluster: local, user: admin}
clusters:
  - name: local
    cluster: {server: "https://127.0.0.1:6443", certificate-authority: "$PKI/ca.crt"}
users:
  - name: admin
    user: {client-certificate: "$PKI/admin.crt", client-key: "$PKI/admin.key"}
YAML
  sed "s/127.0.0.1:6443/$CONTROL_PLANE_IP:6443/" "$KUBECONFIG" >"$PKI/nodes.kubeconfig"
  chmod 600 "$KUBECONFIG" "$PKI/nodes.kubeconfig"
}

backend_start_api() {
  backend_run true # Explains itself if the cluster's network is gone.
  ! daemon_runs control-plane kube-apiserver || return 0
  # The size estimate needs a call that conda-forge's etcd lacks, and would fill the log.
  start_daemon control-plane kube-apiserver kube-apiserver \
    --etcd-servers http://127.0.0.1:2379 \
    --advertise-address $CONTROL_PLANE_IP \
    --service-cluster-ip-range "$(per_family $SERVICE_NETWORK $SERVICE_NETWORK_IPV6)" \
    --tls-cert-file "$PKI/api.crt" --tls-private-key-file "$PKI/api.key" \
    --client-ca-file "$PKI/ca.crt" \
    --authorization-mode RBAC \
    --enable-admission-plugins OwnerReferencesPermissionEnforcement \
    --allow-privileged \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file "$PKI/tokens.crt" --service-account-signing-key-file "$PKI/tokens.key" \
    --kubelet-preferred-address-types InternalIP \
    --audit-policy-file "$ROOT/hack/backends/audit-policy.yaml" \
    --audit-log-path "$STATE/logs/audit.log" --audit-log-maxsize 2000 \
    --feature-gates SizeBasedListCostEstimate=false
}

backend_stop_api() { stop_daemon control-plane kube-apiserver; }

start_dns() {
  cat >"$STATE/Corefile" <<CONF
. {
  kubernetes cluster.local in-addr.arpa {
    kubeconfig "$KUBECONFIG" $CLUSTER
    pods insecure
  }
}
CONF
  start_daemon control-plane coredns coredns -conf "$STATE/Corefile"
}

start_control_plane() {
  local sole_instance=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
  local bridge_filter
  write_credentials
  create_network control-plane
  in_network control-plane ip -batch - <<IP
link add nodes address 02:00:00:00:01:00 type bridge
address add $CONTROL_PLANE_IP/24 dev nodes
link set nodes up
rule add iif lo to $SERVICE_NETWORK table $SERVICE_TABLE
IP
  ! has_ipv6 || in_network control-plane ip address add $CONTROL_PLANE_IPV6/64 dev nodes
  for bridge_filter in /proc/sys/net/bridge/bridge-nf-call-ip{,6}tables; do
    in_network control-plane sh -c "[ ! -e $bridge_filter ] || echo 0 >$bridge_filter"
  done

  start_daemon control-plane etcd etcd --data-dir "$STATE/etcd" --unsafe-no-fsync
  start_api
  start_daemon control-plane kube-controller-manager kube-controller-manager "${sole_instance[@]}" \
    --root-ca-file "$PKI/ca.crt" --service-account-private-key-file "$PKI/tokens.key" \
    --kube-api-qps 300 --kube-api-burst 600
  start_daemon control-plane kube-scheduler kube-scheduler "${sole_instance[@]}"
  start_dns
}

stop_control_plane() {
  for daemon in coredns kube-scheduler kube-controller-manager kube-apiserver etcd; do
    stop_daemon control-plane $daemon
  done
  delete_network control-plane
}
