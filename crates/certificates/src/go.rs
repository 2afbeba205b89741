//! A CA of ours, in the form that the Go operator keeps. It replaces any other without a word.

use rcgen::{BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, KeyUsagePurpose};
use reconcile_core::scylla::certificate::KeyPair;
use x509_parser::oid_registry::OID_PKCS1_RSAENCRYPTION;
use x509_parser::pem::parse_x509_pem;
use yasna::models::ObjectIdentifier;

use crate::{IssueError, encode};

const P256: [u64; 7] = [1, 2, 840, 10045, 3, 1, 7];

/// Whether the certificate's subject is just this common name.
pub fn is_named(pair: &KeyPair, name: &str) -> bool {
    let subject =
        || Some(parse_x509_pem(pair.certificate.as_bytes()).ok()?.1.parse_x509().ok()?.subject.to_string());
    subject() == Some(format!("CN={name}"))
}

/// Whether the certificate is for an RSA key.
pub fn is_rsa(pair: &KeyPair) -> bool {
    let is_rsa = || {
        let (_, pem) = parse_x509_pem(pair.certificate.as_bytes()).ok()?;
        Some(pem.parse_x509().ok()?.public_key().algorithm.algorithm == OID_PKCS1_RSAENCRYPTION)
    };
    is_rsa() == Some(true)
}

/// The same key and validity, under the name `name`. `None` if the key is not one that we made.
///
/// Only a Go operator that makes ECDSA keys can sign with it. One that makes RSA keys replaces it.
pub fn for_go_operator(pair: &KeyPair, name: &str) -> Result<Option<KeyPair>, IssueError> {
    let stored = pem::parse(pair.key.expose()).map_err(|_| IssueError::Key)?;
    let key = rcgen::KeyPair::try_from(stored.contents()).ok().filter(|_| stored.tag() == "PRIVATE KEY");
    let Some(key) = key.filter(|key| key.algorithm() == &rcgen::PKCS_ECDSA_P256_SHA256) else {
        return Ok(None);
    };
    let (_, old) = parse_x509_pem(pair.certificate.as_bytes()).map_err(|_| IssueError::Certificate)?;
    let validity = old.parse_x509().map_err(|_| IssueError::Certificate)?.validity.clone();

    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) =
        (validity.not_before.to_datetime(), validity.not_after.to_datetime());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign];
    Ok(Some(KeyPair {
        certificate: encode("CERTIFICATE", params.self_signed(&key)?.der()),
        key: encode("EC PRIVATE KEY", &sec1(stored.contents()).map_err(|_| IssueError::Key)?).into(),
    }))
}

/// The key inside a PKCS#8 file, which leaves its curve to the wrapper.
fn sec1(pkcs8: &[u8]) -> yasna::ASN1Result<Vec<u8>> {
    let parts =
        |der: &[u8]| yasna::parse_der(der, |reader| reader.collect_sequence_of(|part| part.read_der()));
    let inner =
        yasna::parse_der(parts(pkcs8)?.get(2).map_or(&[], Vec::as_slice), |reader| reader.read_bytes())?;
    let mut fields = parts(&inner)?;
    if fields.len() == 3 {
        let curve = ObjectIdentifier::from_slice(&P256);
        let tagged =
            |writer: yasna::DERWriter| writer.write_tagged(yasna::Tag::context(0), |it| it.write_oid(&curve));
        fields.insert(2, yasna::construct_der(tagged));
    }
    Ok(yasna::construct_der(|writer| {
        writer.write_sequence(|sequence| fields.iter().for_each(|field| sequence.next().write_der(field)))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_stays_and_can_still_sign() {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let ours = KeyPair {
            certificate: encode("CERTIFICATE", CertificateParams::default().self_signed(&key).unwrap().der()),
            key: encode("PRIVATE KEY", key.serialized_der()).into(),
        };
        let theirs = for_go_operator(&ours, "db-local-serving-ca").unwrap().unwrap();
        assert!(is_named(&theirs, "db-local-serving-ca") && !is_named(&ours, "db-local-serving-ca"));
        assert!(!is_rsa(&theirs));
        // Either certificate goes with the rewritten key.
        crate::read_issuer(&theirs).unwrap();
        crate::read_issuer(&KeyPair { key: theirs.key.clone(), ..ours }).unwrap();
        assert_eq!(for_go_operator(&theirs, "db-local-serving-ca").unwrap(), None);
    }
}
