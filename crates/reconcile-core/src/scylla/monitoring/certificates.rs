//! The CA and the serving certificate of Grafana or Prometheus.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use scylla_protocol::files::BUNDLE;
use serde_json::{Value, json};

use super::planner::Planner;
use super::world::{CONFIG_MAP, Question, SECRET};
use crate::ObjectKey;
use crate::scylla::certificate::{Credential, KeyPair, Purpose, Request};
use crate::scylla::{secret_data, secret_text};

const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);
const SERVING_LIFETIME: SignedDuration = SignedDuration::from_hours(30 * 24);
const CA_LIFETIME: SignedDuration = SignedDuration::from_hours(3650 * 24);
/// Either is renewed when it has this long left.
const RENEWAL: SignedDuration = SignedDuration::from_hours(10 * 24);

/// The suffixes of a component's CA, which is a Secret and a ConfigMap, and of its certificate's Secret.
pub(super) fn suffixes(component: &str) -> [String; 2] {
    [format!("-{component}-serving-ca"), format!("-{component}-serving-certs")]
}

pub(super) fn keep(planner: &mut Planner, component: &str, names: BTreeSet<String>) -> Option<()> {
    let (world, [ca, serving]) = (planner.world, suffixes(component));
    let authority = keep_pair(planner, world.key(SECRET, &ca), None, BTreeSet::new())?;
    planner.keep(world.key(CONFIG_MAP, &ca), json!({"data": {BUNDLE: authority.certificate.pem}}));
    keep_pair(planner, world.key(SECRET, &serving), Some(&authority), names).map(drop)
}

/// Gives the stored pair if it will do. A new one is stored before anything is made from it.
fn keep_pair(
    planner: &mut Planner,
    key: ObjectKey,
    issuer: Option<&Credential>,
    names: BTreeSet<String>,
) -> Option<Credential> {
    let world = planner.world;
    let will_do = |own: &Credential| {
        let own = &own.certificate;
        world.now.duration_until(own.not_after) > RENEWAL
            && issuer.map_or(own.is_authority, |issuer| {
                own.is_issued_by(&issuer.certificate) && own.names == names
            })
    };
    if let Some(stored) = planner.look_up(&key).and_then(read).filter(will_do) {
        return Some(stored);
    }
    world.objects.get(&key)?;
    match world.issued.get(&key.name) {
        Some(Ok(pair)) => {
            let data = secret_data([("tls.crt", pair.certificate.as_str()), ("tls.key", pair.key.expose())]);
            planner.keep(key, json!({"type": "kubernetes.io/tls", "data": data}));
        }
        Some(Err(why)) => {
            let message = format!(
                "No certificate can be issued for {key}: {why}. Delete its CA's Secret to have a new one made."
            );
            planner.problem("InvalidCertificate", message);
        }
        None => {
            let (purpose, lifetime) = if issuer.is_some() {
                (Purpose::Server, SERVING_LIFETIME)
            } else {
                (Purpose::Authority, CA_LIFETIME)
            };
            let request = Request {
                purpose,
                common_name: format!("{:.52}@{}", key.name, world.now.as_second()),
                names,
                not_before: world.now.checked_sub(CLOCK_SKEW).ok()?,
                not_after: world.now.checked_add(lifetime).ok()?,
                issuer: issuer.map(|own| own.pair.clone()),
            };
            planner.questions.insert(Question::Certificate(key.name, request));
        }
    }
    None
}

fn read(secret: &Value) -> Option<Credential> {
    let file = |name: &str| secret_text(&secret["data"][name]);
    Credential::read(KeyPair { certificate: file("tls.crt")?, key: file("tls.key")?.into() })
}
