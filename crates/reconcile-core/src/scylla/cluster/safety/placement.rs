//! Could the member's next Pod be scheduled where its volume is?

use std::time::Duration;

use scylla_api::k8s_openapi::api::core::v1::{Taint, Toleration};
use scylla_api::v1::Placement;

use super::permit::Denial;
use crate::Note;
use crate::scylla::cluster::model::{Member, Reader};
use crate::scylla::observed::{Node, Volume};

/// Only a node affinity or a taint that rules the volume out is an error. The rest is the scheduler's to find.
pub(super) fn check_volume_can_follow(reader: &mut Reader, member: &Member) -> Result<(), Denial> {
    let Some((placement, volume, node)) = whereabouts(reader, member) else { return Ok(()) };
    let why = if let Some(place) = placement.and_then(|placement| forbidden_place(placement, volume, node)) {
        format!(
            "{place}, which its rack's placement.nodeAffinity rules out. Correct the placement, set the rack's allowMove to move all its members"
        )
    } else if let Some((node, taint)) = node.and_then(|node| Some((node, untolerated(placement, node)?))) {
        reader.recheck_within(Duration::from_secs(15));
        format!(
            "Node {}, which has the taint {}:{}. Remove that, add it to the rack's placement.tolerations",
            node.name, taint.key, taint.effect
        )
    } else {
        return Ok(());
    };
    let (name, command) = (&member.name, reader.model.replace_command(member));
    let hint = reader.model.rack_of(member).map_or("", |rack| reader.model.why_it_cannot_move(rack));
    let message = format!(
        "Member {name} is not restarted: its volume is bound to {why}, or move the member to a new volume with {command}.{hint}"
    );
    Err(Denial::Problem(Note::new("PlacementConflict", message)))
}

/// By its rack's node affinity. A taint may be gone in a minute, and is no reason to move.
pub fn is_volume_ruled_out(reader: &mut Reader, member: &Member) -> bool {
    whereabouts(reader, member).is_some_and(|(placement, volume, node)| {
        placement.and_then(|own| forbidden_place(own, volume, node)).is_some()
    })
}

/// Where the member is to run, its volume, and the Node that holds that.
fn whereabouts<'w>(
    reader: &mut Reader<'w>,
    member: &Member,
) -> Option<(Option<&'w Placement>, &'w Volume, Option<&'w Node>)> {
    let rack = reader.model.rack_of(member)?.spec?;
    let volume = reader.volume(member.claim?.volume.as_ref().filter(|_| reader.world.sees_machines)?)?;
    Some((rack.placement.as_ref(), volume, volume.home.as_ref().and_then(|home| reader.node(home))))
}

fn untolerated<'n>(placement: Option<&Placement>, node: &'n Node) -> Option<&'n Taint> {
    let tolerations = || placement.iter().flat_map(|placement| &placement.tolerations);
    let tolerates = |toleration: &Toleration, taint: &Taint| {
        let covers = |field: &Option<String>, own: &str| {
            field.as_deref().is_none_or(|text| text.is_empty() || text == own)
        };
        let has_value =
            toleration.value.as_deref().unwrap_or_default() == taint.value.as_deref().unwrap_or_default();
        covers(&toleration.key, &taint.key)
            && covers(&toleration.effect, &taint.effect)
            && (has_value || toleration.operator.as_deref().is_some_and(|own| !["", "Equal"].contains(&own)))
    };
    // Kubernetes has every Pod with a memory limit tolerate this one.
    let mut taints = node.taints.iter().filter(|taint| taint.key != "node.kubernetes.io/memory-pressure");
    taints.find(|taint| !tolerations().any(|toleration| tolerates(toleration, taint)))
}

fn forbidden_place(placement: &Placement, volume: &Volume, node: Option<&Node>) -> Option<String> {
    let affinity = placement.node_affinity.as_ref()?;
    let terms = &affinity.required_during_scheduling_ignored_during_execution.as_ref()?.node_selector_terms;
    let labels = node.map_or(&volume.topology, |node| &node.labels);

    let is_allowed = terms.iter().any(|term| {
        // Of a network volume's next Node, only some labels are known.
        let known = term
            .match_expressions
            .iter()
            .flatten()
            .filter(|rule| node.is_some() || labels.contains_key(&rule.key));
        let of_labels = known.map(|rule| (rule, labels.get(&rule.key)));
        let of_name = term.match_fields.iter().flatten().filter_map(|rule| Some((rule, Some(&node?.name))));
        of_labels
            .chain(of_name)
            .all(|(rule, value)| meets(&rule.operator, rule.values.as_deref().unwrap_or_default(), value))
    });
    let place = match node {
        Some(node) => format!("Node {}", node.name),
        None => labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(", "),
    };
    (!is_allowed && !terms.is_empty()).then_some(place)
}

fn meets(operator: &str, values: &[String], value: Option<&String>) -> bool {
    let number = |text: Option<&String>| text?.parse::<i64>().ok();
    let numbers = number(value).zip(number(values.first()));
    match operator {
        "In" => value.is_some_and(|value| values.contains(value)),
        "NotIn" => value.is_none_or(|value| !values.contains(value)),
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => numbers.is_some_and(|(own, bound)| own > bound),
        "Lt" => numbers.is_some_and(|(own, bound)| own < bound),
        _ => true,
    }
}
