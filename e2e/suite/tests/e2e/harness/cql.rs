//! Rows, written and read with ScyllaDB's own driver. Each is kept once with vnodes and once with tablets.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::TryStreamExt;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::cluster::metadata::Peer;
use scylla::errors::TranslationError;
use scylla::policies::address_translator::{AddressTranslator, UntranslatedPeer};
use scylla::policies::host_filter::HostFilter;
use scylla::response::query_result::QueryResult;
use scylla::statement::{Consistency, Statement};

use super::{Api, Member, Relay, eventually};

pub const CQL_PORT: u16 = 9042;
const VNODES: &str = "test";
const TABLETS: &str = "spread";
const MAX_REPLICAS: usize = 3;
const REQUEST_TIME: Duration = Duration::from_secs(90);

pub type Rows = BTreeMap<String, String>;

/// A role's name and its password.
pub type Login = [String; 2];

/// A session whose every request has one member for its coordinator.
pub struct Cql {
    session: Session,
    _relay: Relay,
}

/// Has the driver keep one pool of connections, and make them all to the relay.
struct OneHost {
    relay: SocketAddr,
    chosen: OnceLock<u128>,
}

impl HostFilter for OneHost {
    fn accept(&self, peer: &Peer) -> bool {
        *self.chosen.get_or_init(|| peer.host_id.as_u128()) == peer.host_id.as_u128()
    }
}

#[async_trait::async_trait]
impl AddressTranslator for OneHost {
    async fn translate_address(&self, _: &UntranslatedPeer) -> Result<SocketAddr, TranslationError> {
        Ok(self.relay)
    }
}

impl Cql {
    pub async fn open(relay: Relay, [username, password]: &Login) -> Result<Self> {
        let host = Arc::new(OneHost { relay: relay.address, chosen: OnceLock::new() });
        let builder = SessionBuilder::new()
            .known_node_addr(relay.address)
            .user(username, password)
            .host_filter(host.clone())
            .address_translator(host)
            .disallow_shard_aware_port(true)
            .keyspaces_to_fetch([VNODES])
            .fetch_schema_metadata(false)
            .auto_await_schema_agreement(false)
            .connection_timeout(Duration::from_secs(20));
        let session = tokio::time::timeout(REQUEST_TIME, builder.build()).await??;
        Ok(Self { session, _relay: relay })
    }

    /// The relay stands for whichever host the driver has listed first. Once that has left the ring, the session
    /// sends nothing.
    pub fn is_usable(&self) -> bool {
        self.session.get_cluster_state().get_nodes_info().iter().any(|node| node.is_enabled())
    }

    pub async fn run(&self, text: &str) -> Result<QueryResult> {
        let result = self.session.query_unpaged(statement(text), ()).await;
        result.with_context(|| text.chars().take(80).collect::<String>())
    }

    /// For a query of one column of text.
    pub async fn texts(&self, query: &str) -> Result<Vec<String>> {
        let result = self.run(query).await?.into_rows_result()?;
        result.rows::<(String,)>()?.map(|row| Ok(row?.0)).collect()
    }

    /// Two of these in one cluster mean a split ring.
    pub async fn ring_id(&self) -> Result<String> {
        let query = "SELECT value FROM system.scylla_local WHERE key = 'raft_group0_id'";
        self.texts(query).await?.pop().context("it is in no ring")
    }

    pub async fn cluster_name(&self) -> Result<String> {
        self.texts("SELECT cluster_name FROM system.local WHERE key = 'local'")
            .await?
            .pop()
            .context("no name")
    }

    /// Makes both keyspaces, unless they exist.
    pub async fn create_keyspaces(&self, replicas: usize) -> Result<()> {
        for (name, tablets) in [(VNODES, "{'enabled': false}"), (TABLETS, "{'initial': 2}")] {
            let replication = replication(replicas);
            self.run(&format!("CREATE KEYSPACE IF NOT EXISTS {name} {replication} AND tablets = {tablets}"))
                .await?;
            self.run(&format!("CREATE TABLE IF NOT EXISTS {name}.rows (key text PRIMARY KEY, value text)"))
                .await?;
        }
        Ok(())
    }

    /// With tablets, ScyllaDB takes a change of one replica at a time.
    pub async fn set_replicas(&self, replicas: usize) -> Result<()> {
        for name in [VNODES, TABLETS] {
            let alter = format!("ALTER KEYSPACE {name} {}", replication(replicas));
            eventually("no other change is under way", async || self.run(&alter).await).await?;
        }
        Ok(())
    }

    pub async fn write(&self, rows: &Rows) -> Result<()> {
        for name in [VNODES, TABLETS] {
            let insert = |(key, value): (&String, &String)| {
                let [key, value] = [key, value].map(|text| text.replace('\'', "''"));
                format!("INSERT INTO {name}.rows (key, value) VALUES ('{key}', '{value}'); ")
            };
            self.run(&format!(
                "BEGIN UNLOGGED BATCH {}APPLY BATCH",
                String::from_iter(rows.iter().map(insert))
            ))
            .await?;
        }
        Ok(())
    }

    /// The rows that both keyspaces have.
    pub async fn read(&self) -> Result<Rows> {
        let (mut rows, copies) = (self.read_from(VNODES).await?, self.read_from(TABLETS).await?);
        rows.retain(|key, value| copies.get(key) == Some(value));
        Ok(rows)
    }

    /// In pages, since ScyllaDB gives each only a few seconds.
    async fn read_from(&self, keyspace: &str) -> Result<Rows> {
        let statement = statement(&format!("SELECT key, value FROM {keyspace}.rows")).with_page_size(500);
        let read = async {
            let pages = self.session.query_iter(statement, ()).await?;
            anyhow::Ok(pages.rows_stream::<(String, String)>()?.try_collect().await?)
        };
        read.await.with_context(|| format!("reading {keyspace}.rows"))
    }
}

fn statement(text: &str) -> Statement {
    let mut statement = Statement::new(text);
    statement.set_consistency(Consistency::Quorum);
    statement.set_request_timeout(Some(REQUEST_TIME));
    statement
}

fn replication(replicas: usize) -> String {
    format!("WITH replication = {{'class': 'NetworkTopologyStrategy', 'dc': {replicas}}}")
}

impl Api {
    pub async fn secret_text(&self, secret: &str, key: &str) -> Result<String> {
        let encoded = self.get("Secret", secret).await?["data"][key].take();
        Ok(String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().context("a key is missing")?)?)?)
    }

    pub async fn login_in(&self, secret: &str) -> Result<Login> {
        Ok([self.secret_text(secret, "username").await?, self.secret_text(secret, "password").await?])
    }

    /// A cluster that has none asks for none.
    pub async fn superuser_of(&self, cluster: &str) -> Result<Login> {
        let name = format!("{cluster}-superuser-applied");
        if self.find("Secret", &name).await?.is_some() {
            self.login_in(&name).await
        } else {
            Ok(Login::default())
        }
    }
}

impl Member<'_> {
    /// As the superuser.
    pub async fn cql(&self) -> Result<Cql> {
        let cluster = self.api.get("Pod", self.pod).await?["metadata"]["labels"]["scylla/cluster"].take();
        self.cql_as(&self.api.superuser_of(cluster.as_str().context("it is no member")?).await?).await
    }

    pub async fn cql_as(&self, login: &Login) -> Result<Cql> {
        let session = Cql::open(self.api.relay(self.pod, CQL_PORT).await?, login).await;
        session.with_context(|| format!("CQL to {}", self.pod))
    }

    /// If the keyspaces are new, they get a replica on each member, up to three.
    pub async fn write_rows(&self, rows: &Rows) -> Result<()> {
        let members = self.state().await?.members.len();
        ensure!(members > 0, "{} has no ring", self.pod);
        self.write_copies(rows, members.min(MAX_REPLICAS)).await
    }

    pub async fn write_copies(&self, rows: &Rows, replicas: usize) -> Result<()> {
        let cql = self.cql().await?;
        cql.create_keyspaces(replicas).await?;
        cql.write(rows).await
    }

    pub async fn read_rows(&self) -> Result<Rows> {
        self.cql().await?.read().await
    }

    /// How many rows with vnodes it holds itself, with those that a cleanup would drop.
    pub async fn local_rows(&self) -> Result<usize> {
        let keys =
            self.cql().await?.texts(&format!("SELECT key FROM MUTATION_FRAGMENTS({VNODES}.rows)")).await?;
        Ok(BTreeSet::from_iter(keys).len())
    }
}
