//! How the cluster's CQL is reached, by this controller and by applications.

use jiff::{SignedDuration, Timestamp};
use scylla_api::{labels, names};
use scylla_protocol::security::{Authentication, CqlAccess};
use scylla_protocol::{CQL_PORT, CQL_TLS_PORT, decode, files};
use serde_json::Value;

use super::database::{Database, Table};
use super::declared::{Course, REPLICATED, SchemaCluster};
use super::planner::Planner;
use super::world::{Endpoint, Failure, Question, Tls};
use crate::scylla::certificate::KeyPair;
use crate::scylla::declared::Obstacle;
use crate::scylla::observed::text;
use crate::scylla::{Kind, Login, ObjectKey, secret_text};
use crate::{Note, Owner};

/// Where the applied Secret has the login that ScyllaDB may have been given already.
pub(super) const NEXT_KEYS: [&str; 2] = ["next-username", "next-password"];

/// From the condition `Replicated` until every Node routes the opened client Service.
const TIME_TO_OPEN: SignedDuration = SignedDuration::from_mins(1);

/// The database, or what keeps it from being read.
pub(super) type Reading<'w> = Result<&'w Database, Obstacle>;

/// Absent until the cluster controller has made the cluster's Secrets.
pub(super) fn access(planner: &mut Planner, cluster: &SchemaCluster) -> Option<CqlAccess> {
    let token = planner.look_up(Kind::Secret.named(names::auth_token(&cluster.name)))?;
    decode(&token["metadata"]["annotations"][labels::CQL_ACCESS])
}

pub(super) fn has_passwords(access: CqlAccess) -> bool {
    access.has_superuser && access.authentication > Authentication::None
}

pub(super) fn secret<'w>(planner: &mut Planner<'w>, name: impl Into<String>) -> &'w Value {
    planner.look_up(Kind::Secret.named(name)).map_or(&Value::Null, |secret| &secret["data"])
}

pub(super) fn bundle(planner: &mut Planner, name: String) -> Option<String> {
    planner.look_up(Kind::ConfigMap.named(name)).map(|bundle| text(&bundle["data"][files::BUNDLE]))
}

/// Without logins. `None` while a certificate is missing.
pub(super) fn endpoint(
    planner: &mut Planner,
    cluster: &SchemaCluster,
    access: CqlAccess,
) -> Option<Endpoint> {
    endpoint_of(cluster, cluster.facts.serving_certificate.as_deref(), access, |key| planner.look_up(key))
}

/// The same for any planner, which finds Secrets and ConfigMaps by `look_up`.
pub(crate) fn endpoint_of<'w>(
    cluster: &Owner,
    serving_certificate: Option<&str>,
    access: CqlAccess,
    mut look_up: impl FnMut(ObjectKey) -> Option<&'w Value>,
) -> Option<Endpoint> {
    let host = format!("{}.{}.svc", names::client_service(&cluster.name), cluster.namespace);
    if access.lacks_tls && !access.needs_tls {
        return Some(Endpoint { host, port: CQL_PORT, tls: None, logins: Vec::new() });
    }
    let mut tls = Tls { name: host.clone(), ..Tls::default() };
    if let Some(name) = serving_certificate {
        let data = &look_up(Kind::Secret.named(name))?["data"];
        tls.known_certificate = secret_text(&data["tls.crt"])?;
        tls.authorities = secret_text(&data["ca.crt"]).unwrap_or_default();
    } else {
        let bundle = look_up(Kind::ConfigMap.named(names::serving_ca(&cluster.name)))?;
        tls.authorities = text(&bundle["data"][files::BUNDLE]);
    }
    if access.needs_certificate {
        let data = &look_up(Kind::Secret.named(names::admin_certificate(&cluster.name)))?["data"];
        tls.identity = Some(KeyPair {
            certificate: secret_text(&data["tls.crt"])?,
            key: secret_text(&data["tls.key"])?.into(),
        });
    }
    Some(Endpoint { host, port: CQL_TLS_PORT, tls: Some(tls), logins: Vec::new() })
}

/// For an object of the cluster `name`, whose Secrets are still being made.
pub(super) fn not_set_up(name: &str) -> Obstacle {
    Obstacle::Idle(Note::new("WaitingForCluster", format!("ScyllaCluster {name} is not set up yet.")))
}

pub(super) fn database<'w>(planner: &mut Planner<'w>) -> Reading<'w> {
    let world = planner.world;
    let Some(cluster) = planner.cluster() else {
        let message = "The ScyllaCluster of spec.cluster does not exist in this namespace.";
        return Err(Obstacle::Idle(Note::new("WaitingForCluster", message)));
    };
    let (name, facts) = (&cluster.name, &cluster.facts);
    if let Some(why) = facts.why_idle {
        return Err(Obstacle::Idle(Note::new("WaitingForCluster", format!("ScyllaCluster {name} {why}."))));
    }
    let access = access(planner, cluster).ok_or_else(|| not_set_up(name))?;
    if access.authentication > Authentication::None && !access.has_superuser {
        let message = format!(
            "ScyllaCluster {name} has an authenticator of its own. Put a superuser's username and password into a \
             Secret, and name that in its spec.security.superuserSecret."
        );
        return Err(Obstacle::Idle(Note::new("NoSuperuser", message)));
    } else if !has_passwords(access) && !needs_keyspaces(planner) {
        return Err(no_passwords(name));
    }
    let mut endpoint = endpoint(planner, cluster, access).ok_or_else(|| not_set_up(name))?;
    if let Some(member) = facts.first_member.as_ref().filter(|_| may_be_closed(cluster, world.now)) {
        endpoint.host = format!("{member}.{}.svc", cluster.namespace);
    }
    if has_passwords(access) {
        let applied = secret(planner, names::applied_superuser(name));
        let known = [
            (applied, Login::KEYS),
            (applied, NEXT_KEYS),
            (secret(planner, &facts.superuser_secret), Login::KEYS),
        ];
        endpoint.logins = known.into_iter().filter_map(|(data, keys)| Login::read(data, keys).ok()).collect();
        endpoint.logins.dedup();
    }
    match &world.database {
        Some(Ok(database)) => Ok(database),
        Some(Err(Failure::Other(why))) => Err(Obstacle::wait(
            "WaitingForCql",
            format!("ScyllaCluster {name} can't be read over CQL: {why}."),
        )),
        Some(Err(Failure::LoginRefused)) => Err(Obstacle::problem(
            "SuperuserUnusable",
            format!(
                "ScyllaDB refuses the superuser's login, so no password, role or keyspace is changed. Put the login \
                 that it has into Secret {}.",
                facts.superuser_secret
            ),
        )),
        None => {
            if !planner.has_questions() {
                planner.ask(Question::Database(endpoint, tables(planner)));
            }
            Err(not_set_up(name))
        }
    }
}

fn no_passwords(cluster: &str) -> Obstacle {
    let message = format!(
        "ScyllaCluster {cluster} has no passwords. Set its spec.security.authentication to Password."
    );
    Obstacle::Idle(Note::new("NoPasswords", message))
}

/// The database and the superuser's login, if a member has let that in.
pub(super) fn logged_in<'w>(
    planner: &mut Planner,
    reading: &Reading<'w>,
) -> Result<(&'w Database, &'w Login), Obstacle> {
    let database = reading.clone()?;
    let anonymous = || match planner.cluster() {
        Some(cluster) if !access(planner, cluster).is_some_and(has_passwords) => no_passwords(&cluster.name),
        _ => Obstacle::wait(
            "WaitingForPasswords",
            "The member that answered does not take the superuser's login yet.".into(),
        ),
    };
    database.login.as_ref().map(|login| (database, login)).ok_or_else(anonymous)
}

fn needs_keyspaces(planner: &Planner) -> bool {
    !planner.world.keyspaces.is_empty()
        || planner.cluster().is_some_and(|own| own.facts.course == Course::Retiring)
}

fn tables(planner: &Planner) -> Vec<Table> {
    let (has_roles, has_keyspaces) = (!planner.world.roles.is_empty(), needs_keyspaces(planner));
    let needs: [(bool, &[Table]); 4] = [
        (true, &[Table::Local, Table::Roles]),
        (has_roles, &[Table::RolePermissions, Table::RoleAttributes, Table::ServiceLevels]),
        (has_roles || has_keyspaces, &[Table::Keyspaces, Table::Tables]),
        (
            has_keyspaces,
            &[Table::ScyllaKeyspaces, Table::ClusterStatus, Table::Tablets, Table::Views, Table::Topology],
        ),
    ];
    needs.into_iter().filter(|(is_needed, _)| *is_needed).flat_map(|(_, tables)| tables).copied().collect()
}

/// A new datacenter's client Service refuses connections until the datacenter has its replicas.
fn may_be_closed(cluster: &SchemaCluster, now: Timestamp) -> bool {
    cluster.facts.course == Course::Joining
        || cluster
            .holding(REPLICATED)
            .is_some_and(|own| now.duration_since(own.last_transition_time) < TIME_TO_OPEN)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_client_service_is_avoided_until_it_has_had_time_to_open() {
        let since: Timestamp = "2026-01-01T00:00:00Z".parse().unwrap();
        let is_avoided = |status: &str, seconds: i64| {
            let replicated = json!({"type": REPLICATED, "status": status, "lastTransitionTime": since});
            let spec = json!({"externalSeeds": ["east"], "datacenter": {"racks": [{"members": 1}]}});
            let cluster = SchemaCluster::read(&json!({"spec": spec, "status": {"conditions": [replicated]}}));
            may_be_closed(&cluster, since + SignedDuration::from_secs(seconds))
        };
        assert!(is_avoided("False", 3600) && is_avoided("True", 1));
        assert!(!is_avoided("True", 60));
    }
}
