//! `status`: a cluster on one screen.

use std::io::{IsTerminal, Write};

use anyhow::{Result, ensure};
use scylla_api::labels;
use serde_json::Value;

use crate::connection::Connection;
use crate::flags::object_name;
use crate::kind;
use crate::object::{Object, count, items, text, time};
use crate::terminal::{say, table};
use crate::wait;

#[derive(clap::Args)]
pub struct Args {
    /// The ScyllaCluster [default: all in the namespace]
    #[arg(value_parser = object_name)]
    name: Option<String>,
    /// Keep running, and show each change
    #[arg(short, long)]
    watch: bool,
}

pub async fn run(kube: &Connection, Args { name, watch }: Args) -> Result<()> {
    let mut shown = look(kube, name.as_deref()).await?;
    if !watch {
        return Ok(say(shown)?);
    }
    redraw(&shown)?;
    loop {
        tokio::time::sleep(wait::PAUSE).await;
        let screen = match look(kube, name.as_deref()).await {
            Err(error) if wait::may_pass(&error) => format!("No answer, trying again: {error:#}"),
            outcome => outcome?,
        };
        if screen != shown {
            redraw(&screen)?;
            shown = screen;
        }
    }
}

fn redraw(screen: &str) -> std::io::Result<()> {
    let mut out = std::io::stdout();
    out.write_all(if out.is_terminal() { b"\x1b[H\x1b[2J" } else { b"---\n" })?;
    say(screen)
}

async fn look(kube: &Connection, name: Option<&str>) -> Result<String> {
    let mut screens = Vec::new();
    for cluster in kube.clusters(name).await? {
        screens.push(render(&cluster, &kube.list_of(&cluster, kind::POD).await?));
    }
    ensure!(!screens.is_empty(), "there is no ScyllaCluster in the namespace {}", kube.namespace);
    Ok(screens.join("\n\n\n"))
}

pub fn render(cluster: &Object, pods: &[Object]) -> String {
    let parts = [Some(summary(cluster)), Some(racks(cluster)), members(cluster, pods), tasks(cluster)];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

/// What the operator is doing or waiting for, and what is wrong: each with its heading.
pub fn news(cluster: &Object) -> Vec<(&'static str, String)> {
    let headings = [
        ("Paused", "Paused"),
        ("Progressing", "Working"),
        ("Degraded", "Problem"),
        ("MigrationPending", "Migration"),
    ];
    let line = |(kind, heading)| {
        let condition = cluster.condition(kind);
        (heading, format!("{}: {}", text(&condition["reason"]), text(&condition["message"])))
    };
    headings.into_iter().filter(|(kind, _)| cluster.is(kind)).map(line).collect()
}

fn summary(cluster: &Object) -> String {
    let (spec, status) = (cluster.spec(), cluster.status());
    let wanted = cluster.racks().iter().map(|rack| count(&rack["members"])).fold(0, u64::saturating_add);
    let state = match cluster.is("Available") {
        _ if cluster.is("Stopped") => "Stopped",
        true => "Available",
        false => "Not available",
    };
    let mut lines = vec![
        ("Cluster", format!("{}/{}", cluster.namespace(), cluster.name())),
        (
            "ScyllaDB",
            format!("{} in the datacenter {}", text(&spec["version"]), text(&spec["datacenter"]["name"])),
        ),
        ("State", format!("{state}, {} of {wanted} members ready", count(&status["readyMembers"]))),
    ];
    if !cluster.is_observed() {
        lines.push(("Working", "The operator has not seen the latest edit yet.".to_owned()));
    }
    if let upgrade @ Value::Object(_) = &status["upgrade"] {
        let [from, to, state] = ["fromVersion", "toVersion", "state"].map(|field| text(&upgrade[field]));
        lines.push(("Upgrade", format!("{from} to {to}, at {state}")));
    }
    lines.extend(news(cluster));
    let line = |(heading, words): &(&str, String)| {
        format!("{heading:11}{}", words.replace('\n', &format!("\n{:11}", "")))
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn racks(cluster: &Object) -> String {
    let row = |rack: &Value| {
        let (name, wanted) = (text(&rack["name"]), count(&rack["members"]));
        let status = &cluster.status()["racks"][name];
        let share = |field: &str| format!("{}/{wanted}", count(&status[field]));
        let [version, capacity] =
            [&status["version"], &rack["storage"]["capacity"]].map(|it| text(it).to_owned());
        [name.to_owned(), share("readyMembers"), share("updatedMembers"), version, capacity]
    };
    table(["RACK", "READY", "UPDATED", "VERSION", "STORAGE"], cluster.racks().iter().map(row))
}

fn members(cluster: &Object, pods: &[Object]) -> Option<String> {
    let mut members = items(&cluster.status()["memberStatuses"]).to_vec();
    if members.is_empty() {
        // The Go operator lists none.
        let from_pod = |pod: &Object| {
            let state = if pod.is_ready() { "Ready" } else { "Unready" };
            Some(serde_json::json!({"name": pod.name(), "rack": pod.label(labels::RACK)?, "state": state}))
        };
        members.extend(pods.iter().filter_map(from_pod));
    }
    let row = |member: &Value| {
        let pod = pods.iter().find(|pod| member["name"] == pod.name()).map_or(&Value::Null, |pod| &pod.json);
        let containers = items(&pod["status"]["containerStatuses"]);
        let restarts = containers.iter().map(|it| count(&it["restartCount"])).fold(0, u64::saturating_add);
        let [name, rack, state, order, host] =
            ["name", "rack", "state", "order", "hostId"].map(|field| text(&member[field]).to_owned());
        [name, rack, state, order, restarts.to_string(), text(&pod["spec"]["nodeName"]).to_owned(), host]
    };
    let header = ["MEMBER", "RACK", "STATE", "STEP", "RESTARTS", "NODE", "HOST ID"];
    (!members.is_empty()).then(|| table(header, members.iter().map(row)))
}

fn tasks(cluster: &Object) -> Option<String> {
    let mut rows = Vec::new();
    for (kind, list) in [("backup", "backups"), ("repair", "repairs")] {
        for name in items(&cluster.spec()[list]).iter().map(|task| text(&task["name"])) {
            let task = items(&cluster.status()[list])
                .iter()
                .find(|task| task["name"] == name)
                .unwrap_or(&Value::Null);
            let shown = |field: &str| time(&task[field]).map(|at| at.strftime("%F %R UTC").to_string());
            let trouble = match task["error"].as_str() {
                Some(error) => error,
                None if task["id"].is_null() => "not in Manager yet",
                None if time(&task["lastFailure"]) > time(&task["lastSuccess"]) => {
                    text(&task["lastFailureCause"])
                }
                None => "",
            };
            let (last, next) =
                (shown("lastSuccess").unwrap_or("never".into()), shown("nextRun").unwrap_or_default());
            rows.push([name.to_owned(), kind.to_owned(), last, next, trouble.replace('\n', " ")]);
        }
    }
    (!rows.is_empty()).then(|| table(["TASK", "TYPE", "LAST SUCCESS", "NEXT RUN", "PROBLEM"], rows))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_screen_has_the_step_what_it_waits_for_and_the_backups() {
        let waiting = "Member db-dc-a-1 is leaving.\nIts peers are streaming.";
        let json = json!({
            "metadata": {"name": "db", "namespace": "shop", "generation": 2},
            "spec": {
                "version": "2026.1.3", "backups": [{"name": "daily"}], "repairs": [{"name": "weekly"}],
                "datacenter": {"name": "dc", "racks": [{"name": "a", "members": 1, "storage": {"capacity": "1Gi"}}]},
            },
            "status": {
                "observedGeneration": 2, "readyMembers": 1,
                "conditions": [
                    {"type": "Progressing", "status": "True", "reason": "MemberDecommissioning", "message": waiting},
                    {"type": "Degraded", "status": "False", "reason": "AsExpected"},
                ],
                "racks": {"a": {"readyMembers": 1, "updatedMembers": 1, "version": "2026.1.3"}},
                "memberStatuses": [{"name": "db-dc-a-1", "rack": "a", "state": "Leaving", "order": "Decommission", "hostId": "h"}],
                "backups": [{
                    "name": "daily", "id": "1", "lastSuccess": "2026-01-01T03:00:09Z", "nextRun": "2026-01-03T03:00:00Z",
                    "lastFailure": "2026-01-02T03:00:00Z", "lastFailureCause": "no space",
                }],
            },
        });
        let pod = json!({
            "metadata": {"name": "db-dc-a-1"}, "spec": {"nodeName": "n1"},
            "status": {"containerStatuses": [{"restartCount": 2}, {"restartCount": 1}]},
        });
        let screen = render(&Object { kind: kind::CLUSTER, json }, &[Object { kind: kind::POD, json: pod }]);
        let expected = "\
Cluster    shop/db
ScyllaDB   2026.1.3 in the datacenter dc
State      Not available, 1 of 1 members ready
Working    MemberDecommissioning: Member db-dc-a-1 is leaving.
           Its peers are streaming.

RACK   READY   UPDATED   VERSION    STORAGE
a      1/1     1/1       2026.1.3   1Gi

MEMBER      RACK   STATE     STEP           RESTARTS   NODE   HOST ID
db-dc-a-1   a      Leaving   Decommission   3          n1     h

TASK     TYPE     LAST SUCCESS           NEXT RUN               PROBLEM
daily    backup   2026-01-01 03:00 UTC   2026-01-03 03:00 UTC   no space
weekly   repair   never                  -                      not in Manager yet";
        assert_eq!(screen, expected);
    }
}
