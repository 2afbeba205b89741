//! A sidecar's part in a recovery from a lost majority.

use scylla_protocol::{AnnotationChanges, Group0, Recovery, RecoveryStep, RingView};

use super::start::StartConfig;
use crate::scylla::recovery::has_quorum;
use crate::scylla::schema::Statement;

/// It gives no row, or none with a value, once the node has forgotten its group.
pub const GROUP_ID_QUERY: &str = "SELECT JSON value FROM system.scylla_local WHERE key = 'raft_group0_id'";

/// The sidecar's next move for a recovery.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RecoveryTask {
    /// Nothing, for now.
    Rest,
    /// Write this to the Service, if it is unchanged.
    Write(AnnotationChanges),
    /// Execute these on this very node, and then stop ScyllaDB for this reason.
    Stop(Vec<Statement>, &'static str),
    /// Unset `recovery_leader`, execute these, and remove the annotation.
    End(Vec<Statement>),
}

/// CQL takes a UUID without quotes, and anyone who may edit a Service can write one.
fn uuid(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_hexdigit() && c != '-', "").to_lowercase()
}

/// Reads how much of a group's log this node knows to be committed.
pub fn commit_index_query(group_id: &str) -> String {
    format!("SELECT JSON commit_idx FROM system.raft WHERE group_id = {} LIMIT 1", uuid(group_id))
}

/// What a node in any state can do. Without an answer, ask [`plan_recovery`] once it is in a normal one.
pub fn plan_recovery_at_once(
    recovery: &Recovery,
    view: &RingView,
    start_config: &StartConfig,
) -> Option<RecoveryTask> {
    use RecoveryStep::*;
    let stop = |why| Some(RecoveryTask::Stop(Vec::new(), why));
    let booted_at = start_config.recovery.as_ref().map(|own| own.step);
    match recovery.step {
        // A successor has its predecessor's annotation.
        _ if view.host_id.as_ref() != Some(&recovery.host) => Some(RecoveryTask::Rest),
        StayDown | GivenUp => stop("the member is given up in a recovery"),
        Restart if booted_at != Some(Restart) => stop("a recovery begins with a restart"),
        Restart | Recover | End => None,
        Wait | Restarted | Recovered | Unknown => Some(RecoveryTask::Rest),
    }
}

/// Decides for a node in a normal state, with its full view and the group that it has stored now.
pub fn plan_recovery(recovery: &Recovery, view: &RingView, stored: Option<Group0>) -> RecoveryTask {
    let write = |next: Recovery| RecoveryTask::Write(Recovery::annotations(Some(&next)));
    let old = recovery.group.as_ref().map(|group| &group.id);
    let is_new = stored.as_ref().is_some_and(|group| Some(uuid(&group.id)) != old.map(|id| uuid(id)));
    match (recovery.step, old) {
        (RecoveryStep::Restart, _) if stored.is_some() => {
            write(Recovery { group: stored, ..recovery.at(RecoveryStep::Restarted) })
        }
        (RecoveryStep::Recover, Some(_)) if is_new => write(recovery.at(RecoveryStep::Recovered)),
        (RecoveryStep::Recover, Some(_)) if recovery.leader.is_some() => {
            // The last check before there is no way back, and the only one that no other member can fake.
            match stored.map_or(Some(false), |_| has_quorum(view)) {
                Some(false) => RecoveryTask::Stop(forget_group(), "it is to start in a new Raft group"),
                Some(true) => write(Recovery { leader: None, ..recovery.at(RecoveryStep::Restarted) }),
                None => RecoveryTask::Rest,
            }
        }
        (RecoveryStep::End, old) => {
            RecoveryTask::End(old.filter(|_| is_new).map_or_else(Vec::new, delete_rows))
        }
        _ => RecoveryTask::Rest,
    }
}

fn forget_group() -> Vec<Statement> {
    let statements = [
        "TRUNCATE TABLE system.discovery",
        "DELETE value FROM system.scylla_local WHERE key = 'raft_group0_id'",
    ];
    statements.map(|text| Statement::new(text.to_owned())).into()
}

fn delete_rows(group_id: impl AsRef<str>) -> Vec<Statement> {
    let id = uuid(group_id.as_ref());
    let delete = |table| Statement::new(format!("DELETE FROM system.{table} WHERE group_id = {id}"));
    ["raft", "raft_snapshots", "raft_snapshot_config"].map(delete).into()
}

#[cfg(test)]
mod tests {
    use scylla_protocol::RingHost;

    use super::*;

    fn group(id: &str) -> Option<Group0> {
        Some(Group0 { id: id.into(), commit_index: 7 })
    }

    /// The step that it notes, or else the statements that it executes.
    fn outcome(step: RecoveryStep, old: &str, stored: Option<Group0>, has_quorum: Option<bool>) -> String {
        let recovery =
            Recovery { group: group(old), leader: Some("me".into()), ..Recovery::new(step, "me", &[]) };
        let view = RingView { has_quorum, ring: Some([RingHost::default()].into()), ..RingView::default() };
        match plan_recovery(&recovery, &view, stored) {
            RecoveryTask::Rest => String::new(),
            RecoveryTask::Write(changes) => changes.into_values().flatten().collect(),
            RecoveryTask::Stop(all, _) | RecoveryTask::End(all) => {
                all.iter().map(Statement::expose).collect()
            }
        }
    }

    #[test]
    fn a_node_forgets_its_group_only_on_its_own_word_that_there_is_no_quorum() {
        let told = |stored, has_quorum| outcome(RecoveryStep::Recover, "01d", stored, has_quorum);
        assert!(told(group("01d"), Some(false)).contains("DELETE value"));
        assert!(told(group("01d"), Some(true)).contains(r#""step":"Restarted""#));
        assert_eq!(told(group("01d"), None), "");
        assert!(told(group("2e4"), Some(true)).contains(r#""step":"Recovered""#));
    }

    #[test]
    fn the_log_of_the_group_in_use_is_never_deleted_and_a_group_id_stays_an_id() {
        assert_eq!(outcome(RecoveryStep::End, "01d", group("01d"), None), "");
        assert_eq!(outcome(RecoveryStep::End, "01d", group("01D"), None), "");
        assert_eq!(outcome(RecoveryStep::End, "01d'", group("01d"), None), "");
        assert!(outcome(RecoveryStep::End, "01d; x", group("2e4"), None).ends_with("group_id = 01d"));
    }
}
