//! The cluster's own entry in Manager.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use scylla_api::names;
use serde_json::{Map, Value, json};

use super::ledger::{Pass, TOO_OLD, Wish};
use super::wire::label;
use super::{Call, Registration, Subject, World};
use crate::scylla::observed::{Object, text};
use crate::scylla::{Hidden, Kind};
use crate::{Fingerprint, Note};

/// The agents' token. `Debug` hides it.
#[derive(Clone, Debug)]
pub struct Token {
    text: Hidden,
    /// While the Go operator controls the Secret, it also keeps the cluster's entries in Manager.
    pub(super) is_controlled_by_go: bool,
}

impl Token {
    /// Reads the Secret `<cluster>-auth-token`.
    pub fn read(secret: &Value) -> Option<Self> {
        let secret = Object::read(Kind::Secret, secret);
        Some(Self { text: secret.token()?.clone(), is_controlled_by_go: secret.is_controlled_by_go() })
    }
}

/// Each pair of keys in the user's Secret, with Manager's names for them.
const CREDENTIAL_PAIRS: [[(&str, &str); 2]; 2] = [
    [("username", "username"), ("password", "password")],
    [
        ("alternatorAccessKeyId", "alternator_access_key_id"),
        ("alternatorSecretAccessKey", "alternator_secret_access_key"),
    ],
];

/// What Manager logs in to the database with. `Debug` hides them.
#[derive(Clone)]
pub struct Credentials {
    fields: Map<String, Value>,
    /// Stands in for a hash of the password, which anyone who can list Manager's labels could attack.
    version: String,
}

impl Credentials {
    /// Reads the Secret that the spec names. The error completes "Secret NAME ...".
    pub fn read(secret: Option<&Value>) -> Result<Self, String> {
        let secret = secret.ok_or("does not exist")?;
        let value = |key: &str| {
            let decoded =
                String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok()?;
            // A file or an `echo` leaves a line break, which nobody means as part of a password.
            Some(decoded.trim_end_matches(['\r', '\n']).to_owned()).filter(|value| !value.is_empty())
        };
        let mut fields = Map::new();
        for [(first, first_field), (second, second_field)] in CREDENTIAL_PAIRS {
            match (value(first), value(second)) {
                (Some(a), Some(b)) => {
                    fields.extend([(first_field.into(), a.into()), (second_field.into(), b.into())])
                }
                (None, None) => {}
                _ => return Err(format!("must have both {first} and {second}, or neither")),
            }
        }
        if fields.is_empty() {
            return Err(
                "must have username and password, or alternatorAccessKeyId and alternatorSecretAccessKey"
                    .into(),
            );
        }
        let metadata = &secret["metadata"];
        Ok(Self {
            fields,
            version: format!("{}/{}", text(&metadata["uid"]), text(&metadata["resourceVersion"])),
        })
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Credentials({})", self.version)
    }
}

/// A POST that names its ID is an upsert, so no retry or race can register a cluster twice.
fn stable_id(installation: &str, name: &str) -> String {
    let hex = Fingerprint::of(&json!([installation, name])).to_string();
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

impl Registration {
    /// The entry for the cluster `name`. Should there be several, ours comes first.
    pub fn find<'a>(all: &'a [Self], name: &str, installation: &str) -> Option<&'a Self> {
        all.iter().filter(|entry| entry.name == name).min_by_key(|entry| !entry.is_owned_by(installation))
    }

    /// The namespace and name of the ScyllaCluster that this installation registered it for.
    pub fn owner(&self, installation: &str) -> Option<(&str, &str)> {
        self.name.split_once('/').filter(|_| self.is_owned_by(installation))
    }

    fn is_owned_by(&self, installation: &str) -> bool {
        match self.labels.get(label::INSTALLATION) {
            Some(owner) => owner == installation,
            None => self.id == stable_id(installation, &self.name),
        }
    }
}

/// The call that removes a registration, if it is ours. Plan it only once the API server itself has
/// said that the ScyllaCluster does not exist: a cache that lacks it proves nothing.
pub fn abandoned(registration: &Registration, installation: &str) -> Option<Call> {
    registration.owner(installation).map(|_| Call::new("DELETE", &["cluster", &registration.id], None))
}

/// Says whether the registration is ours by its label, so that tasks may be written under it.
pub(super) fn sync(pass: &mut Pass, world: &World, found: Option<&Registration>) -> bool {
    let name = world.cluster.manager_name();
    let owner = found.and_then(|found| found.labels.get(label::INSTALLATION));
    if let Some(other) = owner.filter(|owner| *owner != world.installation) {
        let message = format!(
            "In Scylla Manager, {name} belongs to the installation {other}, and is left alone. If that one is gone, \
             delete the entry or start this controller with its installation ID."
        );
        pass.plan.problem("OwnedByAnotherInstallation", message);
        return false;
    }
    if let (Some(Err(why)), Some(secret)) = (&world.credentials, &world.cluster.credentials_secret) {
        pass.plan.problem(
            "CredentialsUnusable",
            format!("Secret {secret} {why}. Manager keeps the credentials that it has."),
        );
    }
    match world.token {
        Some(token) if found.is_some() || !world.cluster.has_no_ready_member => {
            if let Some(wish) = wish(world, &name, token, found) {
                pass.wish(wish);
            }
        }
        _ if owner.is_some() => {}
        _ => pass
            .plan
            .wait("WaitingForMember", "Tasks are scheduled once a member is ready for Manager to reach."),
    }
    owner.is_some()
}

fn wish(world: &World, name: &str, token: &Token, found: Option<&Registration>) -> Option<Wish> {
    let host = format!("{}.{}.svc", names::client_service(&world.cluster.name), world.cluster.namespace);
    let credentials = world.credentials.as_ref().and_then(|credentials| credentials.as_ref().ok());
    let mut labels = found.map(|found| found.labels.clone()).unwrap_or_default();
    labels.insert(label::INSTALLATION.to_owned(), world.installation.to_owned());
    labels.entry(label::GO_OWNER.to_owned()).or_insert_with(|| world.cluster.uid.clone());
    labels
        .extend(credentials.map(|credentials| (label::CREDENTIALS.to_owned(), credentials.version.clone())));

    let needs_password = credentials.is_some_and(|credentials| credentials.fields.contains_key("username"));
    let differences = found.map(|found| {
        let checks = [
            ("labels", found.labels != labels),
            ("host", found.host != host),
            ("token", found.token != token.text),
            ("TLS settings", !found.is_plain_cql),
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
    let id = found.map_or_else(|| stable_id(world.installation, name), |found| found.id.clone());
    let mut body = json!({
        "id": id,
        "name": name,
        "labels": labels,
        "host": host,
        "auth_token": token.text.expose(),
        "force_tls_disabled": true,
        "force_non_ssl_session_port": true,
        "without_repair": true,
    });
    // Credentials that are left out are kept.
    let port = found.and_then(|found| Some(("port".to_owned(), found.port?.into())));
    for (field, value) in
        credentials.map(|credentials| credentials.fields.clone()).into_iter().flatten().chain(port)
    {
        body[field] = value;
    }
    let intent = Fingerprint::of(&json!([body, differences]));
    let failing = Note::new("RegistrationFailed", format!("Scylla Manager does not take the cluster {name}"));
    let (call, note, futile) = match (found, differences) {
        (Some(found), Some(differences)) => (
            Call::new("PUT", &["cluster", &id], Some(body)),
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
            Note::new("Registered", format!("Registered {name} with Scylla Manager as {id}.")),
            None,
        ),
    };
    // A member is Ready a moment before the client Service leads to it.
    let expected_failures = if found.is_none() { 2 } else { 0 };
    Some(Wish {
        subject: Subject::Cluster,
        intent,
        calls: vec![call],
        note,
        failing,
        expected_failures,
        futile,
    })
}
