//! A certificate authority, its successor, and the bundle that people trust it by.
//!
//! A successor is in the bundle for a while before it signs anything, and its predecessor stays there
//! until it expires. So nobody who refreshes the bundle in between sees an unknown issuer.

use std::time::Duration;

use scylla_protocol::files::BUNDLE;

use super::files::{Content, Files};
use super::issue::{CLOCK_SKEW, DAY, Issuance, is_due};
use crate::scylla::Kind;
use crate::scylla::certificate::{Certificate, Credential, Purpose};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::observed::{CURRENT_KEYS, NEXT_KEYS};

const LONGEST_OVERLAP: Duration = DAY.saturating_mul(7);

pub(super) struct Authority<'w> {
    pub name: String,
    pub signer: &'w Credential,
    pub bundle: String,
    /// Those in the bundle.
    pub trusted: Vec<&'w Certificate>,
}

impl<'w> Authority<'w> {
    /// Adds its ConfigMap to `files`, and its Secret unless the user made that.
    pub fn keep(
        planner: &mut Planner<'w>,
        name: String,
        purpose: Purpose,
        files: &mut Vec<Files<'w>>,
    ) -> Option<Self> {
        let (secret_key, bundle_key) = (Kind::Secret.named(&name), Kind::ConfigMap.named(&name));
        let (secret, now) = (planner.look_up(&secret_key), planner.world.now);
        let published = planner.look_up(&bundle_key).map_or(&[][..], |object| object.bundle());
        let stored = secret.and_then(|secret| secret.tls());
        let [old, next] =
            [stored.and_then(|tls| tls.current.as_ref()), stored.and_then(|tls| tls.next.as_deref())];
        if secret.is_some() && !old.is_some_and(|old| old.certificate.is_authority) {
            let message = format!(
                "{secret_key} is not a kubernetes.io/tls Secret with a CA's certificate and key, so nothing is issued \
                 from it. Restore it, or delete it to have a new CA made."
            );
            planner.problem("InvalidCertificate", message);
            return None;
        }
        let is_valid = |certificate: &Certificate| now < certificate.not_after;
        let issue = |planner: &mut Planner<'w>| {
            // The Go operator keeps only a CA that is named after its Secret. A successor must differ
            // from its predecessor, within X.509's 64 characters.
            let is_first = old.is_none() && published.is_empty();
            let common_name = if is_first { name.clone() } else { format!("{name:.52}@{}", now.as_second()) };
            Issuance { secret: &name, purpose, common_name, names: [].into(), issuer: None }.ask(planner)
        };
        let is_users = secret.is_some_and(|secret| planner.world.is_users_authority(&secret_key, secret));
        let (signer, successor) =
            match [old, next].map(|found| found.filter(|found| is_valid(&found.certificate))) {
                [Some(own), _] if is_users => (own, None),
                _ if is_users => {
                    let message = format!(
                        "The CA in {secret_key} has expired. Renew it, or delete it to have a new CA made."
                    );
                    planner.problem("InvalidCertificate", message);
                    return None;
                }
                [None, None] => (issue(planner)?, None),
                [None, Some(next)] => (next, None),
                [Some(old), Some(next)] if has_overlapped(planner, old, next, published) => (next, None),
                [Some(old), None] if is_due(planner, &old.certificate, purpose) => (old, issue(planner)),
                [Some(old), next] => (old, next),
            };

        let mut trusted: Vec<&Certificate> = Vec::new();
        let own = [Some(signer), successor];
        for certificate in published.iter().chain(own.iter().flatten().map(|own| &own.certificate)) {
            if is_valid(certificate) && !trusted.iter().any(|listed| listed.pem == certificate.pem) {
                trusted.push(certificate);
            }
        }
        let bundle: String = trusted.iter().map(|certificate| certificate.pem.as_str()).collect();
        let is_same =
            |a: Option<&Credential>, b: Option<&Credential>| a.map(|a| &a.pair) == b.map(|b| &b.pair);
        let is_new = !is_same(old, Some(signer)) || !is_same(next, successor);
        if !is_users {
            files.push(Files::secret(
                secret_key,
                [(CURRENT_KEYS, Some(signer)), (NEXT_KEYS, successor)],
                is_new,
            ));
        }
        let is_new = !published.iter().map(|listed| &listed.pem).eq(trusted.iter().map(|listed| &listed.pem));
        files.push(Files {
            key: bundle_key,
            content: Content::Data([(BUNDLE.to_owned(), bundle.clone().into())].into_iter().collect()),
            is_new,
        });
        Some(Self { name, signer, bundle, trusted })
    }
}

fn has_overlapped(
    planner: &mut Planner,
    old: &Credential,
    next: &Credential,
    published: &[Certificate],
) -> bool {
    let made = next.certificate.not_before.saturating_add(CLOCK_SKEW).unwrap_or(next.certificate.not_before);
    let remaining: Duration = old.certificate.not_after.duration_since(made).try_into().unwrap_or_default();
    published.iter().any(|listed| listed.pem == next.certificate.pem)
        && planner.time_left(made, (remaining / 2).min(LONGEST_OVERLAP)).is_none()
}
