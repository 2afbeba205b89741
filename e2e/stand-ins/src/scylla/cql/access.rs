//! Who a client is, and what it may do.

use super::execute::Refusal;
use super::statement::{Statement, TABLE};
use crate::scylla::config::Authenticator;
use crate::scylla::node::Node;
use crate::scylla::{gossip, rows};

pub async fn make_superuser(node: &Node) {
    let (config, before) = (&node.config, node.ring().roles);
    node.edit_ring(|ring| {
        ring.roles.boot(&config.superuser, config.authenticator != Authenticator::AllowAll)
    });
    if node.ring().roles != before {
        gossip::survey(node).await;
    }
}

/// Gives the role of a SASL PLAIN response, or none for a client that is let in as anonymous.
pub fn log_in(node: &Node, response: &str) -> Result<Option<String>, Refusal> {
    match *response.split('\0').collect::<Vec<_>>() {
        [_, name, password] if node.ring().roles.lets_in(name, password) => Ok(Some(name.to_owned())),
        _ if node.config.authenticator == Authenticator::Transitional => Ok(None),
        _ => Err(Refusal::BadLogin),
    }
}

pub fn authorize(node: &Node, role: Option<&str>, statement: &Statement) -> Result<(), Refusal> {
    let (table, keyspace) = (|name| format!("data/{name}/{TABLE}"), |name| format!("data/{name}"));
    let (permission, resources) = match statement {
        Statement::AboutRoles(_) | Statement::ListRoles if role.is_none() => {
            return Err(Refusal::Unauthorized("You have to be logged in and not anonymous".into()));
        }
        Statement::ListRoles => return Ok(()),
        Statement::AboutRoles(_) => ("AUTHORIZE", vec!["roles".to_owned()]),
        Statement::ForgetGroup | Statement::DeleteRaftRows => ("MODIFY", vec![keyspace("system")]),
        Statement::CreateKeyspace { .. } => ("CREATE", vec!["data".to_owned()]),
        Statement::AlterKeyspace { name, .. } => ("ALTER", vec![keyspace(name)]),
        Statement::DropKeyspace { name } => ("DROP", vec![keyspace(name)]),
        Statement::CreateTable { keyspace: name } => ("CREATE", vec![keyspace(name)]),
        Statement::Empty { keyspace: name, drops } => {
            (if *drops { "DROP" } else { "MODIFY" }, vec![table(name)])
        }
        Statement::Count { keyspace: name } => ("SELECT", vec![table(name)]),
        Statement::Index { keyspace: name, .. } | Statement::SetTombstoneGc { keyspace: name, .. } => {
            ("ALTER", vec![table(name)])
        }
        Statement::Insert(rows) => ("MODIFY", rows.iter().map(|[name, ..]| table(name)).collect()),
        Statement::Select(select) if select.keyspace.starts_with("system") && !select.is_json => {
            return Ok(());
        }
        Statement::Select(select) => ("SELECT", vec![table(&select.keyspace)]),
    };
    let (roles, role) = (node.ring().roles, role.unwrap_or("anonymous"));
    match resources.iter().find(|own| node.config.has_authorizer && !roles.allows(role, permission, own)) {
        Some(own) => {
            Err(Refusal::Unauthorized(format!("User {role} has no {permission} permission on <{own}>")))
        }
        None => Ok(()),
    }
}

pub async fn change_roles(node: &Node, text: &str) -> Result<(), Refusal> {
    rows::read_barrier(node).await.map_err(Refusal::Unavailable)?;
    let mut outcome = Ok(());
    node.edit_ring(|ring| {
        outcome = ring.roles.execute(text, |resource| match *resource.split('/').collect::<Vec<_>>() {
            [_, keyspace] | [_, keyspace, TABLE] => ring.keyspaces.contains_key(keyspace),
            _ => resource == "data",
        });
    });
    gossip::survey(node).await;
    outcome.map_err(Refusal::Invalid)
}
