//! What ConfigMaps and Secrets hold.

use scylla_api::yaml::{self, YamlError};
use serde_json::{Map, Value};

use super::json::optional_text;
use crate::scylla::certificate::{Credential, KeyPair};
use crate::scylla::{Hidden, secret_text};

pub(crate) const AGENT_CONFIG_KEY: &str = "scylla-manager-agent.yaml";
pub(crate) const TOKEN_KEY: &str = "auth-token.yaml";
/// The keys of a certificate and its private key.
pub(crate) const CURRENT_KEYS: [&str; 2] = ["tls.crt", "tls.key"];
/// The same for a CA that is being published, and signs nothing yet.
pub(crate) const NEXT_KEYS: [&str; 2] = ["next.crt", "next.key"];

/// A Secret of the type `kubernetes.io/tls`.
#[derive(Clone, Debug)]
pub(crate) struct TlsSecret {
    pub current: Option<Credential>,
    /// Boxed, since few have one.
    pub next: Option<Box<Credential>>,
}

impl TlsSecret {
    pub(super) fn read(data: &Value) -> Self {
        let read = |[certificate, key]: [&str; 2]| {
            let (certificate, key) = (secret_text(&data[certificate])?, secret_text(&data[key])?.into());
            Credential::read(KeyPair { certificate, key })
        };
        Self { current: read(CURRENT_KEYS), next: read(NEXT_KEYS).map(Box::new) }
    }
}

pub(super) fn read_token(data: &Value) -> Option<Hidden> {
    let file = [TOKEN_KEY, AGENT_CONFIG_KEY].into_iter().find_map(|key| secret_text(&data[key]))?;
    read_agent_config(&file).ok()?.0.map(Hidden::from)
}

/// The `auth_token` in an agent's config file, and the other settings.
pub(crate) fn read_agent_config(file: &str) -> Result<(Option<String>, Map<String, Value>), YamlError> {
    let mut settings = yaml::read_map(file)?;
    let token = match settings.remove("auth_token") {
        Some(Value::Number(number)) => Some(number.to_string()),
        other => other.as_ref().and_then(optional_text),
    };
    Ok((token, settings))
}
