//! ConfigMaps and Secrets.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use scylla_api::v1::Rack;
use scylla_api::{names, yaml};
use serde_json::{Value, json};

use super::Blueprint;
use crate::scylla::node::{API_PORT, files};
use crate::scylla::protocol::{ROSTER_KEY, Roster};
use crate::scylla::{Kind, Manifest};

pub(crate) const AGENT_CONFIG_KEY: &str = "scylla-manager-agent.yaml";
pub(crate) const TOKEN_KEY: &str = "auth-token.yaml";

/// JSON is YAML too, should the YAML writer ever refuse a value.
fn yaml_file(settings: &Value) -> String {
    yaml::write(settings).unwrap_or_else(|_| settings.to_string())
}

impl Blueprint<'_> {
    pub fn managed_config(&self, roster: &Roster) -> Manifest {
        let settings = json!({
            "cluster_name": self.name(),
            "listen_address": "0.0.0.0",
            "rpc_address": "0.0.0.0",
            "api_address": "127.0.0.1",
            "api_port": API_PORT,
            "endpoint_snitch": "GossipingPropertyFileSnitch",
            "internode_compression": "all",
        });
        let data =
            json!({files::MANAGED_CONFIG: yaml_file(&settings), ROSTER_KEY: json!(roster).to_string()});
        self.object(
            Kind::ConfigMap,
            names::managed_config(self.name()),
            self.cluster_labels(),
            json!({"data": data}),
        )
    }

    pub fn snitch_config(&self, rack: &Rack) -> Manifest {
        let file = format!("dc={}\nrack={}\nprefer_local=false\n", self.spec.datacenter.name, rack.name);
        let name = names::snitch_config(self.name(), &rack.name);
        self.object(
            Kind::ConfigMap,
            name,
            self.rack_labels(&rack.name),
            json!({"data": {files::SNITCH_CONFIG: file}}),
        )
    }

    pub fn managed_agent_config(&self) -> Manifest {
        let file = yaml_file(&json!({"scylla": {"api_address": "127.0.0.1", "api_port": API_PORT}}));
        let name = names::managed_agent_config(self.name());
        self.object(Kind::ConfigMap, name, self.cluster_labels(), json!({"data": {AGENT_CONFIG_KEY: file}}))
    }

    pub fn auth_token(&self, token: &str) -> Manifest {
        let file = BASE64_STANDARD.encode(yaml_file(&json!({"auth_token": token})));
        let secret = json!({"type": "Opaque", "data": {TOKEN_KEY: file}});
        self.object(Kind::Secret, names::auth_token(self.name()), self.cluster_labels(), secret)
    }

    /// Every key is copied, since a config file may name its neighbours.
    pub fn user_config_copy(&self, rack: &Rack, kind: Kind, original: &Value) -> Manifest {
        let name = names::user_config_copy(&self.stateful_set_name(rack));
        let content = json!({"data": original["data"], "binaryData": original["binaryData"]});
        self.object(kind, name, self.rack_labels(&rack.name), content)
    }
}
