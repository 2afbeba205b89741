//! The agents' token and the database's credentials reach Manager, and nothing else.

use std::time::SystemTime;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{MEMBER, UPDATE_REGISTRATION, idle_backup, managed};
use crate::harness::{self, Api, Controller, eventually};
use crate::ring::text;

async fn set_secret(test: &Api, name: &str, data: Value) -> Result<()> {
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
    test.apply(&secret).await.map(drop)
}

/// Waits until the agent and Manager have one token that `is_wanted`, and gives it.
async fn one_token(test: &Api, is_wanted: impl Fn(&str) -> bool) -> Result<String> {
    eventually("the agent and Manager have the same token", async || {
        // A change to the Pod has the kubelet refresh its Secrets at once.
        let poke = json!({"metadata": {"annotations": {"poke": format!("{:?}", SystemTime::now())}}});
        test.patch("Pod", MEMBER, &poke).await?;
        let token = test.agent_token(MEMBER).await?;
        ensure!(is_wanted(&token), "the agent has another token");
        ensure!(test.manager("db").entry().await?["auth_token"] == token, "Manager has another token");
        Ok(token)
    })
    .await
}

async fn nothing_tells(test: &Api, secrets: &[&str]) -> Result<()> {
    let log = test.controller_log(Controller::Manager).await?;
    let told = format!("{log}{}{}", test.cluster_events().await?, test.get("ScyllaCluster", "db").await?);
    ensure!(log.contains(&test.namespace), "the log says nothing of this cluster");
    ensure!(
        !secrets.iter().any(|secret| told.contains(secret)),
        "a secret is in the log, an event or the status"
    );
    Ok(())
}

#[tokio::test]
async fn a_deleted_or_replaced_token_ends_the_same_in_the_agent_and_manager() {
    harness::shared(async |test| {
        let manager = test.manager("db");
        let mut manifest = managed("db", &[idle_backup("daily")], &[]);
        manifest["spec"]["datacenter"]["racks"][0]["scyllaAgentConfig"] = "agent-config".into();
        test.set_agent_config("agent-config", "").await?;
        test.apply(&manifest).await?;
        let ids = test.scheduled("db").await?;
        let first = test.agent_token(MEMBER).await?;

        test.delete("Secret", "db-auth-token").await?;
        let second = one_token(test, |token| token != first).await?;
        assert_eq!(test.scheduled("db").await?, ids);
        manager.stays_quiet().await?;

        test.set_agent_config("agent-config", "auth_token: users-own\n").await?;
        one_token(test, |token| token == "users-own").await?;
        assert_eq!(test.scheduled("db").await?, ids);
        manager.stays_quiet().await?;

        // Manager refuses a token until the agent has it, so only the updates that it took count.
        let calls = manager.calls().await?;
        let taken: Vec<_> = calls.iter().filter(|call| call.took_effect).map(|call| &call.method).collect();
        assert_eq!(taken, ["POST", "POST", "PUT", "PUT"]);
        nothing_tells(test, &[&first, &second, "users-own"]).await
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs a Manager that shows the passwords that it has")]
async fn credentials_follow_their_secret_and_without_it_are_those_of_managers_own_role() {
    harness::shared(async |test| {
        let manager = test.manager("db");
        let has = async |wanted: [&str; 4]| {
            eventually("Manager has the credentials", async || {
                let entry = manager.state().await?["clusters"][0].clone();
                let keys =
                    ["username", "password", "alternator_access_key_id", "alternator_secret_access_key"];
                let found = keys.map(|key| text(&entry[key]));
                ensure!(found == wanted, "{found:?}");
                Ok(())
            })
            .await
        };
        let plain = managed("db", &[idle_backup("daily")], &[]);
        let mut manifest = plain.clone();
        manifest["spec"]["managerCredentialsSecret"] = "login".into();
        test.apply(&manifest).await?;
        test.complains("db", "CredentialsUnusable", "login").await?;

        let mut login = json!({"username": "backup", "password": "first-password"});
        set_secret(test, "login", login.clone()).await?;
        has(["backup", "first-password", "", ""]).await?;
        let ids = test.scheduled("db").await?;

        let before = manager.writes().await?.len();
        login["password"] = "second-password".into();
        login["alternatorAccessKeyId"] = "key-id".into();
        login["alternatorSecretAccessKey"] = "alternator-secret".into();
        set_secret(test, "login", login).await?;
        let both = ["backup", "second-password", "key-id", "alternator-secret"];
        has(both).await?;
        manager.settles_on(before, &[UPDATE_REGISTRATION]).await?;

        test.apply(&plain).await?;
        let own = async || test.login_in("db-manager-login").await;
        let [role, password] = eventually("Manager has a role of its own", own).await?;
        has([&role, &password, "key-id", "alternator-secret"]).await?;
        assert_eq!(test.scheduled("db").await?, ids);
        manager.stays_quiet().await?;
        nothing_tells(test, &["first-password", "second-password", "alternator-secret", &password]).await
    })
    .await;
}
