//! The offline dry run, as a user runs it.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::io::Write;
use std::process::{Command, Stdio};

const CLUSTER: &str = "\
apiVersion: scylla.scylladb.com/v1
kind: ScyllaCluster
metadata: {name: db}
spec:
  version: 2026.1.3
  datacenter:
    name: dc
    racks:
      - {name: a, members: 2, storage: {capacity: 1Gi}, resources: {limits: {cpu: 1, memory: 1Gi}}}
";

/// The exit status, the output and the complaint, for `new` on standard input.
fn plan(new: &str, flags: &[&str]) -> (Option<i32>, String, String) {
    // Tests run side by side.
    let folder =
        std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(std::thread::current().name().unwrap());
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("old.yaml"), CLUSTER).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_scylla-plan"));
    command
        .current_dir(folder)
        .arg("-")
        .args(flags)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(new.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (
        output.status.code(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn it_exits_like_diff() {
    let from = ["--from", "old.yaml"];
    assert_eq!(plan(CLUSTER, &from), (Some(0), "ScyllaCluster db\n\nNo changes.\n".into(), String::new()));

    let (status, output, _) =
        plan(&CLUSTER.replace("2026.1.3", "2026.1.4"), &[&from[..], &["-o", "json"]].concat());
    let step = serde_json::from_str::<serde_json::Value>(&output).unwrap()["clusters"][0]["steps"][1].take();
    let restart = serde_json::json!({"action": "restart", "subject": "db-dc-a-1", "destructive": false, "causes": ["spec.version"]});
    assert_eq!((status, step), (Some(1), restart));

    let (status, output, _) = plan(CLUSTER, &[]);
    assert!(status == Some(1) && output.starts_with("ScyllaCluster db (new)"), "{output}");

    let (status, output, _) = plan(&CLUSTER.replace("name: db", "name: renamed"), &from);
    assert!(status == Some(1) && output.contains("! 1. DELETE-CLUSTER  db"), "{output}");

    for (new, flags, expected) in [
        (
            &*CLUSTER.replace("name: dc", "name: other"),
            &from[..],
            "standard input:7: spec.datacenter.name: can't change",
        ),
        (
            &CLUSTER.replace("members: 2", "members: 1001"),
            &[],
            "standard input:9: spec.datacenter.racks[0].members: is 1001",
        ),
        (CLUSTER, &["--from", "missing.yaml"], "can't open missing.yaml"),
        ("# nothing\n", &[], "- has no ScyllaCluster"),
    ] {
        let (status, output, complaint) = plan(new, flags);
        assert!(status == Some(2) && output.is_empty() && complaint.starts_with(expected), "{complaint}");
    }
}

#[test]
fn no_control_character_of_a_manifest_reaches_the_terminal() {
    let steering = r#""x\e[2J\x9b\x7f""#;
    let in_a_value = CLUSTER.replace("spec:", &format!("spec:\n  forceRedeploymentReason: {steering}"));
    let in_a_key = CLUSTER.replace("spec:", &format!("spec:\n  {steering}: 1"));
    for (new, format) in [(&in_a_value, "text"), (&in_a_value, "json"), (&in_a_key, "text")] {
        let (_, output, complaint) = plan(new, &["--from", "old.yaml", "-o", format]);
        let said = output + &complaint;
        assert!(said.contains("[2J") && !said.contains(|c: char| c.is_control() && c != '\n'), "{said:?}");
    }
}

fn config(kind: &str, name: &str, file: &str, settings: &str) -> String {
    let part = if kind == "Secret" { "stringData" } else { "data" };
    format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}}}, {part}: {{{file}: '{settings}'}}}}")
}

#[test]
fn a_config_alone_is_an_edit_whose_settings_are_listed_without_their_secrets() {
    let settings = "{client_encryption_options: {require_client_auth: false}, ldap_bind_passwd: hunter2, num_tokens: 8, \
                    listen_address: localhost}";
    let agents =
        config("Secret", "scylla-agent-config-secret", "scylla-manager-agent.yaml", "s3: {region: hunter2}");
    let input = format!("{}\n---\n{agents}", config("ConfigMap", "scylla-config", "scylla.yaml", settings));
    let (status, output, complaint) = plan(&input, &["--from", "old.yaml"]);
    assert_eq!((status, complaint), (Some(1), String::new()));
    for line in [
        "! ConfigMap scylla-config: client_encryption_options.require_client_auth: true -> false  LOWERS SECURITY",
        "  ConfigMap scylla-config: ldap_bind_passwd: unset -> \"<hidden>\"",
        "  ConfigMap scylla-config: num_tokens: unset -> 8",
        "  Secret scylla-agent-config-secret: s3.region: unset -> \"<hidden>\"",
        "Ignored: ConfigMap scylla-config: listen_address in scylla.yaml has no effect",
    ] {
        assert!(output.contains(&format!("\n{line}")), "no {line:?} in {output}");
    }
    assert_eq!(
        ["restart ", "LOWERS", "hunter2"].map(|words| output.matches(words).count()),
        [2, 1, 0],
        "{output}"
    );
    assert!(plan(&input, &[]).2.contains("give the cluster with --from"));
}
