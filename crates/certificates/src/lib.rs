//! Makes the keys and certificates that the cluster planner asks for.
//!
//! New keys are ECDSA P-256. An existing CA's may be RSA, ECDSA P-256 or P-384, or Ed25519.

mod go;

pub use go::{for_go_operator, is_named, is_rsa};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyUsagePurpose, PublicKeyData, SignatureAlgorithm, SigningKey,
};
use reconcile_core::scylla::certificate::{KeyPair, Purpose, Request};
use rustls::SignatureScheme;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, Signer};
use time::OffsetDateTime;

/// No message quotes a key.
#[derive(Debug, thiserror::Error)]
pub enum IssueError {
    #[error("the CA's certificate can't be read")]
    Certificate,
    #[error("the CA's key is not an unencrypted RSA (2048 to 4096 bits), P-256, P-384 or Ed25519 key")]
    Key,
    #[error("the CA's key does not belong to its certificate")]
    Mismatch,
    #[error(transparent)]
    Time(#[from] time::error::ComponentRange),
    #[error(transparent)]
    Signing(#[from] rcgen::Error),
}

pub fn issue(request: &Request) -> Result<KeyPair, IssueError> {
    // rcgen's default is P-384, which takes many times as long.
    let (key, params) = (rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?, describe(request)?);
    let certificate = match &request.issuer {
        Some(issuer) => params.signed_by(&key, &read_issuer(issuer)?)?,
        None => params.self_signed(&key)?,
    };
    Ok(KeyPair {
        certificate: encode("CERTIFICATE", certificate.der()),
        key: encode("PRIVATE KEY", key.serialized_der()).into(),
    })
}

fn encode(tag: &str, der: &[u8]) -> String {
    pem::encode_config(
        &pem::Pem::new(tag, der),
        pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF),
    )
}

fn describe(request: &Request) -> Result<CertificateParams, IssueError> {
    let mut params = CertificateParams::new(Vec::from_iter(request.names.clone()))?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, &request.common_name);
    params.not_before = OffsetDateTime::from_unix_timestamp(request.not_before.as_second())?;
    params.not_after = OffsetDateTime::from_unix_timestamp(request.not_after.as_second())?;
    params.use_authority_key_identifier_extension = request.issuer.is_some();
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.is_ca = IsCa::ExplicitNoCa;
    match request.purpose {
        Purpose::Authority | Purpose::PeerAuthority => {
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        }
        Purpose::Server => params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth],
        Purpose::Client => params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth],
        Purpose::Peer => {
            params.extended_key_usages =
                vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth]
        }
    }
    Ok(params)
}

/// rcgen reads only PKCS#8, and the Go operator writes PKCS#1 and SEC1. rustls reads all three.
struct IssuerKey {
    signer: Box<dyn Signer>,
    algorithm: &'static SignatureAlgorithm,
}

fn read_issuer(pair: &KeyPair) -> Result<Issuer<'static, IssuerKey>, IssueError> {
    let certificate =
        CertificateDer::from_pem_slice(pair.certificate.as_bytes()).map_err(|_| IssueError::Certificate)?;
    let key = PrivateKeyDer::from_pem_slice(pair.key.expose().as_bytes()).map_err(|_| IssueError::Key)?;
    let key = rustls::crypto::ring::sign::any_supported_type(&key).map_err(|_| IssueError::Key)?;
    let certified = CertifiedKey::new(vec![certificate.clone()], key);
    // Other errors only say that rustls would not serve with this certificate.
    if let Err(rustls::Error::InconsistentKeys(_)) = certified.keys_match() {
        return Err(IssueError::Mismatch);
    }
    let algorithms = [
        (SignatureScheme::ECDSA_NISTP256_SHA256, &rcgen::PKCS_ECDSA_P256_SHA256),
        (SignatureScheme::ECDSA_NISTP384_SHA384, &rcgen::PKCS_ECDSA_P384_SHA384),
        (SignatureScheme::RSA_PKCS1_SHA256, &rcgen::PKCS_RSA_SHA256),
        (SignatureScheme::ED25519, &rcgen::PKCS_ED25519),
    ];
    let key = algorithms.into_iter().find_map(|(scheme, algorithm)| {
        Some(IssuerKey { signer: certified.key.choose_scheme(&[scheme])?, algorithm })
    });
    Ok(Issuer::from_ca_cert_der(&certificate, key.ok_or(IssueError::Key)?)?)
}

impl PublicKeyData for IssuerKey {
    /// An issuer's public key is read only for a key ID that its certificate lacks, where any will do.
    fn der_bytes(&self) -> &[u8] {
        &[]
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        self.algorithm
    }
}

impl SigningKey for IssuerKey {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        self.signer.sign(message).map_err(|_| rcgen::Error::RemoteKeyError)
    }
}
