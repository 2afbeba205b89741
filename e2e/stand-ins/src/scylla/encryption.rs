//! The certificates that the database serves with, from the files that its options name.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use crate::http::Stream;
use crate::tls;

#[derive(Clone)]
pub struct Files {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// Set if clients must show a certificate.
    pub truststore: Option<PathBuf>,
}

impl Files {
    /// Fails on files that are bad now. Later ones are read for each handshake, and ignored if bad.
    pub fn watch(&self) -> Result<impl FnMut() -> TlsAcceptor + Send + use<>> {
        let (files, mut last_good) = (self.clone(), self.load()?);
        Ok(move || {
            match files.load() {
                Ok(acceptor) => last_good = acceptor,
                Err(error) => eprintln!("WARN tls - Exception loading credentials: {error:#}"),
            }
            last_good.clone()
        })
    }

    /// For dialling a peer, whose certificate must be signed by the truststore, and may have any name.
    pub async fn connect(&self, stream: TcpStream) -> Result<impl Stream + Sync + use<>> {
        let key = PrivateKeyDer::from_pem_file(&self.key)?;
        let builder = tls::client(self.truststore.as_ref().map(roots).transpose()?)?;
        tls::connect_as(builder.with_client_auth_cert(certificates(&self.certificate)?, key)?, stream).await
    }

    fn load(&self) -> Result<TlsAcceptor> {
        let builder =
            ServerConfig::builder_with_provider(tls::provider()).with_safe_default_protocol_versions()?;
        let builder = match &self.truststore {
            None => builder.with_no_client_auth(),
            Some(file) => {
                let verifier =
                    WebPkiClientVerifier::builder_with_provider(roots(file)?.into(), tls::provider());
                builder.with_client_cert_verifier(verifier.build()?)
            }
        };
        let key = PrivateKeyDer::from_pem_file(&self.key)
            .with_context(|| format!("Could not read key file {}", self.key.display()))?;
        Ok(Arc::new(builder.with_single_cert(certificates(&self.certificate)?, key)?).into())
    }
}

pub fn roots(file: &PathBuf) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    certificates(file)?.into_iter().try_for_each(|root| roots.add(root))?;
    Ok(roots)
}

fn certificates(file: &PathBuf) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .with_context(|| format!("Could not read certificate file {}", file.display()))
}
