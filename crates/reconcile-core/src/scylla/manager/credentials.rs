//! What Manager reaches the agents and the database with.

use std::fmt;

use scylla_api::{labels, names};
use scylla_protocol::decode;
use scylla_protocol::security::CqlAccess;
use serde_json::{Map, Value};

use crate::scylla::observed::{Object, text};
use crate::scylla::{Hidden, Kind, secret_text};

/// The agents' token. `Debug` hides it.
#[derive(Clone, Debug)]
pub struct Token {
    pub(super) text: Hidden,
    /// While the Go operator controls the Secret, it also keeps the cluster's entries in Manager.
    pub(super) is_controlled_by_go: bool,
    pub(super) access: CqlAccess,
}

impl Token {
    /// Reads the Secret `<cluster>-auth-token`.
    pub fn read(secret: &Value) -> Option<Self> {
        let access = decode(&secret["metadata"]["annotations"][labels::CQL_ACCESS]).unwrap_or_default();
        let secret = Object::read(Kind::Secret, secret);
        Some(Self {
            text: secret.token()?.clone(),
            is_controlled_by_go: secret.is_controlled_by_go(),
            access,
        })
    }
}

/// One of a cluster's own Secrets that Manager is given.
#[derive(Clone, Debug)]
pub enum ClusterSecret {
    /// The agents' token.
    Token(Token),
    /// The login of Manager's role, once it works.
    Login(Credentials),
    /// The client certificate of `admin`.
    Certificate(Credentials),
}

impl ClusterSecret {
    /// Gives the cluster's name too.
    pub fn read(secret: &Value) -> Option<(String, Self)> {
        let (cluster, metadata) = (Object::cluster_of(secret)?, &secret["metadata"]);
        let is = |name: fn(&str) -> String| metadata["name"] == name(cluster);
        let found = if is(names::auth_token) {
            Self::Token(Token::read(secret)?)
        } else if is(names::manager_login) && metadata["annotations"][labels::PASSWORD_IS_SET] == "true" {
            Self::Login(Credentials::read(Some(secret)).ok()?)
        } else if is(names::admin_certificate) {
            // Manager takes files in base64, as a Secret has them.
            let files = [("ssl_user_cert_file", "tls.crt"), ("ssl_user_key_file", "tls.key")];
            let fields = files.map(|(field, key)| (field.to_owned(), secret["data"][key].clone()));
            Self::Certificate(Credentials {
                fields: fields.into_iter().collect(),
                version: version_of(secret),
            })
        } else {
            return None;
        };
        Some((cluster.to_owned(), found))
    }
}

fn version_of(secret: &Value) -> String {
    format!("{}/{}", text(&secret["metadata"]["uid"]), text(&secret["metadata"]["resourceVersion"]))
}

/// Each pair of keys in the user's Secret, with Manager's names for them.
const CREDENTIAL_PAIRS: [[(&str, &str); 2]; 2] = [
    [("username", "username"), ("password", "password")],
    [
        ("alternatorAccessKeyId", "alternator_access_key_id"),
        ("alternatorSecretAccessKey", "alternator_secret_access_key"),
    ],
];

/// What Manager logs in to the database with. `Debug` hides them.
#[derive(Clone)]
pub struct Credentials {
    pub(super) fields: Map<String, Value>,
    /// Stands in for a hash of the password, which anyone who can list Manager's labels could attack.
    pub(super) version: String,
}

impl Credentials {
    /// Reads the Secret that the spec names. The error completes "Secret NAME ...".
    pub fn read(secret: Option<&Value>) -> Result<Self, String> {
        let secret = secret.ok_or("does not exist")?;
        let value = |key: &str| {
            let decoded = secret_text(&secret["data"][key])?;
            // A file or an `echo` leaves a line break, which nobody means as part of a password.
            Some(decoded.trim_end_matches(['\r', '\n']).to_owned()).filter(|value| !value.is_empty())
        };
        let mut fields = Map::new();
        for [(first, first_field), (second, second_field)] in CREDENTIAL_PAIRS {
            match (value(first), value(second)) {
                (Some(a), Some(b)) => {
                    fields.extend([(first_field.into(), a.into()), (second_field.into(), b.into())])
                }
                (None, None) => {}
                _ => return Err(format!("must have both {first} and {second}, or neither")),
            }
        }
        if fields.is_empty() {
            return Err(
                "must have username and password, or alternatorAccessKeyId and alternatorSecretAccessKey"
                    .into(),
            );
        }
        Ok(Self { fields, version: version_of(secret) })
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Credentials({})", self.version)
    }
}
