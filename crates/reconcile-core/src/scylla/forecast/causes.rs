//! Which fields an edit changes, and which of them a step is owed to.

use std::collections::{BTreeMap, BTreeSet};

use scylla_api::{Quantity, decode_spec, labels, parse_scylla_args};
use serde_json::{Value, json};

use super::present::Present;
use super::report::Change;
use super::settings::{HIDDEN, may_be_secret};
use crate::scylla::cluster::DesiredObjects;
use crate::scylla::observed::config_meaning;
use crate::scylla::observed::{Cluster, config_sources, items, text};
use crate::scylla::{Image, ObjectKey};

const RACKS: &str = "spec.datacenter.racks";
/// The annotations that the planners read.
const PERMISSIONS: [&str; 6] = [
    labels::ALLOW_FILLING_DISKS,
    labels::CONTINUE_ROLLOUT,
    labels::ALLOW_DISCONNECTING_CLIENTS,
    labels::MANAGER_OPT_OUT,
    labels::ALLOW_UNDER_REPLICATION,
    labels::ALLOW_UNSUPPORTED_UPGRADE,
];

pub(super) struct Causes {
    is_new: bool,
    changes: Vec<Change>,
    /// The edited cluster with one field put back, for each field that objects may be built from.
    pub reverts: Vec<(String, Cluster)>,
    /// By rack.
    racks: BTreeMap<String, RackCauses>,
}

#[derive(Default)]
struct RackCauses {
    path: String,
    allows_move: bool,
    restart: Vec<String>,
    configs: Vec<String>,
}

impl Causes {
    pub fn new(present: &Present, edited: &Value, configs: &BTreeMap<ObjectKey, Value>) -> Self {
        let mut causes = Self {
            is_new: present.cluster.is_none(),
            changes: Vec::new(),
            reverts: Vec::new(),
            racks: BTreeMap::new(),
        };
        let new = normalised(edited);
        if let Some(old) = present.cluster.as_ref().map(normalised) {
            causes.compare(&old, &new, edited);
        }
        let meaning = |configs: &BTreeMap<_, _>, key: &ObjectKey| {
            configs.get(key).map_or(Ok(None), |found| config_meaning(key.kind, found))
        };
        let is_edited = |key: &ObjectKey| {
            present.cluster.is_some() && meaning(configs, key) != meaning(&present.configs, key)
        };
        let cluster = Cluster::read(edited);
        for (index, rack) in cluster.spec.iter().flat_map(|valid| &valid.spec.datacenter.racks).enumerate() {
            let path = format!("{RACKS}[{index}]");
            let edited_configs =
                config_sources(rack).into_iter().filter(is_edited).map(|key| key.to_string());
            let renamed = ["scyllaConfig", "scyllaAgentConfig"].map(|field| format!("{path}.{field}"));
            let configs: Vec<_> =
                causes.changed(&renamed).into_iter().chain(edited_configs.clone()).collect();
            for field in edited_configs {
                if !causes.changes.iter().any(|change| change.field == field) {
                    causes.changes.push(Change { field, from: Value::Null, to: Value::Null });
                }
            }
            let settings = |cluster: &Cluster| {
                let desired = DesiredObjects::of(cluster)?;
                let (rack, image) = (desired.spec.datacenter.racks.get(index)?, Image::of(desired.spec));
                let mut security = desired.spec.security.clone();
                security.superuser_secret = None;
                Some((
                    desired.pod_settings(rack, &image, [None; 2], Default::default()).fingerprint(),
                    security,
                ))
            };
            let (wanted, own) = (settings(&cluster), format!("{path}."));
            let reverts = causes
                .reverts
                .iter()
                .filter(|(field, _)| !field.starts_with(RACKS) || field.starts_with(&own));
            let restart =
                reverts.filter(|(_, other)| settings(other) != wanted).map(|(field, _)| field.clone());
            let restart = restart.chain(configs.clone()).collect();
            causes.racks.insert(
                rack.name.clone(),
                RackCauses { path, allows_move: rack.allow_move, restart, configs },
            );
        }
        causes
    }

    fn compare(&mut self, old: &Value, new: &Value, edited: &Value) {
        let mut compare = |path: &str, pointer: &str, old: &Value, new: &Value| {
            let names: BTreeSet<_> =
                [old, new].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
            for name in names.into_iter().filter(|name| *name != "datacenter" && old[name] != new[name]) {
                let field = format!("{path}.{name}");
                let mut reverted = edited.clone();
                if let Some(parent) = reverted.pointer_mut(pointer).filter(|_| {
                    !["members", "membersPerRack", "decommissionHosts", "backups", "repairs"]
                        .contains(&name.as_str())
                }) {
                    parent[name] = old[name].clone();
                    self.reverts.push((field.clone(), Cluster::read(&reverted)));
                }
                self.changes.push(Change { field, from: old[name].clone(), to: new[name].clone() });
            }
        };
        compare("metadata", "/metadata", &old["metadata"], &new["metadata"]);
        compare("spec", "/spec", &old["spec"], &new["spec"]);
        let [old_racks, new_racks] = [old, new].map(|cluster| items(&cluster["spec"]["datacenter"]["racks"]));
        for (index, rack) in new_racks.iter().enumerate() {
            if let Some(earlier) = old_racks.iter().find(|earlier| earlier["name"] == rack["name"]) {
                compare(
                    &format!("{RACKS}[{index}]"),
                    &format!("/spec/datacenter/racks/{index}"),
                    earlier,
                    rack,
                );
            }
        }
        let [from, to] = [old_racks, new_racks]
            .map(|racks| racks.iter().map(|rack| text(&rack["name"])).collect::<BTreeSet<_>>());
        if from != to {
            self.changes.push(Change { field: RACKS.to_owned(), from: json!(from), to: json!(to) });
        }
    }

    pub fn into_changes(mut self) -> Vec<Change> {
        for change in self.changes.iter_mut().filter(|change| change.field == "spec.scyllaArgs") {
            [&mut change.from, &mut change.to].into_iter().for_each(hide_passwords);
        }
        self.changes
    }

    /// Those of `fields` that the edit changes.
    pub fn changed(&self, fields: &[impl AsRef<str>]) -> Vec<String> {
        let is_changed = |field: &&str| self.changes.iter().any(|change| change.field == *field);
        fields.iter().map(AsRef::as_ref).filter(is_changed).map(str::to_owned).collect()
    }

    /// For a step that a rack's own field decides. A rack that has come or gone has no other cause.
    pub fn of_rack(&self, rack: &str, field: &str) -> Vec<String> {
        let own = self.racks.get(rack).map(|rack| format!("{}.{field}", rack.path));
        let existed = |change: &Change| change.field != RACKS || items(&change.from).contains(&rack.into());
        match own {
            Some(own) if self.is_new || !self.changes.iter().all(existed) => vec![own],
            Some(own) => self.changed(&[own]),
            None => self.changed(&[RACKS]),
        }
    }

    /// For a member that comes or goes, as its rack changes size or moves.
    pub fn of_members(&self, rack: &str) -> Vec<String> {
        let mut causes = self.of_rack(rack, "members");
        causes.extend(self.changed(&["spec.membersPerRack", "spec.decommissionHosts"]));
        if let Some(RackCauses { path, .. }) = self.racks.get(rack).filter(|own| own.allows_move) {
            let fields =
                ["allowMove", "placement", "resources", "storage"].map(|field| format!("{path}.{field}"));
            causes.extend(self.changed(&fields));
        }
        causes
    }

    /// For what follows from any rack's growing or shrinking.
    pub fn of_size(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        self.racks
            .keys()
            .flat_map(|rack| self.of_members(rack))
            .filter(|field| seen.insert(field.clone()))
            .collect()
    }

    pub fn of_restart(&self, rack: &str) -> Vec<String> {
        self.racks.get(rack).map(|rack| rack.restart.clone()).unwrap_or_default()
    }

    pub fn of_configs(&self, rack: &str) -> Vec<String> {
        self.racks.get(rack).map(|rack| rack.configs.clone()).unwrap_or_default()
    }

    /// For a step that was due before, and that the edit lets go ahead.
    pub fn of_release(&self) -> Vec<String> {
        let is_permission = |change: &&Change| {
            ["spec.paused", "spec.rollout"].contains(&change.field.as_str())
                || (change.field == "metadata.annotations"
                    && PERMISSIONS.iter().any(|key| change.from[key] != change.to[key]))
        };
        self.changes.iter().filter(is_permission).map(|change| change.field.clone()).collect()
    }

    pub fn ends_a_hold(&self) -> bool {
        !self.changed(&["spec.paused", "spec.stopped"]).is_empty()
    }

    pub fn is_new(&self) -> bool {
        self.is_new
    }
}

fn hide_passwords(arguments: &mut Value) {
    let Value::String(flags) = arguments else { return };
    let shown = |flag: &str| match flag.split_once('=') {
        Some((name, _)) if may_be_secret(name) => format!("{name}={HIDDEN}"),
        _ => flag.to_owned(),
    };
    *flags = flags.split(' ').map(shown).collect::<Vec<_>>().join(" ");
}

/// One spelling for each meaning.
fn normalised(cluster: &Value) -> Value {
    let mut spec = decode_spec(&cluster["spec"]).map_or_else(|_| cluster["spec"].clone(), |spec| json!(spec));
    if let Some(arguments) = spec.get_mut("scyllaArgs")
        && let Ok(flags) = parse_scylla_args(&text(arguments))
    {
        *arguments = flags.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ").into();
    }
    normalise_amounts(&mut spec, false);
    let read = Cluster::read(cluster);
    let mut annotations = json!(read.inherited_annotations);
    for key in PERMISSIONS {
        scylla_api::json::merge(&mut annotations, &json!({key: cluster["metadata"]["annotations"][key]}));
    }
    json!({"metadata": {"labels": read.inherited_labels, "annotations": annotations}, "spec": spec})
}

fn normalise_amounts(value: &mut Value, is_amount: bool) {
    match value {
        Value::String(amount) if is_amount => {
            *amount = amount.parse::<Quantity>().map_or(amount.clone(), |amount| amount.to_string())
        }
        Value::Array(items) => items.iter_mut().for_each(|item| normalise_amounts(item, false)),
        Value::Object(fields) => {
            for (name, field) in fields {
                normalise_amounts(
                    field,
                    is_amount || ["limits", "requests", "capacity"].contains(&name.as_str()),
                );
            }
        }
        _ => {}
    }
}
