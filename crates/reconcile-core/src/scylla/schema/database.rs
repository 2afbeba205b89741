//! What ScyllaDB's system tables say.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde::{Deserialize, Deserializer};

use crate::scylla::observed::Strings;
use crate::scylla::{Hidden, Login};

/// A system table, or the part of it that is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "each is named after its table")]
pub enum Table {
    Local,
    Roles,
    RolePermissions,
    RoleAttributes,
    ServiceLevels,
    Keyspaces,
    ScyllaKeyspaces,
    Tables,
    ClusterStatus,
    Tablets,
    Views,
    Topology,
}

impl Table {
    /// It gives one JSON object for each row.
    pub fn query(self) -> &'static str {
        match self {
            Self::Local => "SELECT JSON data_center FROM system.local",
            Self::Roles => {
                "SELECT JSON role, can_login, is_superuser, member_of, salted_hash FROM system.roles"
            }
            Self::RolePermissions => "SELECT JSON role, resource, permissions FROM system.role_permissions",
            Self::RoleAttributes => "SELECT JSON role, name, value FROM system.role_attributes",
            // Not every release has the column `shares`.
            Self::ServiceLevels => "SELECT JSON * FROM system.service_levels_v2",
            // Nor `replication_v2`.
            Self::Keyspaces => "SELECT JSON * FROM system_schema.keyspaces",
            Self::ScyllaKeyspaces => {
                "SELECT JSON keyspace_name, initial_tablets FROM system_schema.scylla_keyspaces"
            }
            Self::Tables => "SELECT JSON keyspace_name, table_name FROM system_schema.tables",
            // Nor `excluded`.
            Self::ClusterStatus => "SELECT JSON * FROM system.cluster_status",
            Self::Views => "SELECT JSON keyspace_name FROM system_schema.views",
            Self::Topology => "SELECT JSON datacenter, rack, node_state FROM system.topology",
            Self::Tablets => "SELECT JSON keyspace_name FROM system.tablets WHERE stage > '' ALLOW FILTERING",
        }
    }

    /// Whether it is read only by a client who is logged in.
    pub fn is_about_roles(self) -> bool {
        matches!(self, Self::Roles | Self::RolePermissions | Self::RoleAttributes | Self::ServiceLevels)
    }
}

/// The tables that were asked for. `Debug` hides the hashes.
#[derive(Clone, Debug, Default)]
pub struct Database {
    /// What the member has let in. Without one, nothing is known of roles.
    pub login: Option<Login>,
    pub(crate) datacenter: String,
    pub(super) roles: BTreeMap<String, StoredRole>,
    /// By role, and by resource, such as `data/shop`.
    pub(super) permissions: BTreeMap<String, BTreeMap<String, BTreeSet<String>>>,
    /// Each role's service level.
    pub(super) attached: Strings,
    pub(super) service_levels: BTreeMap<String, StoredLevel>,
    /// Each keyspace's replication options.
    pub(crate) keyspaces: BTreeMap<String, Strings>,
    /// The same with lists of racks, such as `'dc:0': 'a'`. Empty in a release that has no such lists.
    rack_lists: BTreeMap<String, Strings>,
    pub(super) with_tablets: BTreeSet<String>,
    /// An index is a view too.
    pub(super) with_views: BTreeSet<String>,
    /// By datacenter.
    racks: BTreeMap<String, BTreeSet<String>>,
    pub(crate) tables: BTreeMap<String, Vec<String>>,
    pub(crate) hosts: Vec<Host>,
    /// The keyspaces that have a tablet on its way.
    pub(super) moving: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub(super) struct StoredRole {
    pub can_login: bool,
    pub is_superuser: bool,
    pub member_of: BTreeSet<String>,
    pub hash: Option<Hidden>,
}

impl StoredRole {
    pub fn has_password_of(&self, login: &Login) -> bool {
        self.hash.as_ref().is_some_and(|hash| login.matches(hash))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct StoredLevel {
    pub timeout_ms: Option<u64>,
    pub workload_type: String,
    pub shares: i32,
}

impl StoredLevel {
    pub const DEFAULT_SHARES: i32 = 1000;

    pub fn new(timeout_ms: Option<u64>, workload_type: Option<String>, shares: Option<i32>) -> Self {
        let workload_type = workload_type.unwrap_or_else(|| "unspecified".to_owned());
        Self { timeout_ms, workload_type, shares: shares.unwrap_or(Self::DEFAULT_SHARES) }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Host {
    pub address: IpAddr,
    pub datacenter: String,
    /// Up, and neither joining nor leaving.
    pub is_normal: bool,
    /// Banned for good.
    pub is_excluded: bool,
}

/// The columns of all those tables. Any may be null.
#[derive(Deserialize)]
struct Row {
    #[serde(alias = "data_center", alias = "datacenter")]
    dc: Option<String>,
    #[serde(alias = "role", alias = "keyspace_name", alias = "service_level")]
    key: Option<String>,
    can_login: Option<bool>,
    is_superuser: Option<bool>,
    #[serde(alias = "member_of", alias = "permissions")]
    set: Option<BTreeSet<String>>,
    salted_hash: Option<Hidden>,
    #[serde(alias = "resource", alias = "table_name", alias = "rack")]
    name: Option<String>,
    value: Option<String>,
    timeout: Option<String>,
    workload_type: Option<String>,
    shares: Option<i32>,
    replication: Option<Strings>,
    /// `Some(None)` if the release has the column, and it is null.
    #[serde(default, deserialize_with = "present")]
    replication_v2: Option<Option<Strings>>,
    node_state: Option<String>,
    initial_tablets: Option<i64>,
    peer: Option<IpAddr>,
    up: Option<bool>,
    excluded: Option<bool>,
    status: Option<String>,
}

fn present<'de, D: Deserializer<'de>>(column: D) -> Result<Option<Option<Strings>>, D::Error> {
    Deserialize::deserialize(column).map(Some)
}

impl Database {
    pub(super) fn datacenters(&self) -> BTreeSet<&String> {
        self.hosts.iter().map(|host| &host.datacenter).filter(|name| !name.is_empty()).collect()
    }

    pub(super) fn racks_of(&self, datacenter: &str) -> impl Iterator<Item = &str> {
        self.racks.get(datacenter).into_iter().flatten().map(String::as_str)
    }

    pub(super) fn has_rack_lists(&self) -> bool {
        !self.rack_lists.is_empty()
    }

    /// Empty if the keyspace gives the datacenter a number.
    pub(super) fn listed_racks(&self, keyspace: &str, datacenter: &str) -> Vec<&str> {
        let options = self.rack_lists.get(keyspace).into_iter().flatten();
        let own = options.filter(|(key, _)| key.rsplit_once(':').is_some_and(|(own, _)| own == datacenter));
        own.map(|(_, rack)| rack.as_str()).filter(|rack| !rack.is_empty()).collect()
    }

    /// How many of its hosts are in a normal state.
    pub(super) fn members_of(&self, datacenter: &str) -> i32 {
        let members = self.hosts.iter().filter(|host| host.datacenter == datacenter && host.is_normal);
        members.count().try_into().unwrap_or(i32::MAX)
    }

    /// Whether no host of it can ever be back. One whose datacenter is not known yet may be of any.
    pub(super) fn is_lost(&self, datacenter: &str) -> bool {
        let mut own =
            self.hosts.iter().filter(|host| host.datacenter == datacenter || host.datacenter.is_empty());
        datacenter != self.datacenter && !self.hosts.is_empty() && own.all(|host| host.is_excluded)
    }

    /// Takes in one row of [`Table::query`]. The error quotes nothing of it.
    pub fn add(&mut self, table: Table, json: &str) -> Result<(), String> {
        let row: Row = serde_json::from_str(json).map_err(|_| format!("a row of {table:?} can't be read"))?;
        let (key, name, set) =
            (row.key.unwrap_or_default(), row.name.unwrap_or_default(), row.set.unwrap_or_default());
        match table {
            Table::Local => self.datacenter = row.dc.unwrap_or_default(),
            Table::Roles => {
                let [can_login, is_superuser] =
                    [row.can_login, row.is_superuser].map(Option::unwrap_or_default);
                self.roles.insert(
                    key,
                    StoredRole { can_login, is_superuser, member_of: set, hash: row.salted_hash },
                );
            }
            Table::RolePermissions => _ = self.permissions.entry(key).or_default().insert(name, set),
            Table::RoleAttributes => {
                self.attached.extend(row.value.filter(|_| name == "service_level").map(|level| (key, level)))
            }
            Table::ServiceLevels => {
                let timeout = row.timeout.and_then(|text| text.parse::<jiff::SignedDuration>().ok());
                let timeout_ms = timeout.and_then(|timeout| timeout.as_millis().try_into().ok());
                self.service_levels.insert(key, StoredLevel::new(timeout_ms, row.workload_type, row.shares));
            }
            Table::Keyspaces => {
                self.rack_lists
                    .extend(row.replication_v2.map(|options| (key.clone(), options.unwrap_or_default())));
                self.keyspaces.insert(key, row.replication.unwrap_or_default());
            }
            Table::Views => _ = self.with_views.insert(key),
            Table::Topology if row.node_state.as_deref() == Some("normal") => {
                self.racks.entry(row.dc.unwrap_or_default()).or_default().insert(name);
            }
            Table::Topology => {}
            Table::ScyllaKeyspaces => self.with_tablets.extend(row.initial_tablets.map(|_| key)),
            Table::Tables => self.tables.entry(key).or_default().push(name),
            Table::ClusterStatus => {
                let is_normal = row.up == Some(true) && row.status.as_deref() == Some("NORMAL");
                let (datacenter, is_excluded) = (row.dc.unwrap_or_default(), row.excluded == Some(true));
                let host = |address| Host { address, datacenter, is_normal, is_excluded };
                self.hosts.extend(row.peer.filter(|_| row.status.as_deref() != Some("LEFT")).map(host));
            }
            Table::Tablets => _ = self.moving.insert(key),
        }
        Ok(())
    }
}
