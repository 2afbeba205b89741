//! An operator for something else: it keeps the checks of a `Website` resource in an uptime service.
//!
//! The service is the record, and the operator remembers nothing. So a check keeps its ID, and with it
//! its history, through edits, crashes and lost replies, and nothing is written while nothing changes.
//!
//! `plan` and `status` are the operator's decisions. `Outside` plays the service and Kubernetes, where a
//! controller would call their APIs, and `main` puts the operator through its faults.
//!
//! Run it with `cargo run -p reconcile-core --no-default-features --example uptime`.

use std::collections::BTreeMap;

use reconcile_core::jiff::{self, SignedDuration, Timestamp};
use reconcile_core::serde_json::{self, Value, json};
use reconcile_core::{Condition, Fingerprint, Pairing, Plan, diff_by_key};

/// A check in the service, which lets names repeat.
#[derive(Clone, Debug, PartialEq)]
struct Check {
    name: String,
    settings: Value,
    /// A label: the UID of the Website that it belongs to.
    owner: Option<String>,
    /// A label: the settings as they were declared, before the service added its defaults.
    fingerprint: Option<Fingerprint>,
}

type Checks = BTreeMap<u32, Check>;

#[derive(Clone)]
enum Action {
    Create(Check),
    Update(u32, Check),
    Delete(u32),
}

fn declared(website: &Value) -> impl Iterator<Item = Check> {
    website["spec"]["checks"].as_object().into_iter().flatten().map(|(name, settings)| Check {
        name: name.clone(),
        settings: settings.clone(),
        owner: website["metadata"]["uid"].as_str().map(str::to_owned),
        fingerprint: Some(Fingerprint::of(settings)),
    })
}

/// Oldest first, so that of two twins the one with the history is kept.
fn owned<'a>(website: &Value, checks: &'a Checks) -> impl Iterator<Item = (&'a u32, &'a Check)> {
    checks
        .iter()
        .filter(|(_, check)| check.owner.as_ref().is_some_and(|uid| website["metadata"]["uid"] == *uid))
}

/// The fingerprint shows an edit to the spec. An edit by hand keeps it, and shows in the fields that we set.
fn is_current(wanted: &Check, found: &Check) -> bool {
    let mut fields = wanted.settings.as_object().into_iter().flatten();
    wanted.fingerprint == found.fingerprint && fields.all(|(name, value)| found.settings[name] == *value)
}

fn plan(website: &Value, checks: &Checks) -> Plan<Action> {
    let mut plan = Plan::default();
    // By name, never by an ID from the status: the write of that may have been lost.
    let (wanted, found) = (declared(website), owned(website, checks));
    for pairing in diff_by_key(wanted, found, |new| new.name.clone(), |(_, old)| old.name.clone()) {
        match pairing {
            Pairing::Missing(new) | Pairing::Both(new, _) if !new.settings["path"].is_string() => {
                plan.problem("InvalidSpec", format!("spec.checks.{}.path is missing: add it.", new.name));
            }
            Pairing::Missing(new) => {
                let message = format!("Created the check {}.", new.name);
                plan.act(Action::Create(new), "Created", message);
            }
            Pairing::Both(new, (_, old)) if is_current(&new, old) => {}
            Pairing::Both(new, (id, old)) => {
                plan.act(Action::Update(*id, new), "Updated", format!("Updated the check {}.", old.name));
            }
            Pairing::Extra((id, old)) => {
                plan.act(Action::Delete(*id), "Deleted", format!("Deleted the check {}.", old.name));
            }
        }
    }
    plan
}

/// Output only. With nothing changed it equals the stored one, whatever the time.
fn status(website: &Value, checks: &Checks, plan: &Plan<Action>, now: Timestamp) -> Value {
    let previous: Vec<Condition> =
        serde_json::from_value(website["status"]["conditions"].clone()).unwrap_or_default();
    let generation = website["metadata"]["generation"].as_i64().unwrap_or_default();
    let conditions = [
        Condition::new("Progressing", !plan.is_at_rest(), &plan.waits, generation, now),
        Condition::new("Degraded", !plan.problems.is_empty(), &plan.problems, generation, now),
    ];
    let ids: BTreeMap<_, _> = owned(website, checks).map(|(id, check)| (&check.name, id)).collect();
    json!({"ids": ids, "conditions": conditions.map(|condition| condition.following(&previous))})
}

#[derive(Clone, Default)]
struct Outside {
    checks: Checks,
    writes: u32,
    now: Timestamp,
}

impl Outside {
    fn execute(&mut self, action: Action) {
        self.writes += 1;
        let (id, mut check) = match action {
            Action::Create(check) => (self.writes, check),
            Action::Update(id, check) => (id, check),
            Action::Delete(id) => return drop(self.checks.remove(&id)),
        };
        if check.settings["seconds"].is_null() {
            check.settings["seconds"] = 60.into();
        }
        self.checks.insert(id, check);
    }

    /// Observe, plan, execute, report.
    fn reconcile(&mut self, website: &mut Value) {
        let plan = plan(website, &self.checks);
        let status = status(website, &self.checks, &plan, self.now);
        for step in plan.steps {
            self.execute(step.action);
            println!("{}", step.note.message);
        }
        if website["status"] != status {
            (website["status"], self.writes) = (status, self.writes + 1);
        }
    }

    /// One reconcile acts and the next reports. A third, an hour later, must write nothing.
    fn settle(&mut self, website: &mut Value) -> Result<Value, jiff::Error> {
        (0..2).for_each(|_| self.reconcile(website));
        let writes = self.writes;
        self.now = self.now.checked_add(SignedDuration::from_hours(1))?;
        self.reconcile(website);
        assert_eq!(self.writes, writes, "it is not quiet at rest");
        Ok(website["status"]["ids"].clone())
    }
}

fn website(uid: &str, generation: i64, checks: Value) -> Value {
    json!({"metadata": {"uid": uid, "generation": generation}, "spec": {"checks": checks}})
}

fn main() -> Result<(), jiff::Error> {
    let mut outside = Outside::default();
    let by_hand = Check { name: "home".into(), settings: json!({}), owner: None, fingerprint: None };
    outside.execute(Action::Create(by_hand));
    outside.settle(&mut website("blog", 1, json!({"home": {"path": "/"}})))?;
    let others = outside.checks.clone();

    println!("\nA create times out, and takes effect after the operator has tried again.");
    let mut shop =
        website("shop", 1, json!({"cart": {"path": "/cart"}, "home": {"path": "/", "seconds": 5}}));
    let late = plan(&shop, &outside.checks).steps.remove(0).action;
    let ids = outside.settle(&mut shop)?;
    outside.execute(late);
    assert_eq!(outside.settle(&mut shop)?, ids);

    println!("\nSomebody edits a check by hand.");
    let settled = outside.checks.clone();
    outside.checks.last_entry().into_iter().for_each(|check| check.into_mut().settings["path"] = "/x".into());
    outside.settle(&mut shop)?;
    assert_eq!(outside.checks, settled);

    let edited = website("shop", 2, json!({"home": {"path": "/"}, "login": {"path": "/login"}}));
    let steps = plan(&edited, &outside.checks).steps;
    for taken in 0..=steps.len() {
        println!("\nThe spec is edited, the status is lost, and the operator crashes after {taken} steps.");
        let mut outside = outside.clone();
        steps[..taken].iter().for_each(|step| outside.execute(step.action.clone()));
        assert_eq!(outside.settle(&mut edited.clone())?["home"], ids["home"]);
        let found =
            owned(&edited, &outside.checks).map(|(_, check)| json!([check.name, check.settings["seconds"]]));
        assert_eq!(found.collect::<Value>(), json!([["home", 60], ["login", 60]]));
    }

    println!("\nA mistake in one check is reported, and the check is left as it was.");
    let mut mistaken = website("shop", 3, json!({"home": {}}));
    assert_eq!(outside.settle(&mut mistaken)?, json!({"home": ids["home"]}));
    assert_eq!(mistaken["status"]["conditions"][1]["reason"], "InvalidSpec");

    println!("\nWith its last check gone, those of others are as they were.");
    outside.settle(&mut website("shop", 4, json!({})))?;
    assert_eq!(outside.checks, others);
    Ok(())
}
