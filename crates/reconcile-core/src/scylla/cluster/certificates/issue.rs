//! When a certificate is due, and the request for a new one.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::scylla::certificate::{Certificate, Credential, Purpose, Request};
use crate::scylla::cluster::planner::Planner;

pub const DAY: Duration = Duration::from_secs(24 * 3600);
/// A certificate is valid from a little earlier, for those whose clocks are behind.
pub const CLOCK_SKEW: Duration = Duration::from_secs(300);

pub fn is_due(planner: &mut Planner, certificate: &Certificate, purpose: Purpose) -> bool {
    let lifetime = certificate.lifetime();
    let kept_for =
        if matches!(purpose, Purpose::Server | Purpose::Peer) { lifetime / 3 * 2 } else { lifetime / 5 * 4 };
    planner.time_left(certificate.not_before, kept_for).is_none()
}

pub struct Issuance<'a> {
    pub secret: &'a str,
    pub purpose: Purpose,
    pub common_name: String,
    pub names: BTreeSet<String>,
    /// The name of its CA's Secret, and that CA.
    pub issuer: Option<(&'a str, &'a Credential)>,
}

impl Issuance<'_> {
    pub fn ask<'w>(self, planner: &mut Planner<'w>) -> Option<&'w Credential> {
        let Self { secret, purpose, common_name, names, issuer } = self;
        let not_before = planner.world.now.checked_sub(CLOCK_SKEW).ok()?;
        let days = match purpose {
            Purpose::Server => 30,
            // An expired one would split the ring, so it outlasts months without a controller.
            Purpose::Peer => 365,
            Purpose::Authority | Purpose::Client => 3650,
            // Other datacenters have a copy, and would not learn of a successor.
            Purpose::PeerAuthority => 36_500,
        };
        let not_after = not_before.checked_add(DAY * days).ok()?;
        let signer = issuer.map(|(_, signer)| signer);
        let request = Request {
            purpose,
            common_name,
            names,
            not_before,
            not_after,
            issuer: signer.map(|own| own.pair.clone()),
        };
        let why = match planner.certificate(request)? {
            Ok(issued)
                if signer.is_none_or(|signer| issued.certificate.is_issued_by(&signer.certificate)) =>
            {
                return Some(issued);
            }
            Ok(_) => "the CA's subject can't be reproduced",
            Err(why) => why,
        };
        let remedy =
            issuer.map(|(name, _)| format!(" Correct Secret {name}, or delete it to have a new CA made."));
        let message =
            format!("No certificate can be issued for Secret {secret}: {why}.{}", remedy.unwrap_or_default());
        planner.problem("InvalidCertificate", message);
        None
    }
}
