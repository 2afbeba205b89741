//! Creates the keyspaces and tables that a restore lacks.
//!
//! Manager restores a schema only whole, into a cluster that has none of it, and with the old replication. So its
//! task is used only for Alternator's tables, which CQL can't create.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::tables::names;
use super::{source, statements};
use crate::scylla::backup::cluster::Cluster;
use crate::scylla::backup::declared::{Record, Restore, Stage, TableName};
use crate::scylla::backup::planner::{Entry, Planner, Work};
use crate::scylla::backup::snapshots::{SYSTEM_KEYSPACES, Snapshot};
use crate::scylla::backup::task;
use crate::scylla::backup::world::Action;
use crate::scylla::declared::Obstacle;
use crate::scylla::observed::{items, text};
use crate::scylla::schema::{Database, Statement};

/// How ScyllaDB refuses to drop a column that is gone or that a view has by now, and to add one that it has.
const REPEATED_ALTER: &[&str] =
    &["was not found in table", "needs this column", "conflicts with an existing column"];

type Replicas = BTreeMap<String, usize>;

/// ScyllaDB makes these beside another table.
pub(super) fn is_derived(table: &str) -> bool {
    table.ends_with("_scylla_cdc_log") || table.ends_with("$paxos")
}

fn has_alternator(tables: &[TableName]) -> bool {
    tables.iter().any(|(keyspace, _)| keyspace.starts_with("alternator_"))
}

pub(super) fn task_name(restore: &Restore) -> String {
    format!("{}-schema", restore.task_name())
}

/// A keyspace or something in one. They come in an order that they can be created in.
struct Element {
    kind: String,
    name: TableName,
    statements: Vec<String>,
}

pub(super) struct SavedSchema(Vec<Element>);

impl SavedSchema {
    pub fn read(planner: &mut Planner, entry: &Entry, snapshot: &Snapshot) -> Result<Self, Obstacle> {
        let location = snapshot.location.first().map_or("", String::as_str);
        let filter = [
            ("snapshot_tag", &*snapshot.tag),
            ("location", location),
            ("query_cluster_id", &snapshot.cluster_id),
        ];
        let saved = planner.get(
            entry.call("GET", &["backups", "schema"], None).with(&filter),
            "read the snapshot's schema",
        )?;
        let element = |row: &serde_json::Value| {
            let [keyspace, name] =
                ["keyspace", "name"].map(|field| text(&row[field]).trim_matches('"').to_owned());
            Element {
                kind: text(&row["type"]),
                name: (keyspace, name),
                statements: statements::split(&text(&row["cql_stmt"])),
            }
        };
        // Roles, grants and service levels have no keyspace.
        let is_users = |Element { name: (keyspace, name), statements, .. }: &Element| {
            !keyspace.is_empty()
                && !SYSTEM_KEYSPACES.contains(&&**keyspace)
                && !is_derived(name)
                && !statements.is_empty()
        };
        Ok(Self(items(&saved["schema"]).iter().map(element).filter(is_users).collect()))
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Element> {
        self.0.iter().filter(move |own| own.kind == kind)
    }

    pub fn tables(&self) -> BTreeSet<TableName> {
        self.of_kind("table").map(|own| own.name.clone()).collect()
    }

    /// The keyspaces that are to be created, each with its statement and its replicas.
    fn new_keyspaces(
        &self,
        (cluster, database): (&Cluster, &Database),
        restore: &Restore,
        tables: &[TableName],
    ) -> Result<Vec<(&str, String, Replicas)>, Obstacle> {
        let is_needed = |own: &&Element| {
            let is_in = |(keyspace, _): &TableName| *keyspace == own.name.0;
            let is_empty =
                restore.spec.keyspaces.is_empty() && !self.of_kind("table").any(|table| is_in(&table.name));
            !database.keyspaces.contains_key(&own.name.0) && (tables.iter().any(is_in) || is_empty)
        };
        let mut all = Vec::new();
        for Element { name: (name, _), statements, .. } in self.of_kind("keyspace").filter(is_needed) {
            let parts = statements.first().and_then(|statement| statements::replication(statement));
            let fitted = parts.map(|(before, saved, after)| (before, fit(&saved, database, restore), after));
            let Some((before, mut replicas, after)) = fitted.filter(|(_, replicas, _)| !replicas.is_empty())
            else {
                let message = format!(
                    "The keyspace {name} has no replica in a datacenter of this cluster. Set spec.datacenters, or \
                     create the keyspace first."
                );
                return Err(Obstacle::problem("DatacenterUnknown", message));
            };
            // With tablets, ScyllaDB takes an index or a view only at one replica, or one in each rack.
            let has_view =
                self.0.iter().any(|own| own.name.0 == *name && ["index", "view"].contains(&&*own.kind));
            if let Some(count) =
                replicas.get_mut(&database.datacenter).filter(|count| **count > 1 && has_view)
                && after.contains("tablets = ")
                && !after.contains("'enabled': false")
            {
                *count = cluster.spec.datacenter.racks.iter().filter(|rack| rack.members > 0).count();
            }
            all.push((
                name.as_str(),
                format!("{before}{}{after}", statements::replication_map(&replicas)),
                replicas,
            ));
        }
        Ok(all)
    }
}

/// The saved replication in this cluster's datacenters, with no more replicas than each has members.
fn fit(saved: &Replicas, database: &Database, restore: &Restore) -> Replicas {
    let mut members = Replicas::new();
    database.hosts.iter().for_each(|host| *members.entry(host.datacenter.clone()).or_default() += 1);
    let (mapping, is_alone) = (&restore.spec.datacenters, members.len() == 1);
    let replicas = |(datacenter, members): (String, usize)| {
        let source = mapping.iter().find(|(_, to)| **to == datacenter).map(|(from, _)| from);
        let own = saved
            .get("replication_factor")
            .or(saved.get(source.unwrap_or(&datacenter)).filter(|_| source.is_some() || mapping.is_empty()));
        let count = own.filter(|count| **count > 0).or(saved.values().max().filter(|_| is_alone))?;
        Some((datacenter, members.min(*count))).filter(|(_, count)| *count > 0)
    };
    members.into_iter().filter_map(replicas).collect()
}

/// What [`create`] will do, or why it can't.
pub(super) fn describe(
    saved: &SavedSchema,
    (cluster, database): (&Cluster, &Database),
    restore: &Restore,
    tables: &[TableName],
) -> Result<Vec<String>, Obstacle> {
    if has_alternator(tables) {
        if !restore.spec.keyspaces.is_empty()
            || saved.of_kind("keyspace").any(|own| database.keyspaces.contains_key(&own.name.0))
        {
            let message = "Alternator's tables are created only with the whole schema, in a cluster that has none of its \
                           keyspaces. Create them through Alternator, and set spec.existingTables to Merge.";
            return Err(Obstacle::problem("AlternatorTablesMissing", message.into()));
        }
        return Ok(vec!["Create the whole schema, with the replication that it has had.".into()]);
    }
    let keyspace = |(name, _, replicas): (&str, String, Replicas)| {
        let counts = replicas.iter().map(|(datacenter, count)| format!("{count} in {datacenter}"));
        format!("Create the keyspace {name}, with the replicas {}.", Vec::from_iter(counts).join(", "))
    };
    let keyspaces =
        saved.new_keyspaces((cluster, database), restore, tables)?.into_iter().take(20).map(keyspace);
    Ok(keyspaces.chain([format!("Create {}.", names(tables))]).collect())
}

/// Called before the rows are loaded, and again afterwards.
pub(super) fn create(
    planner: &mut Planner,
    work: &mut Work,
    entry: &Entry,
    restore: &Restore,
    record: &Record,
) -> Result<(), Obstacle> {
    let has_rows = record.stage > Stage::Schema;
    if record.new_tables.is_empty() || (has_rows && has_alternator(&record.new_tables)) {
        return Ok(());
    }
    let snapshot = source::by_tag(planner, entry, restore, &record.snapshot, &record.location)?;
    if has_alternator(&record.new_tables) {
        return create_through_manager(planner, work, entry, restore, record);
    }
    let (saved, database) = (SavedSchema::read(planner, entry, &snapshot)?, planner.database(entry.cluster)?);
    let keyspaces = saved.new_keyspaces((entry.cluster, database), restore, &record.new_tables)?;
    let has_one_replica = |keyspace: &String| match keyspaces.iter().find(|(name, ..)| name == keyspace) {
        Some((.., replicas)) => replicas.values().sum::<usize>() == 1,
        None => database.keyspaces.get(keyspace).is_some_and(|own| {
            own.values().filter_map(|count| count.parse::<usize>().ok()).sum::<usize>() == 1
        }),
    };
    for (name, statement, _) in keyspaces.iter().filter(|_| !has_rows) {
        work.execute(statements::repeatable(statement), format!("Created the keyspace {name}."));
    }
    let tables: Vec<_> = saved.of_kind("table").filter(|own| record.new_tables.contains(&own.name)).collect();
    let is_needed = |own: &&Element| match &*own.kind {
        "keyspace" => false,
        "table" => record.new_tables.contains(&own.name) && !has_rows,
        "index" | "view" => {
            // Manager drops a view for the restore, and makes it again without the quotes that its names need.
            let comes_last = own.statements[0].contains('"') && !restore.spec.schema_only;
            comes_last == has_rows
                && tables.iter().any(|table| statements::is_view_of(&own.statements[0], &table.statements[0]))
        }
        _ => !has_rows && tables.iter().any(|table| table.name.0 == own.name.0),
    };
    for Element { kind, name: (keyspace, name), statements } in saved.0.iter().filter(is_needed) {
        for statement in statements {
            let mut cql = statements::repeatable(statement);
            if has_one_replica(keyspace) {
                // There is nothing to repair, so ScyllaDB refuses that mode.
                cql = cql.replace("{'mode': 'repair'", "{'mode': 'timeout'");
            }
            // A saved table drops its dropped columns again.
            let if_repeated = if cql.starts_with("ALTER TABLE ") { REPEATED_ALTER } else { &[] };
            let message = format!("Created the {kind} {keyspace}.{name}.");
            work.push(Action::Execute(Statement::new(cql), if_repeated), "SchemaChanged", message);
        }
    }
    if !has_rows {
        work.tell(restore, "SchemaCreated", format!("Created {}.", names(&record.new_tables)));
    }
    Ok(())
}

fn create_through_manager(
    planner: &mut Planner,
    work: &mut Work,
    entry: &Entry,
    restore: &Restore,
    record: &Record,
) -> Result<(), Obstacle> {
    let name = task_name(restore);
    if let Some(task) = entry.task(task::RESTORE, &name) {
        return task::follow(planner, work, (restore, restore.spec.retries), entry, task).map(drop);
    }
    let properties =
        json!({"location": record.location, "snapshot_tag": record.snapshot, "restore_schema": true});
    task::create(work, entry, task::RESTORE, &name, properties);
    Err(Obstacle::wait("Running", "Scylla Manager is creating the schema.".into()))
}
