//! Keeps secrets out of the archive, in three ways. Fields that hold them are blanked. Values that
//! are known to be secret are cut out of all text. And so is whatever looks like a secret.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::Regex;
use scylla_api::yaml;
use serde_json::Value;

use crate::kind;
use crate::object::{Object, items, text};

const GONE: &str = "<redacted>";
/// Cutting out anything shorter would shred the logs.
const SHORTEST_KNOWN: usize = 4;
/// The keys beside a password. Their values are words that the logs are full of.
const NOT_SECRET: [&str; 11] = [
    "alternatorAccessKeyId",
    "alternatorEndpoint",
    "contact-points",
    "host",
    "local-datacenter",
    "next-username",
    "port",
    "provider",
    "ssl",
    "type",
    "username",
];
/// How the name of a secret setting ends.
const SECRET_NAME: &str = r"(?:pass(?:w(?:or)?d|phrase)?|token|secret|credentials?|[_.-]key|(?:access|api|account|private|secret)key|key_?id)";

pub struct Redactor {
    known: BTreeSet<String>,
    secret_name: Regex,
    /// Each keeps its first group, and loses the rest of its match.
    shapes: Vec<Regex>,
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn fields_mut(value: Option<&mut Value>) -> impl Iterator<Item = (&String, &mut Value)> {
    value.and_then(Value::as_object_mut).into_iter().flatten()
}

impl Redactor {
    pub fn new() -> Result<Self, regex::Error> {
        let value = r#"(?:\\"[^"\n]*"|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[^\s,;&]+)"#;
        let shapes = [
            r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\z)".to_owned(),
            r"(?i)(\bbearer +|authorization\W{1,4}basic +)[\w.~+/=-]+".to_owned(),
            format!(r#"(?i)({SECRET_NAME}\\?["']?[ \t]*[:=][ \t]*|--[\w-]*{SECRET_NAME} +){value}"#),
            r#"(?i)(password +)'[^'\n]*'"#.to_owned(),
            r"(://)[^/\s:@]*:[^/\s@]+@".to_owned(),
            r"()\beyJ[\w-]+\.[\w-]+\.[\w-]*".to_owned(),
            // A password's hash.
            r"()\$(?:[156]|2[aby]|y)\$[\w$=./]+".to_owned(),
            // An agent's token, also one that has since been changed.
            r"()[A-Za-z0-9]{96,}".to_owned(),
        ];
        Ok(Self {
            known: BTreeSet::new(),
            secret_name: Regex::new(&format!("(?i)(?:^key|{SECRET_NAME})$"))?,
            shapes: shapes.iter().map(|shape| Regex::new(shape)).collect::<Result<_, _>>()?,
        })
    }

    /// Notes the secrets in an object, to cut them out wherever else they turn up.
    pub fn learn(&mut self, object: &Object) {
        for (name, content) in fields(&object.json["data"]) {
            let mut content = text(content).to_owned();
            if object.kind == kind::SECRET && !NOT_SECRET.contains(&&**name) {
                self.know(&content);
                content = String::from_utf8_lossy(&BASE64_STANDARD.decode(content).unwrap_or_default())
                    .into_owned();
                self.know(&content);
                // Such as an AWS credentials file, or one that doesn't parse.
                for (key, value) in content.lines().filter_map(|line| line.split_once([':', '='])) {
                    self.learn_settings(key.trim(), &value.trim().trim_matches(['"', '\'']).into());
                }
            }
            self.learn_settings("", &yaml::read_map(&content).unwrap_or_default().into());
        }
        for flag in scylla_api::parse_scylla_args(text(&object.spec()["scyllaArgs"])).unwrap_or_default() {
            self.learn_settings(&flag.name, &flag.value.into());
        }
        for variable in object.containers().iter().flat_map(|container| items(&container["env"])) {
            self.learn_settings(text(&variable["name"]), &variable["value"]);
        }
    }

    fn learn_settings(&mut self, name: &str, value: &Value) {
        match value {
            Value::String(value) if self.secret_name.is_match(name) => self.know(value),
            Value::Array(items) => items.iter().for_each(|item| self.learn_settings(name, item)),
            _ => fields(value).for_each(|(name, value)| self.learn_settings(name, value)),
        }
    }

    fn know(&mut self, secret: &str) {
        if secret.trim().len() >= SHORTEST_KNOWN {
            self.known.insert(secret.trim().to_owned());
        }
    }

    pub fn text(&self, text: &str) -> String {
        let mut found: Vec<_> = self.known.iter().filter(|secret| text.contains(*secret)).collect();
        // One secret may be a part of another.
        found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let text = found.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, GONE));
        self.shapes
            .iter()
            .fold(text, |text, shape| shape.replace_all(&text, format!("${{1}}{GONE}")).into_owned())
    }

    /// For free-form settings, where only its name tells that a value is secret.
    pub fn settings(&self, settings: &mut Value) {
        match settings {
            Value::String(value) => *value = self.text(value),
            Value::Array(items) => items.iter_mut().for_each(|item| self.settings(item)),
            _ => {
                for (name, value) in fields_mut(Some(settings)) {
                    if self.secret_name.is_match(name) { *value = GONE.into() } else { self.settings(value) }
                }
            }
        }
    }

    pub fn object(&self, object: &Object) -> Value {
        let mut json = object.json.clone();
        (json["apiVersion"], json["kind"]) = (object.kind.api_version.into(), object.kind.kind.into());
        json["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
        // Its fingerprints would let a guess at the content be checked.
        let is_secret = object.kind == kind::SECRET;
        for pointer in ["/binaryData", "/data", "/metadata/annotations"] {
            for (name, content) in fields_mut(json.pointer_mut(pointer)) {
                match pointer {
                    "/data" if !is_secret => *content = self.config_file(name, text(content)).into(),
                    "/metadata/annotations" if !is_secret => {}
                    _ => *content = GONE.into(),
                }
            }
        }
        self.walk("", &mut json);
        json
    }

    /// A user's ConfigMap may hold any file, so only those of known formats are kept.
    fn config_file(&self, name: &str, content: &str) -> String {
        if name.ends_with(".properties") || name.ends_with(".crt") {
            return content.to_owned();
        }
        let parsed =
            yaml::read_map(content).ok().filter(|_| name.ends_with(".yaml") || name.ends_with(".json"));
        let Some(mut settings) = parsed.map(Value::from) else { return GONE.to_owned() };
        self.settings(&mut settings);
        yaml::write(&settings).unwrap_or_else(|_| GONE.to_owned())
    }

    fn walk(&self, name: &str, value: &mut Value) {
        match value {
            Value::String(value) => *value = self.text(value),
            Value::Array(items) => {
                let mut follows_secret_flag = false;
                for item in items {
                    let is_secret_flag = text(item).starts_with('-') && self.secret_name.is_match(text(item));
                    if std::mem::replace(&mut follows_secret_flag, is_secret_flag) {
                        *item = GONE.into();
                    }
                    self.walk(name, item);
                }
            }
            _ => {
                for (key, value) in fields_mut(Some(value)) {
                    // Deployment tools keep whole copies of an object in annotations.
                    let is_copy = || text(value).starts_with('{') && !key.starts_with("internal.scylla");
                    let is_blanked = match name {
                        "env" | "httpHeaders" => key == "value",
                        "annotations" => {
                            is_copy() || key.contains("applied") || self.secret_name.is_match(key)
                        }
                        "labels" | "parameters" | "volumeAttributes" => self.secret_name.is_match(key),
                        _ => false,
                    };
                    if is_blanked { *value = GONE.into() } else { self.walk(key, value) }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(data: &[(&str, &str)]) -> Object {
        let data =
            data.iter().map(|(key, content)| (*key, BASE64_STANDARD.encode(content))).collect::<Value>();
        Object {
            kind: kind::SECRET,
            json: json!({"metadata": {"annotations": {"hash": "hush-hash"}}, "data": data}),
        }
    }

    #[test]
    fn a_password_among_the_flags_is_cut_out_whole() {
        let (mut redactor, flag) = (Redactor::new().unwrap(), "--ldap-bind-passwd=first,hush-hush");
        redactor.learn(&Object { kind: kind::CLUSTER, json: json!({"spec": {"scyllaArgs": flag}}) });
        assert!(!redactor.text(flag).contains("hush"));
    }

    #[test]
    fn what_looks_like_a_secret_is_cut_out_of_text() {
        let redactor = Redactor::new().unwrap();
        for line in [
            "Authorization: Bearer hush.hush",
            "authorization: Basic hush==",
            "auth_token: hush",
            r#"{"auth_token":"a \" hush","port":1}"#,
            r#"msg="{\"password\":\"a hush\"}""#,
            "AWS_SECRET_ACCESS_KEY=hush/hush",
            "scylla --ldap-bind-passwd hush --smp 1",
            "CREATE ROLE a WITH PASSWORD 'a hush'",
            "GET https://user:hush@host/",
            "eyJhush.hush.hush",
            "-----BEGIN EC PRIVATE KEY-----\nhush\n-----END EC PRIVATE KEY-----",
            "-----BEGIN PRIVATE KEY-----\nhush, and then the log is cut",
            &"hush".repeat(32),
        ] {
            assert!(!redactor.text(line).contains("hush"), "{}", redactor.text(line));
        }
        for line in
            ["num_tokens: 256", "Created Secret db-auth-token.", "keyspace=shop", "http://host:80/a@b"]
        {
            assert_eq!(redactor.text(line), line);
        }
    }

    #[test]
    fn a_known_secret_is_cut_out_wherever_it_is() {
        let mut redactor = Redactor::new().unwrap();
        redactor.learn(&secret(&[
            ("password", "hush-1\n"),
            ("username", "admin"),
            ("agent.yaml", "auth_token: hush-1-longer\nazure: {key: hush-2, account: shop}"),
            ("credentials", "[default]\naws_secret_access_key = hush-3"),
        ]));
        let encoded = BASE64_STANDARD.encode("hush-1\n");
        let said = redactor.text(&format!("admin of shop: hush-1 hush-1-longer hush-2 hush-3 {encoded}"));
        assert_eq!(said, format!("admin of shop: {}", [GONE; 5].join(" ")));
    }

    #[test]
    fn objects_lose_their_secrets_and_keep_the_rest() {
        let annotations = json!({
            "kubectl.kubernetes.io/last-applied-configuration": "hush", "kapp.k14s.io/original": "{\"a\": \"hush\"}",
            "example.com/api-token": "hush", scylla_api::labels::ORDER: "{\"task\":\"kept-1\"}",
        });
        let container =
            json!({"args": ["--token", "hush", "kept-2"], "env": [{"name": "kept-3", "value": "hush"}]});
        let template =
            json!({"metadata": {"annotations": annotations}, "spec": {"initContainers": [container]}});
        let config = "# hush\nldap_bind_passwd: |\n  hush\n  hush\nkms: {a: {aws_secret_access_key: 12345}}\nsnitch: kept-4";
        let data = json!({"scylla.yaml": config, "key.pem": "hush", "broken.yaml": "a: [hush"});
        let objects = [
            Object { kind: kind::STATEFUL_SET, json: json!({"spec": {"template": template}}) },
            Object { kind: kind::CONFIG_MAP, json: json!({"data": data, "binaryData": {"a": "hush"}}) },
            Object { kind: kind::POD, json: json!({"status": {"message": "token=hush kept-5"}}) },
            secret(&[("kept-6", "any")]),
        ];
        let redactor = Redactor::new().unwrap();
        let all = objects.map(|object| redactor.object(&object).to_string()).join("\n");
        assert!(
            ["hush", "12345", &BASE64_STANDARD.encode("any")].iter().all(|gone| !all.contains(gone)),
            "{all}"
        );
        assert!((1..=6).all(|number| all.contains(&format!("kept-{number}"))), "{all}");
    }
}
