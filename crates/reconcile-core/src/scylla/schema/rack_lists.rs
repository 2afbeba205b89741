//! One step of a keyspace's replication in one datacenter, as ScyllaDB will take it.
//!
//! With tablets and a view or an index, it takes a number only if that is 0, 1 or the number of racks. Any other
//! needs a list of racks, and a list can't become a number again. A release without such lists gets numbers.

use super::cql::identifier;
use super::database::Database;
use super::planner::Steps;
use super::replication::{Replication, in_cql};
use crate::scylla::declared::Obstacle;

/// Alters the datacenter's replicas by one toward `wanted`. Or else it makes a list of the number that they have.
pub(super) fn step_toward(
    steps: &mut Steps,
    database: &Database,
    (name, current): (&str, &Replication),
    (datacenter, wanted): (&str, i32),
) -> Result<(), Obstacle> {
    let from = current.get(datacenter).copied().unwrap_or_default();
    let (to, racks) = (from + (wanted - from).signum(), Vec::from_iter(database.racks_of(datacenter)));
    let is_valid = |count: i32| count <= 1 || usize::try_from(count) == Ok(racks.len());
    let has_rule = database.has_rack_lists()
        && database.with_tablets.contains(name)
        && database.with_views.contains(name);
    let listed = database.listed_racks(name, datacenter);
    let needs_list = !listed.is_empty() || (has_rule && !(from.min(wanted)..=from.max(wanted)).all(is_valid));
    let mut after = current.clone();
    let mut message = format!("Changed the replicas of keyspace {name} in {datacenter} from {from} to {to}.");
    let list = if !needs_list || to == 0 {
        None
    } else if usize::try_from(wanted).is_ok_and(|wanted| wanted > racks.len()) {
        let message = format!(
            "Keyspace {name} can have only one replica in each rack, and datacenter {datacenter} has {} racks.",
            racks.len()
        );
        return Err(Obstacle::problem("TooFewRacks", message));
    } else if listed.is_empty() && from > 0 {
        message =
            format!("Named the racks of keyspace {name} in {datacenter}, so that their number can change.");
        Some(Vec::from_iter(racks.iter().copied().take(from.unsigned_abs() as usize)))
    } else {
        let free = racks.iter().copied().filter(|rack| !listed.contains(rack));
        Some(Vec::from_iter(listed.iter().copied().chain(free).take(to.unsigned_abs() as usize)))
    };
    // Tablets need the 0 of a datacenter that loses its last replica.
    after.insert(datacenter.to_owned(), to);
    let replication = in_cql(&after, list.as_deref().map(|list| (datacenter, list)));
    steps.execute(
        format!("ALTER KEYSPACE {} WITH {replication}", identifier(name)),
        "ReplicationChanged",
        message,
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::action::Action;
    use super::super::database::Table;
    use super::*;

    /// What the statement gives a datacenter of the racks a, b and c, or else the obstacle's reason.
    fn step(has_view: bool, (from, listed): (i32, Option<&str>), wanted: i32) -> String {
        let mut database = Database::default();
        let mut keyspace = json!({"keyspace_name": "k", "initial_tablets": 0});
        if let Some(listed) = listed {
            keyspace["replication_v2"] = json!(null);
            for (index, rack) in listed.chars().enumerate() {
                keyspace["replication_v2"][format!("dc:{index}")] = json!(rack);
            }
        }
        let tables =
            [Table::Keyspaces, Table::ScyllaKeyspaces].into_iter().chain(has_view.then_some(Table::Views));
        tables.for_each(|table| database.add(table, &keyspace.to_string()).unwrap());
        for (rack, state) in [("a", "normal"), ("b", "normal"), ("c", "normal"), ("d", "left")] {
            let row = json!({"datacenter": "dc", "rack": rack, "node_state": state});
            database.add(Table::Topology, &row.to_string()).unwrap();
        }
        let (mut steps, current) = (Steps::default(), [("dc".to_owned(), from)].into());
        match (step_toward(&mut steps, &database, ("k", &current), ("dc", wanted)), steps.0.pop()) {
            (Ok(()), Some((Action::Execute(statement), _))) => {
                statement.expose().rsplit("'dc': ").next().unwrap().replace(['}', '\'', ' '], "")
            }
            (outcome, _) => outcome.err().unwrap().note().reason.to_owned(),
        }
    }

    #[test]
    fn a_keyspace_with_a_view_goes_rack_by_rack_wherever_a_number_would_be_refused() {
        for (has_view, from, wanted, next) in [
            (false, (3, ""), 0, "2"),
            (true, (0, ""), 1, "1"),
            (true, (0, ""), 3, "[a]"),
            (true, (1, ""), 3, "[a]"),
            (true, (1, "b"), 3, "[b,a]"),
            (true, (3, ""), 0, "[a,b,c]"),
            (false, (3, "abc"), 0, "[a,b]"),
            (true, (1, "a"), 0, "0"),
            (true, (3, ""), 4, "TooFewRacks"),
        ] {
            assert_eq!(step(has_view, (from.0, Some(from.1)), wanted), next, "{from:?} to {wanted}");
        }
    }

    #[test]
    fn a_release_without_lists_of_racks_gets_numbers() {
        assert_eq!([step(true, (1, None), 3), step(true, (3, None), 4)], ["2", "4"]);
    }
}
