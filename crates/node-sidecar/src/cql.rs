//! CQL, for the system tables that ScyllaDB's REST API doesn't show.

use scylla_client::Cql;
use scylla_protocol::{CQL_PORT, CQL_TLS_PORT};
use serde::de::DeserializeOwned;

use crate::node::CqlRoute;
use crate::secrets;

/// As the superuser.
pub async fn connect(route: &CqlRoute, address: &str) -> Result<Cql, String> {
    let (tls, login) = (route.tls_name.as_deref().map(secrets::for_cql), secrets::superuser());
    let port = if tls.is_some() { CQL_TLS_PORT } else { CQL_PORT };
    Cql::connect(address, port, tls.as_ref(), login.as_slice()).await.map_err(|error| error.to_string())
}

/// Runs a `SELECT JSON`.
pub async fn select<T: DeserializeOwned>(
    route: &CqlRoute,
    address: &str,
    query: &str,
) -> Result<Vec<T>, String> {
    let rows = connect(route, address).await?.select(query).await.map_err(|error| error.to_string())?;
    rows.iter().map(|row| serde_json::from_str(row).map_err(|error| error.to_string())).collect()
}
