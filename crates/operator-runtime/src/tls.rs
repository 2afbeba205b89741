//! TLS to a server whose certificate no public CA has signed.

use std::sync::Arc;

use rustls::client::WantsClientCert;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

/// For a server whose certificate nobody can check, as a Manager agent's self-signed one.
pub(crate) fn unverified() -> ClientConfig {
    builder(None).with_no_client_auth()
}

/// Trusts the first certificate of `known`, and those of `authorities` that have the server's name. Both are PEM.
pub fn trusting(authorities: &str, known: &str) -> ConfigBuilder<ClientConfig, WantsClientCert> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(authorities.as_bytes()).flatten());
    builder(Some((roots, CertificateDer::from_pem_slice(known.as_bytes()).ok())))
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum exchange, but it is what the rest of the binary links"
)]
fn builder(trusted: Option<Trusted>) -> ConfigBuilder<ClientConfig, WantsClientCert> {
    let builder = ClientConfig::builder();
    let verifier = Arc::new(Verifier(builder.crypto_provider().signature_verification_algorithms, trusted));
    builder.dangerous().with_custom_certificate_verifier(verifier)
}

type Trusted = (RootCertStore, Option<CertificateDer<'static>>);

/// With nothing to trust, it takes any certificate.
#[derive(Debug)]
struct Verifier(WebPkiSupportedAlgorithms, Option<Trusted>);

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some((roots, _)) = self.1.as_ref().filter(|(_, known)| known.as_ref() != Some(certificate)) {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, self.0.all)?;
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
