//! Edits to the user's ScyllaDB and agent configs.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reconcile_core::scylla::Kind;
use serde_json::json;
use simulator::{Mishaps, Model, spec};

use crate::leaving::{assert_whole, ring_of};
use crate::rolling::{NONE, restarted};

pub fn set_agent_config(model: &mut Model, file: &str) {
    let data = json!({"scylla-manager-agent.yaml": BASE64_STANDARD.encode(file)});
    model.store.create(Kind::Secret.named("scylla-agent-config-secret"), json!({"data": data}));
    model.settle();
}

pub fn set_scylla_config(model: &mut Model, file: &str) {
    model.set_config(Some(file));
    model.settle();
}

#[test]
fn an_edit_rolls_only_the_racks_that_use_the_config() {
    let mut two = spec(&[("a", 2), ("b", 1)]);
    two["datacenter"]["racks"][1]["scyllaConfig"] = "other".into();
    let mut model = Model::with(two);
    model.store.create(Kind::ConfigMap.named("other"), json!({"data": {"scylla.yaml": "reads: 1"}}));
    model.settle();
    set_scylla_config(&mut model, "reads: 2");
    assert!(model.is_rolled_out());
    assert_eq!(restarted(&model), ["a-1", "a-0"]);
    assert_eq!(
        ["db-dc-a-0", "db-dc-b-0"].map(|member| model.config_of(member).unwrap()["reads"].clone()),
        [2, 1]
    );
}

#[test]
fn another_spelling_of_either_file_restarts_nothing_and_another_meaning_does() {
    for set in [set_scylla_config, set_agent_config] {
        let mut model = ring_of(1, 1);
        for nothing in ["", "# only a comment\n", "---\n", "\u{feff}# and a mark\r\n", "{}"] {
            set(&mut model, nothing);
            assert_whole(&model);
            assert_eq!(restarted(&model), NONE, "{nothing:?}");
        }
        for same in [
            "a: {x: 1}\nb: {x: 1}\n",
            "a:\r\n  x: 1\r\nb:\r\n  x: 1\r\n",
            "\u{feff}a: {x: 1}\nb: {x: 1}",
            "---\n# reordered\nb: {x: 1} # here\n\n\"a\": {x: 1}\n",
            "a: &both {x: 1}\nb: *both\n",
            "a: &both {x: 1}\nb:\n  <<: *both\n",
        ] {
            set(&mut model, same);
            assert_whole(&model);
            assert_eq!(restarted(&model), ["a-0"], "{same:?}");
        }
        set(&mut model, "a: {x: 1}\nb: {x: 2}\n");
        assert_eq!(restarted(&model), ["a-0", "a-0"]);
    }
}

#[test]
fn a_new_token_alone_restarts_no_pod() {
    let mut model = ring_of(1, 1);
    set_agent_config(&mut model, "auth_token: one");
    set_agent_config(&mut model, "auth_token: two");
    assert_eq!(restarted(&model), NONE);
}

#[test]
fn a_broken_or_deleted_config_restarts_nothing_and_the_last_good_one_outlasts_a_restart() {
    for (file, words) in
        [(Some("reads: 2\n  writes: 2\n"), "line 2"), (None, "ConfigMap scylla-config does not exist")]
    {
        let mut model = Model::with(spec(&[("a", 2)]));
        set_scylla_config(&mut model, "reads: 1");
        model.set_config(file);
        model.settle();
        model.assert_says("Degraded", &[words, "last good copy"]);
        assert_eq!(restarted(&model), NONE);

        model.delete_pod("db-dc-a-0");
        model.settle();
        assert_eq!(model.config_of("db-dc-a-0").unwrap()["reads"], 1);
        set_scylla_config(&mut model, "reads: 1 # mended");
        assert_whole(&model);
        assert_eq!(restarted(&model), NONE);
    }
}

#[test]
fn a_pod_that_got_a_config_before_its_template_is_restarted_when_that_is_taken_back() {
    let mut model = ring_of(2, 2);
    set_scylla_config(&mut model, "reads: 1");
    model.set_config(Some("reads: 2"));
    model.reconcile(None, Mishaps { ends_after: Some(1), ..Mishaps::default() });
    model.delete_pod("db-dc-a-0");
    (0..20).for_each(|_| model.step_world());
    assert_eq!(model.config_of("db-dc-a-0").unwrap()["reads"], 2);
    set_scylla_config(&mut model, "reads: 1");
    assert_eq!(model.config_of("db-dc-a-0").unwrap()["reads"], 1);
    assert_whole(&model);
}

#[test]
fn a_pod_that_starts_before_an_upgrades_restarts_gets_none_of_the_new_versions_settings() {
    let mut model = ring_of(2, 2);
    set_scylla_config(&mut model, "reads: 1");
    model.ring.has_two_schemas = true;
    model.set("version", "2026.2.0");
    model.set("scyllaArgs", "--new-flag 1");
    set_scylla_config(&mut model, "reads: 2");
    let has_new = |model: &Model| {
        let has_flag =
            model.store.get(Kind::Pod, "db-dc-a-0").unwrap()["spec"].to_string().contains("--new-flag");
        [has_flag, model.config_of("db-dc-a-0").unwrap()["reads"] == 2]
    };
    model.delete_pod("db-dc-a-0");
    model.settle();
    assert_eq!(has_new(&model), [false; 2]);

    model.ring.has_two_schemas = false;
    model.settle();
    assert_whole(&model);
    assert_eq!(has_new(&model), [true; 2]);
}
