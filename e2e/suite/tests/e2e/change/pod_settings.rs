//! The settings that production asks of a Pod.

use serde_json::json;

use crate::harness::{self, cluster_manifest, rack};

#[tokio::test]
async fn priority_spread_security_and_sidecar_resources_reach_a_running_member() {
    harness::shared(async |test| {
        let member = "db-dc-a-0";
        let mut manifest = cluster_manifest("db", &[("a", 1)]);
        manifest["spec"]["security"] = json!({"runAsNonRoot": false});
        test.roll_out(&manifest).await?;

        let spread = json!([{
            "maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"app": "scylla"}},
        }]);
        let size =
            json!({"requests": {"cpu": "2m", "memory": "9Mi"}, "limits": {"cpu": "1", "memory": "200Mi"}});
        let confined =
            json!({"runAsUser": 1234, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}});
        let rack = rack(&mut manifest, 0);
        rack["priorityClassName"] = "system-cluster-critical".into();
        rack["placement"] = json!({"topologySpreadConstraints": spread});
        rack["podSecurityContext"] = json!({"runAsUser": 0, "supplementalGroups": [4321]});
        rack["securityContext"] = json!({"allowPrivilegeEscalation": false});
        rack["agentSecurityContext"] = confined.clone();
        rack["sidecarSecurityContext"] = confined.clone();
        rack["sidecarResources"] = size.clone();
        manifest["spec"]["podDisruptionBudget"] = json!({"maxUnavailable": 2});
        test.roll_out(&manifest).await?;

        let pod = test.get("Pod", member).await?["spec"].take();
        assert_eq!(pod["priorityClassName"], "system-cluster-critical");
        assert_eq!(pod["topologySpreadConstraints"], spread);
        assert_eq!(
            [&pod["initContainers"][0]["resources"], &pod["initContainers"][0]["securityContext"]],
            [&size, &confined]
        );
        assert_eq!(test.get("PodDisruptionBudget", "db").await?["spec"]["maxUnavailable"], 2);
        let process = test.exec(member, &["cat", "/proc/self/status"]).await?;
        assert!(process.contains("NoNewPrivs:\t1"), "{process}");
        assert!(
            process.lines().any(|line| line.starts_with("Groups:") && line.contains("4321")),
            "{process}"
        );
        assert_eq!(
            test.kubectl(&["exec", member, "-c", "scylla-manager-agent", "--", "id", "-u"]).await?,
            "1234\n"
        );
        Ok(())
    })
    .await;
}
