//! A role's memberships and permissions.

use std::collections::BTreeSet;

use scylla_api::v1alpha1::{Permission, ScyllaRoleSpec};

use super::cql::{identifier, literal};
use super::database::Database;
use super::planner::Steps;
use crate::scylla::declared::Obstacle;

const PERMISSIONS: [&str; 6] = ["SELECT", "MODIFY", "CREATE", "ALTER", "DROP", "AUTHORIZE"];

/// A role's name, and that of the role which holds its rights.
pub(super) type Names<'a> = (&'a str, &'a str);
/// Each resource, such as `data/shop`, with one permission on it.
type Rights = BTreeSet<(String, &'static str)>;

/// What can't be granted yet holds up nothing else.
pub(super) fn grant(
    database: &Database,
    (name, holder): Names,
    spec: &ScyllaRoleSpec,
    steps: &mut Steps,
) -> Result<(), Obstacle> {
    let mut outcome = Ok(());
    for group in BTreeSet::from_iter(spec.member_of.clone()).difference(&groups_of(database, holder)) {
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
    for (resource, permission) in wanted(spec).difference(&held(database, holder)) {
        match in_cql(database, resource) {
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
    outcome
}

pub(super) fn revoke(database: &Database, (name, holder): Names, spec: &ScyllaRoleSpec, steps: &mut Steps) {
    for group in groups_of(database, holder).iter().filter(|group| !spec.member_of.contains(group)) {
        let message = format!("Role {name:?} is no longer a member of {group:?}.");
        steps.execute(format!("REVOKE {} FROM {}", literal(group), literal(holder)), "Revoked", message);
    }
    let wanted = wanted(spec);
    let dropped = &held(database, holder) - &wanted;
    let covers = |rights: &Rights, (resource, permission): &(String, &str)| {
        rights
            .iter()
            .any(|(on, own)| own == permission && format!("{resource}/").starts_with(&format!("{on}/")))
    };
    // ScyllaDB gives a role every right to what it creates. Those go first, while the holder's tell which.
    let direct =
        held(database, name).into_iter().filter(|right| covers(&dropped, right) && !covers(&wanted, right));
    for (role, (resource, permission)) in
        direct.map(|right| (name, right)).chain(dropped.iter().map(|right| (holder, right.clone())))
    {
        if let Ok(on) = in_cql(database, &resource) {
            let message = format!("Revoked {permission} on {on} from role {name:?}.");
            steps.execute(format!("REVOKE {permission} ON {on} FROM {}", literal(role)), "Revoked", message);
        }
    }
}

fn groups_of(database: &Database, role: &str) -> BTreeSet<String> {
    database.roles.get(role).map(|own| own.member_of.clone()).unwrap_or_default()
}

fn held(database: &Database, role: &str) -> Rights {
    let resources = database.permissions.get(role).into_iter().flatten();
    let rights = resources.flat_map(|(resource, held)| {
        PERMISSIONS.into_iter().filter(|own| held.contains(*own)).map(|own| (resource.clone(), own))
    });
    rights.collect()
}

fn wanted(spec: &ScyllaRoleSpec) -> Rights {
    let mut wanted = Rights::new();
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
        wanted.extend(PERMISSIONS.into_iter().filter(is_asked).map(|own| (resource.clone(), own)));
    }
    wanted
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
