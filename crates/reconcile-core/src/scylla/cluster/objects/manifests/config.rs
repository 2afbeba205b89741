//! ConfigMaps and Secrets.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use scylla_api::v1::Rack;
use scylla_api::{labels, names};
use scylla_protocol::security::CqlAccess;
use scylla_protocol::{API_ADDRESS, API_PORT, files};
use scylla_protocol::{MEMBER_LIST_KEY, MemberList, encode};
use serde_json::{Value, json};

use super::desired::{DesiredObjects, yaml_file};
use super::tls;
use crate::Fingerprint;
use crate::scylla::observed::{AGENT_CONFIG_KEY, Choices, LiveSettings, Reading, TOKEN_KEY};
use crate::scylla::upgrade::{UPGRADE_KEY, Upgrade};
use crate::scylla::{Image, Kind, Login, Manifest};

impl DesiredObjects<'_> {
    pub fn managed_config(&self, member_list: &MemberList, is_migrating: bool, image: &Image) -> Manifest {
        let any = if self.is_ipv6() { "::" } else { "0.0.0.0" };
        let mut settings = json!({
            "cluster_name": self.name(),
            "listen_address": any,
            "rpc_address": any,
            // The Go operator's probes need this over IPv6. A flag keeps our own Pods on loopback.
            "api_address": if is_migrating && self.is_ipv6() { any } else { API_ADDRESS },
            "api_port": API_PORT,
            "endpoint_snitch": "GossipingPropertyFileSnitch",
            "internode_compression": "all",
        });
        let more = [tls::cql_config(), json!(self.alternator().map(|alternator| alternator.config()))];
        for (key, value) in
            more.iter().filter_map(Value::as_object).flatten().filter(|(_, value)| !value.is_null())
        {
            settings[key] = value.clone();
        }
        let data = json!({files::MANAGED_CONFIG: yaml_file(&settings), MEMBER_LIST_KEY: json!(member_list).to_string()});
        self.object_with(
            Kind::ConfigMap,
            names::managed_config(self.name()),
            self.cluster_labels(),
            [(labels::IMAGE.to_owned(), image.to_string())].into(),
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
        let file = yaml_file(&json!({"scylla": {"api_address": API_ADDRESS, "api_port": API_PORT}}));
        let name = names::managed_agent_config(self.name());
        self.object(Kind::ConfigMap, name, self.cluster_labels(), json!({"data": {AGENT_CONFIG_KEY: file}}))
    }

    pub fn auth_token(&self, token: &str, access: CqlAccess) -> Manifest {
        let file = BASE64_STANDARD.encode(yaml_file(&json!({"auth_token": token})));
        let secret = json!({"type": "Opaque", "data": {TOKEN_KEY: file}});
        let annotations =
            encode(&access).map(|access| (labels::CQL_ACCESS.to_owned(), access)).into_iter().collect();
        self.object_with(
            Kind::Secret,
            names::auth_token(self.name()),
            self.cluster_labels(),
            annotations,
            secret,
        )
    }

    pub fn login_secret(&self, name: String, login: &Login) -> Manifest {
        let secret = json!({"type": "kubernetes.io/basic-auth", "data": login.data(Login::KEYS)});
        self.object(Kind::Secret, name, self.cluster_labels(), secret)
    }

    /// Every key is copied, since a config file may name its neighbours.
    pub fn user_config_copy(
        &self,
        rack: &Rack,
        kind: Kind,
        original: &Value,
        meaning: Option<Fingerprint>,
        reading: &Reading,
    ) -> Manifest {
        let name = names::user_config_copy(&self.stateful_set_name(rack));
        let mut content = json!({"data": original["data"], "binaryData": original["binaryData"]});
        if let Some(text) = meaning.map(|meaning| meaning.to_string()) {
            let file = if kind == Kind::Secret { BASE64_STANDARD.encode(text) } else { text };
            content["data"][files::CONFIG_MEANING] = file.into();
        }
        let choices = reading.settings().map(Choices::of_file).filter(|own| *own != Choices::default());
        let live = (kind == Kind::ConfigMap).then(|| LiveSettings::of(reading, &self.parsed.flags));
        let annotations = [
            (labels::CONFIG_MEANING, meaning.map(|hash| hash.to_string())),
            (labels::FIXED_SETTINGS, reading.fixed_settings(self.name()).map(|hash| hash.to_string())),
            (labels::CONFIG_CHOICES, choices.as_ref().and_then(encode)),
            (labels::LIVE_CONFIG, live.as_ref().and_then(encode)),
        ];
        let annotations = annotations.into_iter().filter_map(|(key, text)| Some((key.to_owned(), text?)));
        self.object_with(kind, name, self.rack_labels(&rack.name), annotations.collect(), content)
    }

    pub fn upgrade_context(&self, upgrade: &Upgrade) -> Manifest {
        let (name, content) =
            (names::upgrade_context(self.name()), json!({"data": {UPGRADE_KEY: encode(upgrade)}}));
        self.object(Kind::ConfigMap, name, self.cluster_labels(), content)
    }
}
