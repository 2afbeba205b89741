//! An operator for something else: it keeps the checks of a `Website` resource in an uptime service.
//!
//! The service is the record, and the operator remembers nothing. So a check keeps its ID, and with it
//! its history, through edits, crashes and lost replies, and nothing is written while nothing changes.
//!
//! Run it with `cargo run -p reconcile-core --no-default-features --example uptime`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reconcile_core::{Condition, Fingerprint, Pairing, Plan, diff_by_key};
use serde_json::{Value, json};

const OWNER: &str = "websites.example.com";

/// The labels of a check in the service. Its settings gain defaults there, so only their fingerprint is compared.
#[derive(Debug)]
struct Check {
    name: String,
    owner: Option<&'static str>,
    fingerprint: Option<Fingerprint>,
}

enum Action {
    Create(Check),
    Update(u32, Check),
    Delete(u32),
}

/// The planner: all of the operator's decisions, with no I/O.
fn plan(website: &Value, existing: &BTreeMap<u32, Check>) -> Plan<Action> {
    let (declared, mut plan) = (website["spec"]["checks"].as_object().into_iter().flatten(), Plan::default());
    let check = |(name, settings): (&String, &Value)| Check {
        name: name.clone(),
        owner: Some(OWNER),
        fingerprint: Some(Fingerprint::of(settings)),
    };
    // By name, never by an ID from the status: the write of that may have been lost.
    for pairing in
        diff_by_key(declared.map(check), existing, |new| new.name.clone(), |(_, old)| old.name.clone())
    {
        match pairing {
            Pairing::Missing(new) => {
                let message = format!("Created the check {}.", new.name);
                plan.act(Action::Create(new), "Created", message);
            }
            Pairing::Both(new, (_, old)) if old.owner != new.owner => {
                plan.problem(
                    "NameTaken",
                    format!("Someone else has a check called {}. Rename one.", new.name),
                );
            }
            Pairing::Both(new, (id, old)) if old.fingerprint != new.fingerprint => {
                plan.act(Action::Update(*id, new), "Updated", format!("Updated the check {}.", old.name));
            }
            Pairing::Extra((id, old)) if old.owner == Some(OWNER) => {
                plan.act(Action::Delete(*id), "Deleted", format!("Deleted the check {}.", old.name));
            }
            Pairing::Both(..) | Pairing::Extra(_) => {}
        }
    }
    plan
}

/// Stands for the service's API, and for the resource's status in Kubernetes.
#[derive(Default)]
struct Outside {
    checks: BTreeMap<u32, Check>,
    conditions: Vec<Condition>,
    writes: u32,
}

impl Outside {
    fn execute(&mut self, action: Action) {
        self.writes += 1;
        match action {
            Action::Create(check) => self.checks.insert(self.writes, check),
            Action::Update(id, check) => self.checks.insert(id, check),
            Action::Delete(id) => self.checks.remove(&id),
        };
    }

    fn id_of(&self, name: &str) -> Option<u32> {
        self.checks.iter().find(|(_, check)| check.name == name).map(|(id, _)| *id)
    }
}

/// Observe, plan, execute, report. It crashes after `lifespan` steps.
fn reconcile(website: &Value, outside: &mut Outside, now: Timestamp, lifespan: usize) {
    let plan = plan(website, &outside.checks);
    let (is_at_rest, problems) = (plan.is_at_rest(), plan.problems);
    for step in plan.steps.into_iter().take(lifespan) {
        outside.execute(step.action);
        println!("{}", step.note.message);
    }
    let generation = website["metadata"]["generation"].as_i64().unwrap_or_default();
    let synced = Condition::new("Synced", is_at_rest && problems.is_empty(), &problems, generation, now);
    let conditions = vec![synced.following(&outside.conditions)];
    if conditions != outside.conditions {
        (outside.conditions, outside.writes) = (conditions, outside.writes + 1);
    }
}

fn main() -> Result<(), jiff::Error> {
    let website = |generation: i64, checks: Value| json!({"metadata": {"generation": generation}, "spec": {"checks": checks}});
    let (mut outside, now) = (Outside::default(), Timestamp::from_second(1_800_000_000)?);
    outside.execute(Action::Create(Check { name: "made by hand".into(), owner: None, fingerprint: None }));

    let first = website(1, json!({"cart": {"path": "/cart"}, "home": {"path": "/"}}));
    reconcile(&first, &mut outside, now, 1);
    reconcile(&first, &mut outside, now, usize::MAX);
    let home = outside.id_of("home");
    assert!(home.is_some() && outside.checks.len() == 3, "the crash has left a twin, or a gap");

    let second = website(2, json!({"home": {"path": "/", "seconds": 30}}));
    (0..2).for_each(|_| reconcile(&second, &mut outside, now, usize::MAX));
    assert_eq!(
        [outside.id_of("home"), outside.id_of("cart"), outside.id_of("made by hand")],
        [home, None, Some(1)]
    );

    let writes = outside.writes;
    reconcile(&second, &mut outside, now.checked_add(jiff::SignedDuration::from_hours(1))?, usize::MAX);
    assert!(outside.writes == writes && outside.conditions[0].holds(), "it is not quiet at rest");
    Ok(())
}
