//! An autoscaler must always find a Pod that it may not evict on a local volume's Node.

use reconcile_core::scylla::Kind;
use serde_json::json;
use simulator::{Model, Storage, spec};

use crate::leaving::{assert_whole, ring_of};
use crate::rolling::pod_uids;

const GUARDS: [&str; 2] = ["db-dc-a-0-node-guard", "db-dc-a-1-node-guard"];
const KARPENTER: &str = "karpenter.sh/do-not-disrupt";

#[test]
fn only_a_local_volume_gets_a_guard_and_it_goes_when_the_member_is_back() {
    for (storage, guards) in [(Storage::Local, &GUARDS[..]), (Storage::Zonal, &[])] {
        let mut model = Model::with(spec(&[("a", 2)]));
        model.machines.storage = storage;
        model.settle();
        model.set("stopped", true);
        model.settle();
        assert_eq!(model.store.names(Kind::Pod), guards);
        model.set("stopped", false);
        model.settle();
        model.check_converged();
    }
}

#[test]
fn a_guard_is_made_again_if_it_fails_and_lets_go_of_a_deleted_claim() {
    let mut model = ring_of(2, 2);
    model.set("stopped", true);
    model.settle();
    model.store.patch(&Kind::Pod.named(GUARDS[0]), &json!({"status": {"phase": "Failed"}}));
    model.store.delete(&Kind::PersistentVolumeClaim.named("data-db-dc-a-1"));
    model.settle();
    assert_eq!(model.store.names(Kind::Pod), GUARDS[..1]);
    assert!(model.store.get(Kind::Pod, GUARDS[0]).unwrap()["status"].is_null());
}

#[test]
fn a_running_pod_gets_the_annotations_that_it_lacks_without_a_restart() {
    let mut model = ring_of(2, 2);
    let pods = pod_uids(&model);
    for (member, value) in [("db-dc-a-0", None), ("db-dc-a-1", Some("false"))] {
        model
            .store
            .patch(&Kind::Pod.named(member), &json!({"metadata": {"annotations": {KARPENTER: value}}}));
        model.settle();
        assert_eq!(
            model.store.get(Kind::Pod, member).unwrap()["metadata"]["annotations"][KARPENTER],
            value.unwrap_or("true")
        );
    }
    assert_whole(&model);
    assert_eq!(pod_uids(&model), pods);
}
