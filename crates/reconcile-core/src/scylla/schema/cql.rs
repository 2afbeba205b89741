//! CQL statements. ScyllaDB takes no bound values in these, so all text is quoted here.

use std::fmt;

use crate::scylla::Hidden;

/// A statement to execute. `Debug` doesn't show it, since it may hold a password.
#[derive(Clone, PartialEq, Eq)]
pub struct Statement {
    text: String,
    password: Option<Hidden>,
}

impl Statement {
    pub(crate) fn new(text: String) -> Self {
        Self { text, password: None }
    }

    /// For a `CREATE ROLE` or `ALTER ROLE` that has an option already. ScyllaDB's audit masks only this form.
    pub(super) fn and_password(text: String, password: Option<&Hidden>) -> Self {
        let option = password.map(|password| format!(" AND PASSWORD = {}", literal(password.expose())));
        Self { text: text + &option.unwrap_or_default(), password: password.cloned() }
    }

    /// One that only a client who is logged in may make.
    pub fn proof_of_login(role: &str) -> Self {
        Self::new(format!("LIST ROLES OF {} NORECURSIVE", literal(role)))
    }

    /// The text, to be sent and never logged.
    pub fn expose(&self) -> &str {
        &self.text
    }

    /// ScyllaDB's words about this statement, which may quote it.
    pub fn without_password(&self, words: &str) -> String {
        let Some(password) = self.password.as_ref().map(Hidden::expose) else { return words.to_owned() };
        words.replace(&literal(password), "<hidden>").replace(password, "<hidden>")
    }
}

impl fmt::Debug for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text.split(" AND PASSWORD = ").next().unwrap_or_default())
    }
}

/// A string, or the name of a role or a service level.
pub(crate) fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// The name of a keyspace or a table, in its own case.
pub(crate) fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_stays_text_and_is_never_shown() {
        let statement = Statement::and_password(
            "ALTER ROLE 'r' WITH LOGIN = true".into(),
            Some(&"a'; --".to_owned().into()),
        );
        assert_eq!(statement.expose(), "ALTER ROLE 'r' WITH LOGIN = true AND PASSWORD = 'a''; --'");
        assert_eq!(format!("{statement:?}"), "ALTER ROLE 'r' WITH LOGIN = true");
        assert_eq!(statement.without_password("at 'a''; --' or a'; --"), "at <hidden> or <hidden>");
    }
}
