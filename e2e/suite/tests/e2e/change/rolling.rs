//! Changes to the Pod template go through one member at a time, and a bad one stops at the first.

use anyhow::ensure;
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{THREE, TWO_RACKS};
use crate::harness::{self, Writer, cluster_manifest, condition, rack, scylla_args, settings};
use crate::ring::text;

#[tokio::test]
async fn three_racks_roll_in_turn_and_within_their_budget() {
    harness::shared(async |test| {
        let members @ [a, b, c] = ["db-dc-a-0", "db-dc-b-0", "db-dc-c-0"];
        let mut manifest = cluster_manifest("db", &[("a", 1), ("b", 1), ("c", 1)]);
        test.roll_out(&manifest).await?;
        let hosts = test.one_ring(&members).await?;

        let patch = &settings().releases.next_patch;
        manifest["spec"]["version"] = json!(patch);
        manifest["spec"]["scyllaArgs"] = scylla_args("--idle-poll-time-us 50");
        rack(&mut manifest, 1)["resources"]["requests"]["memory"] = "9Mi".into();
        rack(&mut manifest, 2)["placement"] =
            json!({"tolerations": [{"key": "dedicated", "operator": "Exists"}]});
        let logs = try_join_all(members.map(async |member| test.member(member).last_log().await)).await?;
        let restarted = test.while_serving(&members, async || test.roll_out(&manifest).await.map(drop));
        assert_eq!(restarted.await?, members);

        for (member, log) in members.into_iter().zip(logs) {
            let (member, log) = (test.member(member), log.await?);
            assert_eq!(member.version().await?, *patch);
            assert_eq!(member.log().await?.flags()["idle-poll-time-us"], "50");
            assert!(log.has_drained() && log.calls("take_snapshot").is_empty(), "{}", log.0);
        }
        let (second, third) = (test.get("Pod", b).await?, test.get("Pod", c).await?);
        assert_eq!(second["spec"]["containers"][0]["resources"]["requests"]["memory"], "9Mi");
        assert_eq!(third["spec"]["tolerations"][0]["key"], "dedicated");
        let writes = test.writes().await?;
        let to_pods =
            writes.iter().filter(|write| write.by == Writer::Operator && write.resource.starts_with("pods"));
        let taken_down = to_pods.filter(|write| write.code < 300 && write.verb != "patch");
        assert_eq!(
            taken_down.map(|write| (&*write.resource, &*write.name)).collect::<Vec<_>>(),
            members.map(|member| ("pods/eviction", member))
        );

        let restart = test.kubectl(&["rollout", "restart", "statefulset/db-dc-b"]);
        assert_eq!(test.while_serving(&members, async || test.rolls_through(b, restart).await).await?, [b]);

        manifest["spec"]["podDisruptionBudget"] = json!({"maxUnavailable": 0});
        test.roll_out(&manifest).await?;
        let restarted = test.while_serving(&members, async || {
            let lives = test.pod_lives().await?;
            manifest["spec"]["forceRedeploymentReason"] = "new kernel".into();
            test.apply(&manifest).await?;
            test.says("db", "Progressing", &["WaitingForDisruptionBudget"]).await?;
            ensure!(test.pod_lives().await? == lives, "{a} went against the budget");
            manifest["spec"]["podDisruptionBudget"] = json!({"maxUnavailable": "100%"});
            test.roll_out(&manifest).await.map(drop)
        });
        assert_eq!(restarted.await?, members);
        assert_eq!(test.one_ring(&members).await?, hosts);
        test.stays_quiet("db", test.writes().await?.len()).await
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs a member that sees a peer as down")]
async fn the_next_member_rolls_once_its_peers_see_the_last_one_up() {
    harness::shared(async |test| {
        let members @ [a, b, c] = ["db-dc-a-0", "db-dc-b-0", "db-dc-c-0"];
        let mut manifest = cluster_manifest("db", &[("a", 1), ("b", 1), ("c", 1)]);
        test.roll_out(&manifest).await?;
        let (hosts, lives) = (test.one_ring(&members).await?, test.pod_lives().await?);

        manifest["spec"]["forceRedeploymentReason"] = "new kernel".into();
        let restarted = test.while_serving(&members, async || {
            test.hold_pod(a).await?;
            test.apply(&manifest).await?;
            test.is_evicted(a).await?;
            test.member(c).set_faults(json!({"see_down": [hosts[0]]})).await?;
            test.release_pod(a).await?;
            test.status_where("the next member waits for the ring alone", |cluster| {
                cluster["status"]["racks"]["a"]["updatedMembers"] == 1
                    && cluster["status"]["availableMembers"] == 3
                    && text(&condition(cluster, "Progressing")["reason"]).contains("WaitingForRing")
            })
            .await?;
            ensure!(test.pod_lives().await?[1] == lives[1], "{b} did not wait");

            // Nothing in Kubernetes changes with this, so the controller has to be watching the ring.
            test.member(c).set_faults(json!({"see_down": []})).await?;
            test.rolled_out("db").await.map(drop)
        });
        assert_eq!(restarted.await?, members);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_bad_image_flag_or_affinity_stops_at_the_first_member_and_heals_with_the_spec() {
    harness::shared(async |test| {
        let good = cluster_manifest("db", &TWO_RACKS);
        let with = |edit: &dyn Fn(&mut Value)| {
            let mut manifest = good.clone();
            edit(&mut manifest);
            manifest
        };
        let nowhere = json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"no": "such"}}}]);
        let placement = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": nowhere}});
        let bad_image = with(&|bad| bad["spec"]["repository"] = "localhost/no-such-image".into());
        let bad_affinity = with(&|bad| rack(bad, 0)["placement"] = placement.clone());
        let bad_flag = with(&|bad| bad["spec"]["scyllaArgs"] = scylla_args("--no-such-flag=1"));
        let corrected = with(&|fixed| fixed["spec"]["scyllaArgs"] = scylla_args("--idle-poll-time-us=1"));
        test.roll_out(&good).await?;
        let hosts = test.one_ring(&THREE).await?;

        let first = THREE[0];
        for (bad, words, fixed, rest) in [
            (&bad_image, "no-such-image", &good, &[][..]),
            (&bad_affinity, "didn't match pod affinity rules", &good, &[]),
            (&bad_flag, "unrecognised option '--no-such-flag=1'", &good, &[]),
            (&bad_flag, "unrecognised option '--no-such-flag=1'", &corrected, &THREE[1..]),
        ] {
            let restarted = test.while_serving(&THREE, async || {
                test.apply(bad).await?;
                test.says("db", "Degraded", &["RolloutBlocked", first, words]).await?;
                test.roll_out(fixed).await.map(drop)
            });
            assert_eq!(restarted.await?, [&[first, first], rest].concat(), "{words}");
        }
        assert_eq!(test.one_ring(&THREE).await?, hosts);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_placement_that_the_volume_cannot_follow_restarts_nothing() {
    harness::shared(async |test| {
        let (member, mut manifest) = ("db-dc-a-0", cluster_manifest("db", &[("a", 1)]));
        test.roll_out(&manifest).await?;
        let (lives, pod) = (test.pod_lives().await?, test.get("Pod", member).await?);
        assert_eq!(pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"], "true");
        let node = text(&pod["spec"]["nodeName"]);
        let mut place = |operator: &str| {
            let rule = json!({"key": "kubernetes.io/hostname", "operator": operator, "values": [node]});
            let required = json!({"nodeSelectorTerms": [{"matchExpressions": [rule]}]});
            rack(&mut manifest, 0)["placement"] =
                json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}});
            manifest.clone()
        };
        let foretold = test.plan(&place("NotIn")).await?;
        let held = format!("Held: Member {member} is not restarted: its volume is bound to Node {node}");
        ensure!(foretold.contains(&held), "{foretold}");

        test.apply(&place("NotIn")).await?;
        test.says("db", "Degraded", &["PlacementConflict", node]).await?;
        assert_eq!(test.pod_lives().await?, lives);

        test.renews(member, test.apply(&place("In"))).await?;
        test.rolled_out("db").await.map(drop)
    })
    .await;
}
