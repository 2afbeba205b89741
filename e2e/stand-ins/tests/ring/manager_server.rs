//! Manager's process and its control port, with an agent and a database behind it.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::database::{Database, eventually, exchange, ring};

const TASKS: &str = "/cluster/ns%2Fdb/tasks";

/// All three share one address.
struct Site {
    database: Database,
    processes: [Child; 2],
    _dir: TempDir,
}

impl Site {
    fn start() -> Self {
        let [database] = ring();
        let (dir, address) = (TempDir::new().unwrap(), &database.address);
        let config = json!({
            "http": format!("{address}:5080"), "https": format!("{address}:10001"),
            "prometheus": format!("{address}:5090"), "auth_token": "token", "scylla": {"api_address": address},
        });
        std::fs::write(dir.path().join("config.yaml"), config.to_string()).unwrap();
        let processes = ["scylla-manager", "scylla-manager-agent"].map(|role| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_stand-in"));
            command.args([role, "--config-file=config.yaml"]).current_dir(&dir).env("STAND_IN_RUN_DIR", ".");
            command.stdout(Stdio::null()).spawn().unwrap()
        });
        let site = Self { database, processes, _dir: dir };
        eventually(|| TcpStream::connect((&*site.database.address, 10001)).is_ok());
        eventually(|| site.call(5080, "GET", "/ping", json!({})).0 == 204);
        site
    }

    fn call(&self, port: u16, method: &str, path: &str, body: Value) -> (u16, Value) {
        let stream = TcpStream::connect((&*self.database.address, port)).ok();
        exchange(stream, method, path, &body.to_string()).unwrap_or_default()
    }

    fn api(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        self.call(5080, method, &format!("/api/v1{path}"), body)
    }

    #[track_caller]
    fn control(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.call(7779, method, path, body);
        assert_eq!(status, 200, "{answer}");
        answer
    }

    fn cluster(&self, name: &str) -> Value {
        json!({"name": name, "host": self.database.address, "auth_token": "token", "without_repair": true})
    }

    fn register(&self, name: &str) -> u16 {
        self.api("POST", "/clusters", self.cluster(name)).0
    }

    fn add_rule(&self, rule: Value) -> String {
        format!("/rules/{}", self.control("POST", "/rules", rule)["id"])
    }

    fn await_waiting(&self, rule: &str, calls: usize) {
        eventually(|| self.control("GET", rule, json!({}))["waiting"] == calls);
    }

    fn clusters(&self) -> Vec<Value> {
        self.control("GET", "/state?cluster=ns/db", json!({}))["clusters"].as_array().unwrap().clone()
    }

    fn backup(&self) -> Value {
        let tasks = self.clusters()[0]["tasks"].as_array().unwrap().clone();
        tasks.into_iter().find(|task| task["type"] == "backup").unwrap_or_default()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        for process in &mut self.processes {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }
}

fn backup(location: &str) -> Value {
    let properties = json!({"location": [location], "retention": 7});
    json!({"type": "backup", "name": "daily", "enabled": true, "labels": {"a": "b"}, "properties": properties})
}

#[test]
fn held_creates_land_on_release_as_twins() {
    let site = Site::start();
    let rule = site.add_rule(json!({"cluster": "ns/db", "method": "POST", "hold": "write"}));

    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| assert_eq!(site.register("ns/db"), 201));
        }
        site.await_waiting(&rule, 2);
        let (other, before) = (site.register("ns/other"), site.clusters().len());
        site.control("DELETE", &rule, json!({}));
        assert_eq!((other, before, site.clusters().len()), (201, 0, 2));
    });

    assert_eq!(site.api("GET", TASKS, json!({})).0, 500);
    site.control("POST", "/lose-store?cluster=ns/db", json!({}));
    assert_eq!(site.api("GET", "/clusters", json!({})).1.as_array().unwrap().len(), 1);
}

#[test]
fn the_log_tells_refused_writes_from_those_whose_reply_is_held() {
    let site = Site::start();
    site.register("ns/db");
    assert_eq!(site.api("POST", TASKS, backup("s3:missing-bucket")).0, 500);
    site.add_rule(json!({"task": "daily", "times": 1, "status": 503}));
    assert_eq!(site.api("POST", TASKS, backup("s3:b")).0, 503);
    let rule = site.add_rule(json!({"path": "/cluster/*/tasks", "hold": "reply"}));

    let calls = std::thread::scope(|scope| {
        scope.spawn(|| site.api("POST", TASKS, backup("s3:b")));
        site.await_waiting(&rule, 1);
        let calls = site.control("GET", "/calls?cluster=ns/db", json!({}));
        site.control("DELETE", &rule, json!({}));
        calls
    });

    let brief = |call: &Value| json!([call["task"], call["status"], call["took_effect"]]);
    assert_eq!(
        calls.as_array().unwrap().iter().map(brief).collect::<Value>(),
        json!([[null, 201, true], ["daily", 500, false], ["daily", 503, false], ["daily", 201, true]])
    );
}

#[test]
fn runs_can_be_held_failed_and_backdated() {
    let site = Site::start();
    site.register("ns/db");
    site.control("POST", "/faults?cluster=ns/db", json!({"hold_runs": true, "run_ms": 0}));
    site.api("POST", TASKS, backup("s3:b"));
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(site.backup()["status"], "RUNNING");

    site.control("POST", "/faults?cluster=ns/db", json!({"hold_runs": false, "fail_runs": "disk full"}));
    eventually(|| site.backup()["runs"][0]["cause"] == "disk full");
    site.control(
        "POST",
        "/backdate",
        json!({"cluster": "ns/db", "task": "daily", "last_success_secs_ago": 604_800}),
    );

    let task = site.backup();
    let time = |key: &str| task[key].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert_eq!((time("last_error").duration_since(time("last_success")).as_hours() + 1) / 24, 7);
    assert_eq!([&task["status"], &task["runs"][1]["status"]], ["ERROR", "DONE"]);
}

#[test]
fn a_run_fails_when_no_agent_answers() {
    let mut site = Site::start();
    site.register("ns/db");
    site.api("POST", TASKS, backup("s3:b"));
    eventually(|| site.backup()["status"] == "DONE");

    site.database.kill();
    let id = site.backup()["id"].as_str().unwrap().to_owned();
    site.api("PUT", &format!("/cluster/ns%2Fdb/task/backup/{id}/start"), json!({}));

    eventually(|| site.backup()["status"] == "ERROR");
    assert!(site.backup()["runs"][0]["cause"].as_str().unwrap().contains("unable to connect"));
}

#[test]
fn writes_can_lose_labels_and_properties_in_silence() {
    let site = Site::start();
    site.register("ns/db");
    site.control("POST", "/faults", json!({"drop_labels": true, "drop_properties": ["retention"]}));

    assert_eq!(site.api("POST", TASKS, backup("s3:b")).0, 201);

    site.control("POST", "/faults", json!({"drop_labels": false}));
    assert_eq!(site.backup()["labels"], Value::Null);
    assert_eq!(site.backup()["properties"], json!({"location": ["s3:b"]}));
}

#[test]
fn credentials_survive_an_update_unless_a_list_item_is_written_back() {
    let site = Site::start();
    let mut cluster = site.cluster("ns/db");
    (cluster["username"], cluster["password"]) = (json!("admin"), json!("secret"));
    site.api("POST", "/clusters", cluster);

    assert_eq!(site.api("PUT", "/cluster/ns%2Fdb", site.cluster("ns/db")).0, 200);
    assert_eq!(site.clusters()[0]["password"], "secret");
    site.api("PUT", "/cluster/ns%2Fdb", site.api("GET", "/clusters", json!({})).1[0].take());
    assert_eq!(site.clusters()[0]["password"], "set");
}
