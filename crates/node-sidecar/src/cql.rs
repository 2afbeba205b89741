//! Reads system tables that ScyllaDB's REST API doesn't show.

use scylla_client::Cql;
use scylla_protocol::{CQL_PORT, CQL_TLS_PORT};
use serde::de::DeserializeOwned;

use crate::node::CqlRoute;
use crate::secrets;

/// Runs a `SELECT JSON` as the superuser.
pub async fn select<T: DeserializeOwned>(
    route: &CqlRoute,
    address: &str,
    query: &str,
) -> Result<Vec<T>, String> {
    let (tls, login) = (route.tls_name.as_deref().map(secrets::for_cql), secrets::superuser());
    let port = if tls.is_some() { CQL_TLS_PORT } else { CQL_PORT };
    let rows =
        async { Cql::connect(address, port, tls.as_ref(), login.as_slice()).await?.select(query).await };
    let rows = rows.await.map_err(|error| error.to_string())?;
    rows.iter().map(|row| serde_json::from_str(row).map_err(|error| error.to_string())).collect()
}
