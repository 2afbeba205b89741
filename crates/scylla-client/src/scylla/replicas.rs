//! Where the replicas are. Each answer takes a call for every table with tablets, so it may be slow.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use operator_runtime::CallError;
use operator_runtime::http::encode;
use reconcile_core::scylla::node::{has_place, is_system_keyspace};
use serde::Deserialize;

use super::{HostEntry, Scylla};

#[derive(Deserialize)]
struct TokenRange {
    endpoints: Vec<String>,
}

#[derive(Deserialize)]
struct Table {
    ks: String,
    cf: String,
}

impl TokenRange {
    fn count_on(&self, hosts: &[IpAddr]) -> usize {
        self.endpoints.iter().filter(|own| own.parse().is_ok_and(|own| hosts.contains(&own))).count()
    }
}

impl Scylla {
    /// The user keyspaces with a range or a tablet whose every replica is on one of these hosts.
    pub async fn last_replicas(&self, hosts: &[String]) -> Result<Vec<String>, CallError> {
        let others = self.addresses_but(hosts).await?;
        self.keyspaces_with(|range| range.count_on(&others) == 0).await
    }

    /// The user keyspaces with a range or a tablet that has no majority of its local replicas without these hosts.
    pub async fn lost_quorums(&self, hosts: &[String], foreign: &[IpAddr]) -> Result<Vec<String>, CallError> {
        let others = self.addresses_but(hosts).await?;
        self.keyspaces_with(|range| {
            let elsewhere = range.count_on(foreign);
            let (local, up) =
                (range.endpoints.len() - elsewhere, range.count_on(&others).saturating_sub(elsewhere));
            local > 0 && up * 2 <= local
        })
        .await
    }

    /// The user keyspaces with a replica on one of these hosts.
    pub async fn keyspaces_on(&self, hosts: &[IpAddr]) -> Result<Vec<String>, CallError> {
        self.keyspaces_with(|range| range.count_on(hosts) > 0).await
    }

    /// How many replicas of tablets are at an address that passes `test`.
    pub async fn count_tablets(&self, test: impl Fn(&str) -> bool) -> Result<u32, CallError> {
        let mut count = 0;
        for Table { ks, cf } in self.tables_with_tablets().await? {
            let tablets = self.ranges(&ks, &cf).await?;
            count +=
                tablets.iter().flat_map(|tablet| &tablet.endpoints).filter(|own| test(own)).count() as u32;
        }
        Ok(count)
    }

    /// Those of the rest of the ring. Tablets may still name a host that was replaced, which is not among them.
    async fn addresses_but(&self, hosts: &[String]) -> Result<Vec<IpAddr>, CallError> {
        let ring: Vec<HostEntry> = self.get_schema("/storage_service/host_id").await?;
        let mut addresses = Vec::from_iter(ring.iter().map(|entry| entry.key));
        for host in hosts {
            let entry = ring.iter().find(|entry| entry.value == *host);
            let entry = entry.ok_or_else(|| CallError::Transport(format!("its ring lacks host {host}")))?;
            addresses.retain(|address| *address != entry.key);
        }
        Ok(addresses)
    }

    async fn keyspaces_with(&self, test: impl Fn(&TokenRange) -> bool) -> Result<Vec<String>, CallError> {
        let with_vnodes = self.vnode_keyspaces("user").await?;
        let (mut found, mut asked) = (BTreeSet::new(), BTreeSet::new());
        for Table { ks, cf } in self.user_tables().await? {
            // With vnodes, all tables of a keyspace have the same replicas.
            if found.contains(&ks) || (with_vnodes.contains(&ks) && !asked.insert(ks.clone())) {
                continue;
            }
            if self.ranges(&ks, &cf).await?.iter().any(&test) {
                found.insert(ks);
            }
        }
        Ok(found.into_iter().collect())
    }

    async fn user_tables(&self) -> Result<Vec<Table>, CallError> {
        let tables: Vec<Table> = self.get_schema("/column_family/").await?;
        Ok(tables.into_iter().filter(|table| !is_system_keyspace(&table.ks)).collect())
    }

    async fn tables_with_tablets(&self) -> Result<Vec<Table>, CallError> {
        let with_vnodes = self.vnode_keyspaces("user").await?;
        Ok(self.user_tables().await?.into_iter().filter(|table| !with_vnodes.contains(&table.ks)).collect())
    }

    /// A keyspace with a tablet on `dead` that none of the other `local` hosts can take.
    pub async fn keyspace_without_place(
        &self,
        dead: IpAddr,
        local: &[IpAddr],
    ) -> Result<Option<String>, CallError> {
        let mut racks = BTreeMap::new();
        for host in local {
            racks.insert(
                *host,
                self.get_schema(&format!("/snitch/rack?host={}", encode(&host.to_string()))).await?,
            );
        }
        for Table { ks, cf } in self.tables_with_tablets().await? {
            let replicas = |tablet: &TokenRange| {
                Vec::from_iter(tablet.endpoints.iter().filter_map(|own| own.parse().ok()))
            };
            if !self.ranges(&ks, &cf).await?.iter().all(|tablet| has_place(&replicas(tablet), dead, &racks)) {
                return Ok(Some(ks));
            }
        }
        Ok(None)
    }

    async fn ranges(&self, keyspace: &str, table: &str) -> Result<Vec<TokenRange>, CallError> {
        self.get_schema(&format!(
            "/storage_service/describe_ring/{}?table={}",
            encode(keyspace),
            encode(table)
        ))
        .await
    }

    /// How many replicas each user keyspace with vnodes has now, beside those at `foreign` addresses.
    pub async fn replica_counts(&self, foreign: &[IpAddr]) -> Result<Vec<(String, usize)>, CallError> {
        let mut counts = Vec::new();
        for keyspace in self.vnode_keyspaces("user").await? {
            let path = format!("/storage_service/describe_ring/{}", encode(&keyspace));
            let ranges: Vec<TokenRange> = self.get_schema(&path).await?;
            let is_local =
                |endpoint: &&String| !endpoint.parse().is_ok_and(|address| foreign.contains(&address));
            let most = ranges.iter().map(|range| range.endpoints.iter().filter(is_local).count()).max();
            counts.push((keyspace, most.unwrap_or_default()));
        }
        Ok(counts)
    }
}
