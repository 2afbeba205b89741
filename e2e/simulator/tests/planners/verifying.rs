//! `spec.backups[].verify`.

use reconcile_core::scylla::CLUSTER;
use reconcile_core::scylla::backup::RESTORE;
use serde_json::{Value, json};
use simulator::Backups;

use crate::backups::{DB, Steps, hourly, shop};

const SCRATCH: &str = "ns/db-verify";

fn verified(verify: Value) -> Backups {
    let mut spec = hourly();
    (spec["backups"][0]["verify"], spec["deletionProtection"]) = (verify, true.into());
    spec["podMetadata"] = json!({"labels": {"app": "shop", "sidecar.istio.io/inject": "false"}});
    shop(spec)
}

fn an_hour_later(model: &mut Backups) -> (String, Value) {
    model.pass(3600);
    assert_eq!([model.objects.names(CLUSTER), model.objects.names(RESTORE)].concat(), [DB]);
    (model.said(CLUSTER, DB, "BackupsVerified"), model.status(CLUSTER, DB)["verifications"][0].take())
}

#[test]
fn a_good_backup_passes_and_one_without_a_file_fails_whatever_write_a_crash_follows() {
    for is_fragile in [false, true] {
        let mut model = verified(json!({"cron": "30 * * * *"}));
        model.is_fragile = is_fragile;
        assert!(an_hour_later(&mut model).0.starts_with("Unknown NotYetVerified"));
        let (said, good) = an_hour_later(&mut model);
        assert!(said.starts_with("True") && good["seconds"].as_i64() > Some(0), "{said}");
        assert_eq!(
            json!([good["rows"], good["snapshot"], good["nextRun"]]),
            json!([3, "sm_20260102010000UTC", "2026-01-02T02:30:00Z"])
        );

        model.fault(DB, json!({"missing_file": true}));
        let (said, bad) = an_hour_later(&mut model);
        assert!(
            said.starts_with("False") && said.contains("object not found") && !said.contains("retries"),
            "{said}"
        );
        assert_eq!(bad["lastSuccess"], good["lastSuccess"]);
        model.fault(DB, json!({"missing_file": false}));
        assert!(an_hour_later(&mut model).0.starts_with("True"));
        assert_eq!(model.count("POST db-verify"), 3);
    }
}

#[test]
fn a_scratch_cluster_is_small_shares_nothing_with_its_source_and_has_a_time_limit() {
    let mut model = verified(json!({"cron": "30 * * * *", "capacity": "7Gi", "timeout": "10m"}));
    model.fault(SCRATCH, json!({"hold_runs": true}));
    model.pass(5500);
    let spec = scylla_api::decode_spec(&model.objects.get(CLUSTER, SCRATCH).unwrap()["spec"]).unwrap();
    assert_eq!(scylla_api::validate("db-verify", &spec), []);
    assert_eq!((spec.datacenter.racks[0].members, &*spec.datacenter.racks[0].storage.capacity), (1, "7Gi"));
    assert!(
        spec.backups.is_empty() && !spec.deletion_protection && !json!(spec).to_string().contains("shop")
    );
    assert_eq!(json!(spec)["podMetadata"]["labels"], json!({"sidecar.istio.io/inject": "false"}));
    model.pass(700);
    assert!(model.said(CLUSTER, DB, "BackupsVerified").contains("longer than its timeout"));
    assert_eq!(model.objects.names(CLUSTER), [DB]);
}

#[test]
fn a_users_cluster_with_the_scratch_clusters_name_is_left_alone() {
    let mut model = verified(json!({"cron": "30 * * * *"}));
    model.add_cluster(SCRATCH, json!({}));
    model.pass(2 * 3600);
    assert!(model.said(CLUSTER, DB, "BackupsVerified").starts_with("False NameCollision"));
    assert!(model.objects.get(CLUSTER, SCRATCH).is_some() && model.data(SCRATCH).is_empty());
}
