//! Names of the objects under a ScyllaCluster.

/// A rack's StatefulSet.
pub fn stateful_set(cluster: &str, datacenter: &str, rack: &str) -> String {
    format!("{cluster}-{datacenter}-{rack}")
}

/// A member's Pod, and its Service.
pub fn member(stateful_set: &str, ordinal: u32) -> String {
    format!("{stateful_set}-{ordinal}")
}

/// The claim of a member's data volume.
pub fn claim(member: &str) -> String {
    format!("data-{member}")
}

/// The member that a data volume's claim belongs to.
pub fn member_of_claim(claim: &str) -> Option<&str> {
    claim.strip_prefix("data-")
}

/// The Service that clients connect to.
pub fn client_service(cluster: &str) -> String {
    format!("{cluster}-client")
}

/// The members' ServiceAccount, Role and RoleBinding.
pub fn member_account(cluster: &str) -> String {
    format!("{cluster}-member")
}

/// The Secret with the token that Manager presents to the agents.
pub fn auth_token(cluster: &str) -> String {
    format!("{cluster}-auth-token")
}

/// The ConfigMap with the operator's ScyllaDB settings and the list of members.
#[doc(hidden)]
pub fn managed_config(cluster: &str) -> String {
    format!("{cluster}-managed-config")
}

/// The ConfigMap with the operator's settings for the Manager agent.
#[doc(hidden)]
pub fn managed_agent_config(cluster: &str) -> String {
    format!("{cluster}-manager-agent-config")
}

/// The ConfigMap that tells a rack's members their datacenter and rack.
#[doc(hidden)]
pub fn snitch_config(cluster: &str, rack: &str) -> String {
    format!("{cluster}-{rack}-snitch-config")
}

/// The last good copy of a rack's user config: a ConfigMap for ScyllaDB, a Secret for the agent.
#[doc(hidden)]
pub fn user_config_copy(stateful_set: &str) -> String {
    format!("{stateful_set}-user-config")
}

/// The Role and RoleBinding that keep the Go operator's Pods working after a takeover.
#[doc(hidden)]
pub fn go_member_access(cluster: &str) -> String {
    format!("{cluster}-go-member")
}

/// The Pod that keeps autoscalers from a stopped member's Node.
pub fn node_guard(member: &str) -> String {
    format!("{member}-node-guard")
}

/// The ConfigMap that exists for as long as a version upgrade is under way.
#[doc(hidden)]
pub fn upgrade_context(cluster: &str) -> String {
    format!("{cluster}-upgrade-context")
}

/// The Ingress for CQL in front of a Service.
pub fn cql_ingress(service: &str) -> String {
    format!("{service}-cql")
}

/// The CA that ScyllaDB trusts clients by: a Secret with its key, and a ConfigMap with its bundle.
pub fn client_ca(cluster: &str) -> String {
    format!("{cluster}-local-client-ca")
}

/// The CA that CQL clients trust ScyllaDB by: a Secret with its key, and a ConfigMap with its bundle.
pub fn serving_ca(cluster: &str) -> String {
    format!("{cluster}-local-serving-ca")
}

/// The Secret with the certificate that members serve CQL with.
pub fn serving_certificate(cluster: &str) -> String {
    format!("{cluster}-local-serving-certs")
}

/// The Secret with the client certificate of `admin`.
pub fn admin_certificate(cluster: &str) -> String {
    format!("{cluster}-local-user-admin")
}

/// The Secret with a driver's config for each DNS domain.
pub fn connection_configs(cluster: &str) -> String {
    format!("{cluster}-local-cql-connection-configs-admin")
}

/// Like [`serving_ca`], for Alternator.
pub fn alternator_ca(cluster: &str) -> String {
    format!("{cluster}-alternator-local-serving-ca")
}

/// Like [`serving_certificate`], for Alternator.
pub fn alternator_certificate(cluster: &str) -> String {
    format!("{cluster}-alternator-local-serving-certs")
}

/// The CA that members trust each other by: a Secret with its key, and a ConfigMap with its bundle.
pub fn internode_ca(cluster: &str) -> String {
    format!("{cluster}-internode-ca")
}

/// The Secret with the certificate that members show each other.
pub fn internode_certificate(cluster: &str) -> String {
    format!("{cluster}-internode-certs")
}

/// The Secret with the superuser's login, unless the spec names another.
pub fn superuser(cluster: &str) -> String {
    format!("{cluster}-superuser")
}

/// The Secret with the login that ScyllaDB has for the superuser, which it takes to change that.
#[doc(hidden)]
pub fn applied_superuser(cluster: &str) -> String {
    format!("{cluster}-superuser-applied")
}

/// The Secret with the login of Scylla Manager's role.
pub fn manager_login(cluster: &str) -> String {
    format!("{cluster}-manager-login")
}

/// The ScyllaRestore that carries out `spec.bootstrap`.
pub fn bootstrap_restore(cluster: &str) -> String {
    format!("{cluster}-bootstrap")
}

/// The ScyllaCluster that a backup is verified in.
pub fn scratch_cluster(cluster: &str) -> String {
    format!("{cluster}-verify")
}

/// Its one rack.
#[doc(hidden)]
pub const SCRATCH_RACK: &str = "a";

/// The StatefulSet whose member has this claim.
#[doc(hidden)]
pub fn stateful_set_of_claim(claim: &str) -> Option<&str> {
    let (set, ordinal) = member_of_claim(claim)?.rsplit_once('-')?;
    ordinal.parse::<u32>().is_ok().then_some(set)
}
