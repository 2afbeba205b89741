//! `status`: a cluster on one screen.

use std::io::{IsTerminal, Write};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use operator_runtime::Selector;
use scylla_api::{labels, names};
use serde_json::Value;

use crate::connection::Connection;
use crate::flags::object_name;
use crate::kind;
use crate::object::{Object, count, items, text, time};
use crate::terminal::{age, progress_bar, say, table};
use crate::wait::{self, Progress};

#[derive(clap::Args)]
pub struct Args {
    /// The ScyllaCluster [default: all in the namespace]
    #[arg(value_parser = object_name)]
    name: Option<String>,
    /// Show the clusters of all namespaces
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
    /// Keep running, and show each change
    #[arg(short, long)]
    watch: bool,
    /// Show each change until every cluster is Ready
    #[arg(long, conflicts_with = "watch")]
    wait: bool,
}

pub async fn run(kube: &Connection, args: Args) -> Result<()> {
    let mut shown = look(kube, &args).await?;
    if !args.watch && !args.wait {
        return Ok(say(shown.text)?);
    }
    redraw(&shown.text)?;
    while !(args.wait && shown.is_ready) {
        tokio::time::sleep(wait::PAUSE).await;
        let screen = match look(kube, &args).await {
            Err(error) if wait::may_pass(&error) => {
                let text = format!("No answer, trying again: {error:#}");
                Screen { without_ages: text.clone(), text, is_ready: false }
            }
            outcome => outcome?,
        };
        // A log keeps every screen, so there a growing age is no reason for another.
        let is_live = std::io::stdout().is_terminal();
        if screen.without_ages != shown.without_ages || (is_live && screen.text != shown.text) {
            redraw(&screen.text)?;
        }
        shown = screen;
    }
    Ok(())
}

struct Screen {
    text: String,
    without_ages: String,
    /// Whether all its clusters are Ready.
    is_ready: bool,
}

fn redraw(screen: &str) -> std::io::Result<()> {
    let mut out = std::io::stdout();
    out.write_all(if out.is_terminal() { b"\x1b[H\x1b[2J" } else { b"---\n" })?;
    say(screen)
}

async fn look(kube: &Connection, args: &Args) -> Result<Screen> {
    let (clusters, place) = match args.all_namespaces {
        true => (kube.list(kind::CLUSTER, "", &Selector::default()).await?, "any namespace".to_owned()),
        false => (kube.clusters(args.name.as_deref()).await?, format!("the namespace {}", kube.namespace)),
    };
    ensure!(!clusters.is_empty(), "there is no ScyllaCluster in {place}");
    let (now, mut screens, mut without_ages) = (kube.now().await?, Vec::new(), String::new());
    for cluster in &clusters {
        let pods = kube.list_of(cluster, kind::POD).await?;
        screens.push(render(cluster, &pods, now));
        without_ages += &render(cluster, &pods, Timestamp::UNIX_EPOCH);
    }
    Ok(Screen { text: screens.join("\n\n\n"), without_ages, is_ready: clusters.iter().all(is_ready) })
}

/// Whether its latest spec is rolled out.
pub fn is_ready(cluster: &Object) -> bool {
    cluster.is_observed() && cluster.is("Ready")
}

/// Follows a cluster until it is Ready.
pub async fn await_ready(kube: &Connection, name: &str) -> Result<()> {
    wait::follow(async || {
        let cluster = kube.get(kind::CLUSTER, name).await?;
        let waiting =
            format!("Waiting for {cluster} to be Ready. {}", text(&cluster.condition("Ready")["message"]));
        Ok(if is_ready(&cluster) { Progress::Done(()) } else { Progress::Going(waiting) })
    })
    .await
}

/// The [`news`], a line for each.
pub fn all_news(cluster: &Object) -> String {
    Vec::from_iter(news(cluster).into_iter().map(|(_, words)| words)).join("\n")
}

pub fn render(cluster: &Object, pods: &[Object], now: Timestamp) -> String {
    let parts =
        [Some(summary(cluster, now)), Some(racks(cluster)), members(cluster, pods, now), tasks(cluster)];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

/// What the operator is doing or waiting for, and what is wrong: each with its heading.
pub fn news(cluster: &Object) -> Vec<(&'static str, String)> {
    let headings = [
        ("Paused", "Paused"),
        ("Progressing", "Working"),
        ("Degraded", "Problem"),
        ("MigrationPending", "Migration"),
        ("SettingsIgnored", "Ignored"),
    ];
    let line = |(kind, heading)| {
        let condition = cluster.condition(kind);
        (heading, format!("{}: {}", text(&condition["reason"]), text(&condition["message"])))
    };
    headings.into_iter().filter(|(kind, _)| cluster.is(kind)).map(line).collect()
}

fn summary(cluster: &Object, now: Timestamp) -> String {
    let (spec, status) = (cluster.spec(), cluster.status());
    let wanted = cluster.racks().iter().map(|rack| cluster.members_of(rack)).fold(0, u64::saturating_add);
    // The Go operator tells no state.
    let state = status["state"].as_str().unwrap_or(if cluster.is("Available") {
        "Available"
    } else {
        "Not available"
    });
    let since =
        |kind: &str| time(&cluster.condition(kind)["lastTransitionTime"]).filter(|at| at.as_second() > 0);
    let lasted = since("Ready").map(|at| {
        format!(", {} for {}", if cluster.is("Ready") { "rolled out" } else { "not Ready" }, age(at, now))
    });
    let (running, asked) =
        (text(&status["version"]), text(&spec["version"]).split('@').next().unwrap_or_default());
    let version = match running {
        "" => asked.to_owned(),
        _ if running == asked => running.to_owned(),
        _ => format!("{running} (the spec asks for {asked})"),
    };
    let port = if spec["security"]["clientEncryption"] == "Required" { "9142, with TLS" } else { "9042" };
    let mut lines = vec![
        ("Cluster", format!("{}/{}", cluster.namespace(), cluster.name())),
        ("ScyllaDB", format!("{version} in the datacenter {}", text(&spec["datacenter"]["name"]))),
        ("Connect", format!("{}.{}.svc:{port}", names::client_service(cluster.name()), cluster.namespace())),
        (
            "State",
            format!(
                "{state}, {} of {wanted} members ready{}",
                count(&status["readyMembers"]),
                lasted.unwrap_or_default()
            ),
        ),
    ];
    if cluster.is("Serving") {
        // Ready implies it.
        lines.extend((!cluster.is("Ready")).then(|| ("Serving", "Yes".to_owned())));
    } else if let Some(at) = since("Serving") {
        let serving = cluster.condition("Serving");
        let answer = if serving["status"] == "False" { "No" } else { "Unknown" };
        lines.push(("Serving", format!("{answer}, for {}. {}", age(at, now), text(&serving["message"]))));
    }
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
        let (name, wanted) = (text(&rack["name"]), cluster.members_of(rack));
        let status = &cluster.status()["racks"][name];
        let share = |field: &str| format!("{}/{wanted}", count(&status[field]));
        let [version, capacity] =
            [&status["version"], &rack["storage"]["capacity"]].map(|it| text(it).to_owned());
        [name.to_owned(), share("readyMembers"), share("updatedMembers"), version, capacity]
    };
    table(["RACK", "READY", "UPDATED", "VERSION", "STORAGE"], cluster.racks().iter().map(row))
}

fn members(cluster: &Object, pods: &[Object], now: Timestamp) -> Option<String> {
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
        let step = [
            Some(order),
            time(&member["orderTime"]).map(|at| age(at, now)),
            member["progressPercent"].as_u64().map(progress_bar),
            member["tabletsLeft"].as_u64().map(|left| format!("({left} tablets left)")),
        ];
        let step = Vec::from_iter(step.into_iter().flatten()).join(" ");
        let disk =
            member["diskUsedPercent"].as_u64().map(|percent| format!("{percent}%")).unwrap_or_default();
        [name, rack, state, step, disk, restarts.to_string(), text(&pod["spec"]["nodeName"]).to_owned(), host]
    };
    let header = ["MEMBER", "RACK", "STATE", "STEP", "DISK", "RESTARTS", "NODE", "HOST ID"];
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
                "observedGeneration": 2, "readyMembers": 1, "state": "NotServing", "version": "2025.4.0",
                "conditions": [
                    {"type": "Ready", "status": "False", "lastTransitionTime": "2026-01-02T09:00:00Z"},
                    {"type": "Serving", "status": "False", "message": "Down: a.", "lastTransitionTime": "2026-01-02T11:59:20Z"},
                    {"type": "Progressing", "status": "True", "reason": "MemberDecommissioning", "message": waiting},
                    {"type": "Degraded", "status": "False", "reason": "AsExpected"},
                ],
                "racks": {"a": {"readyMembers": 1, "updatedMembers": 1, "version": "2026.1.3"}},
                "memberStatuses": [{"name": "db-dc-a-1", "rack": "a", "state": "Leaving", "order": "Decommission", "hostId": "h",
                    "orderTime": "2026-01-02T11:48:00Z", "progressPercent": 42, "tabletsLeft": 7, "diskUsedPercent": 61}],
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
        let screen = render(
            &Object { kind: kind::CLUSTER, json },
            &[Object { kind: kind::POD, json: pod }],
            "2026-01-02T12:00:00Z".parse().unwrap(),
        );
        let expected = "\
Cluster    shop/db
ScyllaDB   2025.4.0 (the spec asks for 2026.1.3) in the datacenter dc
Connect    db-client.shop.svc:9042
State      NotServing, 1 of 1 members ready, not Ready for 3h
Serving    No, for 40s. Down: a.
Working    MemberDecommissioning: Member db-dc-a-1 is leaving.
           Its peers are streaming.

RACK   READY   UPDATED   VERSION    STORAGE
a      1/1     1/1       2026.1.3   1Gi

MEMBER      RACK   STATE     STEP                                                 DISK   RESTARTS   NODE   HOST ID
db-dc-a-1   a      Leaving   Decommission 12m [####......] 42% (7 tablets left)   61%    3          n1     h

TASK     TYPE     LAST SUCCESS           NEXT RUN               PROBLEM
daily    backup   2026-01-01 03:00 UTC   2026-01-03 03:00 UTC   no space
weekly   repair   never                  -                      not in Manager yet";
        assert_eq!(screen, expected);
    }

    #[test]
    fn the_summary_names_a_port_that_is_open_and_says_that_an_unready_cluster_serves() {
        let json = json!({
            "metadata": {"name": "db", "namespace": "shop"},
            "spec": {"security": {"clientEncryption": "Required"}},
            "status": {"conditions": [{"type": "Serving", "status": "True"}]},
        });
        let summary = summary(&Object { kind: kind::CLUSTER, json }, Timestamp::UNIX_EPOCH);
        assert!(summary.contains("Connect    db-client.shop.svc:9142, with TLS\n"), "{summary}");
        assert!(summary.contains("Serving    Yes"), "{summary}");
    }
}
