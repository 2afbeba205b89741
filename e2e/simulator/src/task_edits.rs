//! Edits to a schedule's backups, and the promise that tasks are stable through them.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::Model;

/// The backups in the spec, by name.
#[derive(Default)]
pub(crate) struct Backups(BTreeMap<&'static str, Backup>);

struct Backup {
    retention: u8,
    /// Its ID in Manager, once it has been seen there.
    id: Option<Value>,
}

impl Backups {
    pub fn edit(&mut self, rng: &mut Rng) {
        let name = rng.choice(["daily", "weekly"]).unwrap();
        if rng.u8(..3) == 0 {
            self.0.remove(name);
        } else {
            self.0.entry(name).or_insert(Backup { retention: 0, id: None }).retention = rng.u8(1..9);
        }
    }

    pub fn to_spec(&self) -> Value {
        let task = |(name, backup): (&&str, &Backup)| json!({"name": name, "location": ["s3:bucket"], "cron": "@daily", "retention": backup.retention});
        self.0.iter().map(task).collect()
    }

    pub fn check_stable(&mut self, model: &mut Model) {
        let tasks = model.manager_tasks();
        for (name, backup) in &mut self.0 {
            let ids: Vec<_> =
                tasks.iter().filter(|task| task["name"] == *name).map(|task| &task["id"]).collect();
            let is_stable = ids.len() <= 1 && backup.id.as_ref().is_none_or(|id| ids == [id]);
            assert!(is_stable, "Stable tasks: {name} was {:?}, and is {ids:?}", backup.id);
            backup.id = ids.first().copied().cloned();
        }
    }

    pub fn check_reached(&mut self, model: &mut Model) {
        self.check_stable(model);
        let found = model
            .manager_tasks()
            .into_iter()
            .map(|task| json!([task["name"], task["properties"]["retention"]]));
        let wanted = self.0.iter().map(|(name, backup)| json!([name, backup.retention]));
        assert_eq!(
            found.collect::<Value>(),
            wanted.collect::<Value>(),
            "Converge or explain: Manager's tasks"
        );
    }
}
