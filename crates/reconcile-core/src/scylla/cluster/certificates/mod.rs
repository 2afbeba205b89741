//! The cluster's CAs and certificates. ScyllaDB reloads their files, so no renewal restarts it.

mod authority;
mod hosts;

use std::collections::BTreeSet;
use std::time::Duration;

use scylla_api::names;
use serde_json::{Map, Value, json};

use crate::scylla::certificate::{Certificate, Credential, KeyPair, Purpose, Request};
use crate::scylla::cluster::Action;
use crate::scylla::cluster::World;
use crate::scylla::cluster::model::member::Racks;
use crate::scylla::cluster::objects::LazyManifest;
use crate::scylla::cluster::objects::manifests::{DesiredObjects, secret_data};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::observed::{CURRENT_KEYS, NEXT_KEYS, Object};
use crate::scylla::{Kind, ObjectKey};
use authority::Authority;
use hosts::Hosts;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// A certificate is valid from a little earlier, for those whose clocks are behind.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

/// What one Secret or ConfigMap should hold.
struct Files<'w> {
    key: ObjectKey,
    content: Content<'w>,
    /// Whether it holds something else now.
    is_new: bool,
}

#[derive(Clone, Hash)]
enum Content<'w> {
    /// Each with the names of its two files. They are encoded only for a write.
    Pairs(Vec<([&'static str; 2], &'w KeyPair)>),
    Data(Map<String, Value>),
}

impl Content<'_> {
    fn into_data(self) -> Map<String, Value> {
        match self {
            Self::Pairs(pairs) => secret_data(pairs.into_iter().flat_map(|([certificate, key], pair)| {
                [(certificate, pair.certificate.as_str()), (key, pair.key.expose())]
            })),
            Self::Data(data) => data,
        }
    }
}

impl<'w> Files<'w> {
    fn secret<const N: usize>(
        key: ObjectKey,
        pairs: [([&'static str; 2], Option<&'w Credential>); N],
        is_new: bool,
    ) -> Self {
        let pairs = pairs.into_iter().filter_map(|(names, credential)| Some((names, &credential?.pair)));
        Self { key, content: Content::Pairs(pairs.collect()), is_new }
    }
}

/// In the order in which to write them: nothing is signed by a CA that isn't stored and published.
pub(crate) fn desired<'a, 'w: 'a>(
    planner: &mut Planner<'w>,
    desired: DesiredObjects<'a>,
    racks: &Racks,
) -> Vec<LazyManifest<'a>> {
    let members = Hosts::of_members(planner.world, racks).with_cql_domains(desired, racks);
    let is_managed = desired.alternator().is_some_and(|alternator| alternator.users_certificate.is_none());
    let alternator = is_managed.then(|| members.clone().with_alternator_names(desired));
    let files = keep_all(planner, Some(desired), Some(members), alternator);
    let wanted = |Files { key, content, .. }: Files<'w>| {
        LazyManifest::new(desired, key.clone(), content.clone(), move || {
            desired.tls_object(key, content.into_data())
        })
    };
    files.into_iter().map(wanted).collect()
}

/// Adds nothing and changes no name, so it suits a cluster that is paused or whose spec is invalid.
pub(crate) fn renew(planner: &mut Planner, desired: Option<DesiredObjects>) {
    let (world, cluster) = (planner.world, &planner.world.cluster.name);
    let ours = |key: &ObjectKey| ours(world, key);
    let hosts = |secret: String| {
        Some(Hosts::exactly(
            ours(&Kind::Secret.named(secret))?.tls()?.current.as_ref()?.certificate.names.clone(),
        ))
    };
    let authorities = [names::client_ca(cluster), names::serving_ca(cluster)];
    if !authorities.iter().all(|name| ours(&Kind::Secret.named(name)).is_some()) {
        return;
    }
    let has_authority = ours(&Kind::Secret.named(names::alternator_ca(cluster))).is_some();
    let alternator = hosts(names::alternator_certificate(cluster)).filter(|_| has_authority);
    for Files { key, content, is_new } in
        keep_all(planner, desired, hosts(names::serving_certificate(cluster)), alternator)
    {
        let Some(object) = ours(&key).filter(|_| is_new) else { continue };
        let mut data = content.into_data();
        NEXT_KEYS.into_iter().for_each(|name| _ = data.entry(name).or_insert(Value::Null));
        let (message, version) = (format!("Renewed {key}."), object.version.clone());
        planner.plan.act(
            Action::Patch { key, version, patch: json!({"data": data}) },
            "CertificateRenewed",
            message,
        );
    }
}

fn ours<'w>(world: &'w World, key: &ObjectKey) -> Option<&'w Object> {
    world.objects.get(key).map(AsRef::as_ref).filter(|object| object.is_controlled_by(&world.cluster.uid))
}

fn keep_all<'w>(
    planner: &mut Planner<'w>,
    desired: Option<DesiredObjects>,
    cql: Option<Hosts>,
    alternator: Option<Hosts>,
) -> Vec<Files<'w>> {
    let (cluster, mut files) = (&planner.world.cluster.name, Vec::new());
    if !planner.world.has_certificates {
        return files;
    }
    let client_ca = Authority::keep(planner, names::client_ca(cluster), &mut files);
    let serving_ca = Authority::keep(planner, names::serving_ca(cluster), &mut files);
    let admin = client_ca.and_then(|authority| {
        let admin = Hosts::exactly(["admin".to_owned()].into());
        keep_leaf(planner, &authority, names::admin_certificate(cluster), Purpose::Client, admin, &mut files)
    });
    if let (Some(desired), Some(serving_ca), Some(admin)) = (desired, &serving_ca, admin) {
        let data = desired.connection_configs(&serving_ca.bundle, &admin.pair);
        // `renew` stores no source that is missing, and so would find that one new every time.
        let is_stored = |key: &ObjectKey| ours(planner.world, key).is_some();
        let is_new = !data.is_empty()
            && is_stored(&Kind::Secret.named(names::admin_certificate(cluster)))
            && files.iter().any(|source| source.is_new && is_stored(&source.key));
        files.push(Files {
            key: Kind::Secret.named(names::connection_configs(cluster)),
            content: Content::Data(data),
            is_new,
        });
    }
    if let Some((authority, hosts)) = serving_ca.zip(cql) {
        keep_leaf(
            planner,
            &authority,
            names::serving_certificate(cluster),
            Purpose::Server,
            hosts,
            &mut files,
        );
    }
    if let Some(hosts) = alternator
        && let Some(authority) = Authority::keep(planner, names::alternator_ca(cluster), &mut files)
    {
        keep_leaf(
            planner,
            &authority,
            names::alternator_certificate(cluster),
            Purpose::Server,
            hosts,
            &mut files,
        );
    }
    files
}

fn keep_leaf<'w>(
    planner: &mut Planner<'w>,
    authority: &Authority,
    secret: String,
    purpose: Purpose,
    hosts: Hosts,
    files: &mut Vec<Files<'w>>,
) -> Option<&'w Credential> {
    let key = Kind::Secret.named(&secret);
    let stored = planner.look_up(&key).and_then(|object| object.tls()?.current.as_ref());
    let kept = stored.filter(|Credential { certificate, .. }| {
        certificate.is_issued_by(&authority.signer.certificate)
            && hosts.are_served_by(&certificate.names)
            && !is_due(planner, certificate, purpose)
    });
    let common_name =
        if purpose == Purpose::Client { "admin" } else { &planner.world.cluster.name }.to_owned();
    let issuance =
        Issuance { secret: &secret, purpose, common_name, names: hosts.names, issuer: Some(authority) };
    let credential = kept.or_else(|| issuance.ask(planner))?;
    files.push(Files::secret(key, [(CURRENT_KEYS, Some(credential))], kept.is_none()));
    Some(credential)
}

fn is_due(planner: &mut Planner, certificate: &Certificate, purpose: Purpose) -> bool {
    let lifetime = certificate.lifetime();
    let kept_for = if purpose == Purpose::Server { lifetime / 3 * 2 } else { lifetime / 5 * 4 };
    planner.time_left(certificate.not_before, kept_for).is_none()
}

struct Issuance<'a> {
    secret: &'a str,
    purpose: Purpose,
    common_name: String,
    names: BTreeSet<String>,
    issuer: Option<&'a Authority<'a>>,
}

impl Issuance<'_> {
    fn ask<'w>(self, planner: &mut Planner<'w>) -> Option<&'w Credential> {
        let Self { secret, purpose, common_name, names, issuer } = self;
        let not_before = planner.world.now.checked_sub(CLOCK_SKEW).ok()?;
        let not_after =
            not_before.checked_add(DAY * if purpose == Purpose::Server { 30 } else { 3650 }).ok()?;
        let signer = issuer.map(|issuer| issuer.signer);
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
        let remedy = issuer
            .map(|issuer| format!(" Correct Secret {}, or delete it to have a new CA made.", issuer.name));
        let message =
            format!("No certificate can be issued for Secret {secret}: {why}.{}", remedy.unwrap_or_default());
        planner.plan.problem("InvalidCertificate", message);
        None
    }
}
