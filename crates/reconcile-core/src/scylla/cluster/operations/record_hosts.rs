//! Noting on each claim what is on its volume: the host, and the image, shards, settings and security that it runs
//! with. Claims outlive the cluster, so one that is applied again goes on from there.

use scylla_api::{labels, names};
use scylla_protocol::security::User;
use scylla_protocol::{AnnotationChanges, OrderKind, encode};
use serde_json::json;

use crate::scylla::Kind;
use crate::scylla::cluster::model::{Member, MemberState, Model, Rack, user_id};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::observed::{BOOTSTRAPPED, Choices, Claim, Pod, Protection};

pub fn plan(planner: &mut Planner) {
    let is_bootstrapped = planner.world.cluster.holding(BOOTSTRAPPED).is_some()
        || planner
            .model
            .members()
            .any(|member| member.claim.is_some_and(|claim| claim.is_bootstrapped && !claim.object.deleting));
    for rack in &planner.model.racks {
        let copy = planner.world.objects.get(&Kind::ConfigMap.named(names::user_config_copy(&rack.set_name)));
        let of_file = copy.and_then(|copy| copy.choices()).map(Choices::protection).unwrap_or_default();
        rack.members.iter().for_each(|member| _ = record(planner, rack, member, of_file, is_bootstrapped));
    }
}

fn record(
    planner: &mut Planner,
    rack: &Rack,
    member: &Member,
    of_file: Protection,
    is_bootstrapped: bool,
) -> Option<()> {
    let (claim, key) = (member.claim.filter(|claim| !claim.object.deleting)?, member.claim_key());
    let is_news = |record: &&_| claim.record.as_ref() != Some(*record);
    let on_service = member.service.and_then(|own| own.record.as_ref());
    let host = on_service.filter(|record| record.volume.as_deref() == member.volume()).filter(is_news);
    // A member's first Pod has written its data, even if something keeps that Pod unready.
    let is_first = claim.image.is_none() || claim.record.is_none();
    let is_proven = |pod: &Pod| member.is_ready() || (is_first && pod.running && pod.last_failure.is_none());
    // A founder keeps its order in a Pod with another image.
    let is_writing = member.state == MemberState::Joined || member.has_order(OrderKind::Found);
    let ready = member.current_pod().filter(|pod| is_writing && is_proven(pod));
    let pod = ready.filter(|pod| (claim.image.as_ref(), claim.shards) != (Some(&pod.image), pod.shards));
    let settings = ready.filter(|_| member.is_ready()).and_then(|pod| pod.settings);
    let settings = settings.filter(|settings| claim.settings != Some(*settings));

    let mut changes = host.map(|record| record.annotations()).unwrap_or_default();
    changes.extend(pod.map(|pod| (labels::IMAGE, Some(pod.image.to_string()))));
    changes.extend(pod.map(|pod| (labels::SHARDS, pod.shards.map(|count| count.to_string()))));
    changes.extend(settings.map(|settings| (labels::POD_SETTINGS, Some(settings.to_string()))));
    if claim.tells_of_host() || !changes.is_empty() {
        changes.extend(security_changes(member, &claim, of_file));
        changes.extend(security_of_peers(planner.model, rack, member).into_iter().flatten());
    }
    let lacks_mark = is_bootstrapped && !claim.is_bootstrapped;
    changes.extend(lacks_mark.then(|| (labels::BOOTSTRAPPED, Some("true".to_owned()))));
    let what = match (host, pod) {
        (Some(record), _) => format!("host {}", record.host_id),
        (None, Some(pod)) => format!("version {}", pod.image.version()),
        (None, None) if lacks_mark => "the end of spec.bootstrap".to_owned(),
        (None, None) => changes.first_key_value().map(|_| "the Pod's settings".to_owned())?,
    };
    if changes.keys().eq([&labels::POD_SETTINGS]) {
        planner.source_pods.insert(key.clone(), vec![Kind::Pod.named(&member.name)]);
    }
    let message = format!("Recorded {what} on claim {}.", key.name);
    planner.patch(key, claim.object, json!({"metadata": {"annotations": changes}}), "HostRecorded", message);
    Some(())
}

fn security_changes(member: &Member, claim: &Claim, of_file: Protection) -> AnnotationChanges {
    let mut changes = AnnotationChanges::new();
    let is_first = !claim.tells_of_host();
    let Some(now) = member.runs_with().filter(|_| member.pod.is_some() || is_first) else { return changes };
    if now.security != claim.security.unwrap_or_default() {
        changes.insert(labels::SECURITY, encode(&now.security));
    }
    // Root may write among anyone's files. Any other user runs only on its own.
    let owns_files = now.user_id == 0 || is_first || member.is_ready();
    if owns_files && now.user_id != claim.file_owner().unwrap_or_default() {
        changes.insert(labels::FILE_OWNER, Some(now.user_id.to_string()));
    }
    let protection = of_file.or(now.protection);
    let is_proven = member.is_ready() && member.is_updated() == Some(true) && !member.is_template_held;
    if is_proven && protection != claim.protection {
        changes.insert(labels::PROTECTION, encode(&protection));
    }
    changes
}

/// For a member that was joining when its cluster was deleted. A record with no owner would pass for root's files.
fn security_of_peers(model: &Model, rack: &Rack, member: &Member) -> Option<AnnotationChanges> {
    let is_unknown = !member.claim?.tells_of_host() && member.runs_with().is_none();
    let kept = model.security.kept.filter(|kept| is_unknown && kept.user > User::Root)?;
    Some(
        [(labels::SECURITY, encode(&kept)), (labels::FILE_OWNER, Some(user_id(rack.spec?).to_string()))]
            .into(),
    )
}
