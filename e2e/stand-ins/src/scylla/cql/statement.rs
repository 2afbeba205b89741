//! The few statements that the stand-in knows.

use std::collections::BTreeMap;

use crate::scylla::ring::{Replication, is_uuid};

/// The one table that a keyspace has.
pub const TABLE: &str = "rows";

#[derive(Debug, PartialEq)]
pub enum Statement {
    CreateKeyspace {
        name: String,
        may_exist: bool,
        replication: Replication,
        tablets: bool,
    },
    AlterKeyspace {
        name: String,
        replication: Replication,
    },
    DropKeyspace {
        name: String,
    },
    CreateTable {
        keyspace: String,
    },
    /// `DROP TABLE`, or else `TRUNCATE`.
    Empty {
        keyspace: String,
        drops: bool,
    },
    SetTombstoneGc {
        keyspace: String,
        is_disabled: bool,
    },
    Count {
        keyspace: String,
    },
    /// The text of one about roles, grants or service levels.
    AboutRoles(String),
    ListRoles,
    /// Deletes the ID of this node's Raft group.
    ForgetGroup,
    /// Deletes rows of a table about Raft that the stand-in doesn't keep.
    DeleteRaftRows,
    /// Creates or drops the one index that a table can have.
    Index {
        keyspace: String,
        exists: bool,
    },
    /// The keyspace, key and value of each row.
    Insert(Vec<[String; 3]>),
    Select(Select),
}

#[derive(Debug, PartialEq)]
pub struct Select {
    /// Empty for `*`.
    pub columns: Vec<String>,
    pub keyspace: String,
    pub table: String,
    pub key: Option<String>,
    /// `MUTATION_FRAGMENTS(table)` reads what the node itself holds.
    pub is_local: bool,
    pub is_json: bool,
}

pub type Parsed<T> = Result<T, String>;

pub struct Parser<'a>(pub &'a str);

pub fn parse(text: &str) -> Parsed<Statement> {
    let mut parser = Parser(text);
    let statement = parser.statement()?;
    parser.end().map(|()| statement)
}

impl Parser<'_> {
    pub fn end(&mut self) -> Parsed<()> {
        self.skips(";");
        if self.0.trim().is_empty() { Ok(()) } else { Err(self.expected("the end")) }
    }

    /// `WITH a = 1 AND b = 2`, or nothing.
    pub fn options(&mut self) -> Parsed<BTreeMap<String, String>> {
        let mut options = BTreeMap::new();
        while self.skips(if options.is_empty() { "with" } else { "and" }) {
            let (name, ()) = (self.name()?, self.expect("=")?);
            options.insert(name, self.constant()?);
        }
        Ok(options)
    }

    fn is_about_roles(&self) -> bool {
        let starts = |words: &str| Parser(self.0).skips(words);
        let verbs = ["create", "alter", "drop", "attach"];
        starts("grant")
            || starts("revoke")
            || verbs.iter().any(|verb| starts(&format!("{verb} role")) || starts(&format!("{verb} service")))
    }

    fn statement(&mut self) -> Parsed<Statement> {
        if self.is_about_roles() {
            Ok(Statement::AboutRoles(std::mem::take(&mut self.0).to_owned()))
        } else if self.skips("list roles of") {
            self.constant()?;
            self.expect("norecursive").map(|()| Statement::ListRoles)
        } else if self.skips("delete value from system . scylla_local where key = 'raft_group0_id'") {
            Ok(Statement::ForgetGroup)
        } else if self.skips("truncate table system . discovery") {
            Ok(Statement::DeleteRaftRows)
        } else if self.skips("delete from system . raft") {
            _ = self.skips("_snapshots") || self.skips("_snapshot_config");
            self.expect("where group_id =")?;
            self.uuid().map(|()| Statement::DeleteRaftRows)
        } else if self.skips("drop keyspace if exists") {
            Ok(Statement::DropKeyspace { name: self.name()? })
        } else if self.skips("create keyspace") {
            let (may_exist, name) = (self.skips("if not exists"), self.name()?);
            let replication = self.replication()?;
            self.skips("and durable_writes = true");
            let options = if self.skips("and tablets =") { self.map()? } else { BTreeMap::new() };
            let tablets = options.get("enabled").is_none_or(|enabled| enabled != "false");
            Ok(Statement::CreateKeyspace { name, may_exist, replication, tablets })
        } else if self.skips("alter keyspace") {
            Ok(Statement::AlterKeyspace { name: self.name()?, replication: self.replication()? })
        } else if self.skips("create table") {
            self.skips("if not exists");
            let keyspace = self.keyspace_of_rows()?;
            if !self.skips("( key text , value text , primary key ( key ) )") {
                self.expect("( key text primary key , value text )")?;
            }
            self.tombstone_gc()?;
            Ok(Statement::CreateTable { keyspace })
        } else if self.skips("alter table") {
            Ok(Statement::SetTombstoneGc {
                keyspace: self.keyspace_of_rows()?,
                is_disabled: self.tombstone_gc()?,
            })
        } else if self.skips("drop table") {
            Ok(Statement::Empty { keyspace: self.keyspace_of_rows()?, drops: true })
        } else if self.skips("truncate table") {
            Ok(Statement::Empty { keyspace: self.keyspace_of_rows()?, drops: false })
        } else if self.skips("select json count ( * ) from") {
            let keyspace = self.keyspace_of_rows()?;
            self.expect("bypass cache using timeout")?;
            self.name().map(|_| Statement::Count { keyspace })
        } else if self.skips("create index by_value on")
            || self.skips("create index if not exists by_value on")
        {
            let (keyspace, ()) = (self.keyspace_of_rows()?, self.expect("( value )")?);
            Ok(Statement::Index { keyspace, exists: true })
        } else if self.skips("drop index") {
            let (keyspace, ()) = (self.name()?, self.expect(". by_value")?);
            Ok(Statement::Index { keyspace, exists: false })
        } else if self.skips("begin unlogged batch") {
            let mut rows = Vec::new();
            while !self.skips("apply batch") {
                rows.push(self.insert()?);
                self.skips(";");
            }
            Ok(Statement::Insert(rows))
        } else if self.skips("select") {
            self.select().map(Statement::Select)
        } else {
            Ok(Statement::Insert(vec![self.insert()?]))
        }
    }

    fn insert(&mut self) -> Parsed<[String; 3]> {
        self.expect("insert into")?;
        let keyspace = self.keyspace_of_rows()?;
        self.expect("( key , value ) values (")?;
        let (key, (), value, ()) = (self.constant()?, self.expect(",")?, self.constant()?, self.expect(")")?);
        Ok([keyspace, key, value])
    }

    fn select(&mut self) -> Parsed<Select> {
        let (is_json, mut columns) = (self.skips("json"), Vec::new());
        if !self.skips("*") {
            columns.push(self.name()?);
            while self.skips(",") {
                columns.push(self.name()?);
            }
        }
        self.expect("from")?;
        let is_local = self.skips("mutation_fragments (");
        let (keyspace, (), table) = (self.name()?, self.expect(".")?, self.name()?);
        if is_local {
            self.expect(")")?;
        }
        let key = self.skips("where key =").then(|| self.constant()).transpose()?;
        self.skips("where stage > '' allow filtering");
        if self.skips("where group_id =") {
            self.uuid()?;
            self.expect("limit 1")?;
        }
        if self.skips("using timeout") {
            self.name()?;
        }
        Ok(Select { columns, keyspace, table, key, is_local, is_json })
    }

    fn uuid(&mut self) -> Parsed<()> {
        let found = self.0.trim_start().split_at_checked(36).filter(|(id, _)| is_uuid(id));
        self.0 = found.ok_or_else(|| self.expected("a UUID"))?.1;
        Ok(())
    }

    fn keyspace_of_rows(&mut self) -> Parsed<String> {
        let keyspace = self.name()?;
        self.expect(".")?;
        if self.name()? == TABLE { Ok(keyspace) } else { Err(self.expected("the table `rows`")) }
    }

    /// Whether the option is there, and says `disabled`.
    fn tombstone_gc(&mut self) -> Parsed<bool> {
        Ok(self.skips("with tombstone_gc =")
            && self.map()?.get("mode").is_some_and(|mode| mode == "disabled"))
    }

    fn replication(&mut self) -> Parsed<Replication> {
        self.expect("with replication =")?;
        let mut options = self.map()?;
        options.remove("class");
        let counts = options.into_iter().map(|(name, count)| Some((name, count.parse().ok()?)));
        counts.collect::<Option<_>>().ok_or_else(|| self.expected("a number for each datacenter"))
    }

    fn map(&mut self) -> Parsed<BTreeMap<String, String>> {
        let mut entries = BTreeMap::new();
        self.expect("{")?;
        while !self.skips("}") {
            let (key, (), value) = (self.constant()?, self.expect(":")?, self.constant()?);
            entries.insert(key, value);
            self.skips(",");
        }
        Ok(entries)
    }

    /// A quoted text, a number or a truth value.
    pub fn constant(&mut self) -> Parsed<String> {
        if !self.skips("'") {
            return self.name();
        }
        let mut text = String::new();
        loop {
            let (part, rest) = self.0.split_once('\'').ok_or_else(|| self.expected("a closing quote"))?;
            text += part;
            self.0 = rest.strip_prefix('\'').unwrap_or(rest);
            if self.0.len() == rest.len() {
                return Ok(text);
            }
            text.push('\'');
        }
    }

    pub fn name(&mut self) -> Parsed<String> {
        let text = self.0.trim_start();
        if let Some((name, rest)) = text.strip_prefix('"').and_then(|text| text.split_once('"')) {
            self.0 = rest;
            return Ok(name.to_owned());
        }
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
        let name =
            Some(&text[..end]).filter(|name| !name.is_empty()).ok_or_else(|| self.expected("a name"))?;
        self.0 = &text[end..];
        Ok(name.to_lowercase())
    }

    /// Takes all of these words, in any case and spacing, or none.
    pub fn skips(&mut self, words: &str) -> bool {
        let rest = words.split(' ').try_fold(self.0, |text, word| {
            let (found, rest) = text.trim_start().split_at_checked(word.len())?;
            found.eq_ignore_ascii_case(word).then_some(rest)
        });
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    pub fn expect(&mut self, words: &str) -> Parsed<()> {
        if self.skips(words) { Ok(()) } else { Err(self.expected(words)) }
    }

    fn expected(&self, what: &str) -> String {
        let place: String = self.0.trim_start().chars().take(30).collect();
        format!("the stand-in knows little CQL, and expected {what} at {place:?}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_keeps_its_quotes_and_what_is_unknown_is_refused() {
        let row = ["shop", "it's", "a, b)"].map(str::to_owned);
        assert_eq!(
            parse("INSERT INTO Shop.rows(key,value) VALUES ('it''s', 'a, b)');"),
            Ok(Statement::Insert(vec![row]))
        );
        for unknown in ["TRUNCATE shop.rows", "SELECT key FROM shop.rows LIMIT 1", "BEGIN UNLOGGED BATCH"] {
            assert!(parse(unknown).is_err(), "{unknown}");
        }
    }
}
