//! The cluster's own entry in Manager.

use scylla_api::names;
use scylla_protocol::security::Authentication;
use serde_json::json;

use super::credentials::Token;
use super::declared::ManagedCluster;
use super::id;
use super::request::{Call, Subject};
use super::wire::{Registration, label};
use super::world::World;
use super::write_log::{DesiredWrite, Planner, TOO_OLD};
use crate::{Fingerprint, Note};

const REGISTERED: &str = "Registered";

impl Registration {
    /// The entry for the cluster `name`. Should there be several, the latest of ours.
    pub fn find<'a>(all: &'a [Self], name: &str, installation: &str) -> Option<&'a Self> {
        let named = all.iter().filter(|entry| entry.name == name);
        named.max_by_key(|entry| (entry.is_owned_by(installation), &entry.id))
    }

    /// The namespace and name of the ScyllaCluster that this installation registered it for.
    pub fn owner(&self, installation: &str) -> Option<(&str, &str)> {
        self.name.split_once('/').filter(|_| self.is_owned_by(installation))
    }

    fn is_owned_by(&self, installation: &str) -> bool {
        match self.labels.get(label::INSTALLATION) {
            Some(owner) => owner == installation,
            None => id::is_made_by(&self.id, installation, &self.name),
        }
    }

    /// Whether this installation has made or adopted it for the ScyllaCluster with this UID.
    pub(crate) fn is_for(&self, installation: &str, uid: &str) -> bool {
        [(label::INSTALLATION, installation), (label::CLUSTER_UID, uid)]
            .into_iter()
            .all(|(label, value)| self.labels.get(label).is_some_and(|own| own == value))
    }

    /// Whether it is for an earlier ScyllaCluster of the same name.
    pub(super) fn is_predecessor_of(&self, cluster: &ManagedCluster) -> bool {
        self.labels.get(label::CLUSTER_UID).is_some_and(|uid| *uid != cluster.uid)
    }

    fn removal(&self) -> Call {
        Call::new("DELETE", &["cluster", &self.id], None)
    }
}

/// The calls that remove the entries which stand for no cluster. One kind has nothing but an ID: Manager
/// writes it when it is still asking the agents of a cluster that it has deleted. The other is the
/// earlier of two registrations that raced, across a restart of the controller.
pub fn leftovers(all: &[Registration], installation: &str) -> Vec<Call> {
    let is_leftover = |entry: &&Registration| {
        let is_empty = [&entry.name, &entry.host, entry.token.expose()].iter().all(|text| text.is_empty());
        let is_superseded = || Registration::find(all, &entry.name, installation) != Some(*entry);
        (is_empty && entry.labels.is_empty()) || (entry.is_owned_by(installation) && is_superseded())
    };
    all.iter().filter(is_leftover).map(Registration::removal).collect()
}

/// The call that removes a registration, if it is ours. Plan it only once the API server itself has
/// said that the ScyllaCluster does not exist: a cache that lacks it proves nothing.
pub fn abandoned(registration: &Registration, installation: &str) -> Option<Call> {
    registration.owner(installation).map(|_| registration.removal())
}

/// Says whether the registration is ours by its label, so that tasks may be written under it.
pub(super) fn sync(planner: &mut Planner, world: &World, found: Option<&Registration>) -> bool {
    let name = world.cluster.manager_name();
    let owner = found.and_then(|found| found.labels.get(label::INSTALLATION));
    if let Some(other) = owner.filter(|owner| *owner != world.installation) {
        let message = format!(
            "In Scylla Manager, {name} belongs to the installation {other}, and is left alone. If that one is gone, \
             delete the entry or start this controller with its installation ID."
        );
        planner.plan.problem("OwnedByAnotherInstallation", message);
        return false;
    }
    if let Some(earlier) = found.filter(|found| found.is_predecessor_of(world.cluster)) {
        planner.write(remove_predecessor(earlier));
        return false;
    }
    if let (Some(Err(why)), Some(secret)) = (&world.credentials, &world.cluster.credentials_secret) {
        planner.plan.problem(
            "CredentialsUnusable",
            format!("Secret {secret} {why}. Manager keeps the credentials that it has."),
        );
    }
    let has_role =
        |token: &Token| token.access.has_superuser && token.access.authentication > Authentication::None;
    let lacks_login =
        world.credentials.is_none() && world.own_login.is_none() && world.token.is_some_and(has_role);
    match world.token {
        // A backup without a login would leave the schema out.
        Some(_) if lacks_login && found.is_none() && !world.cluster.has_no_ready_member => planner.plan.wait(
            "WaitingForLogin",
            "Tasks are scheduled once schema-controller has made Scylla Manager's role.",
        ),
        Some(token) if found.is_some() || !world.cluster.has_no_ready_member => {
            let began = planner.began(&Subject::Cluster, REGISTERED);
            let new_id = || id::new(world.installation, &name, &world.cluster.uid, began);
            let id = found.map_or_else(new_id, |found| found.id.clone());
            if let Some(write) = registration(world, &name, &id, token, found) {
                planner.write(write);
            }
        }
        _ if owner.is_some() => {}
        _ => planner
            .plan
            .wait("WaitingForMember", "Tasks are scheduled once a member is ready for Manager to reach."),
    }
    // The entry that is still being made may supersede this one.
    owner.is_some() && !planner.is_writing(&Subject::Cluster, REGISTERED)
}

/// With its entry, a new cluster would inherit its tasks, and their backups would push its snapshots out.
fn remove_predecessor(earlier: &Registration) -> DesiredWrite {
    let Registration { id, name, .. } = earlier;
    let message =
        format!("Removed the entry {id} of an earlier {name} from Scylla Manager. Its snapshots stay.");
    DesiredWrite {
        subject: Subject::Cluster,
        intent: Fingerprint::of(&json!(id)),
        calls: vec![earlier.removal()],
        note: Note::new("PredecessorDeregistered", message),
        failing: Note::new("RegistrationFailed", format!("Scylla Manager still has an earlier {name}")),
        expected_failures: 0,
        ineffective: None,
    }
}

fn registration(
    world: &World,
    name: &str,
    id: &str,
    token: &Token,
    found: Option<&Registration>,
) -> Option<DesiredWrite> {
    let host = format!("{}.{}.svc", names::client_service(&world.cluster.name), world.cluster.namespace);
    let (credentials, is_plain) = (world.login(), !token.access.needs_tls);
    let certificate = world.certificate.filter(|_| !is_plain && token.access.needs_certificate);
    let mut labels = found.map(|found| found.labels.clone()).unwrap_or_default();
    labels.insert(label::INSTALLATION.to_owned(), world.installation.to_owned());
    labels.insert(label::CLUSTER_UID.to_owned(), world.cluster.uid.clone());
    labels.entry(label::GO_OWNER.to_owned()).or_insert_with(|| world.cluster.uid.clone());
    labels
        .extend(credentials.map(|credentials| (label::CREDENTIALS.to_owned(), credentials.version.clone())));
    labels
        .extend(certificate.map(|certificate| (label::CERTIFICATE.to_owned(), certificate.version.clone())));

    let needs_password = credentials.is_some_and(|credentials| credentials.fields.contains_key("username"));
    let differences = found.map(|found| {
        let checks = [
            ("labels", found.labels != labels),
            ("host", found.host != host),
            ("token", found.token != token.text),
            ("TLS settings", found.is_plain_cql != is_plain),
            ("credentials", needs_password && !found.has_cql_credentials),
        ];
        checks
            .into_iter()
            .filter(|(_, differs)| *differs)
            .map(|(what, _)| what)
            .collect::<Vec<_>>()
            .join(", ")
    });
    if differences.as_deref() == Some("") {
        return None;
    }
    let mut body = json!({
        "id": id,
        "name": name,
        "labels": labels,
        "host": host,
        "auth_token": token.text.expose(),
        "force_tls_disabled": is_plain,
        "force_non_ssl_session_port": is_plain,
        "without_repair": true,
    });
    // Credentials that are left out are kept.
    let port = found.and_then(|found| Some(("port".to_owned(), found.port?.into())));
    for (field, value) in
        credentials.into_iter().chain(certificate).flat_map(|own| own.fields.clone()).chain(port)
    {
        body[field] = value;
    }
    let intent = Fingerprint::of(&json!([body, differences]));
    let failing = Note::new("RegistrationFailed", format!("Scylla Manager does not take the cluster {name}"));
    let (call, note, ineffective) = match (found, differences) {
        (Some(found), Some(differences)) => (
            Call::new("PUT", &["cluster", id], Some(body)),
            Note::new(
                "RegistrationUpdated",
                format!("Updated the {differences} of {name} in Scylla Manager."),
            ),
            Some(if found.labels.is_empty() {
                Note::new(
                    TOO_OLD,
                    "Scylla Manager drops labels, so no task is scheduled. Upgrade it to 3.3.1 or later.",
                )
            } else {
                Note::new(
                    "UpdateIneffective",
                    format!("Scylla Manager took an update of {name}, and did not keep its {differences}."),
                )
            }),
        ),
        _ => (
            Call::new("POST", &["clusters"], Some(body)),
            Note::new(REGISTERED, format!("Registered {name} with Scylla Manager as {id}.")),
            None,
        ),
    };
    // A member is Ready a moment before the client Service leads to it.
    let expected_failures = if found.is_none() { 2 } else { 0 };
    Some(DesiredWrite {
        subject: Subject::Cluster,
        intent,
        calls: vec![call],
        note,
        failing,
        expected_failures,
        ineffective,
    })
}
