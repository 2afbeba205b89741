//! What the user sets reaches the Pods, ScyllaDB and the agent.

use anyhow::ensure;
use http::Method;
use serde_json::{Value, json};

use crate::harness::{self, Controller, cluster_manifest, elements, eventually, scylla_args, settings};

const MEMBER: &str = "db-dc-a-0";

fn manifest() -> Value {
    let mut manifest = cluster_manifest("db", &[("a", 1)]);
    let spec = &mut manifest["spec"];
    spec["scyllaArgs"] =
        scylla_args("--idle-poll-time-us 50 --default-log-level='info' --abort-on-seastar-bad-alloc");
    spec["imagePullSecrets"] = json!([{"name": "pull"}]);
    spec["podMetadata"] = json!({"labels": {"team": "shop"}, "annotations": {"note": "$(kept) as: text"}});
    let rack = &mut spec["datacenter"]["racks"][0];
    rack["scyllaAgentConfig"] = "scylla-agent-config".into();
    rack["storage"] =
        json!({"capacity": "0.5Gi", "storageClassName": "local", "metadata": {"labels": {"tier": "fast"}}});
    rack["placement"] = json!({"tolerations": [{"key": "dedicated", "operator": "Exists"}]});
    rack["volumes"] = json!([{"name": "extra", "emptyDir": {}}]);
    rack["volumeMounts"] = json!([{"name": "extra", "mountPath": "/extra"}]);
    rack["agentVolumeMounts"] = json!([{"name": "extra", "mountPath": "/agent-extra", "readOnly": true}]);
    manifest
}

#[tokio::test]
async fn the_spec_and_the_users_config_reach_the_member() {
    harness::shared(async |test| {
        test.set_scylla_config("\u{feff}internode_compression: none\r\nread_request_timeout_in_ms: 7000\r\n")
            .await?;
        test.set_agent_config("scylla-agent-config", "auth_token: first-secret\nprometheus: ':5091'\n")
            .await?;
        test.roll_out(&manifest()).await?;

        let pod = test.get("Pod", MEMBER).await?;
        let (metadata, spec) = (&pod["metadata"], &pod["spec"]);
        assert_eq!(
            [&metadata["labels"]["team"], &metadata["annotations"]["note"]],
            ["shop", "$(kept) as: text"]
        );
        assert_eq!(
            [&spec["imagePullSecrets"][0]["name"], &spec["tolerations"][0]["key"]],
            ["pull", "dedicated"]
        );
        assert_eq!(spec["containers"][0]["resources"]["limits"]["memory"], settings().member_memory);
        for (container, path) in elements(&spec["containers"]).iter().zip(["/extra", "/agent-extra"]) {
            assert!(
                elements(&container["volumeMounts"]).iter().any(|mount| mount["mountPath"] == path),
                "{path}"
            );
        }
        let claim = test.get("PersistentVolumeClaim", "data-db-dc-a-0").await?;
        assert_eq!(
            [&claim["metadata"]["labels"]["tier"], &claim["spec"]["resources"]["requests"]["storage"]],
            ["fast", "512Mi"]
        );

        let member = test.member(MEMBER);
        assert_eq!(
            [member.setting("internode_compression").await?, member.setting("cluster_name").await?],
            ["none", "db"]
        );
        assert_eq!(member.locations("datacenter").await?, ["dc"]);
        let flags = member.log().await?.flags();
        assert_eq!(
            [&flags["idle-poll-time-us"], &flags["default-log-level"], &flags["abort-on-seastar-bad-alloc"]],
            ["50", "info", ""]
        );
        assert_eq!(
            json!(flags["broadcast-address"]),
            test.get("Service", MEMBER).await?["spec"]["clusterIP"]
        );
        assert_eq!(test.exec(MEMBER, &["id", "-u"]).await?, "999\n");
        member.agent_accepts("first-secret").await?;
        test.pod_http(Method::GET, MEMBER, 5091, "/metrics", None).await?.text()?;
        test.stays_quiet("db", test.writes().await?.len()).await?;

        // A restart keeps the last good config.
        test.set_scylla_config("a: 1\nb: [unclosed\n").await?;
        test.kubectl(&["delete", "pod", MEMBER]).await?;
        test.says("db", "Degraded", &["InvalidConfig", "ConfigMap scylla-config", "line 2"]).await?;
        test.one_ring(&[MEMBER]).await?;
        assert_eq!(test.member(MEMBER).setting("read_request_timeout_in_ms").await?, 7000);
        Ok(())
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs a disk that passes for XFS")]
async fn a_disk_is_measured_once() {
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 1)]);
        manifest["spec"]["developerMode"] = false.into();
        test.roll_out(&manifest).await?;
        assert!(test.member(MEMBER).log().await?.0.contains("Running iotune"));
        test.restart_pod(MEMBER).await?;
        let log = test.member(MEMBER).log().await?;
        assert!(
            !log.0.contains("Running iotune") && log.flags().contains_key("io-properties-file"),
            "{}",
            log.0
        );
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_new_token_restarts_the_agent_and_not_the_database() {
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 1)]);
        manifest["spec"]["datacenter"]["racks"][0]["scyllaAgentConfig"] = "scylla-agent-config".into();
        test.set_agent_config("scylla-agent-config", "").await?;
        test.roll_out(&manifest).await?;
        assert_eq!(test.agent_token(MEMBER).await?.len(), 128);
        let lives = test.pod_lives().await?;

        test.set_agent_config("scylla-agent-config", "auth_token: users-secret\n").await?;
        let mut pokes = 0;
        eventually("the agent has the user's token", async || {
            // A change to the Pod wakes both the controller and the kubelet before their timers do.
            pokes += 1;
            test.patch("Pod", MEMBER, &json!({"metadata": {"annotations": {"poke": pokes.to_string()}}}))
                .await?;
            ensure!(test.agent_token(MEMBER).await? == "users-secret");
            Ok(())
        })
        .await?;
        assert_eq!(test.pod_lives().await?, lives);

        let log = test.controller_log(Controller::Cluster).await?;
        let told = format!("{log}{}{}", test.cluster_events().await?, test.get("ScyllaCluster", "db").await?);
        assert!(told.contains("Updated Secret db-auth-token") && !told.contains("users-secret"));
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_members_account_reaches_only_its_own_cluster() {
    harness::shared(async |test| {
        test.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;
        test.roll_out(&cluster_manifest("other", &[("a", 0)])).await?;
        let may = async |cluster: &str, verb, object| {
            let account = format!("--as=system:serviceaccount:{}:{cluster}-member", test.namespace);
            test.kubectl(&["auth", "can-i", verb, object, &account]).await.is_ok()
        };
        assert!(may("db", "patch", "service/db-dc-a-0").await);
        assert!(!may("other", "patch", "service/db-dc-a-0").await);
        for (verb, object) in
            [("list", "services"), ("get", "secret/db-auth-token"), ("get", "configmap/other-managed-config")]
        {
            assert!(!may("db", verb, object).await, "{verb} {object}");
        }
        Ok(())
    })
    .await;
}
