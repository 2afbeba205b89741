//! The two Secrets of the superuser: the login that a person wants, and the one that ScyllaDB has. Each is only
//! created here. The schema controller brings the second in line with the first.

use scylla_api::names;

use crate::Note;
use crate::scylla::cluster::objects::DesiredObjects;
use crate::scylla::cluster::planner::Planner;
use crate::scylla::login::new_password;
use crate::scylla::observed::Choices;
use crate::scylla::{Kind, Login, ObjectKey};

/// The role that ScyllaDB makes if it is given no other name.
const BUILT_IN: &str = "cassandra";

/// `None` while there is no login for a first member to start with.
pub fn plan(planner: &mut Planner, desired: DesiredObjects, choices: &Choices) -> Option<()> {
    let (world, model) = (planner.world, planner.model);
    let applied_key = Kind::Secret.named(names::applied_superuser(desired.name()));
    let applied = planner.look_up(&applied_key).map(|secret| secret.login());
    let is_named = desired.spec.security.superuser_secret.is_some();
    if is_named && applied.is_some() {
        return Some(());
    }
    let has_data =
        model.has_orders() || world.has_had_members() || model.members().any(|m| m.may_have_data());
    let had_passwords = model.security.protection.authentication
        || choices.protection().authentication
        || (model.has_ring() && model.security.weakest.authentication > Default::default());
    // A ring that has booted without passwords has its superuser already, and ScyllaDB would make no other.
    let existing = (has_data && !had_passwords).then(|| choices.superuser.as_deref().unwrap_or(BUILT_IN));

    let key = Kind::Secret.named(world.cluster.superuser_secret());
    let wanted = match (planner.look_up(&key).map(|secret| secret.login()), applied) {
        (Some(Ok(wanted)), _) => wanted.clone(),
        (Some(Err(_)), Some(_)) => return Some(()),
        (Some(Err(why)), None) => return refuse(planner, format!("{key} {why}.")),
        (None, _) if planner.has_questions() => return Some(()),
        (None, None) if is_named || (has_data && had_passwords) || !model.external_seeds().is_empty() => {
            let message = format!(
                "{key} does not exist. Create it with the keys username and password. If the ring has a superuser \
                 with a password already, or other datacenters, give it that login."
            );
            return refuse(planner, message);
        }
        // Another datacenter's Secret would keep the old password.
        (None, Some(_)) if !model.external_seeds().is_empty() => return Some(()),
        (None, _) => {
            let known = applied.and_then(Result::ok).map(|login| login.username.as_str());
            let username = known.or(existing).unwrap_or("admin").to_owned();
            let login = Login { username, password: new_password(&world.entropy, "superuser") };
            create(planner, desired, key, &login);
            login
        }
    };
    if applied.is_none() {
        let username = existing.map_or(wanted.username, str::to_owned);
        create(planner, desired, applied_key, &Login { username, ..wanted });
    }
    Some(())
}

fn refuse(planner: &mut Planner, message: String) -> Option<()> {
    planner.problem("SuperuserUnusable", message);
    None
}

fn create(planner: &mut Planner, desired: DesiredObjects, key: ObjectKey, login: &Login) {
    let note = Note::new("Created", format!("Created {key}."));
    planner.apply(desired.login_secret(key.name, login), None, note);
}
