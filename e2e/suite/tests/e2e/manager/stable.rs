//! Stable tasks: whatever goes wrong, one create, no delete, and one ID.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{REGISTER, create, delete, idle_backup, managed, stop, update};
use crate::harness::{self, Api, Controller, Exclusive, TASK, TASKS, eventually, name_of};

const POLICY: &str = "ValidatingAdmissionPolicy";
const BINDING: &str = "ValidatingAdmissionPolicyBinding";

async fn patch_status(test: &Api, status: Value, dry_run: &str) -> Result<String> {
    let patch = json!({"status": status}).to_string();
    let target = ["patch", "scyllacluster", "db", "--subresource=status", "--type=merge"];
    test.kubectl(&[&target[..], &[dry_run, "--patch", &patch]].concat()).await
}

/// Has the API server refuse any status of `db` that has Manager's ID, until the binding is deleted.
async fn refuse_status_writes(test: &Api) -> Result<()> {
    let namespace = test.get("Namespace", &test.namespace).await?;
    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": test.namespace, "uid": namespace["metadata"]["uid"]});
    let policy = json!({
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": test.namespace}},
            "resourceRules": [{
                "apiGroups": ["scylla.scylladb.com"],
                "apiVersions": ["v1"],
                "operations": ["UPDATE"],
                "resources": ["scyllaclusters/status"],
            }],
        },
        "validations": [{"expression": "!has(object.status.managerId)", "message": "not now"}],
    });
    let binding = json!({"policyName": test.namespace, "validationActions": ["Deny"]});
    for (kind, spec) in [(POLICY, policy), (BINDING, binding)] {
        let metadata = json!({"name": test.namespace, "ownerReferences": [owner]});
        let version = "admissionregistration.k8s.io/v1";
        test.apply(&json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec})).await?;
    }
    eventually("the policy is in force", async || {
        let outcome = patch_status(test, json!({"managerId": "x"}), "--dry-run=server").await;
        ensure!(outcome.as_ref().is_err_and(|error| error.to_string().contains("not now")), "{outcome:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_status_that_is_refused_wiped_or_stale_changes_no_id() {
    harness::shared(async |test| {
        let manager = test.manager("db");
        let manifest = managed("db", &[idle_backup("daily")], &[]);
        // Nothing is registered without a member.
        let mut empty = manifest.clone();
        empty["spec"]["datacenter"]["racks"][0]["members"] = 0.into();
        test.apply(&empty).await?;
        refuse_status_writes(test).await?;

        test.apply(&manifest).await?;
        let task = eventually("the task exists", async || manager.task("daily").await).await?;
        manager.resyncs(2).await?;
        let writes = test.writes().await?;
        ensure!(writes.iter().any(|write| write.code == 422), "no status was refused: {writes:#?}");
        test.delete(BINDING, &test.namespace).await?;
        let ids = test.scheduled("db").await?;
        assert_eq!(json!(ids), json!([task["cluster_id"], task["id"]]));

        let other = "00000000-0000-4000-8000-000000000000";
        let wiped = json!({"managerId": null, "backups": null, "conditions": null});
        let stale = json!({"managerId": other, "backups": [{"name": "daily", "id": other}]});
        for status in [wiped, stale] {
            patch_status(test, status, "--dry-run=none").await?;
            assert_eq!(test.scheduled("db").await?, ids);
        }
        manager.settles_on(0, &[REGISTER, &create("daily")]).await
    })
    .await;
}

#[tokio::test]
async fn creates_that_time_out_and_take_effect_leave_one_cluster_and_one_task() {
    harness::shared(async |test| {
        let manager = test.manager("db");
        let hold = async |path: &str, task: Option<&str>, what: &str| {
            manager
                .intercept(json!({"method": "POST", "path": path, "task": task, "times": 1, "hold": what}))
                .await
        };
        let late_cluster = hold("/clusters", None, "write").await?;
        let unanswered = hold(TASKS, Some("unanswered"), "reply").await?;
        let late = hold(TASKS, Some("late"), "write").await?;

        test.reachable("db").await?;
        test.apply(&managed("db", &[idle_backup("unanswered"), idle_backup("late")], &[])).await?;
        let ids = test.scheduled("db").await?;
        // Only now, after the retries and many lists, do the first attempts land.
        for rule in [late_cluster, unanswered, late] {
            manager.has_caught(&rule).await?;
            manager.release(rule).await?;
        }

        let attempts = [REGISTER, REGISTER, &create("unanswered"), &create("late"), &create("late")];
        manager.settles_on(0, &attempts).await?;
        let calls = manager.calls().await?;
        assert_eq!(calls.iter().filter(|call| call.took_effect && call.route == TASKS).count(), 2);
        assert_eq!(test.scheduled("db").await?, ids);
        Ok(())
    })
    .await;
}

/// Kills the controller, and replaces its Pod so as not to wait for the kubelet's back-off.
async fn kill(test: &Exclusive) -> Result<()> {
    let operator = test.operator();
    let pod = operator.running_controller(Controller::Manager).await?;
    test.kill_controller(Controller::Manager).await?;
    // Nor for its Lease to run out.
    operator.delete("Lease", &format!("{}-manager-controller", harness::settings().operator_release)).await?;
    operator.delete("Pod", name_of(&pod)?).await?;
    operator.wait_until_gone("Pod", name_of(&pod)?).await
}

#[tokio::test]
async fn a_kill_after_each_write_repeats_none() {
    harness::exclusive(async |test| {
        let manager = test.manager("db");
        let stop_route = format!("{TASK}/stop");
        let mut rules = Vec::new();
        for (method, path) in
            [("POST", "/clusters"), ("POST", TASKS), ("PUT", TASK), ("PUT", &stop_route), ("DELETE", TASK)]
        {
            rules.push(
                manager
                    .intercept(json!({"method": method, "path": path, "times": 1, "hold": "reply"}))
                    .await?,
            );
        }
        let kill_after = async |write: usize| {
            manager.has_caught(&rules[write]).await?;
            kill(test).await
        };

        let mut backup = idle_backup("daily");
        test.reachable("db").await?;
        test.apply(&managed("db", &[backup.clone()], &[])).await?;
        kill_after(0).await?;
        kill_after(1).await?;
        let ids = test.scheduled("db").await?;

        backup["retention"] = 9.into();
        test.apply(&managed("db", &[backup], &[])).await?;
        kill_after(2).await?;
        assert_eq!(test.scheduled("db").await?, ids);
        manager.settles_on(0, &[REGISTER, &create("daily"), &update("daily")]).await?;

        test.apply(&managed("db", &[], &[])).await?;
        kill_after(3).await?;
        kill_after(4).await?;
        manager.resyncs(2).await?;
        // A stop may be repeated, as it changes nothing.
        let mut writes = manager.writes().await?.split_off(3);
        writes.retain(|write| *write != stop("daily"));
        assert_eq!(writes, [delete("daily")]);
        assert_eq!(manager.entry().await?["id"], ids[0]);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_cluster_or_task_that_manager_never_answers_for_holds_up_no_other() {
    harness::shared(async |test| {
        let (stuck, manager) = (test.manager("stuck"), test.manager("db"));
        let all_calls = stuck.intercept(json!({"hold": "reply"})).await?;
        let one_task = manager.intercept(json!({"method": "POST", "task": "slow", "hold": "write"})).await?;
        test.apply(&managed("stuck", &[idle_backup("daily")], &[])).await?;
        stuck.has_caught(&all_calls).await?;

        test.apply(&managed("db", &[idle_backup("slow"), idle_backup("quick")], &[])).await?;
        eventually("the quick task exists", async || manager.task("quick").await).await?;
        manager.has_caught(&one_task).await?;
        ensure!(manager.task("slow").await.is_err() && stuck.task("daily").await.is_err());
        manager.release(one_task).await?;
        stuck.release(all_calls).await
    })
    .await;
}
