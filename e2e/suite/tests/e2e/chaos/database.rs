//! One ScyllaCluster of a run: what was asked of it, and what has been seen of it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::harness::{Api, NodeState, Rows, cluster_manifest, condition, elements};
use crate::ring::text;

pub const REPLICATION_FACTOR: usize = 3;
/// The setting of scylla.yaml that config edits change.
pub const TUNED_SETTING: &str = "read_request_timeout_in_ms";
/// Each list of tasks in the spec, with the field that edits change. Manager has it by the same name.
pub const TASK_LISTS: [(&str, &str); 2] = [("backups", "retention"), ("repairs", "parallel")];

#[derive(Clone)]
pub struct Wish {
    pub manifest: Value,
    pub tuned_value: u32,
}

pub struct Database {
    pub name: &'static str,
    /// What the API server has accepted.
    pub wish: RefCell<Wish>,
    /// Every row that was acknowledged. None is ever overwritten.
    pub rows: RefCell<Rows>,
    /// The ScyllaCluster and its Pods, as last read.
    pub latest: RefCell<(Value, Vec<Value>)>,
    pub ring_ids: RefCell<BTreeSet<String>>,
    pub hosts: RefCell<BTreeSet<String>>,
    /// Every ID that Manager has had for the cluster and for each task's name. No name is used twice.
    pub manager_ids: RefCell<BTreeMap<String, BTreeSet<String>>>,
}

/// It never runs, so its status is at rest.
pub fn idle_task(list: &str, name: &str) -> Value {
    let mut task = json!({"name": name, "cron": "@daily", "startDate": "2099-01-01T00:00:00Z"});
    if list == "backups" {
        (task["location"], task["retention"]) = (json!(["s3:backups"]), json!(1));
    } else {
        task["parallel"] = json!(1);
    }
    task
}

impl Wish {
    pub fn racks(&self) -> &[Value] {
        elements(&self.manifest["spec"]["datacenter"]["racks"])
    }

    pub fn set_of(&self, rack: &Value) -> String {
        format!("{}-dc-{}", text(&self.manifest["metadata"]["name"]), text(&rack["name"]))
    }

    pub fn members_of(&self, rack: &Value) -> Vec<String> {
        let count = rack["members"].as_u64().unwrap_or_default();
        (0..count).map(|ordinal| format!("{}-{ordinal}", self.set_of(rack))).collect()
    }

    pub fn members(&self) -> Vec<String> {
        self.racks().iter().flat_map(|rack| self.members_of(rack)).collect()
    }

    pub fn tasks(&self, list: &str) -> &[Value] {
        elements(&self.manifest["spec"][list])
    }

    pub async fn apply(&self, api: &Api) -> Result<()> {
        // Slow streaming gives faults time to land in the middle of it.
        let file = format!("stand_in_stream_ms: 5000\n{TUNED_SETTING}: {}\n", self.tuned_value);
        let metadata = json!({"name": self.racks()[0]["scyllaConfig"]});
        let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"scylla.yaml": file}});
        api.apply(&config).await?;
        api.apply(&self.manifest).await.map(drop)
    }
}

impl Database {
    pub async fn create(api: &Api, name: &'static str, racks: &[(&str, i32)]) -> Result<Self> {
        let mut manifest = cluster_manifest(name, racks);
        manifest["metadata"] = json!({"name": name});
        let spec = &mut manifest["spec"];
        spec["automaticOrphanedNodeCleanup"] = true.into();
        spec["orphanedNodeGracePeriodSeconds"] = 15.into();
        for (list, _) in TASK_LISTS {
            spec[list] = json!([idle_task(list, list)]);
        }
        let peers = json!({"labelSelector": {"matchLabels": {"scylla/cluster": name}}, "topologyKey": "kubernetes.io/hostname"});
        let apart = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": peers}]});
        for rack in spec["datacenter"]["racks"].as_array_mut().into_iter().flatten() {
            rack["storage"]["storageClassName"] = "expandable".into();
            rack["scyllaConfig"] = format!("{name}-settings").into();
            rack["placement"] = json!({"podAntiAffinity": apart});
        }
        let wish = Wish { manifest, tuned_value: 10_000 };
        wish.apply(api).await?;
        Ok(Self {
            name,
            wish: wish.into(),
            rows: RefCell::default(),
            latest: RefCell::default(),
            ring_ids: RefCell::default(),
            hosts: RefCell::default(),
            manager_ids: RefCell::default(),
        })
    }

    pub fn wish(&self) -> Wish {
        self.wish.borrow().clone()
    }

    pub fn selector(&self) -> String {
        format!("scylla/cluster={}", self.name)
    }

    pub fn pods(&self) -> Vec<Value> {
        self.latest.borrow().1.clone()
    }

    fn members_where(&self, holds: impl Fn(&Value) -> bool) -> Vec<String> {
        let latest = self.latest.borrow();
        let statuses = elements(&latest.0["status"]["memberStatuses"]).iter();
        statuses.filter(|member| holds(member)).map(|member| text(&member["name"]).to_owned()).collect()
    }

    pub fn busy_members(&self) -> Vec<String> {
        self.members_where(|member| member["order"].is_string())
    }

    /// Those that the ring has, and is not about to lose to a scale-down.
    pub fn staying_members(&self, wish: &Wish) -> Vec<String> {
        let has_joined = |member: &Value| ["Ready", "Unready", "Stopped"].contains(&text(&member["state"]));
        let wanted = wish.members();
        self.members_where(has_joined).into_iter().filter(|member| wanted.contains(member)).collect()
    }

    /// The operations that the status showed last.
    pub fn under_way(&self) -> BTreeSet<String> {
        let cluster = &self.latest.borrow().0;
        let status = &cluster["status"];
        let orders = elements(&status["memberStatuses"]).iter().filter_map(|member| member["order"].as_str());
        let is_rolling = text(&condition(cluster, "Progressing")["message"]).contains("to be restarted");
        let rollout =
            if status["upgrade"].is_object() { Some("upgrade") } else { is_rolling.then_some("rollout") };
        orders.chain(rollout).map(str::to_owned).collect()
    }

    /// Asks a member about its ring, and remembers the ring's ID and hosts.
    pub async fn ask(&self, api: &Api, member: &str) -> Result<NodeState> {
        let state = api.member(member).state().await?;
        // After a node's restart, a Pod's status may show an address that another Pod has now.
        ensure!(state.cluster_name == self.name, "{member} answers for the cluster {:?}", state.cluster_name);
        // One that serves no clients yet is asked again later.
        if let Ok(cql) = api.member(member).cql().await {
            let ring = cql.ring_id().await?;
            self.ring_ids.borrow_mut().insert(ring);
        }
        let members = state.members.iter().filter(|host| host.status == "normal");
        self.hosts.borrow_mut().extend(members.map(|host| host.host_id.clone()));
        Ok(state)
    }

    pub async fn note_manager_ids(&self, api: &Api) -> Result<()> {
        for entry in api.manager(self.name).entries().await? {
            let mut ids = self.manager_ids.borrow_mut();
            for item in elements(&entry["tasks"]).iter().chain([&entry]) {
                ids.entry(text(&item["name"]).to_owned()).or_default().insert(text(&item["id"]).to_owned());
            }
        }
        Ok(())
    }
}
