//! The login and the certificates that are mounted. They change as the Pod runs, so each use reads them again.

use std::fs;
use std::path::Path;

use reconcile_core::scylla::Login;
use reconcile_core::scylla::certificate::KeyPair;
use reconcile_core::scylla::schema::Tls;
use scylla_protocol::files;
use scylla_protocol::security::INTERNODE_NAME;

fn read(folder: impl AsRef<Path>, name: &str) -> Option<String> {
    fs::read_to_string(folder.as_ref().join(name)).ok()
}

/// The kubelet swaps all of a volume's files at once, by the link `..data`.
fn pair(folder: &str, [first, second]: [&str; 2]) -> Option<(String, String)> {
    let folder = fs::canonicalize(Path::new(folder).join("..data")).ok()?;
    read(&folder, first).zip(read(&folder, second))
}

fn identity(folder: &str) -> Option<KeyPair> {
    pair(folder, ["tls.crt", "tls.key"]).map(|(certificate, key)| KeyPair { certificate, key: key.into() })
}

pub fn superuser() -> Option<Login> {
    pair(files::SUPERUSER_DIR, Login::KEYS)
        .map(|(username, password)| Login { username, password: password.into() })
}

/// For any member's CQL. `name` is that of the client Service.
pub fn for_cql(name: &str) -> Tls {
    Tls {
        authorities: read(files::SERVING_CA_DIR, files::BUNDLE).unwrap_or_default(),
        name: name.to_owned(),
        known_certificate: read(files::SERVING_DIR, "tls.crt").unwrap_or_default(),
        identity: identity(files::ADMIN_DIR),
    }
}

pub fn for_internode() -> Tls {
    Tls {
        authorities: read(files::INTERNODE_DIR, files::BUNDLE).unwrap_or_default(),
        name: INTERNODE_NAME.to_owned(),
        known_certificate: String::new(),
        identity: identity(files::INTERNODE_DIR),
    }
}
