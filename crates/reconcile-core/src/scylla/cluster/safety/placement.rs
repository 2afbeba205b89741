//! Could the member's next Pod be scheduled where its volume is?

use super::permit::Denial;
use crate::Note;
use crate::scylla::cluster::model::{Member, Reader};

/// Only a node affinity that rules the volume out is an error. The rest is the scheduler's to find.
pub(super) fn check_volume_can_follow(reader: &mut Reader, member: &Member) -> Result<(), Denial> {
    let Some(place) = forbidden_place(reader, member) else { return Ok(()) };
    let message = format!(
        "Member {} is not restarted: its volume is bound to {place}, which its rack's placement.nodeAffinity rules \
         out. Correct the placement, or move the member to a new volume with {}.",
        member.name,
        reader.model.replace_command(member)
    );
    Err(Denial::Problem(Note::new("PlacementConflict", message)))
}

fn forbidden_place(reader: &mut Reader, member: &Member) -> Option<String> {
    let rack =
        reader.model.racks.iter().find(|rack| rack.members.iter().any(|own| own.name == member.name))?;
    let affinity = rack.spec?.placement.as_ref()?.node_affinity.as_ref()?;
    let terms = &affinity.required_during_scheduling_ignored_during_execution.as_ref()?.node_selector_terms;
    let name = member.claim?.volume.as_ref().filter(|_| reader.world.sees_machines)?;
    let volume = reader.volume(name)?;
    let node = volume.home.as_ref().and_then(|home| reader.node(home));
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
