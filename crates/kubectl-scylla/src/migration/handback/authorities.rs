//! Which CAs the Go operator can keep. It signs only with the type of key that it makes itself.

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reconcile_core::scylla::certificate::KeyPair;
use scylla_api::names;
use serde_json::json;

use crate::kind;
use crate::migration::step::{Step, Write};
use crate::migration::world::World;
use crate::object::{Object, text};

const BUNDLE: &str = "ca-bundle.crt";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum KeyType {
    Rsa,
    Ecdsa,
}

struct Authority<'a> {
    world: &'a World,
    secret: &'a Object,
    pair: KeyPair,
    key_type: KeyType,
}

impl Authority<'_> {
    fn title(&self) -> String {
        format!("{}/{}", self.secret.namespace(), self.secret.name())
    }
}

fn all(worlds: &[World]) -> Vec<Authority<'_>> {
    let kinds = [names::client_ca, names::serving_ca, names::alternator_ca];
    let named = worlds.iter().flat_map(|world| kinds.map(|name| (world, name(world.cluster.name()))));
    let found = named.filter_map(|(world, name)| {
        let secret = world.find(kind::SECRET, &name)?;
        let file =
            |key: &str| String::from_utf8(BASE64_STANDARD.decode(text(&secret.json["data"][key])).ok()?).ok();
        let pair = KeyPair { certificate: file("tls.crt")?, key: file("tls.key")?.into() };
        let key_type = if certificates::is_rsa(&pair) { KeyType::Rsa } else { KeyType::Ecdsa };
        Some(Authority { world, secret, pair, key_type })
    });
    found.collect()
}

/// The one that keeps every CA.
pub fn common_key_type(worlds: &[World]) -> Result<KeyType> {
    choose(&Vec::from_iter(all(worlds).iter().map(|ca| (ca.title(), ca.key_type))))
}

fn choose(authorities: &[(String, KeyType)]) -> Result<KeyType> {
    let example =
        |wanted| authorities.iter().find(|(_, key_type)| *key_type == wanted).map(|(title, _)| title);
    match (example(KeyType::Rsa), example(KeyType::Ecdsa)) {
        (Some(rsa), Some(ecdsa)) => bail!(
            "the Go operator keeps CAs of one key type only, and {rsa} has an RSA key while {ecdsa} has an ECDSA key. \
             Choose with --go-key-type rsa or ecdsa; with --dry-run, each lists the CAs that it would replace"
        ),
        (None, Some(_)) => Ok(KeyType::Ecdsa),
        (_, None) => Ok(KeyType::Rsa),
    }
}

/// What the owner should know before saying yes.
pub fn notes(worlds: &[World], key_type: KeyType) -> Vec<String> {
    let note = |ca: &Authority| {
        let why = if ca.key_type != key_type {
            "has the other type of key"
        } else if !certificates::is_named(&ca.pair, ca.secret.name()) {
            "is not named after its Secret"
        } else {
            return None;
        };
        Some(format!(
            "The CA {} {why}, so it changes. Clients must read its ConfigMap again once the Go operator runs.",
            ca.title()
        ))
    };
    all(worlds).iter().filter_map(note).collect()
}

/// Each bundle is first, so that it has whatever the Secret has.
pub fn reissue(worlds: &[World], key_type: KeyType) -> Result<Vec<Step>> {
    // Ours have no owner, once cluster-controller has seen them.
    let is_ours =
        |ca: &Authority| ca.secret.controller().is_none() || ca.secret.is_controlled_by(&ca.world.cluster);
    let is_kept = |ca: &Authority| key_type == KeyType::Ecdsa && is_ours(ca);
    let mut steps = Vec::new();
    for Authority { world, secret, pair, .. } in all(worlds).into_iter().filter(is_kept) {
        let reissued = certificates::for_go_operator(&pair, secret.name());
        let Some(pair) = reissued.with_context(|| format!("can't read {secret}"))? else { continue };
        steps.extend(world.find(kind::CONFIG_MAP, secret.name()).map(|bundle| {
            let both = format!("{}{}", text(&bundle.json["data"][BUNDLE]), pair.certificate);
            Step::new("add it to", bundle, Write::Patch(json!({"data": {BUNDLE: both}})))
        }));
        let [certificate, key] =
            [&pair.certificate, pair.key.expose()].map(|file| BASE64_STANDARD.encode(file));
        steps.push(Step::new(
            "rewrite",
            secret,
            Write::Patch(json!({"data": {"tls.crt": certificate, "tls.key": key}})),
        ));
    }
    Ok(steps)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_type_is_chosen_only_where_it_keeps_every_ca() {
        let [rsa, ecdsa] =
            [("ns/old", KeyType::Rsa), ("ns/new", KeyType::Ecdsa)].map(|(name, it)| (name.to_owned(), it));
        assert_eq!(choose(std::slice::from_ref(&rsa)).unwrap(), KeyType::Rsa);
        assert_eq!(choose(std::slice::from_ref(&ecdsa)).unwrap(), KeyType::Ecdsa);
        let said = choose(&[ecdsa, rsa]).unwrap_err().to_string();
        assert!(
            said.contains("ns/old has an RSA key while ns/new") && said.contains("--go-key-type"),
            "{said}"
        );
    }
}
