//! No setting is ignored in silence, and the status tells which version of a config is rolled out.

use reconcile_core::scylla::Kind;
use serde_json::{Value, json};
use simulator::{Model, spec};

use crate::health::status;
use crate::leaving::{assert_whole, ring_of, run_until};
use crate::rolling::{NONE, restarted};

fn set_files(model: &mut Model, data: Value) {
    model.store.remove(Kind::ConfigMap, "scylla-config");
    model.store.create(Kind::ConfigMap.named("scylla-config"), json!({"data": data}));
    model.settle();
}

#[test]
fn a_config_that_nothing_reads_or_that_cuts_the_operator_off_restarts_nothing() {
    for (files, words) in [
        (json!({"scylla.yml": "a: 1"}), "nothing reads its key scylla.yml"),
        (json!({"config": "a: 1"}), "nothing reads its key config"),
        (json!({"Scylla.YAML": "a: 1", "cassandra-rackdc.properties": "dc_suffix=x"}), "its key Scylla.YAML"),
        (json!({"scylla.yaml": "api_port: 10005"}), "api_port in scylla.yaml would cut"),
        (json!({"scylla.yaml": "start_native_transport: 'no'"}), "start_native_transport"),
        (json!({"scylla.yaml": "cluster_name: Test Cluster"}), "can't change once"),
        (json!({"scylla.yaml": "data_file_directories: [/mnt/data]"}), "can't change once"),
    ] {
        let mut model = ring_of(1, 1);
        set_files(&mut model, files);
        model.assert_says("Degraded", &["InvalidConfig", words]);
        assert_eq!(restarted(&model), NONE);
        set_files(&mut model, json!({"scylla.yaml": "api_port: '10000'\ncluster_name: db", "notes": ""}));
        assert_whole(&model);
    }
}

#[test]
fn a_file_that_a_flag_names_is_read() {
    let mut model = Model::with(spec(&[("a", 1)]));
    model.set("scyllaArgs", "--io-properties-file=/mnt/scylla-config/io.yaml");
    set_files(&mut model, json!({"io.yaml": "disks: []"}));
    model.assert_one_ring_of(1);
}

#[test]
fn what_has_no_effect_is_named_and_restarts_nothing() {
    let mut spec = spec(&[("a", 1)]);
    spec["scyllaArgs"] = "--concurrent-reads=4".into();
    let mut model = Model::settled(spec);
    model.set("cpuset", true);
    let file = "listen_address: 10.0.0.1\nconcurrent_reads: 8";
    set_files(&mut model, json!({"scylla.yaml": file, "cassandra-rackdc.properties": "rack=b\n"}));
    model.assert_says(
        "SettingsIgnored",
        &["spec.cpuset", "listen_address", "concurrent_reads", "rack in cassandra"],
    );
    assert!(model.is_rolled_out());
    assert_eq!(restarted(&model), NONE);
}

#[test]
fn a_version_of_a_config_is_rolled_out_once_every_member_has_it() {
    let mut model = ring_of(2, 2);
    let versions = |model: &Model| {
        let (config, live) =
            (&status(model)["configs"][0], model.store.get(Kind::ConfigMap, "scylla-config").unwrap());
        ["observedVersion", "rolledOutVersion"]
            .map(|field| config[field] == live["metadata"]["resourceVersion"])
    };
    model.set_config(Some("a: 1"));
    run_until(&mut model, "db-dc-a-0: starts ScyllaDB");
    model.reconcile(None, Default::default());
    assert_eq!(versions(&model), [true, false]);
    model.settle();
    assert_eq!(versions(&model), [true, true]);
    model.set_config(Some("a: 1\n  b: 2"));
    model.settle();
    assert_eq!(versions(&model), [true, false]);
}

#[test]
fn a_cluster_name_that_the_ring_was_founded_with_stays() {
    let mut model = Model::with(spec(&[("a", 1)]));
    set_files(&mut model, json!({"scylla.yaml": "cluster_name: shop"}));
    set_files(&mut model, json!({"scylla.yaml": "cluster_name: shop\nconcurrent_reads: 1"}));
    model.store.remove(Kind::ConfigMap, "db-dc-a-user-config");
    model.settle();
    assert!(model.is_rolled_out());
    set_files(&mut model, json!({"scylla.yaml": "concurrent_reads: 1"}));
    model.assert_says("Degraded", &["InvalidConfig", "cluster_name"]);
}
