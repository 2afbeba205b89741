//! The DaemonSet of a NodeConfig. Its template holds the spec, so a daemon needs no controller.

use scylla_api::json::drop_nulls;
use scylla_api::labels;
use scylla_protocol::node_report::{APP, DRY_RUN, NAMESPACE, Part};
use serde_json::{Value, json};

use super::world::{DAEMON_SET, FIELD_MANAGER, NODE_CONFIG, World};
use crate::scylla::image::with_registry;
use crate::scylla::standalone::is_held;
use crate::{Action, Fingerprint, Manifest, ObjectKey, Plan, sync_owned};

/// The chart makes it.
const ACCOUNT: &str = "node-daemon";
const COPY: &str = "/mnt/shared/node-daemon";

/// Keeps the DaemonSet as the spec has it.
pub fn plan(world: &World) -> Plan<Action> {
    let mut plan = Plan::default();
    if is_held(&world.config, &mut plan) {
        return plan;
    }
    let key = ObjectKey::new(DAEMON_SET, format!("{}-node-daemon", world.config.name));
    let mut metadata = world.config.metadata_of_owned(NODE_CONFIG);
    (metadata["namespace"], metadata["labels"]) = (NAMESPACE.into(), own_labels(world));
    let spec = json!({
        "selector": {"matchLabels": own_labels(world)},
        "updateStrategy": {"rollingUpdate": {"maxUnavailable": "25%"}},
        "template": template(world),
    });
    let manifest = Manifest::new(key.clone(), json!({"metadata": metadata, "spec": spec}), FIELD_MANAGER);
    let existing = world.daemon_set.iter().map(|found| (key.clone(), &found.metadata)).collect();
    sync_owned(&world.config, vec![manifest], &existing)
}

fn shared() -> Value {
    json!({"name": "shared", "mountPath": "/mnt/shared"})
}

fn own_labels(world: &World) -> Value {
    json!({"app.kubernetes.io/name": APP, labels::NODE_CONFIG: world.config.name})
}

pub(super) fn template(world: &World) -> Value {
    let (spec, placement) = (&world.config.spec, &world.config.spec.placement);
    let mut annotations = json!({DRY_RUN: spec.dry_run.then_some("true")});
    for part in Part::ALL.into_iter().filter(|part| *part != Part::Tuning || !spec.disable_optimizations) {
        annotations[part.annotation()] = "{}".into();
    }
    let mut setup = container(world, "setup", &world.daemon_image);
    setup["args"] = json!(["setup"]);
    let mut pod = json!({
        "serviceAccountName": ACCOUNT,
        "enableServiceLinks": false,
        // Sysctls and network cards belong to these namespaces, and members are found among the processes.
        "hostPID": true,
        "hostIPC": true,
        "hostNetwork": true,
        // A step that is under way is finished first.
        "terminationGracePeriodSeconds": 300,
        "nodeSelector": placement.node_selector,
        "affinity": placement.affinity,
        "tolerations": Some(&placement.tolerations).filter(|own| !own.is_empty()),
        "containers": [setup],
        "volumes": [{"name": "dev", "hostPath": {"path": "/dev"}}, {"name": "shared", "emptyDir": {}}],
    });
    if !spec.disable_optimizations {
        let mut tune = container(world, "tune", &with_registry(&world.operator_config.utils_image));
        tune["command"] = json!([COPY, "tune"]);
        pod["containers"] = json!([setup, tune]);
        pod["initContainers"] = json!([{
            "name": "install",
            "image": world.daemon_image,
            "imagePullPolicy": "IfNotPresent",
            "args": ["install", COPY],
            "volumeMounts": [shared()],
        }]);
    }
    let mut template =
        json!({"metadata": {"labels": own_labels(world), "annotations": annotations}, "spec": pod});
    drop_nulls(&mut template);
    template["metadata"]["annotations"][labels::TEMPLATE_HASH] =
        Fingerprint::of(&template).to_string().into();
    template
}

fn container(world: &World, name: &str, image: &str) -> Value {
    let mut spec = world.config.spec.clone();
    spec.placement = Default::default();
    json!({
        "name": name,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "env": [
            {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "NODE_CONFIG_NAME", "value": world.config.name},
            // Kubernetes would take `$(NAME)` for a variable.
            {"name": "NODE_CONFIG_SPEC", "value": json!(spec).to_string().replace('$', "$$")},
        ],
        "resources": {"requests": {"cpu": "5m", "memory": "20Mi"}},
        "securityContext": {"privileged": true, "runAsUser": 0},
        // A container's own /dev lacks the devices that come later.
        "volumeMounts": [{"name": "dev", "mountPath": "/dev"}, shared()],
        // The kubelet's usual place for it is under /dev.
        "terminationMessagePath": "/termination-log",
        "terminationMessagePolicy": "FallbackToLogsOnError",
    })
}
