//! The status but for its conditions: the racks, the members and the upgrade.

use std::collections::BTreeSet;

use scylla_api::labels;
use scylla_api::v1::{
    CertificateExpiry, MemberStatus, RackCondition, RackStatus, ScyllaClusterStatus, UpgradeStatus,
};
use scylla_protocol::OrderKind;

use super::disks;
use crate::scylla::Kind;
use crate::scylla::cluster::model::{Member, MemberState, Model, Rack, Reader, World};

fn count<T>(items: impl Iterator<Item = T>) -> Option<i32> {
    items.count().try_into().ok()
}

pub(super) fn status(reader: &mut Reader) -> ScyllaClusterStatus {
    let (model, mut status) = (reader.model, ScyllaClusterStatus::default());
    status.observed_generation = Some(model.world.cluster.generation);
    status.members = count(model.members().filter(|member| is_counted(member)));
    status.ready_members = count(model.started().filter(|member| member.is_ready()));
    status.available_members = count(model.started().filter(|member| model.is_available(member)));
    status.rack_count = count(model.racks.iter());
    status.upgrade = upgrade(model);
    status.paused_rollout = model.paused_rollout();
    // An autoscaler multiplies this, so a surge member must not count.
    let counted = |rack: &Rack| {
        rack.members.iter().filter(|m| is_counted(m) && !(rack.has_surge && m.ordinal == rack.size)).count()
    };
    status.members_per_rack = model.racks.iter().map(counted).max().and_then(|most| most.try_into().ok());
    status.selector = model.racks.iter().find(|rack| rack.size > 0).map(|rack| {
        let (cluster, rack) = (&model.world.cluster.name, rack.name);
        format!("{}={cluster},{}={rack},{}=scylladb-node", labels::CLUSTER, labels::RACK, labels::POD_TYPE)
    });
    let wanted = model.spec.map(|_| model.racks.iter().map(Rack::wanted).sum::<u32>());
    status.ready = status.ready_members.zip(wanted).map(|(ready, wanted)| format!("{ready}/{wanted}"));
    status.version = running_versions(model);
    status.next_certificate_expiry = next_expiry(model.world);
    for rack in &model.racks {
        status.racks.insert(rack.name.to_owned(), rack_status(model, rack));
        let members = rack.members.iter().filter(|member| member.service.is_some());
        status.member_statuses.extend(members.map(|member| member_status(reader, rack, member)));
    }
    status
}

/// A member whose Pod has yet to run counts with the version that it last ran.
fn running_versions(model: &Model) -> Option<String> {
    let images = model.members().filter_map(|member| {
        member.pod.filter(|pod| pod.has_run).map(|pod| &pod.image).or_else(|| member.claim?.image.as_ref())
    });
    let versions: BTreeSet<_> =
        images.map(|image| image.version().split('@').next().unwrap_or_default()).collect();
    (!versions.is_empty()).then(|| Vec::from_iter(versions).join(","))
}

fn next_expiry(world: &World) -> Option<CertificateExpiry> {
    let secrets = world.of_kind(Kind::Secret, "");
    let ends = secrets
        .filter_map(|(key, secret)| Some((secret.tls()?.current.as_ref()?.certificate.not_after, key)));
    let ((time, key), mut expiry) = (ends.min()?, CertificateExpiry::default());
    (expiry.secret, expiry.time) = (key.name.clone(), format!("{time:.0}"));
    Some(expiry)
}

fn upgrade(model: &Model) -> Option<UpgradeStatus> {
    let upgrade = model.version.upgrade()?;
    let member = (model.active().find(|member| !model.is_available(member)))
        .or_else(|| model.active().find(|member| member.order().is_some()))
        .or_else(|| model.next_to_restart());
    let mut status = UpgradeStatus::default();
    status.state = Some(format!("{:?}", upgrade.state));
    status.from_version = Some(upgrade.from_image.version().to_owned());
    status.to_version = Some(upgrade.to_image.version().to_owned());
    status.system_snapshot_tag = Some(upgrade.system_snapshot_tag.clone());
    status.data_snapshot_tag = Some(upgrade.data_snapshot_tag.clone());
    status.current_node = member.map(|member| member.name.clone());
    status.current_rack = member.and_then(|member| Some(member.set?.rack.clone()));
    Some(status)
}

fn rack_status(model: &Model, rack: &Rack) -> RackStatus {
    let (members, wanted) = (|| rack.members.iter(), model.spec.map(|spec| spec.version.as_str()));
    let started = || members().filter(|member| member.is_started());
    let running = members().find_map(|member| Some(member.pod?.image.version()));
    let version = running.or(wanted).or(rack.set.map(|set| set.image.version())).unwrap_or_default();
    let mut status = RackStatus::default();
    status.version = Some(version.to_owned());
    status.members = count(members().filter(|member| is_counted(member)));
    status.ready_members = count(started().filter(|member| member.is_ready()));
    status.available_members = count(started().filter(|member| model.is_available(member)));
    status.updated_members = count(started().filter(|member| member.is_updated() == Some(true)));
    status.capacity = Some(rack.smallest_size().unwrap_or_default().to_string());
    status.stale = Some(rack.set.is_none_or(|set| set.revision.is_none()));

    let is_decommissioning = members().any(|member| member.has_order(OrderKind::Decommission));
    let is_leaving = is_decommissioning || members().any(|m| !m.is_wanted || m.state == MemberState::Retired);
    let conditions = [
        ("MemberLeaving", wanted.is_some() && is_leaving),
        ("MemberDecommissioning", is_decommissioning),
        (
            "MemberReplacing",
            members().any(|m| is_replacing(m) || m.service.is_some_and(|own| own.replace_requested)),
        ),
        ("RackUpgrading", wanted.is_some_and(|wanted| wanted != version)),
    ];
    for (kind, _) in conditions.into_iter().filter(|(_, holds)| *holds) {
        let mut condition = RackCondition::default();
        (condition.type_, condition.status) = (kind.into(), "True".into());
        status.conditions.push(condition);
    }
    status
}

/// The CRD lets a rack go once it has no members, so one that the ring has counts even without a Pod.
fn is_counted(member: &Member) -> bool {
    member.is_started()
        || (member.service.is_some()
            && member.state != MemberState::Retired
            && member.hosts().next().is_some())
}

fn is_replacing(member: &Member) -> bool {
    member.replaced_host().is_some() && member.is_wanted && member.state != MemberState::Retired
}

fn member_status(reader: &mut Reader, rack: &Rack, member: &Member) -> MemberStatus {
    let model = reader.model;
    let state = match member.state {
        MemberState::Left | MemberState::Retired => "Left",
        _ if model.is_stopping && member.pod.is_none() => "Stopped",
        _ if member.has_order(OrderKind::Decommission) => "Leaving",
        _ if is_replacing(member) => "Replacing",
        _ if member.is_noted_as_lost() => "Lost",
        MemberState::New if member.order().is_none() => "Pending",
        MemberState::New | MemberState::Joining => "Joining",
        MemberState::Joined if member.is_in_maintenance() => "Maintenance",
        MemberState::Joined if member.is_ready() => "Ready",
        MemberState::Joined => "Unready",
    };
    let mut status = MemberStatus::default();
    (status.name, status.rack, status.state) = (member.name.clone(), rack.name.to_owned(), state.to_owned());
    status.host_id = member.record().map(|record| record.host_id.clone());
    status.order = member.order().map(|order| format!("{:?}", order.kind));
    status.order_time =
        member.order().and(member.service).and_then(|own| Some(format!("{:.0}", own.order_time?)));
    let progress = member.order().and_then(|_| reader.view(member).ok()?.progress);
    status.progress_percent = progress.map(|progress| progress.percent.into());
    status.tablets_left = progress.and_then(|progress| progress.tablets_left).map(i64::from);
    status.disk_used_percent = disks::used_percent(reader, member).map(i32::from);
    status
}
