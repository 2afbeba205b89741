//! `spec.security`: the stage that the templates are to have for now.
//!
//! Each part moves one stage, and stays there until every Pod has it. The restarts are those of any other edit.

use scylla_api::{Version, names, v1};
use scylla_protocol::Topology;
use scylla_protocol::security::{Authentication, Internode, PlainPorts, Security, User};

use crate::Note;
use crate::scylla::Kind;
use crate::scylla::cluster::model::{Member, MemberState, Model, Rack, Stage, asks_for_root};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::cluster::safety;
use crate::scylla::observed::Choices;

/// Where the spec leads.
pub fn target(model: &Model, asked: &v1::Security, choices: &Choices) -> Security {
    let mut target = model.security.kept.unwrap_or_else(|| defaults(model, asked, choices));
    // A config may arrive a moment after its cluster.
    if !model.has_ring() {
        if choices.authentication.is_some() {
            target.authentication = Authentication::None;
        }
        if model.racks.iter().filter_map(|rack| rack.spec).any(asks_for_root) {
            target.user = User::Root;
        }
    }
    match asked.authentication {
        Some(v1::Authentication::Password) => target.authentication = Authentication::Password,
        Some(_) => target.authentication = Authentication::None,
        None => {}
    }
    match asked.internode_encryption {
        _ if choices.internode.is_some() && (!model.has_ring() || target.internode == Internode::None) => {
            target.internode = Internode::None;
        }
        Some(v1::InternodeEncryption::All) => target.internode = Internode::All,
        Some(_) => target.internode = Internode::None,
        None => {}
    }
    match asked.client_encryption {
        Some(v1::ClientEncryption::Required) => target.plain_ports = PlainPorts::Closed,
        Some(_) => target.plain_ports = PlainPorts::Open,
        None => {}
    }
    target.client_certificates = asked.require_client_certificates.unwrap_or(target.client_certificates);
    target.user = match asked.run_as_non_root {
        Some(false) => User::Root,
        Some(true) if target.user == User::Root => User::NonRoot,
        _ => target.user,
    };
    target
}

/// A datacenter that joins others can't tell what they have.
fn defaults(model: &Model, asked: &v1::Security, choices: &Choices) -> Security {
    let is_alone = model.external_seeds().is_empty();
    let has_raft = model.version.image.version().parse().ok().is_none_or(Version::keeps_roles_in_raft);
    let has_passwords = match asked.authentication {
        Some(own) => own == v1::Authentication::Password,
        None => is_alone && has_raft && !choices.forces_gossip && choices.authentication.is_none(),
    };
    Security {
        authentication: if has_passwords { Authentication::Password } else { Authentication::None },
        internode: if is_alone { Internode::All } else { Internode::None },
        plain_ports: PlainPorts::Open,
        client_certificates: choices.client_certificates.unwrap_or(!has_passwords),
        user: match model.members().any(Member::has_unknown_files) {
            _ if model.world.assigns_user_ids => User::Assigned,
            true if asked.run_as_non_root.is_none() => User::Chown,
            _ => User::NonRoot,
        },
    }
}

/// The next stage toward `target`. Says what that waits for.
pub fn next(planner: &mut Planner, target: Security, choices: &Choices) -> Security {
    let user = user(planner.model, target.user);
    if user == User::Root && target.user != User::Root {
        explain_migration(planner);
    }
    if !planner.model.has_ring() {
        return Security { user, ..target };
    }
    let mut next = Security {
        authentication: authentication(planner, target.authentication, choices),
        internode: internode(planner, target.internode),
        plain_ports: plain_ports(planner, target.plain_ports),
        client_certificates: target.client_certificates,
        user,
    };
    // These two could begin before the Secrets are made, but would then take a round of their own.
    let lacks = |name| !has_secret(planner, name);
    if (next.authentication < target.authentication && lacks(names::applied_superuser))
        || (next.internode < target.internode
            && planner.world.has_certificates
            && lacks(names::internode_certificate))
    {
        let kept = planner.model.security.kept.unwrap_or_default();
        next.client_certificates &= kept.client_certificates;
        next.user = if kept.user == User::Root { kept.user } else { user };
    }
    let changes_owner = |rack: &Rack| rack.security_conflict.is_none() && rack.needs_chown(User::Chown);
    let left = [
        (next.authentication != target.authentication, "passwords"),
        (next.internode != target.internode, "encryption between members"),
        (next.plain_ports != target.plain_ports, "the plain CQL ports"),
        (user == User::Chown && planner.model.racks.iter().any(changes_owner), "the members' user"),
    ];
    let left =
        Vec::from_iter(left.into_iter().filter_map(|(is_left, what)| is_left.then_some(what))).join(", ");
    if !left.is_empty() && !planner.model.is_stopping {
        let message = format!("Members are restarted in stages, and more are to come for: {left}.");
        planner.later.push(Note::new("ChangingSecurity", message));
    }
    next
}

/// Whether the last stage has been seen to work on every member.
fn may_raise(planner: &mut Planner) -> bool {
    let model = planner.model;
    if model.is_migrating {
        explain_migration(planner);
        return false;
    }
    let is_settled = |member: &Member| model.is_available(member) && member.is_updated() == Some(true);
    let mut in_ring = model.members().filter(|member| member.state == MemberState::Joined);
    matches!(model.version.stage, Stage::Direct | Stage::Refused(_))
        && !model.is_stopping
        && in_ring.all(is_settled)
        && all_have_pods(model)
}

fn explain_migration(planner: &mut Planner) {
    let advice = planner.model.migration_advice();
    let message = format!("spec.security waits while members have the Go operator's template. {advice}");
    planner.problem("MigrationNeeded", message);
}

/// Kubernetes may be about to make a missing Pod from the template before.
fn all_have_pods(model: &Model) -> bool {
    model.active().all(|member| member.current_pod().is_some())
}

fn authentication(planner: &mut Planner, target: Authentication, choices: &Choices) -> Authentication {
    let (model, in_use) = (planner.model, planner.model.security);
    let has_passwords_already = in_use.protection.authentication || choices.protection().authentication;
    let (weakest, strongest) = (in_use.weakest.authentication, in_use.strongest.authentication);
    let next =
        if weakest == Authentication::None { Authentication::Transitional } else { Authentication::Password };
    if target <= weakest || has_passwords_already {
        return target;
    } else if weakest < strongest {
        return next;
    } else if !may_raise(planner) {
        return weakest;
    } else if next == Authentication::Password {
        return match safety::check_may_require_passwords(planner) {
            Ok(()) => next,
            Err(denial) => {
                planner.hold(denial, "WaitingForClients", "Passwords are not required yet");
                weakest
            }
        };
    }
    let mut views = model.active().filter_map(|member| planner.view(member).ok());
    if views.any(|view| view.topology.is_some_and(|topology| topology != Topology::Raft)) {
        let message = "Passwords need Raft topology, or one member that is down would lock clients out. The next \
                       upgrade of spec.version turns that on.";
        planner.problem("GossipTopology", message);
        return weakest;
    }
    if has_secret(planner, names::applied_superuser) { next } else { weakest }
}

fn internode(planner: &mut Planner, target: Internode) -> Internode {
    let model = planner.model;
    let (weakest, strongest) = (model.security.weakest.internode, model.security.strongest.internode);
    if weakest < strongest {
        // A claim may be on record far behind the Pods, and a member must still be able to talk to those.
        let raised = weakest.toward(target).max(strongest.toward(weakest));
        return if target > weakest { raised } else { strongest.toward(target) };
    }
    let next = weakest.toward(target);
    if next != weakest && model.version.image.series().is_some_and(|series| series < (2025, 1)) {
        let message = "Before ScyllaDB 2025.1, a running ring can't change its encryption without splitting. Upgrade \
                       first, or put spec.security.internodeEncryption back.";
        planner.problem("UnsupportedSecurity", message);
        return weakest;
    }
    let has_certificate =
        !planner.world.has_certificates || has_secret(planner, names::internode_certificate);
    let may_move = if next > weakest { may_raise(planner) && has_certificate } else { all_have_pods(model) };
    if next == weakest || !may_move {
        return weakest;
    }
    if let Err(why) = safety::check_datacenters_follow(planner, weakest, next) {
        let message = format!("Encryption between members waits for the other datacenters: {why}.");
        planner.wait("WaitingForDatacenters", message);
        return weakest;
    }
    next
}

fn plain_ports(planner: &mut Planner, target: PlainPorts) -> PlainPorts {
    let model = planner.model;
    let kept = model.security.kept.unwrap_or_default().plain_ports;
    if target <= kept {
        return target;
    } else if !may_raise(planner) {
        return kept;
    }
    let can_list_clients =
        model.active().any(|member| member.pod.is_some_and(|pod| pod.runs_with.starts_directly));
    if !can_list_clients && !model.world.cluster.may_disconnect_clients {
        return PlainPorts::Closing;
    }
    match safety::check_may_close_plain_ports(planner) {
        Ok(()) => target,
        Err(denial) => {
            planner.hold(denial, "WaitingForClients", "The plain CQL ports are not closed yet");
            kept
        }
    }
}

/// ScyllaDB refuses files that another user owns, unless it runs as root.
fn user(model: &Model, target: User) -> User {
    if matches!(target, User::Root | User::Assigned) {
        return target;
    }
    let has_other_owner = model.racks.iter().any(|rack| rack.needs_chown(target));
    match (has_other_owner, model.is_migrating) {
        (true, true) => model.security.kept.unwrap_or_default().user,
        (true, false) => User::Chown,
        (false, _) => User::NonRoot,
    }
}

fn has_secret(planner: &Planner, name: fn(&str) -> String) -> bool {
    planner.world.objects.contains_key(&Kind::Secret.named(name(&planner.world.cluster.name)))
}
