//! Edits the CQL that `DESCRIBE SCHEMA WITH INTERNALS` has saved.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::scylla::schema::literal;

const CREATED: [&str; 8] =
    ["KEYSPACE", "TYPE", "FUNCTION", "AGGREGATE", "TABLE", "INDEX", "CUSTOM INDEX", "MATERIALIZED VIEW"];

/// At each `;` that is in no string, name or function body. Comments are left out.
pub(super) fn split(mut cql: &str) -> Vec<String> {
    let (mut all, mut current) = (Vec::new(), String::new());
    while let Some(first) = cql.chars().next() {
        let pairs = [("'", "'"), ("\"", "\""), ("$$", "$$"), ("/*", "*/")];
        let length = pairs.into_iter().find_map(|(open, close)| {
            let inside = cql.strip_prefix(open)?;
            Some(inside.find(close).map_or(cql.len(), |end| open.len() + end + close.len()))
        });
        let (token, rest) = cql.split_at(length.unwrap_or(first.len_utf8()));
        match token {
            ";" => all.push(std::mem::take(&mut current)),
            _ if token.starts_with("/*") => {}
            _ => current += token,
        }
        cql = rest;
    }
    all.iter().chain([&current]).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()).collect()
}

/// So that it can be executed twice. Without its old ID, nothing that is left of a dropped table is taken for it.
pub(super) fn repeatable(statement: &str) -> String {
    let start =
        CREATED.iter().map(|what| format!("CREATE {what} ")).find(|start| statement.starts_with(start));
    let Some((start, rest)) = start.as_ref().map(|start| (start, &statement[start.len()..])) else {
        return statement.to_owned();
    };
    let without_id = rest.split_once("WITH ID = ").and_then(|(before, after)| {
        Some(format!("{before}WITH {}", after.get(36..)?.trim_start().strip_prefix("AND ")?))
    });
    format!("{start}IF NOT EXISTS {}", without_id.as_deref().unwrap_or(rest))
}

/// Whether it creates a view or an index of the table that `create_table` creates.
pub(super) fn is_view_of(statement: &str, create_table: &str) -> bool {
    let table = create_table.strip_prefix("CREATE TABLE ").and_then(|rest| rest.split_once(" ("));
    table.is_some_and(|(table, _)| {
        [" ON ", " FROM "]
            .iter()
            .filter_map(|word| statement.split_once(word)?.1.strip_prefix(table))
            .any(|rest| rest.starts_with(['(', ' ', '\n']))
    })
}

/// The text before a keyspace's replication, each count of replicas in that, and the text after it.
pub(super) fn replication(statement: &str) -> Option<(&str, BTreeMap<String, usize>, &str)> {
    let (before, rest) = statement.split_once('{')?;
    let (options, after) = rest.split_once('}')?;
    let options: BTreeMap<String, Value> =
        serde_json::from_str(&format!("{{{}}}", options.replace('\'', "\""))).ok()?;
    // With tablets, a datacenter may list its racks instead.
    let count = |value: &Value| value.as_array().map(Vec::len).or_else(|| value.as_str()?.parse().ok());
    Some((
        before,
        options.iter().filter_map(|(name, value)| Some((name.clone(), count(value)?))).collect(),
        after,
    ))
}

pub(super) fn replication_map(replicas: &BTreeMap<String, usize>) -> String {
    let options = replicas.iter().map(|(datacenter, count)| format!(", {}: {count}", literal(datacenter)));
    format!("{{'class': 'NetworkTopologyStrategy'{}}}", String::from_iter(options))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &str = "CREATE TABLE shop.\"Item\" (\n    k text,\n    PRIMARY KEY (k)\n) WITH ID = \
                         01234567-89ab-cdef-0123-456789abcdef\nAND comment = 'a; ''b'' é'";

    #[test]
    fn a_saved_table_is_made_twice_without_harm_and_with_a_new_id() {
        let parts = split(&format!("{TABLE};\n/* CREATE TABLE x; */\nALTER TABLE shop.\"a;b\" DROP v;\n"));
        assert_eq!(parts, [TABLE, "ALTER TABLE shop.\"a;b\" DROP v"]);
        assert_eq!(
            repeatable(TABLE),
            "CREATE TABLE IF NOT EXISTS shop.\"Item\" (\n    k text,\n    PRIMARY KEY (k)\n) WITH comment = 'a; ''b'' é'"
        );
        assert_eq!(split("CREATE FUNCTION f() AS $$ a; b $$; 'open").len(), 2);
    }

    #[test]
    fn a_view_belongs_to_its_own_table_alone() {
        for (statement, belongs) in [
            ("CREATE INDEX i ON shop.\"Item\"(v)", true),
            (
                "CREATE MATERIALIZED VIEW shop.v AS\n    SELECT *\n    FROM shop.\"Item\"\n    WHERE k IS NOT NULL",
                true,
            ),
            ("CREATE INDEX i ON shop.\"Item\"2(v)", false),
            ("CREATE INDEX i ON shop.other(v)", false),
        ] {
            assert_eq!(is_view_of(statement, TABLE), belongs, "{statement}");
        }
    }

    #[test]
    fn replicas_are_counted_also_from_a_list_of_racks() {
        let statement = "CREATE KEYSPACE k WITH replication = {'class': 'x', 'a': '3', 'b': ['r1', 'r2']} AND tablets = {'enabled': true}";
        let (before, counts, after) = replication(statement).unwrap();
        assert_eq!(
            format!("{before}{}{after}", replication_map(&counts)),
            "CREATE KEYSPACE k WITH replication = {'class': 'NetworkTopologyStrategy', 'a': 3, 'b': 2} AND tablets = {'enabled': true}"
        );
    }
}
