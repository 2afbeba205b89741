//! Properties of the task planner, over seeded tasks and faults.

use fastrand::Rng;
use serde_json::{Value, json};
use simulator::Delivery;

use crate::tasks::{registered, with_tasks, writes};

fn random_task(rng: &mut Rng, name: &str, is_backup: bool) -> Value {
    let mut task = json!({"name": name});
    let recurs_by_cron = rng.bool();
    let mut maybe = |field: &str, choices: Value| {
        if rng.u8(..3) > 0 {
            task[field] = rng.choice(choices.as_array().unwrap()).unwrap().clone();
        }
    };
    maybe(
        "startDate",
        json!([
            "now",
            "now+0s",
            "now+1s",
            "now+3d2h",
            "now-1h",
            "2020-02-29T01:02:03Z",
            "2031-01-01T00:00:00.123456789+05:30"
        ]),
    );
    maybe("numRetries", json!([0, 3, 10]));
    maybe("retryWait", json!(["10m0s", "0", "90s", "1.5h", "500ms", "48h"]));
    maybe("dc", json!([[], ["dc1"], ["dc*", "\\!dc2"]]));
    maybe("keyspace", json!([[], ["*"], ["shop", "!shop.tmp"]]));
    if recurs_by_cron {
        maybe("timezone", json!(["UTC", "Europe/Warsaw", "Asia/Kolkata", "America/St_Johns"]));
        maybe("interval", json!(["0", "0s"]));
    } else {
        maybe("interval", json!(["0", "168h", "1d", "36h30m", "1.5h"]));
    }
    if is_backup {
        maybe("retention", json!([0, 3, 30]));
        maybe("rateLimit", json!([[], ["0"], ["dc1:50", "100"]]));
        maybe("snapshotParallel", json!([["1"], ["dc1:2"]]));
        maybe("uploadParallel", json!([[], ["3"]]));
        task["location"] = json!(["s3:bucket"]);
    } else {
        maybe("intensity", json!(["0", "0.25", "1", "2.0", "1e1"]));
        maybe("parallel", json!([0, 4]));
        maybe("smallTableThreshold", json!(["0B", "1GiB", "1024MiB", "1.5KiB", "7EiB"]));
        maybe("failFast", json!([true, false]));
        maybe("ignoreDownHosts", json!([true, false]));
        maybe("host", json!(["", "10.0.0.1"]));
    }
    if recurs_by_cron {
        task["cron"] = rng.choice(["@daily", "@every 90m", "0 3 * * SAT", "30 0  */6 * * *"]).unwrap().into();
    }
    task
}

#[test]
fn any_valid_task_is_written_once_and_any_edit_at_most_once_more() {
    let mut model = registered();
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let (name, is_backup) = (format!("task \"{seed}\"/é"), rng.bool());
        for allowed in [vec![format!("POST {name}")], vec![format!("PUT {name}")]] {
            let task = random_task(&mut rng, &name, is_backup);
            let (list, none) = (json!([task]), json!([]));
            model.store.set_spec(if is_backup { with_tasks(list, none) } else { with_tasks(none, list) });
            for seconds in [0, 0, 90, 7200] {
                model.now.advance(seconds);
                model.restart_task_controller();
                model.reconcile_tasks(&model.store.clone(), |_| Delivery::Answered);
            }
            let mut written = writes(&mut model);
            written.retain(|write| write.ends_with(&name));
            assert_eq!(
                written,
                allowed,
                "seed {seed}: {task}: {}",
                model.condition("ManagerControllerDegraded")
            );
        }
    }
}

#[test]
fn stale_reads_lost_replies_wiped_status_and_kills_leave_one_create_and_no_delete() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let mut model = registered();
        let mut history = vec![model.store.clone()];
        model.store.set_spec(with_tasks(
            json!([random_task(&mut rng, "b", true)]),
            json!([random_task(&mut rng, "r", false)]),
        ));
        for _ in 0..20 {
            history.push(model.store.clone());
            let cache = rng.choice(&history).unwrap();
            model.reconcile_tasks(cache, |_| {
                rng.choice([Delivery::Answered, Delivery::ReplyLost, Delivery::Killed]).unwrap()
            });
            match rng.u8(..4) {
                0 => model.store.wipe_status(),
                1 => model.restart_task_controller(),
                _ => model.now.advance(100),
            }
        }
        model.settle();
        let mut written = writes(&mut model);
        written.sort();
        assert_eq!(written, ["POST b", "POST r"], "seed {seed}");
    }
}
