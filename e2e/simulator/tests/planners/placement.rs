//! No member is restarted for a placement that its volume can't follow.

use serde_json::json;
use simulator::{Model, Storage, spec};

use crate::leaving::assert_whole;
use crate::rolling::pod_uids;

const HOST: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";

#[test]
fn a_node_affinity_that_rules_the_volume_out_is_held() {
    for (storage, key, operator, value, place) in [
        (Storage::Local, HOST, "In", "elsewhere", Some("Node node-0")),
        (Storage::Local, HOST, "NotIn", "node-0", Some("Node node-0")),
        (Storage::Local, "pool", "In", "new", Some("Node node-0")),
        (Storage::Local, HOST, "In", "node-0", None),
        (Storage::Local, "pool", "NotIn", "old", None),
        (Storage::Zonal, ZONE, "In", "other", Some("zone=zone")),
        (Storage::Zonal, ZONE, "In", "zone", None),
        (Storage::Zonal, "pool", "In", "new", None),
    ] {
        let mut model = Model::with(spec(&[("a", 1)]));
        model.machines.storage = storage;
        model.settle();
        let pods = pod_uids(&model);
        let term = json!({"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]});
        let affinity =
            json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
        model.amend("edits the placement", |spec| {
            spec["datacenter"]["racks"][0]["placement"] = json!({"nodeAffinity": affinity})
        });
        model.settle();
        assert_eq!(pod_uids(&model) == pods, place.is_some(), "{key} {operator} {value}");
        match place {
            Some(place) => model.assert_says("Degraded", &["PlacementConflict", place]),
            None => assert_whole(&model),
        }
    }
}

#[test]
fn a_taint_that_the_next_pod_would_not_tolerate_is_held() {
    let taint = json!({"key": "role", "value": "db", "effect": "NoSchedule"});
    for (toleration, is_held) in [
        (taint.clone(), false),
        (json!({"operator": "Exists"}), false),
        (json!({"key": "role", "operator": "Exists"}), false),
        (json!({"key": "role", "value": "web"}), true),
        (json!({"key": "role", "value": "db", "effect": "NoExecute"}), true),
    ] {
        let mut model = Model::settled(spec(&[("a", 1)]));
        let pods = pod_uids(&model);
        model.machines.taints = vec![taint.clone()];
        model.amend("edits the placement", |spec| {
            spec["datacenter"]["racks"][0]["placement"] = json!({"tolerations": [toleration]})
        });
        model.settle();
        assert_eq!(pod_uids(&model) == pods, is_held, "{toleration}");
        assert_eq!(model.condition("Degraded").contains("has the taint role:NoSchedule"), is_held);
    }
}
