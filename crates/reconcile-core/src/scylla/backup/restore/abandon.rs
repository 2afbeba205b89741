//! A restore that is deleted before its end.
//!
//! Manager drops the tables' views and disables their `tombstone_gc`, and puts both back only as it ends. Its first
//! run's progress is the one record of what they were.

use serde_json::Value;

use super::schema;
use super::tables::{exists, qualified};
use crate::scylla::backup::declared::{FINALIZER, Restore};
use crate::scylla::backup::planner::{Entry, Planner, Work};
use crate::scylla::backup::task;
use crate::scylla::declared::Obstacle;
use crate::scylla::manager::Task;
use crate::scylla::observed::{items, text};
use crate::scylla::schema::literal;

pub(super) fn plan(planner: &mut Planner, work: &mut Work, restore: &Restore) -> Result<(), Obstacle> {
    if !restore.has_finalizer(FINALIZER) {
        return Ok(());
    }
    if let Some(entry) = planner.entry_if_any()? {
        let names = [restore.task_name(), schema::task_name(restore)];
        let unfinished = names
            .iter()
            .filter_map(|name| entry.task(task::RESTORE, name))
            .find(|task| task.status() != "DONE");
        if let Some(task) = unfinished {
            task::stop(planner, work, &entry, task)?;
            put_back(planner, work, &entry, restore, task)?;
            task::delete(work, &entry, task);
        }
    }
    work.write(restore, None, false);
    Ok(())
}

fn put_back(
    planner: &mut Planner,
    work: &mut Work,
    entry: &Entry,
    restore: &Restore,
    task: &Task,
) -> Result<(), Obstacle> {
    let mut first = &Value::Null;
    for run in task::history(planner, entry, task)?.iter().rev() {
        first = task::progress(planner, entry, task, &text(&run["id"]))?;
        if !items(&first["keyspaces"]).is_empty() {
            break;
        }
    }
    if items(&first["keyspaces"]).is_empty() || task.json["properties"]["restore_tables"] != true {
        return Ok(());
    }
    let database = planner.database(entry.cluster)?;
    for keyspace in items(&first["keyspaces"]) {
        for table in items(&keyspace["tables"]) {
            let (name, mode) =
                ((text(&keyspace["keyspace"]), text(&table["table"])), text(&table["tombstone_gc"]));
            if exists(database, &name) && !mode.is_empty() {
                let cql = format!(
                    "ALTER TABLE {} WITH tombstone_gc = {{'mode': {}}}",
                    qualified(&name),
                    literal(&mode)
                );
                work.execute(cql, format!("Put back the tombstone_gc of {}.", qualified(&name)));
            }
        }
    }
    let mut message =
        "Put back the tables' views and tombstone_gc. The rows that were loaded stay.".to_owned();
    for view in items(&first["views"])
        .iter()
        .filter(|view| exists(database, &(text(&view["keyspace"]), text(&view["base_table"]))))
    {
        let name = text(&view["view"]);
        if text(&view["type"]).starts_with("Alternator") {
            message += &format!(" Check that Alternator has the index {name}.");
        } else {
            work.execute(text(&view["create_stmt"]), format!("Put back the view {name}."));
        }
    }
    work.tell(restore, "Abandoned", message);
    Ok(())
}
