//! The certificates that the planner has asked for, and whether the ones in use are right.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::SignedDuration;
use reconcile_core::scylla::Kind;
use reconcile_core::scylla::certificate::{KeyPair, Request};
use scylla_protocol::security::Internode;

use crate::Model;

pub(crate) const SERVING: [&str; 2] = ["db-local-serving-certs", "db-local-serving-ca"];
pub(crate) const ADMIN: [&str; 2] = ["db-local-user-admin", "db-local-client-ca"];

const INTERNODE: [&str; 2] = ["db-internode-certs", "db-internode-ca"];

const MOST_REMEMBERED: usize = 50_000;

thread_local! {
    /// Making keys is slow, and a search needs one request to have one answer.
    static ANSWERS: RefCell<BTreeMap<Rc<Request>, Rc<KeyPair>>> = const { RefCell::new(BTreeMap::new()) };
}

pub(crate) fn is_about_certificates(key: &reconcile_core::scylla::ObjectKey) -> bool {
    key.name.contains("-local-") || key.name.contains("-internode-")
}

#[derive(Clone, Default)]
pub(crate) struct Issued(Vec<(Rc<Request>, Rc<KeyPair>)>);

impl Issued {
    pub fn issue(&mut self, request: &Request) -> Result<KeyPair, String> {
        // From the start of the hour, so that many schedules can share one.
        let mut request = request.clone();
        let early = SignedDuration::from_secs(request.not_before.as_second() % 3600);
        (request.not_before, request.not_after) = (request.not_before - early, request.not_after - early);
        let request = &request;
        ANSWERS.with_borrow_mut(|answers| {
            if !answers.contains_key(request) {
                let pair = ::certificates::issue(request).map_err(|error| error.to_string())?;
                if answers.len() >= MOST_REMEMBERED {
                    answers.clear();
                }
                answers.insert(Rc::new(request.clone()), Rc::new(pair));
            }
            let (request, pair) = answers.get_key_value(request).unwrap();
            self.0.push((Rc::clone(request), Rc::clone(pair)));
            Ok(KeyPair::clone(pair))
        })
    }
}

impl Model {
    /// What the Secret's certificate was made from, which must be valid now and trusted by its CA's bundle.
    fn check_trusted(&self, [secret, authority]: [&str; 2]) -> &Request {
        let stored = self.store.get(Kind::Secret, secret).and_then(|own| own["data"]["tls.crt"].as_str());
        let stored = BASE64_STANDARD.decode(stored.unwrap_or_default()).unwrap();
        let found = self.issued.0.iter().rfind(|(_, pair)| pair.certificate.as_bytes() == stored);
        let (request, _) = found.unwrap_or_else(|| panic!("Certificates: {secret} has none"));
        assert!(self.now.time() < request.not_after, "Certificates: {secret} has expired");
        let bundle = self.store.get(Kind::ConfigMap, authority);
        let bundle = bundle.and_then(|own| own["data"]["ca-bundle.crt"].as_str()).unwrap_or_default();
        let is_trusted = request.issuer.as_ref().is_some_and(|issuer| bundle.contains(&issuer.certificate));
        assert!(is_trusted, "Certificates: the issuer of {secret} is not in the bundle");
        request
    }

    pub(crate) fn check_certificates(&self) {
        self.check_trusted(ADMIN);
        if self.security_of_pods().iter().any(|own| own.internode > Internode::None) {
            self.check_trusted(INTERNODE);
        }
        let served = &self.check_trusted(SERVING).names;
        for name in self.pods.iter().flat_map(|pod| self.names_of(pod)) {
            assert!(served.contains(&name), "Certificates: {name} is not among {served:?}");
        }
    }
}
