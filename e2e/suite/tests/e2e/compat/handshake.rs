//! A client's side of TLS, and certificates of a user's own.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{CertificateParams, KeyPair};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::harness::{Api, eventually};
use crate::ring::text;

const CQL_TLS_PORT: u16 = 9142;
const OPTIONS: [u8; 9] = [4, 0, 0, 0, 0x05, 0, 0, 0, 0];
const SUPPORTED: [u8; 5] = [0x84, 0, 0, 0, 0x06];
const EXCHANGE_TIME: Duration = Duration::from_secs(30);

/// A certificate and its key, in PEM.
#[derive(Clone, PartialEq)]
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

/// Whom a client trusts, in PEM, and who it is.
#[derive(Clone)]
pub struct Credentials {
    pub roots: String,
    pub identity: Option<Identity>,
}

impl Identity {
    pub fn self_signed(params: &CertificateParams) -> Result<Self> {
        let key = KeyPair::generate()?;
        let encode = |tag, der: &[u8]| pem::encode(&pem::Pem::new(tag, der));
        Ok(Self {
            certificate: encode("CERTIFICATE", params.self_signed(&key)?.der()),
            key: encode("PRIVATE KEY", &key.serialize_der()),
        })
    }

    pub fn secret(&self, name: &str) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "type": "kubernetes.io/tls",
            "stringData": {"tls.crt": self.certificate, "tls.key": self.key},
        })
    }
}

impl Credentials {
    fn connector(&self) -> Result<TlsConnector> {
        let mut roots = RootCertStore::empty();
        certificates(&self.roots)?.into_iter().try_for_each(|root| roots.add(root))?;
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, which tests don't need")]
        let builder = ClientConfig::builder_with_provider(ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions()?.with_root_certificates(roots);
        let config = match &self.identity {
            None => builder.with_no_client_auth(),
            Some(Identity { certificate, key }) => builder.with_client_auth_cert(
                certificates(certificate)?,
                PrivateKeyDer::from_pem_slice(key.as_bytes())?,
            )?,
        };
        Ok(Arc::new(config).into())
    }
}

pub fn certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    Ok(CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>()?)
}

pub fn decode(base64: &Value) -> Result<String> {
    Ok(String::from_utf8(BASE64_STANDARD.decode(base64.as_str().context("a key is missing")?)?)?)
}

impl Api {
    pub async fn identity_in(&self, secret: &str) -> Result<Identity> {
        let data = self.get("Secret", secret).await?["data"].take();
        Ok(Identity { certificate: decode(&data["tls.crt"])?, key: decode(&data["tls.key"])? })
    }

    pub async fn bundle_in(&self, config_map: &str) -> Result<String> {
        Ok(text(&self.get("ConfigMap", config_map).await?["data"]["ca-bundle.crt"]).to_owned())
    }

    /// What the Go operator's documentation has a client of the cluster `db` use.
    pub async fn admin(&self) -> Result<Credentials> {
        let identity = Some(self.identity_in("db-local-user-admin").await?);
        Ok(Credentials { roots: self.bundle_in("db-local-serving-ca").await?, identity })
    }

    /// Sends `request` over TLS to a port of `member`, whose certificate must be good for `name`.
    pub async fn ask_securely(
        &self,
        (member, port): (&str, u16),
        name: &str,
        credentials: &Credentials,
        request: &[u8],
    ) -> Result<Vec<u8>> {
        let relay = self.relay(member, port).await?;
        let exchange = async {
            let name = ServerName::try_from(name.to_owned())?;
            let mut stream =
                credentials.connector()?.connect(name, TcpStream::connect(relay.address).await?).await?;
            stream.write_all(request).await?;
            stream.flush().await?;
            let mut reply = Vec::new();
            stream.read_buf(&mut reply).await?;
            Ok(reply)
        };
        tokio::time::timeout(EXCHANGE_TIME, exchange).await?
    }

    /// In TLS 1.3 only an answer shows that the server has accepted the client.
    pub async fn greet(&self, member: &str, name: &str, credentials: &Credentials) -> Result<()> {
        let reply = self.ask_securely((member, CQL_TLS_PORT), name, credentials, &OPTIONS).await;
        let reply = reply.with_context(|| format!("CQL to {member} as {name}"))?;
        ensure!(reply.starts_with(&SUPPORTED), "{member} answered {reply:?}");
        Ok(())
    }

    /// Waits for a `check` that needs new files in a Pod. A change to the Pod makes the kubelet bring them
    /// before its timer does.
    pub async fn once_mounted(
        &self,
        pod: &str,
        what: &str,
        check: impl AsyncFn() -> Result<()>,
    ) -> Result<()> {
        eventually(what, async || {
            let poke = format!("{:?}", std::time::Instant::now());
            self.patch("Pod", pod, &json!({"metadata": {"annotations": {"poke": poke}}})).await?;
            check().await
        })
        .await
    }

    /// Waits until `member` serves CQL as each of `names`.
    pub async fn serves_as(&self, member: &str, names: &[&str]) -> Result<()> {
        for name in names {
            let greet = async || self.greet(member, name, &self.admin().await?).await;
            self.once_mounted(member, &format!("{member} serves as {name}"), greet).await?;
        }
        Ok(())
    }
}
