//! The names of tables.

use crate::scylla::backup::declared::TableName;
use crate::scylla::schema::{Database, identifier};

const NAMES_SHOWN: usize = 20;

/// For CQL.
pub(super) fn qualified((keyspace, table): &TableName) -> String {
    format!("{}.{}", identifier(keyspace), identifier(table))
}

/// Such as `a.b, a.c and 3 more`.
pub(super) fn names(tables: &[TableName]) -> String {
    let shown = tables.iter().take(NAMES_SHOWN).map(|(keyspace, table)| format!("{keyspace}.{table}"));
    let more = tables.len().checked_sub(NAMES_SHOWN).filter(|more| *more > 0);
    Vec::from_iter(shown).join(", ") + &more.map(|more| format!(" and {more} more")).unwrap_or_default()
}

pub(super) fn exists(database: &Database, (keyspace, table): &TableName) -> bool {
    database.tables.get(keyspace).is_some_and(|tables| tables.contains(table))
}
