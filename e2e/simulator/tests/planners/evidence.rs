//! What is read past the cache before a member's restart.

use reconcile_core::scylla::Kind;
use scylla_api::labels;
use simulator::{Mishaps, Model};

use crate::leaving::{TOP, assert_whole, count, ring_of};

/// The next step is the eviction of the top member.
fn about_to_restart() -> Model {
    let mut model = ring_of(3, 2);
    model.set("forceRedeploymentReason", "now");
    model.reconcile(None, Mishaps::default());
    model.run_kubernetes();
    assert_eq!(count(&model, "Evicted"), 0);
    model
}

#[test]
fn once_the_template_is_written_the_restarts_list_nothing() {
    let mut model = about_to_restart();
    model.lists = 0;
    model.settle();
    assert_whole(&model);
    assert_eq!((count(&model, "Evicted"), model.lists), (3, 0));
}

#[test]
fn no_member_is_evicted_past_a_change_that_the_caches_lack() {
    let evictions_after = |change: fn(&mut Model)| {
        let mut model = about_to_restart();
        let stale = model.cache();
        change(&mut model);
        model.reconcile(Some(stale), Mishaps { ends_after: Some(1), ..Mishaps::default() });
        count(&model, "Evicted")
    };
    assert_eq!(evictions_after(|_| {}), 1);
    assert_eq!(evictions_after(|model| model.set("paused", true)), 0);
    assert_eq!(evictions_after(|model| _ = model.label("db-dc-a-0", labels::MAINTENANCE, true)), 0);
    assert_eq!(evictions_after(|model| model.store.delete(&Kind::Pod.named("db-dc-a-0"))), 0);
    assert_eq!(evictions_after(|model| model.rollout_restart("db-dc-a")), 0);
    assert_eq!(
        evictions_after(|model| model
            .store
            .delete(&Kind::PersistentVolumeClaim.named(format!("data-{TOP}")))),
        0
    );
}

#[test]
fn a_claim_whose_cached_version_is_old_still_gets_its_record() {
    let mut model = about_to_restart();
    model.reconcile(None, Mishaps::default());
    (0..30).for_each(|_| model.step_world());
    let (stale, recorded) = (model.cache(), count(&model, "the Pod's settings"));
    let edit = serde_json::json!({"metadata": {"annotations": {"team": "shop"}}});
    model.store.patch(&Kind::PersistentVolumeClaim.named(format!("data-{TOP}")), &edit);
    model.reconcile(Some(stale), Mishaps { ends_after: Some(2), ..Mishaps::default() });
    assert_eq!(count(&model, "the Pod's settings"), recorded + 1);
}
