use std::fmt;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

/// Where a node is reached: an IP address, or a host name. It is safe in a list with commas.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Address(String);

impl Address {
    /// The IP address, unless it is a name.
    pub fn ip(&self) -> Option<IpAddr> {
        self.0.parse().ok()
    }

    pub fn parse(text: &str) -> Option<Self> {
        let is_name =
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        text.parse::<IpAddr>().ok().map(Self::from).or_else(|| is_name.then(|| Self(text.to_owned())))
    }
}

impl From<IpAddr> for Address {
    fn from(ip: IpAddr) -> Self {
        Self(ip.to_string())
    }
}

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("expected an IP address or a host name")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The addresses that a Service has been given.
#[derive(Clone, Debug)]
pub struct ServiceAddresses {
    /// That of the first IP family comes first.
    pub cluster_ips: Vec<IpAddr>,
    pub load_balancers: Vec<Address>,
}

impl ServiceAddresses {
    pub fn all(&self) -> impl Iterator<Item = Address> {
        self.cluster_ips.iter().map(|ip| Address::from(*ip)).chain(self.load_balancers.iter().cloned())
    }
}
