//! The same questions for whichever ScyllaDB the run has, on every route that the operator calls.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::harness::{self, Api, Member, cluster_manifest, elements, eventually};
use crate::ring::{some_rows, text};

const MEMBERS: [&str; 2] = ["db-dc-a-0", "db-dc-a-1"];
const STRANGER: &str = "00000000-0000-4000-8000-000000000001";

/// Lists come in no order.
fn sorted(mut answer: Value) -> Value {
    answer.as_array_mut().into_iter().for_each(|list| list.sort_by_key(Value::to_string));
    answer
}

async fn answers(member: &Member<'_>, cases: &[(&str, Value)]) -> Result<()> {
    let mut wrong = Vec::new();
    for (request, expected) in cases {
        let (method, path) = request.split_once(' ').unwrap_or(("GET", request));
        let answer = member.call(method, path).await.map(sorted).map_err(|error| format!("{error:#}"));
        let is_right = match (&answer, &expected["refused"]) {
            (Ok(answer), _) => *answer == sorted(expected.clone()),
            (Err(error), Value::Array(words)) => words.iter().all(|word| error.contains(text(word))),
            (Err(_), _) => false,
        };
        wrong.extend((!is_right).then(|| format!("{request} gave {answer:?}, not {expected}")));
    }
    ensure!(wrong.is_empty(), "{}", wrong.join("\n"));
    Ok(())
}

fn refused(status: u16, words: &str) -> Value {
    json!({"refused": [format!("HTTP {status}"), words]})
}

async fn reads(test: &Api, hosts: &[String]) -> Result<()> {
    let (first, mut addresses) = (test.member(MEMBERS[0]), Vec::new());
    for member in MEMBERS {
        addresses.push(test.get("Service", member).await?["spec"]["clusterIP"].take());
    }
    let entries =
        Value::from_iter(addresses.iter().zip(hosts).map(|(key, value)| json!({"key": key, "value": value})));
    let replicated = [
        "audit",
        "system_auth",
        "system_distributed",
        "system_distributed_everywhere",
        "system_replicated_keys",
        "system_traces",
        "test",
    ];
    answers(
        &first,
        &[
            (
                "/storage_service/keyspaces",
                json!([&replicated[..], &["spread", "system", "system_schema"]].concat()),
            ),
            ("/storage_service/keyspaces?type=non_local_strategy&replication=vnodes", json!(replicated)),
            ("/storage_service/operation_mode", json!("NORMAL")),
            ("/storage_service/hostid/local", json!(hosts[0])),
            ("/storage_service/host_id", entries),
            ("/gossiper/endpoint/live/", json!(addresses)),
            ("/storage_service/nodes/joining", json!([])),
            ("/storage_service/nodes/leaving", json!([])),
            ("/storage_service/nodes/excluded", json!([])),
            ("POST /raft/read_barrier?timeout=20", Value::Null),
            ("/storage_service/raft_topology/upgrade", json!("done")),
            ("/v2/config/force_gossip_topology_changes", json!(false)),
            (&format!("/snitch/rack?host={}", text(&addresses[1])), json!("a")),
            ("/storage_service/native_transport", json!(true)),
            (&format!("/snitch/datacenter?host={}", text(&addresses[1])), json!("dc")),
            ("/storage_service/keyspaces?type=user&replication=vnodes", json!(["audit", "test"])),
            ("/storage_service/keyspaces?type=user&replication=tablets", json!(["spread"])),
            ("/storage_service/describe_ring/absent", refused(400, "absent")),
            ("/storage_service/describe_ring/spread", refused(500, "")),
            ("/storage_service/describe_ring/spread?table=absent", refused(400, "absent")),
            ("/no/such/route", refused(404, "")),
        ],
    )
    .await?;

    ensure!(first.get::<f64>("/system/uptime_ms").await? > 0.0);
    let release: String = first.get("/storage_service/scylla_release_version").await?;
    ensure!(release.starts_with(&format!("{}-", first.version().await?)), "{release}");
    let tables: Vec<Value> = first.get("/column_family/").await?;
    ensure!(tables.contains(&json!({"ks": "spread", "cf": "rows", "type": "ColumnFamilies"})), "{tables:?}");
    for subject in ["test", "test?table=rows", "spread?table=rows"] {
        let ranges: Vec<Value> = first.get(&format!("/storage_service/describe_ring/{subject}")).await?;
        let has_one_owner =
            |range: &Value| matches!(elements(&range["endpoints"]), [one] if addresses.contains(one));
        ensure!(!ranges.is_empty() && ranges.iter().all(has_one_owner), "{subject}: {ranges:?}");
    }
    eventually("the schema has one version", async || {
        let versions: Vec<Value> = first.get("/storage_proxy/schema_versions").await?;
        let is_one =
            matches!(&versions[..], [one] if sorted(one["value"].clone()) == sorted(json!(addresses)));
        ensure!(is_one, "{versions:?}");
        Ok(())
    })
    .await
}

async fn writes(test: &Api, hosts: &[String]) -> Result<()> {
    let first = test.member(MEMBERS[0]);
    answers(
        &first,
        &[
            ("POST /storage_service/snapshots?tag=one&kn=test,spread", Value::Null),
            ("POST /storage_service/snapshots?tag=two&kn=test", Value::Null),
            ("POST /storage_service/snapshots?tag=two&kn=test", refused(500, "already exists")),
            ("DELETE /storage_service/snapshots?tag=two", Value::Null),
            ("DELETE /storage_service/snapshots?tag=never", Value::Null),
            ("POST /storage_service/keyspace_cleanup/test", json!(0)),
            ("POST /storage_service/keyspace_cleanup/absent", refused(400, "absent")),
            ("POST /storage_service/cleanup_all?global=false", json!(0)),
            ("POST /storage_service/quiesce_topology", Value::Null),
            ("POST /storage_service/raft_topology/upgrade", Value::Null),
            (&format!("POST /storage_service/exclude_node?hosts={}", hosts[1]), refused(500, "it's alive")),
            (&format!("POST /storage_service/remove_node?host_id={}", hosts[1]), refused(500, "is alive")),
            (&format!("POST /storage_service/remove_node?host_id={STRANGER}"), refused(500, "not found")),
        ],
    )
    .await?;
    ensure!(first.snapshots().await? == ["one"]);

    let second = test.member(MEMBERS[1]);
    answers(
        &second,
        &[
            ("POST /storage_service/decommission", Value::Null),
            ("/storage_service/operation_mode", json!("DECOMMISSIONED")),
        ],
    )
    .await?;
    let tasks: Vec<Value> = first.get("/task_manager/list_module_tasks/node_ops").await?;
    // Only one that is unfinished names its host.
    let is_it = |task: &Value| {
        json!([task["type"], task["state"], task["entity"]]) == json!(["decommission", "done", ""])
    };
    ensure!(tasks.iter().any(is_it), "{tasks:?}");
    answers(
        &first,
        &[
            ("POST /storage_service/decommission", refused(500, "Cannot decommission last")),
            ("POST /storage_service/drain", Value::Null),
            ("/storage_service/operation_mode", json!("DRAINED")),
            ("POST /storage_service/drain", Value::Null),
        ],
    )
    .await?;
    ensure!(first.log().await?.has_drained() && first.cql().await.is_err());
    Ok(())
}

#[tokio::test]
async fn every_route_that_we_call_answers_as_we_expect() {
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 2)]);
        test.roll_out(&manifest).await?;
        let hosts = test.one_ring(&MEMBERS).await?;
        test.member(MEMBERS[0]).write_copies(&some_rows(), 1).await?;
        manifest["spec"]["paused"] = true.into();
        test.apply(&manifest).await?;

        let owners = test.exec(MEMBERS[0], &["ls", "-ld", "/etc/scylla", "/etc/scylla.d"]).await?;
        assert!(owners.lines().all(|line| line.split_whitespace().nth(2) == Some("scylla")), "{owners}");
        let read = reads(test, &hosts).await;
        let outcomes = [read, writes(test, &hosts).await].into_iter().filter_map(Result::err);
        assert_eq!(Vec::from_iter(outcomes.map(|error| format!("{error:#}"))), [""; 0]);
        Ok(())
    })
    .await;
}
