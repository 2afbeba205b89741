//! The statements of a restore, on keyspaces that each have the one table `rows`.

use reconcile_core::scylla::schema::{Database, Table};
use serde_json::json;
use stand_ins::data::{Data, Keyspace};

pub fn read(data: &Data, tables: &[Table]) -> Database {
    let mut database = Database::default();
    for &table in tables {
        let keyspaces = data.iter().filter(|(_, (own, _))| own.has_table || table != Table::Tables).map(|(name, (own, _))| {
            json!({"keyspace_name": name, "table_name": "rows", "replication": {"dc": own.replicas_in("dc").to_string()}})
        });
        let rows = match table {
            Table::Keyspaces | Table::Tables => keyspaces.collect(),
            _ => vec![json!({"dc": "dc", "peer": "192.0.2.1", "up": true, "status": "NORMAL"})],
        };
        rows.iter().for_each(|row| database.add(table, &row.to_string()).unwrap());
    }
    database
}

fn keyspace_in(text: &str) -> String {
    let before =
        text.split_once(".rows").or(text.split_once(".\"rows\"")).or(text.split_once(" WITH ")).unwrap().0;
    before.rsplit(' ').next().unwrap().replace('"', "")
}

pub fn count(data: &Data, query: &str) -> Result<String, String> {
    let (_, rows) = data.get(&keyspace_in(query)).ok_or("unconfigured table")?;
    Ok(json!({"count": rows.len()}).to_string())
}

pub fn execute(data: &mut Data, text: &str) -> Result<(), String> {
    let name = keyspace_in(text);
    if text.starts_with("CREATE KEYSPACE IF NOT EXISTS") {
        let replication_factor =
            text.split("'dc': ").nth(1).unwrap().split('}').next().unwrap().parse().unwrap();
        data.entry(name).or_insert((
            Keyspace {
                replication: [("dc".to_owned(), replication_factor)].into(),
                has_table: false,
                ..Keyspace::default()
            },
            Default::default(),
        ));
        return Ok(());
    }
    let (keyspace, rows) = data.get_mut(&name).ok_or("no such keyspace")?;
    match text {
        _ if text.starts_with("CREATE TABLE IF NOT EXISTS") && !text.contains("ID =") => {
            keyspace.has_table = true
        }
        _ if !keyspace.has_table => return Err("unconfigured table".into()),
        _ if text.starts_with("CREATE INDEX IF NOT EXISTS") => keyspace.has_index = true,
        _ if text.starts_with("ALTER TABLE") => keyspace.keeps_tombstones = text.contains("'disabled'"),
        _ if text.starts_with("TRUNCATE TABLE") => rows.clear(),
        _ => panic!("no restore should execute {text}"),
    }
    Ok(())
}
