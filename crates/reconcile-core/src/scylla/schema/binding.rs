//! The Secret of a role that can log in. A generated password is stored there before ScyllaDB gets it.

use scylla_api::{labels, names};
use serde_json::{Map, Value, json};

use super::action::Action;
use super::connection::{self, Reading};
use super::declared::{FIELD_MANAGER, ROLE, Role, SchemaCluster};
use super::planner::{Planner, Steps};
use super::world::World;
use crate::scylla::declared::Obstacle;
use crate::scylla::login::{new_password, read_word};
use crate::scylla::{self, CLUSTER, Hidden, Kind, Login, Manifest, ObjectKey, secret_data, secret_text};
use crate::{Drift, Metadata, Owner};

/// A Secret with this label is ours even without its owner, as after a restore of the namespace.
const MARK: (&str, &str) = ("scylla-operator.scylladb.com/secret-type", "role");

/// Keeps the Secret `name`, with the keys of the Service Binding specification. Gives the login that it holds.
pub(super) fn keep(
    planner: &mut Planner,
    (cluster, role): (&SchemaCluster, &Role),
    name: &str,
    reading: &Reading,
    steps: &mut Steps,
) -> Result<Login, Obstacle> {
    let key = Kind::Secret.named(name);
    let stored = find_own(planner, &key, role)?;
    let not_set_up = || connection::not_set_up(&cluster.name);
    let access = connection::access(planner, cluster).ok_or_else(not_set_up)?;
    // A Secret with a new name takes the password along.
    let known = if stored.is_null() { earlier(planner, role).map_or(stored, |(_, own)| own) } else { stored };
    let last_rotation = known["metadata"]["annotations"][labels::PASSWORD_ROTATION].as_str();
    // No client could log in with a password that ScyllaDB can't be given now.
    let is_held = connection::has_passwords(access) && reading.is_err() && !known.is_null();
    let rotation = if is_held { last_rotation } else { role.spec.password_rotation.as_deref() };
    let password = match &role.spec.password_secret {
        Some(source) if !is_held => given_password(planner, source)?,
        _ if rotation.is_some() && rotation != last_rotation => kept_password(planner, &key, &Value::Null)?,
        _ => kept_password(planner, &key, known)?,
    };
    let login = Login { username: role.cql_name.clone(), password };

    let endpoint = connection::endpoint(planner, cluster, access).ok_or_else(not_set_up)?;
    // Only ScyllaDB knows of a `dc_suffix`.
    let datacenter = reading.as_ref().ok().map(|database| database.datacenter.clone());
    let datacenter = datacenter.or_else(|| secret_text(&stored["data"]["local-datacenter"]));
    let mut data = secret_data([
        ("type", "cassandra"),
        ("provider", "scylladb"),
        ("host", &endpoint.host),
        ("port", &endpoint.port.to_string()),
        ("contact-points", &format!("{}:{}", endpoint.host, endpoint.port)),
        ("local-datacenter", datacenter.as_ref().unwrap_or(&cluster.facts.datacenter)),
        ("ssl", &endpoint.tls.is_some().to_string()),
    ]);
    if let Some(tls) = &endpoint.tls {
        data.extend(secret_data(
            [("ca.crt", &*tls.authorities)].into_iter().filter(|(_, pem)| !pem.is_empty()),
        ));
        let identity = tls.identity.iter();
        data.extend(secret_data(
            identity.flat_map(|own| [("certificates", &*own.certificate), ("private-key", own.key.expose())]),
        ));
    }
    if cluster.facts.has_alternator {
        let (url, bundle) = (
            format!("https://{}:8043", endpoint.host),
            connection::bundle(planner, names::alternator_ca(&cluster.name)),
        );
        data.extend(secret_data(
            [("alternatorEndpoint", &*url)]
                .into_iter()
                .chain(bundle.as_deref().map(|pem| ("alternator-ca.crt", pem))),
        ));
    }
    data.extend(login_data(cluster, &login, stored, reading));

    let mut metadata = role.metadata_of_owned(ROLE);
    metadata["labels"] = json!({MARK.0: MARK.1});
    rotation.inspect(|text| metadata["annotations"][labels::PASSWORD_ROTATION] = (*text).into());
    apply(
        key,
        json!({"metadata": metadata, "type": "servicebinding.io/cassandra", "data": data}),
        stored,
        steps,
    );
    Ok(login)
}

/// The same for Scylla Manager's role. Its Secret says when the login works.
pub(super) fn keep_for_manager(
    planner: &mut Planner,
    cluster: &SchemaCluster,
    username: &str,
    reading: &Reading,
    steps: &mut Steps,
) -> Result<Login, Obstacle> {
    let key = Kind::Secret.named(names::manager_login(&cluster.name));
    let stored = find_own(planner, &key, cluster)?;
    let login = Login { username: username.to_owned(), password: kept_password(planner, &key, stored)? };
    let mut metadata = cluster.metadata_of_owned(CLUSTER);
    metadata["labels"] =
        Value::from_iter(labels::COMMON.into_iter().chain([MARK, (labels::CLUSTER, &*cluster.name)]));
    if hash_of(&login, reading).is_some() {
        metadata["annotations"][labels::PASSWORD_IS_SET] = "true".into();
    }
    apply(
        key,
        json!({"metadata": metadata, "data": login_data(cluster, &login, stored, reading)}),
        stored,
        steps,
    );
    Ok(login)
}

/// The Secret that the role has had under another name, or while it could log in.
fn earlier<'w>(planner: &mut Planner<'w>, role: &Role) -> Option<(ObjectKey, &'w Value)> {
    let name = role.shown["binding"]["name"].as_str().filter(|name| Some(*name) != role.secret_name())?;
    let key = Kind::Secret.named(name);
    let secret = planner.look_up(key.clone())?;
    let found = Metadata::read(secret, FIELD_MANAGER);
    (found.is_controlled_by(&role.uid) && !found.deleting).then_some((key, secret))
}

pub(super) fn remove_earlier(planner: &mut Planner, role: &Role, steps: &mut Steps) {
    if let Some((key, secret)) = earlier(planner, role) {
        let message = format!("Deleted {key}, which is no longer asked for.");
        let action = scylla::Action::delete(key, &Metadata::read(secret, FIELD_MANAGER));
        steps.push(Action::Secret(action), "Deleted", message);
    }
}

/// Whether the Secret of this name has been found, and is the role's.
pub(super) fn is_written(world: &World, role: &Role, name: &str) -> bool {
    let found = world.objects.get(&Kind::Secret.named(name)).and_then(Option::as_ref);
    found.is_some_and(|secret| Metadata::read(secret, FIELD_MANAGER).is_controlled_by(&role.uid))
}

/// Null if there is none.
fn find_own<'w>(planner: &mut Planner<'w>, key: &ObjectKey, owner: &Owner) -> Result<&'w Value, Obstacle> {
    let Some(secret) = planner.look_up(key.clone()) else { return Ok(&Value::Null) };
    let (found, is_marked) =
        (Metadata::read(secret, FIELD_MANAGER), secret["metadata"]["labels"][MARK.0] == MARK.1);
    match &found.controller {
        _ if found.is_controlled_by(&owner.uid) && !found.deleting => Ok(secret),
        None if is_marked && !found.deleting => Ok(secret),
        Some(earlier) if is_marked && earlier.name == owner.name => {
            Err(Obstacle::wait("WaitingForDeletion", format!("An earlier {key} has yet to be deleted.")))
        }
        _ => Err(Obstacle::problem(
            "NameCollision",
            format!(
                "{key} exists, and was not made for this role. Delete it, or name another in spec.secretName."
            ),
        )),
    }
}

fn given_password(planner: &mut Planner, source: &str) -> Result<Hidden, Obstacle> {
    match connection::secret(planner, source) {
        Value::Null => {
            Err(Obstacle::wait("WaitingForSecret", format!("Secret {source} does not exist, or is empty.")))
        }
        data => read_word(data, "password").map(Hidden::from).map_err(|why| unusable(source, &why)),
    }
}

fn kept_password(planner: &Planner, key: &ObjectKey, stored: &Value) -> Result<Hidden, Obstacle> {
    if stored["data"]["password"].is_null() {
        return Ok(new_password(&planner.world.entropy, &key.name));
    }
    read_word(&stored["data"], "password").map(Hidden::from).map_err(|why| unusable(&key.name, &why))
}

fn unusable(secret: &str, why: &str) -> Obstacle {
    Obstacle::problem("PasswordUnusable", format!("Secret {secret} {why}. The role is left as it is."))
}

/// The hash that ScyllaDB has, if it is of this password.
fn hash_of<'w>(login: &Login, reading: &Reading<'w>) -> Option<&'w Hidden> {
    let role = reading.as_ref().ok()?.roles.get(&login.username)?;
    role.hash.as_ref().filter(|_| role.can_login && role.has_password_of(login))
}

/// Alternator's keys are the role's name and hash. They stay while the database can't be read.
fn login_data(
    cluster: &SchemaCluster,
    login: &Login,
    stored: &Value,
    reading: &Reading,
) -> Map<String, Value> {
    const SECRET_KEY: &str = "alternatorSecretAccessKey";
    let mut data = login.data(Login::KEYS);
    if cluster.facts.has_alternator {
        let kept =
            secret_text(&stored["data"][SECRET_KEY]).map(Hidden::from).filter(|hash| login.matches(hash));
        let hash = hash_of(login, reading).or(kept.as_ref());
        data.extend(secret_data(
            hash.iter()
                .flat_map(|hash| [("alternatorAccessKeyId", &*login.username), (SECRET_KEY, hash.expose())]),
        ));
    }
    data
}

fn apply(key: ObjectKey, body: Value, stored: &Value, steps: &mut Steps) {
    let manifest = Manifest::new(key, body, FIELD_MANAGER);
    let found = (!stored.is_null()).then(|| Metadata::read(stored, FIELD_MANAGER));
    if let Some(drift) = Drift::of(&manifest, found.as_ref()) {
        let note = drift.note(&manifest.key);
        steps.0.push((Action::Secret(scylla::Action::apply(manifest, found.as_ref())), note));
    }
}
