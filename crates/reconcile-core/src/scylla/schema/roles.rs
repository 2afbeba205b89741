//! Makes, changes and drops roles.
//!
//! Each has a second role that can't log in, and is a member of it. That one holds all that the spec grants, and
//! marks the first as ours. So what a person grants to the role itself can be told from what left the spec.

use scylla_api::v1alpha1::ScyllaRoleSpec;
use serde_json::json;

use super::action::Action;
use super::binding;
use super::connection::{self, Reading};
use super::cql::{Statement, literal};
use super::database::{Database, StoredLevel};
use super::declared::{Role, SchemaCluster};
use super::grants::{self, Names};
use super::planner::{Planner, Steps, check_is_first, is_last_in_charge};
use crate::scylla::Login;
use crate::scylla::declared::Obstacle;

pub(super) fn plan(planner: &mut Planner, reading: &Reading) {
    let mut steps = Steps::default();
    let outcome = keep_managers(planner, reading, &mut steps);
    planner.conclude_for_cluster("Scylla Manager's role", steps, outcome);
    for role in planner.world.roles.values() {
        let mut steps = Steps::default();
        let mut outcome = if role.deleting {
            remove(planner, role, reading, &mut steps)
        } else {
            keep(planner, role, reading, &mut steps)
        };
        // Grants come first, so that a client loses nothing while one is widened or moved.
        if !role.deleting && (steps.0.is_empty() || planner.has_refused(role)) {
            let due = revocations(planner, role, reading);
            let Some(revoked) = planner.take(format!("revoking from {}", role.name), due, Ok(())) else {
                continue;
            };
            outcome = revoked.and(outcome);
        }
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

fn managers_role(cluster: &SchemaCluster) -> Option<String> {
    cluster.facts.needs_manager_role.then(|| format!("scylla-manager-{}", cluster.facts.datacenter))
}

/// A backup reads the roles and their hashes with the schema, which takes a superuser.
fn keep_managers(planner: &mut Planner, reading: &Reading, steps: &mut Steps) -> Result<(), Obstacle> {
    let Some((cluster, name)) =
        planner.cluster().and_then(|cluster| Some((cluster, managers_role(cluster)?)))
    else {
        return Ok(());
    };
    let ((database, _), mut spec) = (connection::logged_in(planner, reading)?, ScyllaRoleSpec::default());
    spec.superuser = true;
    let login = binding::keep_for_manager(planner, cluster, &name, reading, steps)?;
    sync(database, (&name, &holder_of(cluster, &name)), &spec, Some(&login), steps)
}

fn keep(planner: &mut Planner, role: &Role, reading: &Reading, steps: &mut Steps) -> Result<(), Obstacle> {
    check(planner, role)?;
    let Some(cluster) = planner.cluster() else { return reading.clone().map(drop) };
    // An application that got in would make tables that are then in the restore's way.
    if cluster.facts.is_bootstrapping {
        let message = format!("ScyllaCluster {} has yet to restore spec.bootstrap.", cluster.name);
        return Err(Obstacle::idle("WaitingForCluster", message));
    }
    steps.set_finalizer(role, true);
    // A cluster without passwords gets the Secret too, so that its clients can have their logins first.
    let login = role
        .secret_name()
        .map(|name| binding::keep(planner, (cluster, role), name, reading, steps))
        .transpose()?;
    binding::remove_earlier(planner, role, steps);
    let (database, _) = connection::logged_in(planner, reading)?;
    let (name, holder) = (&role.cql_name, holder_of(cluster, &role.cql_name));
    sync(database, (name, &holder), &role.spec, login.as_ref(), steps)?;
    sync_service_level(database, (name, &holder), &role.spec, steps);
    grants::grant(database, (name, &holder), &role.spec, steps)
}

fn check(planner: &Planner, role: &Role) -> Result<(), Obstacle> {
    if let Some(mistake) = &role.mistake {
        return Err(Obstacle::problem("InvalidSpec", mistake.clone()));
    } else if is_managers(planner, role) {
        let message =
            format!("The operator keeps the role {:?} for Scylla Manager. Use another name.", role.cql_name);
        return Err(Obstacle::problem("NameCollision", message));
    }
    check_is_first(role, planner.world.roles.values().map(AsRef::as_ref))
}

fn is_managers(planner: &Planner, role: &Role) -> bool {
    planner.cluster().and_then(managers_role).is_some_and(|name| name == role.cql_name)
}

/// They are a group of their own, so that nothing which is refused or missing keeps a right in place.
fn revocations(planner: &mut Planner, role: &Role, reading: &Reading) -> Steps {
    let mut steps = Steps::default();
    if let (Ok(()), Some(cluster), Ok(database)) = (check(planner, role), planner.cluster(), reading) {
        grants::revoke(
            database,
            (&role.cql_name, &holder_of(cluster, &role.cql_name)),
            &role.spec,
            &mut steps,
        );
    }
    steps
}

fn remove(planner: &mut Planner, role: &Role, reading: &Reading, steps: &mut Steps) -> Result<(), Obstacle> {
    let has_roles = |planner: &mut Planner, cluster| {
        connection::access(planner, cluster).is_some_and(connection::has_passwords)
    };
    let is_in_charge = is_last_in_charge(role, planner.world.roles.values().map(AsRef::as_ref))
        && !is_managers(planner, role);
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
