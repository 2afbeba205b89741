//! An owner who edits a cluster without waiting for the last edit to take effect.

use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use scylla_api::labels::ALLOW_UNSUPPORTED_UPGRADE;
use serde_json::{Value, json};

use super::database::{Database, REPLICATION_FACTOR, TASK_LISTS, Wish, idle_task};
use super::run::Run;
use crate::harness::{eventually, rack, settings};
use crate::ring::text;

const MAX_MEMBERS: usize = 5;
const MAX_TASKS: usize = 3;
const RACK_NAMES: [&str; 4] = ["a", "b", "c", "d"];
const HOLDS: [&str; 2] = ["paused", "stopped"];
const MINOR_RELEASE: &str = "minor release";
const SHRINK: &str = "shrink";
/// These edits' operations begin only in a settled cluster, which a steady flow of edits would hardly ever allow.
const AWAITED: [(&str, &str); 2] = [(MINOR_RELEASE, "upgrade"), (SHRINK, "Decommission")];
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const RACK_REMOVAL_REFUSED: &str = "can't be removed while";

/// One edit in the making.
struct Draft<'a> {
    db: &'a Database,
    wish: Wish,
    rng: Rng,
    /// Rises with each edit, for names and sizes that were never used before.
    serial: u32,
}

/// Gives what it changed, or nothing if it doesn't apply now.
type Edit = fn(&mut Draft) -> Option<String>;

const EDITS: [(&str, Edit); 16] = [
    ("grow", grow),
    (SHRINK, shrink),
    (SHRINK, shrink),
    ("add a rack", add_rack),
    ("remove a rack", remove_rack),
    ("remove a rack", remove_rack),
    ("restart", restart),
    ("patch release", patch_release),
    (MINOR_RELEASE, minor_release),
    ("config", config),
    ("grow volumes", grow_volumes),
    ("pause", |draft| hold(draft, "paused")),
    ("stop", |draft| hold(draft, "stopped")),
    ("add a task", add_task),
    ("change a task", change_task),
    ("remove a task", remove_task),
];

pub async fn keep_editing(run: &Run<'_>, db: &Database, mut rng: Rng) -> Result<()> {
    // Dealt like cards, so that a run has every kind. One that doesn't apply keeps its place.
    let mut deck = Vec::new();
    for serial in 2.. {
        let is_held = HOLDS.iter().any(|hold| db.wish().manifest["spec"][hold] == true);
        let goes_on = run.rest(&mut rng, if is_held { 5..20 } else { 5..40 }).await;
        let mut draft = Draft { db, wish: db.wish(), rng: rng.fork(), serial };
        if is_held && (!goes_on || draft.rng.u8(..3) > 0) {
            HOLDS.iter().for_each(|hold| draft.wish.manifest["spec"][hold] = false.into());
            submit(run, db, draft.wish, "resume", "").await?;
        } else if goes_on {
            let (kind, details) = deal(&mut deck, &mut draft);
            submit(run, db, draft.wish, kind, &details).await?;
            if let Some((_, operation)) = AWAITED.into_iter().find(|(edit, _)| *edit == kind) {
                run.await_up_to(LONGEST_WAIT, || db.under_way().contains(operation)).await;
            }
        }
        if !goes_on {
            break;
        }
    }
    Ok(())
}

fn deal(deck: &mut Vec<(&'static str, Edit)>, draft: &mut Draft) -> (&'static str, String) {
    loop {
        let mut cards = deck.iter().enumerate();
        if let Some((place, details)) = cards.find_map(|(place, (_, edit))| Some((place, edit(draft)?))) {
            return (deck.remove(place).0, details);
        }
        let mut fresh = EDITS;
        draft.rng.shuffle(&mut fresh);
        deck.extend(fresh);
    }
}

/// Tries until the API server has answered, so that the wish on record is the one that it has.
async fn submit(run: &Run<'_>, db: &Database, wish: Wish, kind: &str, details: &str) -> Result<()> {
    let answer = eventually("the API server answers an edit", async || match wish.apply(run.test).await {
        Err(error) if !error.to_string().starts_with("422") => Err(error),
        answer => Ok(answer),
    });
    match answer.await? {
        Ok(()) => {
            run.journal.edit(kind, &format!("{} {details}", db.name));
            db.wish.replace(wish);
        }
        Err(refusal) => {
            ensure!(refusal.to_string().contains(RACK_REMOVAL_REFUSED), "{kind} was refused: {refusal}");
            run.journal.edit("remove a rack too early, which is refused", &format!("{} {details}", db.name));
        }
    }
    Ok(())
}

impl Draft<'_> {
    fn some_rack(&mut self, suits: impl Fn(&Wish, &Value) -> bool) -> Option<usize> {
        let racks = self.wish.racks().iter().enumerate();
        let suitable: Vec<_> = racks.filter(|(_, rack)| suits(&self.wish, rack)).map(|(at, _)| at).collect();
        self.rng.choice(suitable)
    }

    fn resize(&mut self, index: usize, by: i64) -> Option<String> {
        let rack = rack(&mut self.wish.manifest, index);
        rack["members"] = (rack["members"].as_i64()? + by).into();
        Some(format!("rack {} to {}", text(&rack["name"]), rack["members"]))
    }

    fn racks(&mut self) -> Option<&mut Vec<Value>> {
        self.wish.manifest["spec"]["datacenter"]["racks"].as_array_mut()
    }

    fn set_version(&mut self, version: &str) -> Option<String> {
        self.wish.manifest["spec"]["version"] = version.into();
        self.wish.manifest["metadata"]["annotations"] = json!({ALLOW_UNSUPPORTED_UPGRADE: version});
        Some(format!("to {version}"))
    }

    fn version(&self) -> &str {
        text(&self.wish.manifest["spec"]["version"])
    }

    fn some_task_list(
        &mut self,
        suits: impl Fn(usize) -> bool,
    ) -> Option<(&'static str, &'static str, &mut Vec<Value>)> {
        let lists: Vec<_> =
            TASK_LISTS.into_iter().filter(|(list, _)| suits(self.wish.tasks(list).len())).collect();
        let (list, field) = self.rng.choice(lists)?;
        Some((list, field, self.wish.manifest["spec"][list].as_array_mut()?))
    }
}

fn grow(draft: &mut Draft) -> Option<String> {
    let index = draft.some_rack(|wish, _| wish.members().len() < MAX_MEMBERS)?;
    draft.resize(index, 1)
}

/// With fewer members left than replicas, the operator rightly holds a removal until a person decides.
fn shrink(draft: &mut Draft) -> Option<String> {
    let staying = draft.db.staying_members(&draft.wish);
    let index = draft.some_rack(|wish, rack| {
        let others = |top: String| staying.iter().filter(|member| **member != top).count();
        wish.members_of(rack).pop().is_some_and(|top| others(top) >= REPLICATION_FACTOR)
    })?;
    draft.resize(index, -1)
}

fn add_rack(draft: &mut Draft) -> Option<String> {
    let racks = draft.wish.racks();
    let mut free = RACK_NAMES.into_iter().filter(|name| racks.iter().all(|rack| rack["name"] != *name));
    let name = free.next().filter(|_| draft.wish.members().len() < MAX_MEMBERS)?;
    let mut rack = racks.first()?.clone();
    (rack["name"], rack["members"]) = (name.into(), 1.into());
    rack["storage"]["capacity"] = format!("{}Gi", draft.serial).into();
    draft.racks()?.push(rack);
    Some(format!("rack {name}"))
}

fn remove_rack(draft: &mut Draft) -> Option<String> {
    let index = draft.some_rack(|_, rack| rack["members"] == 0)?;
    Some(format!("rack {}", text(&draft.racks()?.remove(index)["name"])))
}

fn restart(draft: &mut Draft) -> Option<String> {
    let reason = format!("edit-{}", draft.serial);
    draft.wish.manifest["spec"]["forceRedeploymentReason"] = json!(reason);
    Some(reason)
}

fn patch_release(draft: &mut Draft) -> Option<String> {
    let patches = [&settings().scylla_version, &settings().releases.next_patch];
    let current = patches.iter().position(|version| *version == draft.version())?;
    draft.set_version(patches[1 - current])
}

/// The stand-in boots on any release's data, so there a run goes back and forth.
fn minor_release(draft: &mut Draft) -> Option<String> {
    let (first, next) = (&settings().scylla_version, &settings().releases.next_minor);
    let may_return = !cfg!(feature = "real");
    draft.set_version(if draft.version() == next { may_return.then_some(first)? } else { next })
}

fn config(draft: &mut Draft) -> Option<String> {
    draft.wish.tuned_value += 1;
    Some(format!("to {}", draft.wish.tuned_value))
}

fn grow_volumes(draft: &mut Draft) -> Option<String> {
    let (index, size) = (draft.some_rack(|_, _| true)?, format!("{}Gi", draft.serial));
    let rack = rack(&mut draft.wish.manifest, index);
    rack["storage"]["capacity"] = json!(size);
    Some(format!("rack {} to {size}", text(&rack["name"])))
}

fn hold(draft: &mut Draft, field: &str) -> Option<String> {
    let was_held = std::mem::replace(&mut draft.wish.manifest["spec"][field], true.into());
    (was_held != true).then(String::new)
}

fn add_task(draft: &mut Draft) -> Option<String> {
    let name = format!("task-{}", draft.serial);
    let (list, _, tasks) = draft.some_task_list(|count| count < MAX_TASKS)?;
    tasks.push(idle_task(list, &name));
    Some(format!("{name} in {list}"))
}

fn change_task(draft: &mut Draft) -> Option<String> {
    let (value, mut rng) = (draft.serial, draft.rng.fork());
    let (_, field, tasks) = draft.some_task_list(|_| true)?;
    let task = rng.choice(tasks)?;
    task[field] = value.into();
    Some(format!("{} to {field} {value}", text(&task["name"])))
}

/// The first of each list stays for the whole run.
fn remove_task(draft: &mut Draft) -> Option<String> {
    let (_, _, tasks) = draft.some_task_list(|count| count > 1)?;
    Some(text(&tasks.remove(1)["name"]).to_owned())
}
