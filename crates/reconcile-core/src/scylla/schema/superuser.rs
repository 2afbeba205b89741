//! Gives the superuser the login of its Secret. That takes the login which it has now, so the applied Secret has
//! each new one before ScyllaDB does.

use scylla_api::names;
use serde_json::{Map, Value, json};

use super::action::Action;
use super::connection::{self, NEXT_KEYS, Reading};
use super::cql::{Statement, literal};
use super::declared::FIELD_MANAGER;
use super::planner::{Planner, Steps};
use crate::Metadata;
use crate::scylla::declared::Obstacle;
use crate::scylla::{self, Kind, Login};

pub(super) fn plan(planner: &mut Planner, reading: &Reading) {
    let mut steps = Steps::default();
    let outcome = rotate(planner, reading, &mut steps);
    planner.conclude_for_cluster("the superuser", steps, outcome);
}

fn rotate(planner: &mut Planner, reading: &Reading, steps: &mut Steps) -> Result<(), Obstacle> {
    let (database, current) = connection::logged_in(planner, reading)?;
    let Some(cluster) = planner.cluster() else { return Ok(()) };
    let (source, key) =
        (&cluster.facts.superuser_secret, Kind::Secret.named(names::applied_superuser(&cluster.name)));
    let unusable = |why: String| Obstacle::problem("SuperuserUnusable", format!("Secret {source} {why}."));
    let applied = planner.look_up(key.clone()).ok_or_else(|| connection::not_set_up(&cluster.name))?;
    let mut record = |data: Map<String, Value>, message: &str| {
        let patch = scylla::Action::patch(
            key.clone(),
            &Metadata::read(applied, FIELD_MANAGER),
            json!({"data": data}),
        );
        steps.push(Action::Secret(patch), "Updated", format!("Noted {message} in {key}."));
    };
    if !database.roles.get(&current.username).is_some_and(|role| role.is_superuser) {
        return Err(unusable(format!(
            "names the role {:?}, which is no superuser. Name one that is",
            current.username
        )));
    } else if Login::read(&applied["data"], Login::KEYS).as_ref() != Ok(current) {
        let cleared = NEXT_KEYS.map(|key| (key.to_owned(), Value::Null));
        record(current.data(Login::KEYS).into_iter().chain(cleared).collect(), "the login that works");
        return Ok(());
    }
    let wanted = match connection::secret(planner, source) {
        Value::Null => return Err(unusable("does not exist. The superuser keeps its login".into())),
        data => Login::read(data, Login::KEYS)
            .map_err(|why| unusable(format!("{why}. The superuser keeps its login")))?,
    };
    // The Secret has been edited again, in the middle of a change of name.
    let is_left_over = |next: &Login| {
        ![&current.username, &wanted.username].contains(&&next.username)
            && database
                .roles
                .get(&next.username)
                .is_some_and(|role| role.can_login && role.has_password_of(next))
    };
    if let Some(abandoned) = Login::read(&applied["data"], NEXT_KEYS).ok().filter(is_left_over) {
        retire(&abandoned, steps);
        return Ok(());
    } else if wanted == *current {
        return Ok(());
    }
    let (name, is_renamed) = (literal(&wanted.username), wanted.username != current.username);
    let statement = match database.roles.get(&wanted.username) {
        None => Some(format!("CREATE ROLE {name} WITH SUPERUSER = true AND LOGIN = true")),
        Some(role) if role.is_superuser && role.can_login && role.has_password_of(&wanted) => None,
        // One that can't log in is what an earlier change of name has left.
        Some(role) if !is_renamed || (role.is_superuser && !role.can_login) => {
            Some(format!("ALTER ROLE {name} WITH LOGIN = true"))
        }
        Some(_) => {
            return Err(unusable(format!(
                "names the role {:?}, which is someone else's. Choose another name",
                wanted.username
            )));
        }
    };
    if Login::read(&applied["data"], NEXT_KEYS).as_ref() != Ok(&wanted) {
        record(wanted.data(NEXT_KEYS), "the next login");
    }
    if let Some(statement) = statement {
        let message = format!("Gave the superuser the login of Secret {source}.");
        steps.push(
            Action::Execute(Statement::and_password(statement, Some(&wanted.password))),
            "SuperuserChanged",
            message,
        );
    }
    if is_renamed {
        retire(current, steps);
    }
    Ok(())
}

fn retire(Login { username, .. }: &Login, steps: &mut Steps) {
    let message = format!("The former superuser {username:?} can no longer log in.");
    steps.execute(
        format!("ALTER ROLE {} WITH LOGIN = false", literal(username)),
        "SuperuserChanged",
        message,
    );
}
