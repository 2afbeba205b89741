//! Noting on each claim what is on its volume: the host, and the image, shards and settings that it runs with. Claims
//! outlive the cluster, so one that is applied again goes on from there.

use scylla_api::labels;
use scylla_protocol::OrderKind;
use serde_json::json;

use crate::scylla::cluster::model::{Member, MemberState};
use crate::scylla::cluster::planner::Planner;
use crate::scylla::observed::Pod;

pub fn plan(planner: &mut Planner) {
    planner.model.members().for_each(|member| _ = record(planner, member));
}

fn record(planner: &mut Planner, member: &Member) -> Option<()> {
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
    let what = match (host, pod) {
        (Some(record), _) => format!("host {}", record.host_id),
        (None, Some(pod)) => format!("version {}", pod.image.version()),
        (None, None) => settings.map(|_| "the Pod's settings".to_owned())?,
    };
    let message = format!("Recorded {what} on claim {}.", key.name);
    planner.patch(key, claim.object, json!({"metadata": {"annotations": changes}}), "HostRecorded", message);
    Some(())
}
