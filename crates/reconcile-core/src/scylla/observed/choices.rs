//! What the user's own `scylla.yaml` and flags decide about security.

use scylla_api::Flag;
use scylla_protocol::security::{Authentication, Internode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::user_config::{plain_value, setting_of};

/// Each is absent, or false, where the operator decides.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Choices {
    pub(crate) authentication: Option<Authentication>,
    /// Whether its authorizer refuses what was not granted.
    pub(crate) authorizes: Option<bool>,
    pub(crate) internode: Option<Internode>,
    pub(crate) client_certificates: Option<bool>,
    /// TLS for clients is off, or has a certificate or a port that the operator doesn't know.
    pub has_own_tls: bool,
    pub(crate) forces_gossip: bool,
    /// The role that ScyllaDB makes at its first boot.
    pub(crate) superuser: Option<String>,
}

/// Which of those choices keep strangers out. A config may not drop one unless the spec says so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Protection {
    pub authentication: bool,
    pub internode: bool,
}

impl Choices {
    /// From the settings of `scylla.yaml`.
    pub fn of_file(settings: &Map<String, Value>) -> Self {
        let get = |name: &str| settings.get(name).unwrap_or(&Value::Null);
        let plain = |value: &Value| (!value.is_null()).then(|| plain_value(value));
        let (server, client) = (get("server_encryption_options"), get("client_encryption_options"));
        let internode = match plain(&server["internode_encryption"]).as_deref() {
            Some("all") => Some(Internode::All),
            Some("transitional" | "dc" | "rack") => Some(Internode::Transitional),
            _ if !server["certificate"].is_null() => Some(Internode::Listening),
            _ if ["keyfile", "require_client_auth", "truststore"]
                .iter()
                .any(|option| !server[option].is_null()) =>
            {
                Some(Internode::None)
            }
            // ScyllaDB takes any other word for `none`.
            mode => mode.map(|_| Internode::None),
        };
        Self {
            authentication: plain(get("authenticator")).map(|class| match class {
                _ if class.contains("allowall") => Authentication::None,
                _ if class.contains("transitional") => Authentication::Transitional,
                _ => Authentication::Password,
            }),
            authorizes: plain(get("authorizer"))
                .map(|class| !class.contains("allowall") && !class.contains("transitional")),
            internode,
            client_certificates: plain(&client["require_client_auth"]).map(|word| word == "true"),
            has_own_tls: !client["certificate"].is_null()
                || !client["truststore"].is_null()
                || plain(&client["enabled"]).is_some_and(|word| word != "true")
                || plain(get("native_transport_port_ssl")).is_some_and(|port| port != "9142"),
            forces_gossip: plain(get("force_gossip_topology_changes")).is_some_and(|word| word == "true"),
            superuser: get("auth_superuser_name").as_str().map(str::to_owned),
        }
    }

    /// With `flags`, which beat the file.
    #[must_use]
    pub fn with_flags(&self, flags: &[Flag]) -> Self {
        let setting = |flag: &Flag| {
            let (name, value) = (setting_of(flag), flag.value.as_deref().unwrap_or("true"));
            // A map is written `key=value:key=value`.
            let options = value.split(':').filter_map(|option| option.split_once('='));
            let is_map = name.ends_with("_encryption_options");
            (name, if is_map { Value::from_iter(options) } else { value.into() })
        };
        Self::of_file(&flags.iter().map(setting).collect()).or(self)
    }

    /// What either of the two chooses. This one wins.
    pub(crate) fn or(self, other: &Self) -> Self {
        Self {
            authentication: self.authentication.or(other.authentication),
            authorizes: self.authorizes.or(other.authorizes),
            internode: self.internode.or(other.internode),
            client_certificates: self.client_certificates.or(other.client_certificates),
            has_own_tls: self.has_own_tls || other.has_own_tls,
            forces_gossip: self.forces_gossip || other.forces_gossip,
            superuser: self.superuser.or_else(|| other.superuser.clone()),
        }
    }

    pub(crate) fn protection(&self) -> Protection {
        Protection {
            authentication: self.authentication == Some(Authentication::Password),
            internode: self.internode == Some(Internode::All),
        }
    }
}

impl Protection {
    pub fn or(self, other: Self) -> Self {
        Self {
            authentication: self.authentication || other.authentication,
            internode: self.internode || other.internode,
        }
    }
}
