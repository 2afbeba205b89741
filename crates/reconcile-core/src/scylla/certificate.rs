//! Certificates as the planner reads them, and its requests for new ones.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;
use x509_parser::extensions::{GeneralName, ParsedExtension};

use super::Hidden;

/// What a certificate is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// To sign others.
    Authority,
    /// To serve TLS.
    Server,
    /// To log in with.
    Client,
    /// For members to show each other, at either end.
    Peer,
    /// To sign those.
    PeerAuthority,
}

/// A certificate and its private key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyPair {
    /// In PEM. Its issuers' may follow it.
    pub certificate: String,
    /// In PEM.
    pub key: Hidden,
}

/// A certificate to make, for a new key. That takes randomness, which no planner has.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Request {
    /// What it is for.
    pub purpose: Purpose,
    /// Its subject.
    pub common_name: String,
    /// The host names and IP addresses that it is valid for.
    pub names: BTreeSet<String>,
    /// The start of its validity.
    pub not_before: Timestamp,
    /// The end of it.
    pub not_after: Timestamp,
    /// Who signs it, unless it signs itself.
    pub issuer: Option<KeyPair>,
}

#[derive(Clone, Debug)]
pub(crate) struct Certificate {
    pub pem: String,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub names: BTreeSet<String>,
    pub is_authority: bool,
    subject: Identity,
    issuer: Identity,
}

/// A distinguished name, and a key's ID if there is one.
type Identity = (String, Option<Vec<u8>>);

impl Certificate {
    /// Those of a PEM file that can be read.
    pub fn read_all(text: &str) -> Vec<Self> {
        pem::parse_many(text).unwrap_or_default().iter().filter_map(Self::read).collect()
    }

    fn read(block: &pem::Pem) -> Option<Self> {
        let (_, parsed) = x509_parser::parse_x509_certificate(block.contents()).ok()?;
        let time = |time: x509_parser::time::ASN1Time| {
            Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX)
        };
        let mut certificate = Self {
            pem: pem::encode_config(block, pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF)),
            not_before: time(parsed.validity().not_before),
            not_after: time(parsed.validity().not_after),
            names: BTreeSet::new(),
            is_authority: parsed.is_ca(),
            subject: (parsed.subject().to_string(), None),
            issuer: (parsed.issuer().to_string(), None),
        };
        certificate.pem.shrink_to_fit();
        for extension in parsed.extensions() {
            match extension.parsed_extension() {
                ParsedExtension::SubjectKeyIdentifier(id) => certificate.subject.1 = Some(id.0.to_vec()),
                ParsedExtension::AuthorityKeyIdentifier(authority) => {
                    certificate.issuer.1 = authority.key_identifier.as_ref().map(|id| id.0.to_vec());
                }
                ParsedExtension::SubjectAlternativeName(names) => {
                    certificate.names = names.general_names.iter().filter_map(host).collect();
                }
                _ => {}
            }
        }
        Some(certificate)
    }

    /// Goes by names and key IDs, and checks no signature.
    pub fn is_issued_by(&self, authority: &Self) -> bool {
        let ids = self.issuer.1.as_ref().zip(authority.subject.1.as_ref());
        self.issuer.0 == authority.subject.0 && ids.is_none_or(|(named, own)| named == own)
    }

    pub fn lifetime(&self) -> Duration {
        self.not_after.duration_since(self.not_before).try_into().unwrap_or_default()
    }
}

fn host(name: &GeneralName) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok().map(|ip| ip.to_string())
        }
        _ => None,
    }
}

/// A key pair whose certificate can be read.
#[derive(Clone, Debug)]
pub(crate) struct Credential {
    pub pair: KeyPair,
    pub certificate: Certificate,
}

impl Credential {
    pub fn read(pair: KeyPair) -> Option<Self> {
        let certificate = Certificate::read_all(&pair.certificate).into_iter().next()?;
        pair.key.expose().contains("PRIVATE KEY").then_some(Self { pair, certificate })
    }
}
