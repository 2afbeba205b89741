//! One run of a task, with progress in the shape of the task's type.

use serde_json::{Value, json};

use super::backups::BYTES_PER_NODE;
use super::clusters::NIL_ID;
use super::reply::{Answer, Reply, malformed, refuse};
use super::runs::Run;
use super::task::Task;
use super::time::{self, YEAR_ONE};
use crate::scylla::ring::is_uuid;

/// `which` is a run's ID, `latest`, or `~N` for the Nth before the latest.
pub fn show(task: &Task, which: &str) -> Answer {
    let never_run = Run { id: NIL_ID.into(), status: "NEW", start: YEAR_ONE, ..Run::default() };
    let run = match (which, which.strip_prefix('~')) {
        ("latest", _) | (_, Some("0")) => task.runs.first().or(Some(&never_run)),
        (_, Some(back)) => task.runs.get(back.parse::<usize>().map_err(malformed)?),
        (id, None) if is_uuid(id) => task.runs.iter().find(|run| run.id == id),
        (id, None) => return Err(malformed(format!("invalid UUID {id:?}"))),
    };
    let run = run.ok_or_else(|| refuse(404, format!("get resource: load run {which:?}: not found")))?;
    let mut progress = progress(&task.kind, run);
    if task.kind == "restore" {
        let originals = super::restores::originals(task);
        ["keyspaces", "views"].into_iter().for_each(|field| progress[field] = originals[field].clone());
    }
    Ok(Reply::ok(json!({"run": run.show(task), "progress": progress})))
}

fn progress(kind: &str, run: &Run) -> Value {
    let target = run.target.clone().and_then(Result::ok).unwrap_or_default();
    let (is_new, is_done) = (run.status == "NEW", run.status == "DONE");
    let done = |total: usize| if is_done { total } else { 0 };
    let stage = |first| match run.status {
        "NEW" => "",
        "DONE" => "DONE",
        _ => first,
    };
    let (size, ranges) = (target.nodes * BYTES_PER_NODE, target.nodes * target.keyspaces.len());
    let mut progress = match kind {
        "backup" => json!({
            "snapshot_tag": if is_new { String::new() } else { run.snapshot_tag() }, "dcs": target.dcs,
            "stage": stage("SNAPSHOT"), "size": size, "uploaded": done(size), "skipped": 0, "failed": 0,
        }),
        "repair" => json!({
            "dcs": target.dcs, "token_ranges": ranges, "success": done(ranges), "error": 0,
            "success_percentage": done(100), "error_percentage": 0,
        }),
        "restore" => json!({
            "snapshot_tag": run.properties["snapshot_tag"].as_str().unwrap_or_default(),
            "stage": stage("INIT"), "size": size, "downloaded": done(size), "restored": done(size), "failed": 0,
        }),
        _ => return Value::Null,
    };
    progress["started_at"] = json!((!is_new).then(|| time::stored(run.start)));
    progress["completed_at"] = json!(is_done.then(|| time::stored(run.end)));
    progress
}
