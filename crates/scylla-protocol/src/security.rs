//! What a member's Pod runs with, on its way from open to secure, and the evidence for each next stage.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

/// The route of the CQL connections to this datacenter's members, as a list of [`Client`].
pub const CLIENTS_PATH: &str = "/clients";
/// The route of the [`ForeignLinks`].
pub const FOREIGN_LINKS_PATH: &str = "/foreign-links";
/// The name in each member's certificate for its peers. ScyllaDB checks only who has signed it.
pub const INTERNODE_NAME: &str = "internode.scylladb.invalid";
/// The driver that the operator's own CQL connections give.
pub const DRIVER_NAME: &str = "scylla-operator";

/// The default is what a Pod without it has: one of the Go operator, or of the first release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Security {
    pub authentication: Authentication,
    pub internode: Internode,
    pub plain_ports: PlainPorts,
    pub client_certificates: bool,
    pub user: User,
}

impl Default for Security {
    fn default() -> Self {
        Self {
            authentication: Authentication::None,
            internode: Internode::None,
            plain_ports: PlainPorts::Open,
            client_certificates: true,
            user: User::Root,
        }
    }
}

impl Security {
    /// The weaker of each part.
    pub fn weakest(self, other: Self) -> Self {
        Self {
            authentication: self.authentication.min(other.authentication),
            internode: self.internode.min(other.internode),
            plain_ports: self.plain_ports.min(other.plain_ports),
            client_certificates: self.client_certificates && other.client_certificates,
            user: self.user.min(other.user),
        }
    }

    /// The stronger of each part.
    pub fn strongest(self, other: Self) -> Self {
        Self {
            authentication: self.authentication.max(other.authentication),
            internode: self.internode.max(other.internode),
            plain_ports: self.plain_ports.max(other.plain_ports),
            client_certificates: self.client_certificates || other.client_certificates,
            user: self.user.max(other.user),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Authentication {
    #[default]
    None,
    /// Asks for a login, and lets a wrong one in as anonymous.
    Transitional,
    Password,
}

/// Members reach each other only if their stages are the same, or neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Internode {
    None,
    /// Listens on both ports, and dials in plain text.
    Listening,
    /// Listens on both ports, and dials with TLS.
    Transitional,
    All,
}

impl Internode {
    /// One stage nearer to `target`.
    pub fn toward(self, target: Self) -> Self {
        const STAGES: [Internode; 4] =
            [Internode::None, Internode::Listening, Internode::Transitional, Internode::All];
        let next = match target.cmp(&self) {
            std::cmp::Ordering::Greater => STAGES.into_iter().find(|stage| *stage > self),
            std::cmp::Ordering::Less => STAGES.into_iter().rfind(|stage| *stage < self),
            std::cmp::Ordering::Equal => None,
        };
        next.unwrap_or(self)
    }
}

/// CQL's ports without TLS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum PlainPorts {
    Open,
    /// Still open. It restarts members whose sidecar can't tell who is connected.
    Closing,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum User {
    Root,
    /// Not root, after an init container that is has given the files their new owner.
    Chown,
    NonRoot,
    /// Not root, and admission picks the ID, as OpenShift's does.
    Assigned,
}

/// What it takes to connect to every member's CQL. The cluster controller publishes it for the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CqlAccess {
    pub authentication: Authentication,
    /// The operator knows a superuser's login, and so can make roles.
    pub has_superuser: bool,
    /// The user's config has turned TLS off, or set it up in a way of its own.
    pub lacks_tls: bool,
    pub needs_tls: bool,
    pub needs_certificate: bool,
}

/// Connections of one kind, from one address to one member.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Client {
    /// The member's host ID.
    pub host_id: String,
    pub address: IpAddr,
    pub is_logged_in: bool,
    pub is_encrypted: bool,
    /// It is a sidecar's or a controller's, with the superuser's login.
    pub is_operator: bool,
}

/// How one member and the hosts of other datacenters can talk.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ForeignLinks {
    /// The addresses that don't listen for plain text.
    pub without_plain: Vec<String>,
    /// The addresses that don't listen for TLS with a certificate that this member trusts.
    pub without_tls: Vec<String>,
    /// Whether any host has dialled this member in plain text.
    pub is_dialled_plainly: bool,
    pub is_dialled_with_tls: bool,
}
