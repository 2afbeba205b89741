//! Routes about clusters.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Manager;
use super::nodes::{Contact, Nodes};
use super::reply::{Answer, Reply, malformed, refuse};
use super::request::{Request, decode};
use super::task::Task;
use crate::scylla::ring::is_uuid;

pub const NIL_ID: &str = "00000000-0000-0000-0000-000000000000";
const AGENT_PORT: u16 = 10001;
/// The flag that deletes each kind of credentials, and its two fields.
const CREDENTIALS: [(&str, [&str; 2]); 2] = [
    ("cql_creds", ["username", "password"]),
    ("alternator_creds", ["alternator_access_key_id", "alternator_secret_access_key"]),
];

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Cluster {
    pub id: String,
    pub name: String,
    labels: BTreeMap<String, String>,
    host: String,
    port: u16,
    auth_token: String,
    force_tls_disabled: bool,
    force_non_ssl_session_port: bool,
    without_repair: bool,
    #[serde(skip)]
    pub credentials: BTreeMap<&'static str, String>,
    #[serde(skip)]
    known_hosts: Vec<String>,
    #[serde(skip)]
    pub suspended: bool,
    /// The type of task that a suspension lets run.
    #[serde(skip)]
    allowed: String,
}

impl Cluster {
    fn parse(body: Value) -> Answer<Self> {
        let mut cluster: Self = decode(body.clone())?;
        if body["id"].is_string() && !is_uuid(&cluster.id) {
            return Err(malformed(format!("invalid UUID {:?}", cluster.id)));
        }
        cluster.id = cluster.id.to_lowercase().replace(NIL_ID, "");
        for field in CREDENTIALS.into_iter().flat_map(|(_, fields)| fields) {
            let value: Option<String> = serde_json::from_value(body[field].clone()).map_err(malformed)?;
            cluster.credentials.extend(value.filter(|value| !value.is_empty()).map(|value| (field, value)));
        }
        Ok(cluster)
    }

    fn validate(&self) -> Answer<()> {
        if is_uuid(&self.name) {
            return Err(refuse(400, "invalid cluster: name cannot be an UUID"));
        }
        for (_, fields) in CREDENTIALS {
            let missing: Vec<_> =
                fields.iter().filter(|field| !self.credentials.contains_key(*field)).collect();
            if let [field] = missing[..] {
                return Err(refuse(400, format!("invalid cluster: missing {field}")));
            }
        }
        Ok(())
    }

    pub fn suspends(&self, kind: &str) -> bool {
        self.suspended && kind != self.allowed
    }

    pub fn contact(&self) -> Contact {
        let hosts = std::iter::once(&self.host).chain(&self.known_hosts).filter(|host| !host.is_empty());
        let port = if self.port == 0 { AGENT_PORT } else { self.port };
        Contact { hosts: hosts.cloned().collect(), port, token: self.auth_token.clone() }
    }
}

impl Manager {
    pub(super) fn cluster(&self, request: &Request) -> Answer<&Cluster> {
        let key = &request.cluster;
        let found: Vec<_> = if is_uuid(key) {
            self.clusters.get(&key.to_lowercase()).into_iter().collect()
        } else {
            self.clusters.values().filter(|cluster| cluster.name == *key).collect()
        };
        match found[..] {
            [cluster] => Ok(cluster),
            [] => Err(refuse(404, format!("get resource: load cluster {key:?}: not found"))),
            _ => Err(refuse(500, format!("load cluster {key:?}: multiple clusters share the same name"))),
        }
    }

    pub(super) fn show_cluster(&self, cluster: &Cluster) -> Value {
        let mut shown = json!({
            "id": cluster.id, "name": cluster.name, "host": cluster.host, "auth_token": cluster.auth_token,
            "force_tls_disabled": cluster.force_tls_disabled,
            "force_non_ssl_session_port": cluster.force_non_ssl_session_port,
        });
        if !self.faults_of(&cluster.id).drop_labels {
            shown["labels"] = json!((!cluster.labels.is_empty()).then_some(&cluster.labels));
        }
        if cluster.port != 0 {
            shown["port"] = json!(cluster.port);
        }
        shown
    }

    pub(super) fn list_clusters(&self) -> Reply {
        let describe = |cluster: &Cluster| {
            let mut shown = self.show_cluster(cluster);
            if cluster.credentials.contains_key("username") {
                (shown["username"], shown["password"]) = (json!("set"), json!("set"));
            }
            shown
        };
        Reply::ok(self.clusters.values().map(describe).collect())
    }

    /// The cluster that a POST or PUT describes, and the prefix of its errors.
    fn sent_cluster(&self, request: &Request) -> Answer<(Cluster, String)> {
        let path_id = (request.method == "PUT").then(|| self.cluster(request)).transpose()?.map(|it| &it.id);
        let mut sent = Cluster::parse(request.json()?)?;
        sent.id = path_id.cloned().unwrap_or(sent.id);
        sent.known_hosts = self.clusters.get(&sent.id).map(|old| old.known_hosts.clone()).unwrap_or_default();
        Ok((sent, path_id.map_or("create cluster".into(), |id| format!("update cluster {id:?}"))))
    }

    /// The name is not checked again after the agents have answered, which is how twins arise.
    pub(super) fn admit_cluster(&self, request: &Request) -> Answer<Option<Contact>> {
        let (sent, step) = self.sent_cluster(request)?;
        sent.validate().map_err(|refusal| refusal.during(&step))?;
        let clashes = |other: &Cluster| other.name == sent.name && other.id != sent.id;
        if !sent.name.is_empty() && self.clusters.values().any(clashes) {
            let reason = format!("check for cluster name conflict: name {:?} is already taken", sent.name);
            return Err(refuse(400, reason).during(&step));
        }
        let old_contact = self.clusters.get(&sent.id).map(Cluster::contact);
        Ok(Some(sent.contact()).filter(|contact| Some(contact) != old_contact.as_ref()))
    }

    pub(super) fn put_cluster(&mut self, request: &Request, nodes: &Nodes, now: Timestamp) -> Answer {
        let (mut sent, step) = self.sent_cluster(request)?;
        let members = nodes.members().map_err(|refusal| refusal.during(&step))?;
        if let Some(silent) = members.iter().find(|member| member.live && member.version.is_none()) {
            return Err(refuse(500, format!("{step}: connectivity check: {}: no answer", silent.address)));
        }
        if matches!(nodes, Nodes::Seen { .. }) {
            sent.known_hosts = members.into_iter().map(|member| member.address).collect();
        }
        if sent.id.is_empty() {
            sent.id = self.new_id();
        }
        let id = sent.id.clone();
        self.names.insert(id.clone(), sent.name.clone());
        if self.faults_of(&id).drop_labels {
            sent.labels.clear();
        }

        let mut echo = self.show_cluster(&sent);
        sent.credentials.iter().for_each(|(field, value)| echo[field] = json!(value));
        if sent.without_repair {
            echo["without_repair"] = json!(true);
        }
        match self.clusters.remove(&id) {
            Some(old) => {
                sent.credentials = old.credentials.into_iter().chain(sent.credentials).collect();
                (sent.suspended, sent.allowed) = (old.suspended, old.allowed);
            }
            None => self.add_default_tasks(&sent, now)?,
        }
        self.clusters.insert(id.clone(), sent);
        Ok(match request.method.as_str() {
            "PUT" => Reply::ok(echo),
            _ => Reply::created(format!("/api/v1/cluster/{id}")),
        })
    }

    fn add_default_tasks(&mut self, cluster: &Cluster, now: Timestamp) -> Answer<()> {
        let checks = ["cql", "rest", "alternator"].map(|mode| {
            let schedule = json!({"cron": "* * * * *", "timezone": "UTC"});
            json!({"type": "healthcheck", "name": mode, "schedule": schedule, "properties": {"mode": mode}})
        });
        let schedule = json!({"cron": "0 23 * * SAT", "timezone": "UTC", "num_retries": 3});
        let repair = json!({"type": "repair", "name": "all-weekly", "schedule": schedule, "properties": {}});
        for mut body in checks.into_iter().chain((!cluster.without_repair).then_some(repair)) {
            body["enabled"] = json!(true);
            self.insert_task(Task::parse(&cluster.id, body)?, now)?;
        }
        Ok(())
    }

    pub(super) fn delete_cluster(&mut self, request: &Request, now: Timestamp) -> Answer {
        let mut cluster = self.cluster(request)?.clone();
        let id = cluster.id.clone();
        let mut only_secrets = request.flag("ssl_user_cert")?;
        for (flag, fields) in CREDENTIALS {
            if request.flag(flag)? {
                cluster.credentials.retain(|field, _| !fields.contains(field));
                only_secrets = true;
            }
        }
        if only_secrets {
            self.clusters.insert(id, cluster);
            return Ok(Reply::empty(200));
        }
        self.clusters.remove(&id);
        for task in self.tasks.entry(id.clone()).or_default() {
            task.delete();
            task.stop(now);
        }
        if self.faults_of(&id).come_back_nameless && !cluster.name.is_empty() {
            self.clusters.insert(id.clone(), Cluster { id, ..Cluster::default() });
        }
        Ok(Reply::empty(200))
    }

    pub(super) fn set_suspended(&mut self, request: &Request, now: Timestamp) -> Answer {
        let mut cluster = self.cluster(request)?.clone();
        let suspended = request.json()?.as_bool().ok_or_else(|| malformed("expected true or false"))?;
        let (start_tasks, start_missed) =
            (request.flag("start_tasks")?, request.flag("start_tasks_missed_activation")?);
        if cluster.suspended == suspended {
            return Ok(Reply::empty(200));
        }
        (cluster.suspended, cluster.allowed) = (suspended, request.query("allow_task_type").into());
        let tasks = self.tasks.entry(cluster.id.clone()).or_default();
        for task in tasks
            .iter_mut()
            .filter(|task| task.kind != "healthcheck" && task.suspended != cluster.suspends(&task.kind))
        {
            task.suspended = suspended;
            let was_interrupted =
                std::mem::replace(&mut task.interrupted, task.runs.iter().any(|it| it.is_active()));
            let has_missed = std::mem::replace(&mut task.missed, task.next).is_some_and(|time| time < now);
            task.stop(now);
            task.reschedule(now);
            if (was_interrupted && start_tasks || has_missed && start_missed) && task.is_scheduled() {
                task.next = Some(now);
            }
        }
        self.clusters.insert(cluster.id.clone(), cluster);
        Ok(Reply::empty(200))
    }
}
