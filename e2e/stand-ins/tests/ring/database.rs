//! Starts databases and talks to them.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Database {
    pub address: String,
    pub seeds: String,
    flags: Vec<String>,
    dir: TempDir,
    process: Option<Child>,
}

pub fn new_address() -> String {
    format!("127.{}.{}.{}", fastrand::u8(1..255), fastrand::u8(..), fastrand::u8(1..255))
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(40), "gave up waiting");
        sleep(Duration::from_millis(50));
    }
}

/// A serving ring that holds `rows()`. Its members join all at once.
pub fn ring<const N: usize>() -> [Database; N] {
    let seed = new_address();
    let address = |n| if n == 0 { seed.clone() } else { new_address() };
    let members: [_; N] = std::array::from_fn(|n| Database::start_at(&address(n), &seed, &[]));
    members.iter().for_each(Database::await_serving);
    members.iter().for_each(|member| eventually(|| member.live() == N));
    members[0].create_keyspace("test", N.min(3), false);
    members[0].write_rows(&rows());
    members
}

pub fn rows() -> Value {
    (0..60).map(|n| (format!("key-{n}"), json!(format!("value-{n}")))).collect()
}

impl Database {
    pub fn start(seed: &Database, flags: &[&str]) -> Self {
        Self::start_at(&new_address(), &seed.address, flags)
    }

    pub fn start_at(address: &str, seeds: &str, flags: &[&str]) -> Self {
        let mut database = Self::prepare(address, seeds, flags);
        database.restart();
        database
    }

    pub fn prepare(address: &str, seeds: &str, flags: &[&str]) -> Self {
        let dir = TempDir::new().unwrap();
        let flags = flags.iter().map(ToString::to_string).collect();
        let database = Self { address: address.into(), seeds: seeds.into(), flags, dir, process: None };
        database.configure("");
        database
    }

    /// Writes a file in the database's folder, which is where relative paths lead.
    pub fn put(&self, name: &str, content: &str) {
        fs::write(self.dir.path().join(name), content).unwrap();
    }

    /// Writes scylla.yaml with these lines.
    pub fn configure(&self, lines: &str) {
        self.put("scylla.yaml", &format!("workdir: .\nstand_in_boot_ms: 0\nstand_in_stream_ms: 0\n{lines}"));
    }

    pub fn restart(&mut self) {
        self.kill();
        let process = Command::new(env!("CARGO_BIN_EXE_stand-in"))
            .args(["scylla", "--developer-mode=1", "--options-file=scylla.yaml"])
            .args(
                ["listen", "rpc", "api", "alternator"]
                    .map(|name| format!("--{name}-address={}", self.address)),
            )
            .arg(format!("--seed-provider-parameters=seeds={}", self.seeds))
            .args(&self.flags)
            .current_dir(&self.dir)
            .env("STAND_IN_RUN_DIR", ".")
            .stdout(fs::File::create(self.dir.path().join("out")).unwrap())
            .stderr(fs::File::create(self.dir.path().join("errors")).unwrap())
            .spawn();
        self.process = Some(process.unwrap());
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn set_faults(&self, faults: Value) {
        let draft = self.dir.path().join("draft");
        fs::write(&draft, faults.to_string()).unwrap();
        fs::rename(draft, self.dir.path().join("stand-in-faults.json")).unwrap();
    }

    #[track_caller]
    pub fn assert_exits(&mut self, code: i32, fragment: &str) {
        let process = self.process.as_mut().unwrap();
        eventually(|| process.try_wait().unwrap().is_some());
        let errors = fs::read_to_string(self.dir.path().join("errors")).unwrap();
        assert!(errors.contains(fragment), "{errors}");
        assert_eq!(process.wait().unwrap().code(), Some(code), "{errors}");
    }

    #[track_caller]
    pub fn assert_refuses(&self, route: &str, fragment: &str) {
        let (status, body) = self.post(route);
        assert!(status == 500 && body["message"].as_str().unwrap().contains(fragment), "{status} {body}");
    }

    pub fn await_serving(&self) {
        eventually(|| self.get("native_transport") == true);
    }

    pub fn id(&self) -> String {
        self.get("hostid/local").as_str().unwrap().to_owned()
    }

    /// The two columns of each row, as a map.
    pub fn cql(&self, statement: &str) -> Result<Value, String> {
        let shell = Command::new(env!("CARGO_BIN_EXE_stand-in"))
            .args(["cqlsh", &self.address, "-e", statement])
            .output();
        let output = shell.unwrap();
        let [text, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let rows = text.lines().skip(3).filter_map(|line| line.trim().split_once(" | "));
        if output.status.success() { Ok(rows.collect()) } else { Err(error) }
    }

    pub fn create_keyspace(&self, name: &str, replicas: usize, tablets: bool) {
        let options = format!(
            "replication = {{'replication_factor': {replicas}}} AND tablets = {{'enabled': {tablets}}}"
        );
        self.cql(&format!("CREATE KEYSPACE {name} WITH {options}")).unwrap();
        self.cql(&format!("CREATE TABLE {name}.rows (key text PRIMARY KEY, value text)")).unwrap();
    }

    pub fn keep_one_replica(&self) {
        self.cql("ALTER KEYSPACE test WITH replication = {'replication_factor': 1}").unwrap();
    }

    pub fn write_rows(&self, rows: &Value) {
        let insert = |(key, value): (&String, &Value)| {
            format!("INSERT INTO test.rows (key, value) VALUES ('{key}', '{}');", value.as_str().unwrap())
        };
        let inserts: String = rows.as_object().unwrap().iter().map(insert).collect();
        self.cql(&format!("BEGIN UNLOGGED BATCH {inserts} APPLY BATCH")).unwrap();
    }

    pub fn read_rows(&self) -> Value {
        self.cql("SELECT key, value FROM test.rows").unwrap()
    }

    pub fn local_rows(&self) -> usize {
        self.cql("SELECT * FROM MUTATION_FRAGMENTS(test.rows)").unwrap().as_object().unwrap().len()
    }

    pub fn live(&self) -> usize {
        self.rest("GET", "/gossiper/endpoint/live/").1.as_array().map_or(0, Vec::len)
    }

    pub fn host_ids(&self) -> Vec<String> {
        let members = self.get("host_id");
        members
            .as_array()
            .unwrap()
            .iter()
            .map(|member| member["value"].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn get(&self, route: &str) -> Value {
        self.rest("GET", &format!("/storage_service/{route}")).1
    }

    pub fn post(&self, route: &str) -> (u16, Value) {
        self.rest("POST", &format!("/storage_service/{route}"))
    }

    /// Status 0 means that nothing listens.
    pub fn rest(&self, method: &str, path: &str) -> (u16, Value) {
        exchange(TcpStream::connect((&*self.address, 10000)).ok(), method, path, "").unwrap_or_default()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = ["out", "errors"]
                .map(|file| fs::read_to_string(self.dir.path().join(file)).unwrap_or_default());
            eprintln!("--- {}\n{}", self.address, log.concat());
        }
    }
}

pub fn exchange(
    stream: Option<impl Read + Write>,
    method: &str,
    path: &str,
    body: &str,
) -> Option<(u16, Value)> {
    let mut stream = stream?;
    let request = format!("{method} {path} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    stream.write_all(request.as_bytes()).ok()?;
    let mut response = String::new();
    stream.read_to_string(&mut response).ok()?;
    let (head, body) = response.split_once("\r\n\r\n")?;
    Some((head.split(' ').nth(1)?.parse().ok()?, serde_json::from_str(body).unwrap_or_default()))
}
