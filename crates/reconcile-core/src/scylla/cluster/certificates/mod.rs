//! The cluster's CAs and certificates. ScyllaDB reloads their files, so no renewal restarts it.

mod authority;
mod files;
mod hosts;
mod issue;

use scylla_api::names;
use scylla_protocol::security::{INTERNODE_NAME, Internode, Security};
use serde_json::{Value, json};

use super::model::World;
use super::model::groups::{CERTIFICATES, POD_FILES};
use super::objects::{DesiredObjects, LazyManifest};
use super::planner::Planner;
use crate::scylla::certificate::{Credential, Purpose};
use crate::scylla::observed::{CURRENT_KEYS, NEXT_KEYS, Object};
use crate::scylla::{Kind, ObjectKey};
use authority::Authority;
use files::{Content, Files};
use hosts::Hosts;
use issue::{Issuance, is_due};

/// In the order in which to write them: nothing is signed by a CA that isn't stored and published.
pub(super) fn list<'w>(
    planner: &mut Planner<'w>,
    desired: DesiredObjects<'w>,
    target: Security,
) -> Vec<LazyManifest<'w>> {
    let model = planner.model;
    let members = Hosts::of_members(model).with_cql_domains(desired, model);
    let is_managed = desired.alternator().is_some_and(|alternator| alternator.users_certificate.is_none());
    let alternator = is_managed.then(|| members.clone().with_alternator_names(desired));
    let mut files = keep_all(planner, Some(desired), Some(members), alternator);
    if target.strongest(model.security.strongest).internode > Internode::None {
        keep_internode(planner, &mut files);
    }
    // A Pod starts with a certificate that is due for renewal, but not with one that is missing.
    let all_exist = files.iter().all(|files| model.world.objects.contains_key(&files.key));
    let group = if all_exist { CERTIFICATES } else { POD_FILES };
    let manifest = |Files { key, content, .. }: Files<'w>| {
        LazyManifest::new(group, key.clone(), content.clone(), move || {
            desired.tls_object(key, content.into_data())
        })
    };
    files.into_iter().map(manifest).collect()
}

/// Adds nothing and changes no name, so it suits a cluster that is paused or whose spec is invalid.
pub(super) fn renew(planner: &mut Planner) {
    let desired = DesiredObjects::of(&planner.world.cluster);
    let (world, cluster) = (planner.world, &planner.world.cluster.name);
    let ours = |key: &ObjectKey| ours(world, key);
    let hosts = |secret: String| {
        Some(Hosts::exactly(
            ours(&Kind::Secret.named(secret))?.tls()?.current.as_ref()?.certificate.names.clone(),
        ))
    };
    // A CA is in use once its bundle is published. The user's own has no labels, and so is in no cache.
    let is_in_use = |planner: &mut Planner, name: String| {
        let key = Kind::Secret.named(&name);
        ours(&key).is_some()
            || (ours(&Kind::ConfigMap.named(name)).is_some()
                && planner.look_up(&key).is_some_and(|secret| world.is_users_authority(&key, secret)))
    };
    if [names::client_ca(cluster), names::serving_ca(cluster)].map(|name| is_in_use(planner, name))
        != [true; 2]
    {
        return;
    }
    let alternator = hosts(names::alternator_certificate(cluster))
        .filter(|_| is_in_use(planner, names::alternator_ca(cluster)));
    let has_internode = planner.model.security.strongest.internode > Internode::None
        && ours(&Kind::Secret.named(names::internode_certificate(cluster))).is_some()
        && is_in_use(planner, names::internode_ca(cluster));
    let mut files = keep_all(planner, desired, hosts(names::serving_certificate(cluster)), alternator);
    if has_internode {
        keep_internode(planner, &mut files);
    }
    for Files { key, content, is_new } in files {
        let Some(object) = ours(&key).filter(|_| is_new) else { continue };
        let mut data = content.into_data();
        NEXT_KEYS.into_iter().for_each(|name| _ = data.entry(name).or_insert(Value::Null));
        let message = format!("Renewed {key}.");
        planner.patch(key, object, json!({"data": data}), "CertificateRenewed", message);
    }
}

fn ours<'w>(world: &'w World, key: &ObjectKey) -> Option<&'w Object> {
    world.objects.get(key).map(AsRef::as_ref).filter(|object| world.owns(object))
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
    let client_ca = Authority::keep(planner, names::client_ca(cluster), Purpose::Authority, &mut files);
    let serving_ca = Authority::keep(planner, names::serving_ca(cluster), Purpose::Authority, &mut files);
    let admin = client_ca.and_then(|authority| {
        let admin = Hosts::exactly(["admin".to_owned()].into());
        keep_leaf(planner, &authority, names::admin_certificate(cluster), Purpose::Client, admin, &mut files)
    });
    if let (Some(desired), Some(serving_ca), Some(admin)) = (desired, &serving_ca, admin) {
        let applied = ours(planner.world, &Kind::Secret.named(names::applied_superuser(cluster)));
        let data = desired.connection_configs(
            &serving_ca.bundle,
            &admin.pair,
            applied.and_then(|own| own.login().ok()),
        );
        // `renew` doesn't create a certificate that is missing, so such a one would be new in every plan.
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
        && let Some(authority) =
            Authority::keep(planner, names::alternator_ca(cluster), Purpose::Authority, &mut files)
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

fn keep_internode<'w>(planner: &mut Planner<'w>, files: &mut Vec<Files<'w>>) {
    let cluster = &planner.world.cluster.name;
    let key = Kind::Secret.named(names::internode_ca(cluster));
    let is_in_use = planner.model.has_ring() && planner.model.security.strongest.internode > Internode::None;
    let is_shared = |planner: &mut Planner| {
        !planner.model.external_seeds().is_empty()
            || (is_in_use && planner.peers().hosts().any(|(_, host)| host.foreign))
    };
    if !planner.world.has_certificates {
        return;
    } else if planner.look_up(&key).is_none() && is_shared(planner) {
        let message = format!(
            "{key} does not exist, and a new CA would cut this datacenter off from the others. Create it with the \
             tls.crt and tls.key of theirs, as docs/security.md shows."
        );
        return planner.problem("InvalidCertificate", message);
    }
    if let Some(authority) = Authority::keep(planner, key.name, Purpose::PeerAuthority, files) {
        let hosts = Hosts::exactly([INTERNODE_NAME.to_owned()].into());
        keep_leaf(planner, &authority, names::internode_certificate(cluster), Purpose::Peer, hosts, files);
    }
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
    // Peers may not trust a new CA yet.
    let is_dialled =
        purpose == Purpose::Peer && planner.model.security.strongest.internode > Internode::Listening;
    let issuers = if is_dialled { &authority.trusted[..] } else { &[&authority.signer.certificate] };
    let valid = stored.filter(|Credential { certificate, .. }| {
        issuers.iter().any(|issuer| certificate.is_issued_by(issuer))
            && !is_due(planner, certificate, purpose)
    });
    let kept = valid.filter(|valid| hosts.are_served_by(&valid.certificate.names));
    if let Some(pods) = valid.and_then(|valid| hosts.pods_that_moved(&valid.certificate.names)) {
        planner.source_pods.insert(key.clone(), pods);
    }
    let common_name =
        if purpose == Purpose::Client { "admin" } else { &planner.world.cluster.name }.to_owned();
    let issuance = Issuance {
        secret: &secret,
        purpose,
        common_name,
        names: hosts.names,
        issuer: Some((&authority.name, authority.signer)),
    };
    let credential = kept.or_else(|| issuance.ask(planner))?;
    files.push(Files::secret(key, [(CURRENT_KEYS, Some(credential))], kept.is_none()));
    Some(credential)
}
