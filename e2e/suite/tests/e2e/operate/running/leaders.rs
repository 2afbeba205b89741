//! Two replicas of each controller.

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{metric, metrics};
use crate::harness::{self, Api, Exclusive, cluster_manifest, eventually, settings};
use crate::ring::{some_rows, text};

const CLUSTER_CONTROLLER: &str = "cluster-controller";
const POLICY_KINDS: [&str; 2] = ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"];

/// Waits until one of the controller's two Pods leads. Gives it, and the standby.
async fn leader_and_standby(operator: &Api, program: &str) -> Result<[String; 2]> {
    eventually(&format!("one of two {program}s leads"), async || {
        let lease = operator.get("Lease", &format!("{}-{program}", settings().operator_release)).await?;
        let pods = operator.list("Pod", &format!("app.kubernetes.io/component={program}")).await?;
        let names: Vec<_> = pods.iter().map(|pod| text(&pod["metadata"]["name"]).to_owned()).collect();
        let mut pair = <[String; 2]>::try_from(names).ok().context("there aren't two Pods")?;
        pair.sort_by_key(|pod| lease["spec"]["holderIdentity"] != *pod);
        for (pod, leads) in pair.iter().zip([1.0, 0.0]) {
            ensure!(metric(&metrics(operator, pod).await?, "leader", &[]) == leads, "{pod}: {lease:#}");
        }
        Ok(pair)
    })
    .await
}

/// When the Pod last logged a message that starts with `words`. Every line must be JSON.
async fn time_of(operator: &Api, pod: &str, program: &str, words: &str) -> Result<Timestamp> {
    eventually(&format!("{pod} has logged {words:?}"), async || {
        let earlier = operator.pod_log(pod, program, true).await.unwrap_or_default();
        let log = earlier + &operator.pod_log(pod, program, false).await?;
        let lines = log.lines().map(|line| serde_json::from_str(line.split_once(' ').unwrap_or_default().1));
        let lines: Vec<Value> = lines.collect::<Result<_, _>>().with_context(|| log.clone())?;
        let line = lines.iter().rfind(|line| text(&line["message"]).starts_with(words)).context(log)?;
        Ok(text(&line["timestamp"]).parse()?)
    })
    .await
}

/// Refuses this Pod's renewals and nothing else, so that only its own care keeps it from writing.
async fn refuse_renewals(test: &Api, pod: &str) -> Result<()> {
    let rule = json!({"apiGroups": ["coordination.k8s.io"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["leases"]});
    let check = json!({"expression": format!("object.spec.?holderIdentity.orValue('') != '{pod}'")});
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [check]});
    let binding = json!({"policyName": test.namespace, "validationActions": ["Deny"]});
    for (kind, spec) in POLICY_KINDS.into_iter().zip([policy, binding]) {
        test.apply(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": test.namespace}, "spec": spec})).await?;
    }
    Ok(())
}

/// Unlike deleting the Pod, this keeps its log.
async fn terminate(test: &Exclusive, pod: &str) -> Result<()> {
    let pod = test.operator().get("Pod", pod).await?;
    let task =
        text(&pod["status"]["containerStatuses"][0]["containerID"]).trim_start_matches("containerd://");
    let kill = ["ctr", "--namespace", "k8s.io", "tasks", "kill", "--signal", "TERM", task];
    test.on_node(text(&pod["spec"]["nodeName"]), &kill).await.map(drop)
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs a decommission that is held")]
async fn a_standby_finishes_a_lost_leaders_decommission_and_a_shutdown_hands_over_in_two_seconds() {
    harness::exclusive(async |test| {
        let (operator, [staying, leaving]) = (test.operator(), ["db-dc-a-0", "db-dc-a-1"]);
        let upgrade = ["upgrade", &settings().operator_release, "charts/scylla-operator", "--reuse-values"];
        // An earlier test may have scaled the Deployment by hand, and so owns its replicas.
        let changes = ["--force-conflicts", "--set", "replicas=2,logFormat=json"];
        operator.helm(&[&upgrade[..], &changes].concat()).await?;
        test.roll_out(&cluster_manifest("db", &[("a", 2)])).await?;
        let hosts = test.one_ring(&[staying, leaving]).await?;
        test.member(staying).write_copies(&some_rows(), 1).await?;
        let [old, new] = leader_and_standby(&operator, CLUSTER_CONTROLLER).await?;

        test.member(leaving).set_faults(json!({"hold_streaming": true})).await?;
        test.apply(&cluster_manifest("db", &[("a", 1)])).await?;
        let ours = format!("namespace=\"{}\"", test.namespace);
        eventually("the decommission has begun, and the metrics show it", async || {
            ensure!(test.member(leaving).sees_a_decommission().await?);
            let seen = metrics(&operator, &old).await?;
            ensure!(metric(&seen, "members", &[&ours, "\"Leaving\""]) == 1.0, "{seen}");
            ensure!(metric(&seen, "cluster_condition", &[&ours, "\"Progressing\""]) == 1.0, "{seen}");
            Ok(())
        })
        .await?;
        let standby = metrics(&operator, &new).await?;
        assert_eq!(["reconciles_total", "members"].map(|name| metric(&standby, name, &[])), [0.0; 2]);

        refuse_renewals(test, &old).await?;
        let took_over = time_of(&operator, &new, CLUSTER_CONTROLLER, "Leading").await;
        for kind in POLICY_KINDS {
            test.delete(kind, &test.namespace).await?;
        }
        let gap =
            took_over?.duration_since(time_of(&operator, &old, CLUSTER_CONTROLLER, "Lost the lead").await?);
        assert!(
            gap > SignedDuration::from_secs(3),
            "the old leader stopped {gap:#} before the new one began"
        );
        let before = metrics(&operator, &old).await?;
        assert!(metric(&before, "errors_total", &["kubernetes"]) > 0.0, "{before}");

        test.member(leaving).set_faults(json!({"hold_streaming": false})).await?;
        test.wait_until_gone("PersistentVolumeClaim", &format!("data-{leaving}")).await?;
        test.rolled_out("db").await?;
        assert_eq!(test.one_ring(&[staying]).await?, hosts[..1]);
        test.has_rows(staying, &some_rows()).await?;
        let (deposed, successor) = (metrics(&operator, &old).await?, metrics(&operator, &new).await?);
        for name in ["reconciles_total", "actions_total"] {
            assert_eq!(metric(&deposed, name, &[]), metric(&before, name, &[]), "{name}");
            assert!(metric(&successor, name, &[]) > 0.0, "{successor}");
        }

        for program in [CLUSTER_CONTROLLER, "manager-controller"] {
            let [leader, standby] = leader_and_standby(&operator, program).await?;
            terminate(test, &leader).await?;
            let stopped = time_of(&operator, &leader, program, "Shutting down").await?;
            assert_eq!(leader_and_standby(&operator, program).await?[0], standby);
            let gap = time_of(&operator, &standby, program, "Leading").await?.duration_since(stopped);
            println!("{program} handed over in {gap:#}");
            assert!(gap.is_positive() && gap < SignedDuration::from_secs(2), "{program} took {gap:#}");
        }
        // The replica that was deposed leads again.
        test.roll_out(&cluster_manifest("later", &[("a", 0)])).await.map(drop)
    })
    .await;
}
