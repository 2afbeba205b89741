//! One reconcile's connection to a cluster.

use std::time::Duration;

use operator_runtime::{CallError, Error};
use reconcile_core::scylla::Login;
use reconcile_core::scylla::schema::{Database, Endpoint, Failure, Statement, Table};

use crate::{Cql, CqlError};

const SCAN_DEADLINE: Duration = Duration::from_secs(12 * 3600);

/// It stays with one member, which shows each of its own changes at once.
#[derive(Default)]
pub struct Session(Option<(Endpoint, Cql)>);

impl Session {
    pub async fn read(&mut self, endpoint: Endpoint, tables: &[Table]) -> Result<Database, Failure> {
        let failure = |error| match error {
            CqlError::LoginRefused => Failure::LoginRefused,
            other => Failure::Other(other.to_string()),
        };
        // While the superuser's login changes there are several, and only a new connection tells which one works.
        let is_settled = |logins: &[Login]| logins.len() <= 1;
        let mut cql =
            match self.0.take().filter(|(known, _)| *known == endpoint && is_settled(&endpoint.logins)) {
                Some((_, cql)) => cql,
                None => {
                    let Endpoint { host, port, tls, logins } = &endpoint;
                    Cql::connect(host, *port, tls.as_ref(), logins).await.map_err(failure)?
                }
            };
        let mut database = Database::default();
        database.login = cql.login.clone();
        for &table in tables
            .iter()
            .filter(|table| database.login.is_some() || !table.is_about_roles())
            .collect::<Vec<_>>()
        {
            let rows = cql.select(table.query()).await.map_err(failure)?;
            rows.iter().try_for_each(|row| database.add(table, row)).map_err(Failure::Other)?;
        }
        self.0 = Some((endpoint, cql));
        Ok(database)
    }

    /// For a `SELECT JSON` that reads a whole table. The inner error is ScyllaDB's refusal.
    pub async fn scan(&mut self, query: &str) -> Result<Result<Vec<String>, String>, Error> {
        let (_, cql) = self.0.as_mut().ok_or_else(|| Error::Other("The CQL connection is closed".into()))?;
        match cql.select_within(query, SCAN_DEADLINE).await {
            Err(CqlError::Refused(words)) => Ok(Err(words)),
            other => other.map(Ok).map_err(|error| Error::Other(format!("Can't run `{query}`: {error}"))),
        }
    }

    pub async fn execute(&mut self, statement: &Statement) -> Result<(), Error> {
        let (_, cql) = self.0.as_mut().ok_or_else(|| Error::Other("The CQL connection is closed".into()))?;
        let error = match cql.execute(statement).await {
            Ok(()) => return Ok(()),
            Err(CqlError::Refused(words)) => {
                return Err(Error::Refused(format!("ScyllaDB refuses `{statement:?}`: {words}")));
            }
            Err(error) => CallError::Transport(error.to_string()),
        };
        self.0 = None;
        Err(error.during(format_args!("Can't execute `{statement:?}`")))
    }
}
