//! What the user sets reaches the Pods, ScyllaDB and the agent.

use anyhow::{Result, ensure};
use http::Method;
use serde_json::{Value, json};

use crate::harness::{self, Api, Controller, cluster_manifest, elements, eventually, settings};
use crate::ring::text;

const MEMBER: &str = "db-dc-a-0";

async fn agent_state(test: &Api) -> Result<Value> {
    test.pod_http(Method::GET, MEMBER, 7778, "/state", None).await?.json()
}

async fn set_agent_config(test: &Api, file: &str) -> Result<Value> {
    let data = json!({"scylla-manager-agent.yaml": file});
    test.apply(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "scylla-agent-config"}, "stringData": data}),
    )
    .await
}

fn manifest() -> Value {
    let mut manifest = cluster_manifest("db", &[("a", 1)]);
    let spec = &mut manifest["spec"];
    spec["developerMode"] = false.into();
    spec["scyllaArgs"] =
        "--idle-poll-time-us 50 --default-log-level='info' --abort-on-seastar-bad-alloc".into();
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
        test.set_scylla_config("\u{feff}internode_compression: none\r\nread_request_timeout_in_ms: 7\r\n")
            .await?;
        set_agent_config(test, "auth_token: first-secret\nprometheus: ':5091'\n").await?;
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

        let node: Value = test.stand_in(MEMBER).get("/state").await?;
        let (config, flags) = (&node["config"], &node["flags"]);
        assert_eq!(
            [&config["internode_compression"], &config["cluster_name"], &node["dc"]],
            ["none", "db", "dc"]
        );
        assert_eq!([&flags["idle-poll-time-us"], &flags["default-log-level"]], ["50", "info"]);
        assert!(elements(&node["args"]).contains(&json!("--abort-on-seastar-bad-alloc")), "{}", node["args"]);
        assert_eq!(flags["broadcast-address"], test.get("Service", MEMBER).await?["spec"]["clusterIP"]);
        assert_eq!((&node["uid"], &node["iotune_ran"]), (&json!(0), &json!(true)));
        let agent = agent_state(test).await?;
        assert_eq!(
            [&agent["config"]["auth_token"], &agent["config"]["prometheus"]],
            ["first-secret", ":5091"]
        );
        test.stays_quiet("db", test.writes().await?.len()).await?;

        // A restart keeps the last good config, and measures the disk no second time.
        test.set_scylla_config("a: 1\nb: [unclosed\n").await?;
        test.kubectl(&["delete", "pod", MEMBER]).await?;
        test.says("db", "Degraded", &["InvalidConfig", "ConfigMap scylla-config", "line 2"]).await?;
        test.one_ring(&[MEMBER]).await?;
        let node: Value = test.stand_in(MEMBER).get("/state").await?;
        assert_eq!(
            (text(&node["config"]["internode_compression"]), &node["iotune_ran"]),
            ("none", &json!(false))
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
        test.roll_out(&manifest).await?;
        assert_eq!(text(&agent_state(test).await?["config"]["auth_token"]).len(), 128);
        let lives = test.pod_lives().await?;

        set_agent_config(test, "auth_token: users-secret\n").await?;
        let mut pokes = 0;
        eventually("the agent has the user's token", async || {
            // A change to the Pod wakes both the controller and the kubelet before their timers do.
            pokes += 1;
            test.patch("Pod", MEMBER, &json!({"metadata": {"annotations": {"poke": pokes.to_string()}}}))
                .await?;
            ensure!(agent_state(test).await?["config"]["auth_token"] == "users-secret");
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
