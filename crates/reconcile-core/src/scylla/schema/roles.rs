//! Makes, changes and drops roles.
//!
//! Each has a second role that can't log in, and is a member of it. That one holds all that the spec grants, and
//! marks the first as ours. So what ScyllaDB or a person grants to the role itself is never revoked.

use std::collections::{BTreeMap, BTreeSet};

use scylla_api::v1alpha1::{Permission, ScyllaRoleSpec};
use serde_json::json;

use super::action::Action;
use super::binding;
use super::connection::{self, Reading};
use super::cql::{Statement, identifier, literal};
use super::database::{Database, StoredLevel};
use super::declared::{Role, SchemaCluster};
use super::planner::{Obstacle, Planner, Steps, check_is_first, has_finalizer};
use crate::scylla::Login;

const PERMISSIONS: [&str; 6] = ["SELECT", "MODIFY", "CREATE", "ALTER", "DROP", "AUTHORIZE"];

pub(super) fn plan(planner: &mut Planner, reading: &Reading) {
    let mut steps = Steps::default();
    let outcome = keep_managers(planner, reading, &mut steps);
    planner.conclude_for_cluster("Scylla Manager's role", steps, outcome);
    for role in planner.world.roles.values() {
        let mut steps = Steps::default();
        let outcome = if role.deleting {
            remove(planner, role, reading, &mut steps)
        } else {
            keep(planner, role, reading, &mut steps)
        };
        // The Secret may not have been reached, as while the spec is invalid.
        let is_written = |name: &&str| binding::is_written(planner.world, role, name);
        let secret = role
            .secret_name()
            .filter(is_written)
            .or(role.shown["binding"]["name"].as_str().filter(|_| outcome.is_err()));
        planner.conclude(role, steps, outcome, json!({"binding": secret.map(|name| json!({"name": name}))}));
    }
}

/// Datacenters share their roles, so each one's marks have its name.
fn holder_of(cluster: &SchemaCluster, role: &str) -> String {
    format!("scylla-operator:{}:{role}", cluster.facts.datacenter)
}

/// A backup reads the roles with the schema, and a restore makes them again. Both take a superuser.
fn keep_managers(planner: &mut Planner, reading: &Reading, steps: &mut Steps) -> Result<(), Obstacle> {
    let Some(cluster) = planner.cluster().filter(|cluster| cluster.facts.needs_manager_role) else {
        return Ok(());
    };
    let (database, _) = connection::logged_in(planner, reading)?;
    let (name, mut spec) =
        (format!("scylla-manager-{}", cluster.facts.datacenter), ScyllaRoleSpec::default());
    spec.superuser = true;
    let login = binding::keep_for_manager(planner, cluster, &name, reading, steps)?;
    sync(database, (&name, &holder_of(cluster, &name)), &spec, Some(&login), steps)
}

fn keep(planner: &mut Planner, role: &Role, reading: &Reading, steps: &mut Steps) -> Result<(), Obstacle> {
    if let Some(mistake) = &role.mistake {
        return Err(Obstacle::problem("InvalidSpec", mistake.clone()));
    }
    check_is_first(role, planner.world.roles.values().map(AsRef::as_ref))?;
    let Some(cluster) = planner.cluster() else { return reading.clone().map(drop) };
    steps.set_finalizer(role, true);
    binding::remove_earlier(planner, role, steps);
    // A cluster without passwords gets the Secret too, so that its clients can have their logins first.
    let login = role
        .secret_name()
        .map(|name| binding::keep(planner, (cluster, role), name, reading, steps))
        .transpose()?;
    let (database, _) = connection::logged_in(planner, reading)?;
    let (name, holder) = (&role.cql_name, holder_of(cluster, &role.cql_name));
    sync(database, (name, &holder), &role.spec, login.as_ref(), steps)?;
    sync_service_level(database, (name, &holder), &role.spec, steps);
    sync_memberships(database, (name, &holder), &role.spec, steps).and(sync_grants(
        database,
        (name, &holder),
        &role.spec,
        steps,
    ))
}

fn remove(planner: &mut Planner, role: &Role, reading: &Reading, steps: &mut Steps) -> Result<(), Obstacle> {
    let has_roles = |planner: &mut Planner, cluster| {
        connection::access(planner, cluster).is_some_and(connection::has_passwords)
    };
    let is_in_charge =
        has_finalizer(role) && check_is_first(role, planner.world.roles.values().map(AsRef::as_ref)).is_ok();
    if let Some(cluster) = planner.cluster().filter(|cluster| is_in_charge && has_roles(planner, cluster)) {
        let ((database, _), name) = (connection::logged_in(planner, reading)?, &role.cql_name);
        let holder = holder_of(cluster, name);
        if database.roles.contains_key(&holder) {
            sync_service_level(database, (name, &holder), &ScyllaRoleSpec::default(), steps);
            // The mark goes last.
            for dropped in [name, &holder].into_iter().filter(|own| database.roles.contains_key(*own)) {
                steps.execute(
                    format!("DROP ROLE IF EXISTS {}", literal(dropped)),
                    "RoleDropped",
                    format!("Dropped role {dropped:?}."),
                );
            }
        }
    }
    steps.set_finalizer(role, false);
    Ok(())
}

/// A role's name, and that of the role which holds its rights.
type Names<'a> = (&'a str, &'a str);

fn sync(
    database: &Database,
    (name, holder): Names,
    spec: &ScyllaRoleSpec,
    login: Option<&Login>,
    steps: &mut Steps,
) -> Result<(), Obstacle> {
    let stored = database.roles.get(name);
    if !database.roles.contains_key(holder) {
        if stored.is_some() {
            let message = format!(
                "The role {name:?} exists, and was not made by this cluster's operator, so it is left alone. Drop it, or \
                 use another name."
            );
            return Err(Obstacle::problem("RoleExists", message));
        }
        let message = format!("Created role {holder:?}, which holds the rights of {name:?}.");
        steps.execute(format!("CREATE ROLE IF NOT EXISTS {}", literal(holder)), "RoleMarked", message);
    }
    // Each new password gets a new salt, and so would be a new key for Alternator.
    let password = login
        .filter(|login| !stored.is_some_and(|own| own.has_password_of(login)))
        .map(|login| &login.password);
    if password.is_some()
        || stored.is_none_or(|own| (own.can_login, own.is_superuser) != (login.is_some(), spec.superuser))
    {
        let (verb, reason, message) = match stored {
            None => ("CREATE", "RoleCreated", format!("Created role {name:?}.")),
            Some(_) if password.is_some() => {
                ("ALTER", "PasswordChanged", format!("Changed the password of role {name:?}."))
            }
            Some(_) => ("ALTER", "RoleUpdated", format!("Updated role {name:?}.")),
        };
        let text = format!(
            "{verb} ROLE {} WITH LOGIN = {} AND SUPERUSER = {}",
            literal(name),
            login.is_some(),
            spec.superuser
        );
        steps.push(Action::Execute(Statement::and_password(text, password)), reason, message);
    }
    if !stored.is_some_and(|own| own.member_of.contains(holder)) {
        let message = format!("Made role {name:?} a member of {holder:?}.");
        steps.execute(format!("GRANT {} TO {}", literal(holder), literal(name)), "RoleMarked", message);
    }
    Ok(())
}

fn sync_memberships(
    database: &Database,
    (name, holder): Names,
    spec: &ScyllaRoleSpec,
    steps: &mut Steps,
) -> Result<(), Obstacle> {
    let has = database.roles.get(holder).map(|own| own.member_of.clone()).unwrap_or_default();
    let (wanted, mut outcome) = (BTreeSet::from_iter(spec.member_of.clone()), Ok(()));
    for group in has.difference(&wanted) {
        let message = format!("Role {name:?} is no longer a member of {group:?}.");
        steps.execute(format!("REVOKE {} FROM {}", literal(group), literal(holder)), "Revoked", message);
    }
    for group in wanted.difference(&has) {
        if database.roles.contains_key(group) {
            let message = format!("Made role {name:?} a member of {group:?}.");
            steps.execute(format!("GRANT {} TO {}", literal(group), literal(holder)), "Granted", message);
        } else {
            outcome = Err(Obstacle::wait(
                "WaitingForRole",
                format!("The role {group:?} of spec.memberOf does not exist."),
            ));
        }
    }
    outcome
}

fn sync_grants(
    database: &Database,
    (name, holder): Names,
    spec: &ScyllaRoleSpec,
    steps: &mut Steps,
) -> Result<(), Obstacle> {
    let mut wanted = BTreeMap::<String, BTreeSet<&str>>::new();
    for grant in &spec.grants {
        let path = [Some(&grant.keyspace).filter(|name| *name != "*"), grant.table.as_ref()];
        let resource =
            path.into_iter().flatten().fold("data".to_owned(), |path, name| format!("{path}/{name}"));
        let is_asked = |own: &&str| {
            grant.permissions.iter().any(|asked| match asked {
                Permission::All => *own != "CREATE" || grant.table.is_none(),
                _ => format!("{asked:?}").eq_ignore_ascii_case(own),
            })
        };
        wanted.entry(resource).or_default().extend(PERMISSIONS.into_iter().filter(is_asked));
    }
    let (none, mut outcome) = (BTreeMap::new(), Ok(()));
    let has = database.permissions.get(holder).unwrap_or(&none);
    let is_wanted =
        |resource: &String, permission| wanted.get(resource).is_some_and(|own| own.contains(permission));
    let is_held =
        |resource: &String, permission: &str| has.get(resource).is_some_and(|own| own.contains(permission));
    // Grants come first, so that a client loses nothing while one is widened or moved.
    for (resource, permission) in wanted.keys().flat_map(|resource| PERMISSIONS.map(|own| (resource, own))) {
        match in_cql(database, resource) {
            _ if !is_wanted(resource, permission) || is_held(resource, permission) => {}
            Ok(on) => {
                let message = format!("Granted {permission} on {on} to role {name:?}.");
                steps.execute(
                    format!("GRANT {permission} ON {on} TO {}", literal(holder)),
                    "Granted",
                    message,
                );
            }
            Err(on) => {
                outcome = Err(Obstacle::wait("WaitingForSchema", format!("A grant waits for {on} to exist.")))
            }
        }
    }
    for (resource, permission) in has.keys().flat_map(|resource| PERMISSIONS.map(|own| (resource, own))) {
        if let Ok(on) = in_cql(database, resource)
            && is_held(resource, permission)
            && !is_wanted(resource, permission)
        {
            let message = format!("Revoked {permission} on {on} from role {name:?}.");
            steps.execute(
                format!("REVOKE {permission} ON {on} FROM {}", literal(holder)),
                "Revoked",
                message,
            );
        }
    }
    outcome
}

/// How a statement names a resource such as `data/shop`. It is an error if that doesn't exist.
fn in_cql(database: &Database, resource: &str) -> Result<String, String> {
    let (words, exists) = match *resource.split('/').collect::<Vec<_>>() {
        ["data"] => ("ALL KEYSPACES".to_owned(), true),
        ["data", keyspace] => {
            (format!("KEYSPACE {}", identifier(keyspace)), database.keyspaces.contains_key(keyspace))
        }
        ["data", keyspace, table] => (
            format!("TABLE {}.{}", identifier(keyspace), identifier(table)),
            database.tables.get(keyspace).is_some_and(|tables| tables.iter().any(|own| own == table)),
        ),
        _ => (resource.to_owned(), false),
    };
    if exists { Ok(words) } else { Err(words) }
}

/// It has the holder's name.
fn sync_service_level(database: &Database, (name, holder): Names, spec: &ScyllaRoleSpec, steps: &mut Steps) {
    let (stored, level) = (database.service_levels.get(holder), literal(holder));
    let Some(asked) = &spec.service_level else {
        // That also detaches it.
        stored.inspect(|_| {
            steps.execute(
                format!("DROP SERVICE LEVEL IF EXISTS {level}"),
                "ServiceLevelDropped",
                format!("Dropped the service level of role {name:?}."),
            )
        });
        return;
    };
    let workload_type = asked.workload_type.map(|own| format!("{own:?}").to_lowercase());
    let wanted = StoredLevel::new(asked.timeout_ms(), workload_type, asked.shares);
    if stored != Some(&wanted) {
        let timeout = wanted.timeout_ms.map_or("null".to_owned(), |timeout| format!("{timeout}ms"));
        let mut options =
            format!("timeout = {timeout} AND workload_type = {}", literal(&wanted.workload_type));
        // Open-source releases before 2025.1 have no shares.
        if wanted.shares != stored.map_or(StoredLevel::DEFAULT_SHARES, |stored| stored.shares) {
            options += &format!(" AND shares = {}", wanted.shares);
        }
        let verb = if stored.is_some() { "ALTER" } else { "CREATE" };
        steps.execute(
            format!("{verb} SERVICE LEVEL {level} WITH {options}"),
            "ServiceLevelSet",
            format!("Set the service level of role {name:?}."),
        );
    }
    if database.attached.get(holder).is_none_or(|attached| attached != holder) {
        steps.execute(
            format!("ATTACH SERVICE LEVEL {level} TO {level}"),
            "RoleMarked",
            format!("Attached the service level of role {name:?}."),
        );
    }
}
