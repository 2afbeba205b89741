//! The plugin's everyday commands.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::harness::{self, Api, cluster_manifest, condition, elements, eventually, settings};
use crate::plugin;
use crate::ring::{some_rows, text};

const MEMBERS: [&str; 3] = ["db-dc-a-0", "db-dc-a-1", "db-dc-b-0"];

fn with_tasks(racks: &[(&str, i32)], bucket: &str) -> Value {
    let mut manifest = cluster_manifest("db", racks);
    manifest["metadata"] = json!({"name": "db"});
    // Half a day away, so that only the test starts them.
    let hour = (jiff::Timestamp::now().as_second() / 3600 + 12) % 24;
    manifest["spec"]["backups"] =
        json!([{"name": "daily", "cron": format!("0 {hour} * * *"), "location": [bucket]}]);
    manifest["spec"]["repairs"] = json!([{"name": "weekly", "cron": format!("0 {hour} * * SAT")}]);
    manifest
}

async fn has_tasks(test: &Api) -> Result<()> {
    eventually("the tasks are in Manager", async || {
        let status = test.get("ScyllaCluster", "db").await?["status"].take();
        ensure!(
            status["backups"][0]["id"].is_string() && status["repairs"][0]["id"].is_string(),
            "{status:#}"
        );
        Ok(())
    })
    .await
}

async fn run(program: &str, folder: &Path, arguments: &[&str]) -> Result<String> {
    let (succeeded, output) =
        plugin::outcome(plugin::command(program, folder)?.args(arguments).spawn()?).await?;
    ensure!(succeeded, "{program} {arguments:?} failed: {output}");
    Ok(output)
}

/// What kubectl's own completion offers, with the plugin installed as the manual says.
async fn completions(test: &Api, line: &str) -> Result<Vec<String>> {
    let folder = tempfile::tempdir()?;
    for name in ["kubectl-scylla", "kubectl_complete-scylla"] {
        std::os::unix::fs::symlink(plugin::binary()?, folder.path().join(name))?;
    }
    let line = format!("__complete scylla {}", line.replace("NS", &test.namespace));
    let output = run("kubectl", folder.path(), &line.split(' ').collect::<Vec<_>>()).await?;
    Ok(output.lines().take_while(|line| !line.starts_with(':')).map(str::to_owned).collect())
}

#[tokio::test]
async fn members_are_shown_paused_restarted_and_replaced() {
    harness::shared(async |test| {
        test.roll_out(&with_tasks(&[("a", 2), ("b", 1)], "s3:backups")).await?;
        let hosts = test.one_ring(&MEMBERS).await?;
        test.member(MEMBERS[0]).write_rows(&some_rows()).await?;
        has_tasks(test).await?;
        test.scylla("run db daily --wait").await?;
        let screen = eventually("the screen has the backup", async || {
            let screen = test.scylla("status").await?;
            ensure!(
                screen.lines().any(|line| line.starts_with("daily") && line.matches("UTC").count() == 2),
                "{screen}"
            );
            Ok(screen)
        })
        .await?;
        assert!(
            screen.contains("Ready, 3 of 3") && hosts.iter().all(|host| screen.contains(host)),
            "{screen}"
        );
        test.scylla_refuses("status other", &["there is no ScyllaCluster other"]).await?;
        test.scylla_refuses("status db --as nobody", &["forbidden"]).await?;

        assert_eq!(completions(test, "res").await?, ["restart", "resume", "restore"]);
        assert_eq!(completions(test, "status --wat").await?, ["--watch"]);
        assert_eq!(completions(test, "restart -n NS ").await?, ["db"]);
        assert_eq!(completions(test, "restart --namespace=NS db --rack ").await?, ["a", "b"]);
        assert_eq!(completions(test, "replace -n NS db-dc-a").await?, MEMBERS[..2]);
        assert_eq!(completions(test, "maintenance db-dc-a-0 o").await?, ["on", "off"]);
        assert!(test.scylla("completion bash").await?.contains("must-gather"));

        let mut watch = test.start_scylla("status db --watch")?;
        watch.prints("3 of 3").await?;
        test.scylla("maintenance db-dc-b-0 on").await?;
        watch.prints("MemberInMaintenance").await?;
        watch.prints("Maintenance").await?;
        test.scylla_refuses("maintenance db-client on", &["not a member"]).await?;
        test.scylla("maintenance db-dc-b-0 off").await?;
        watch.prints("Ready, 3 of 3").await?;
        drop(watch);

        let lives = test.pod_lives().await?;
        let template =
            async || anyhow::Ok(test.get("StatefulSet", "db-dc-b").await?["spec"]["template"].take());
        let before = template().await?;
        test.scylla_refuses("restart db", &["no terminal", "--yes"]).await?;
        test.scylla_refuses("restart db --rack c --yes", &["no rack \"c\"", "a, b"]).await?;
        assert!(!test.scylla_answering("restart db", "n").await?);
        assert_eq!(template().await?, before);

        test.scylla("pause db").await?;
        test.says("db", "Paused", &[]).await?;
        assert!(test.scylla_answering("restart db --rack b", "y").await?);
        assert!(test.scylla("status db").await?.contains("\nPaused "));
        assert_eq!(test.pod_lives().await?, lives);
        test.scylla("resume db").await?;
        let after_one = eventually("rack b has restarted", async || {
            let now = test.pod_lives().await?;
            ensure!(now.len() == 3 && now[2][0] != lives[2][0], "{now:?}");
            Ok(now)
        })
        .await?;
        test.one_ring(&MEMBERS).await?;
        assert_ne!(condition(&test.rolled_out("db").await?, "Paused")["status"], "True");
        assert_eq!(test.pod_lives().await?[..2], lives[..2]);

        let progress = test.scylla("restart db --yes --wait").await?;
        assert!(
            progress.contains("1 of 3 restarted") && progress.ends_with("The restart is done.\n"),
            "{progress}"
        );
        assert!(test.pod_lives().await?.iter().zip(after_one).all(|(now, before)| now[0] != before[0]));
        assert_eq!(test.one_ring(&MEMBERS).await?, hosts);

        test.scylla_refuses("replace db-dc-a-1", &["data-db-dc-a-1", &hosts[1], "--yes"]).await?;
        assert!(test.get("Service", MEMBERS[1]).await?["metadata"]["labels"]["scylla/replace"].is_null());
        let progress = test.scylla("replace db-dc-a-1 --yes --wait").await?;
        let now = test.one_ring(&MEMBERS).await?;
        assert!(
            now[1] != hosts[1] && progress.contains(&format!("is now the host {}", now[1])),
            "{progress}"
        );
        test.has_rows(MEMBERS[1], &some_rows()).await
    })
    .await;
}

#[tokio::test]
#[cfg_attr(feature = "real", ignore = "needs runs that fail")]
async fn a_task_is_run_and_its_snapshot_is_listed() {
    harness::shared(async |test| {
        let (manager, bucket) = (test.manager("db"), format!("s3:{}", test.namespace));
        test.roll_out(&with_tasks(&[("a", 1)], &bucket)).await?;
        test.member(MEMBERS[0]).write_rows(&some_rows()).await?;
        has_tasks(test).await?;
        assert!(test.scylla("backups db").await?.contains("No snapshot"));
        test.scylla_refuses("run db hourly", &["backup/daily", "repair/weekly"]).await?;
        test.scylla_refuses("run db daily --manager-service default/absent", &["Manager at default/absent"])
            .await?;
        test.scylla("run db repair/weekly --wait").await?;
        let done = test.scylla("run db daily --wait").await?;
        let tag = text(&elements(&manager.state().await?["snapshots"])[0]["snapshot_tag"]).to_owned();
        let listed: Value = serde_json::from_str(&test.scylla("backups db -o json").await?)?;
        assert_eq!(json!([listed[0]["snapshot"], listed[0]["task"], listed[1]]), json!([tag, "daily", null]));
        assert!(done.contains(&tag) && test.scylla("backups db").await?.contains(&tag), "{done}");
        manager.set_faults(json!({"fail_runs": "no space left", "only_task": "weekly"})).await?;
        test.scylla_refuses("run db weekly --wait", &["no space left"]).await?;

        Ok(())
    })
    .await;
}

#[tokio::test]
async fn must_gather_has_the_evidence_and_none_of_the_secrets() {
    harness::shared(async |test| {
        test.set_agent_config("scylla-agent-config-secret", "azure: {key: hush-bucket}").await?;
        let login = ["--from-literal=username=admin", "--from-literal=password=hush-login"];
        test.kubectl(&[&["create", "secret", "generic", "login"][..], &login].concat()).await?;
        test.set_scylla_config("ldap_bind_passwd: hush-ldap\nread_request_timeout_in_ms: 4321\n").await?;
        let mut manifest = with_tasks(&[("a", 1)], "s3:backups");
        manifest["spec"]["managerCredentialsSecret"] = "login".into();
        manifest["spec"]["podMetadata"] =
            json!({"annotations": {"example.com/api-token": "hush-annotation"}});
        test.kubectl_with_input(&["apply", "--filename=-"], &manifest.to_string()).await?;
        let host = test.one_ring(&MEMBERS[..1]).await?.remove(0);
        has_tasks(test).await?;
        let token = text(&test.manager("db").entry().await?["auth_token"]).to_owned();
        let leak = format!("echo leaked {token} hush-bucket hush-login hush-ldap >/proc/1/fd/1");
        test.kubectl(&["exec", MEMBERS[0], "-c", "scylla", "--", "sh", "-c", &leak]).await?;
        eventually("the log has the leak", async || {
            ensure!(test.pod_log(MEMBERS[0], "scylla", false).await?.contains(&token), "not yet");
            Ok(())
        })
        .await?;

        let folder = tempfile::tempdir()?;
        let archive = folder.path().join("evidence.tar.gz").display().to_string();
        test.scylla(&format!("must-gather db -o {archive}")).await?;
        test.scylla_refuses(&format!("must-gather db -o {archive}"), &["--output", "exists"]).await?;
        let everything = run("tar", folder.path(), &["-xzOf", &archive]).await?;
        let secrets = test.list("Secret", "").await?;
        let encoded = secrets
            .iter()
            .filter_map(|secret| secret["data"].as_object())
            .flat_map(|data| data.values().map(text));
        for secret in encoded.chain(["hush", "PRIVATE KEY", &token]).filter(|secret| !secret.is_empty()) {
            assert_eq!(everything.lines().find(|line| line.contains(secret)), None);
        }
        for (file, words) in [
            ("pods/db-dc-a-0/scylla.log", "leaked <redacted> <redacted> <redacted> <redacted>"),
            ("pods/db-dc-a-0/ring.json", &host),
            ("secrets/db-auth-token.yaml", "auth-token.yaml: <redacted>"),
            ("scyllaclusters/db.yaml", "last-applied-configuration: <redacted>"),
            ("scyllaclusters/db/status.txt", "db-dc-a-0"),
            ("scyllaclusters/db/manager-tasks.yaml", "daily"),
        ] {
            let path = format!("must-gather/{}/{file}", test.namespace);
            let content = run("tar", folder.path(), &["-xzOf", &archive, &path]).await?;
            assert!(content.contains(words), "{file}: {content}");
        }
        assert!(
            everything.contains("read_request_timeout_in_ms: 4321") && everything.contains("RingFounding")
        );
        let files = run("tar", folder.path(), &["-tzf", &archive]).await?;
        let operator = format!("/{}/pods/", settings().operator_namespace);
        for part in [&operator, "/cluster-controller.log", "/_cluster/persistentvolumes/", "/_cluster/nodes/"]
        {
            assert!(files.contains(part), "no {part} in {files}");
        }
        Ok(())
    })
    .await;
}
