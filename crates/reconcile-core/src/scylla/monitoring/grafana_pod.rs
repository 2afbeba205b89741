//! Grafana's Deployment. It has no volume: all that it shows comes from files.

use scylla_api::json::merge;
use serde_json::{Value, json};

use super::planner::Planner;
use super::web::pod_fields;
use super::world::{CONFIG_MAP, DEPLOYMENT, Question, SECRET, World};
use crate::{Fingerprint, ObjectKey};

pub(super) const PORT: u16 = 3000;
pub(super) const DASHBOARDS_DIR: &str = "/var/run/dashboards";
pub(super) const DASHBOARD_SUFFIX: &str = "-grafana-dashboard";
pub(super) const DASHBOARD_FILE: &str = "scylladb-health.json";
/// The volumes of its login and its certificate.
pub(super) const ADMIN: &str = "admin";
pub(super) const SERVING: &str = "serving";
/// The user of its image.
const GRAFANA: u32 = 472;
/// The folder of our own dashboard. No user's has a capital in its name.
const OWN_FOLDER: &str = "ScyllaDB";
const UNPACK: &str = r#"for file in /packed/*/*.gz.base64; do
  name=${file#/packed/}
  mkdir -p "/unpacked/${name%/*}"
  base64 -d <"$file" | gzip -d >"/unpacked/${name%.gz.base64}"
done"#;

/// A Secret or ConfigMap that Grafana reads only as it starts.
pub(super) struct Input {
    volume: &'static str,
    object: ObjectKey,
    keys: Vec<String>,
}

impl Input {
    pub fn new(volume: &'static str, object: ObjectKey, keys: &[&str]) -> Self {
        Self { volume, object, keys: keys.iter().map(ToString::to_string).collect() }
    }
}

pub(super) fn input_path(volume: &str, key: &str) -> String {
    format!("/var/run/inputs/{volume}/{key}")
}

/// They are the Go operator's, since a Deployment's selector can't change.
pub(super) fn labels(world: &World) -> Value {
    json!({"scylla-operator.scylladb.com/deployment-name": world.key(DEPLOYMENT, "-grafana").name})
}

#[derive(Default)]
struct Files {
    volumes: Vec<Value>,
    mounts: Vec<Value>,
    init_containers: Vec<Value>,
}

impl Files {
    fn add(&mut self, name: &str, path: &str, mut source: Value) {
        source["name"] = name.into();
        self.volumes.push(source);
        self.mounts.push(json!({"name": name, "mountPath": path}));
    }
}

/// While an input is missing, a Grafana that runs is left as it is.
pub(super) fn keep(planner: &mut Planner, provisioning: &ObjectKey, inputs: &[Input]) {
    let (world, own) = (planner.world, &planner.spec.components.grafana);
    let (key, mut files) = (world.key(DEPLOYMENT, "-grafana"), Files::default());
    planner.look_up(&key);
    let mut versions = vec![version_of(planner, provisioning, &[])];
    for Input { volume, object, keys } in inputs {
        versions.push(version_of(planner, object, keys));
        let source = if object.kind == SECRET {
            json!({"secret": {"secretName": object.name}})
        } else {
            json!({"configMap": {"name": object.name}})
        };
        files.add(volume, &input_path(volume, ""), source);
    }
    let items = ["datasources", "dashboards"]
        .map(|kind| json!({"key": format!("{kind}.yaml"), "path": format!("{kind}/{kind}.yaml")}));
    files.add(
        "provisioning",
        "/etc/grafana/provisioning",
        json!({"configMap": {"name": provisioning.name, "items": items}}),
    );
    files.add("data", "/var/lib/grafana", json!({"emptyDir": {}}));
    files.add("tmp", "/tmp", json!({"emptyDir": {}}));
    let has_others = add_dashboards(planner, &mut files);
    if versions.contains(&None) {
        return;
    }
    let grafana = json!({
        "name": "grafana",
        "image": world.operator_config.grafana_image,
        "env": settings(own.authentication.insecure_enable_anonymous_access, has_others),
        "ports": [{"name": "grafana", "containerPort": PORT}],
        "readinessProbe": {"httpGet": {"scheme": "HTTPS", "path": "/api/health", "port": PORT}, "periodSeconds": 5, "timeoutSeconds": 5},
        "resources": own.resources,
        "securityContext": restricted(),
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": files.mounts,
    });
    let mut pod = json!({
        "serviceAccountName": key.name,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "initContainers": Some(files.init_containers).filter(|own| !own.is_empty()),
        "containers": [grafana],
        "volumes": files.volumes,
    });
    merge(&mut pod, &pod_fields(world, &own.placement, GRAFANA));
    let annotations =
        json!({"scylla-operator.scylladb.com/inputs-hash": Fingerprint::of(&json!(versions)).to_string()});
    let template = json!({"metadata": {"labels": labels(world), "annotations": annotations}, "spec": pod});
    planner.keep(key, json!({"spec": {"selector": {"matchLabels": labels(world)}, "template": template}}));
}

fn version_of<'w>(planner: &mut Planner<'w>, object: &ObjectKey, keys: &[String]) -> Option<&'w Value> {
    let lack = match planner.look_up(object) {
        None => "which does not exist".to_owned(),
        Some(found) => match keys.iter().find(|key| found["data"][key].is_null()) {
            Some(key) => format!("with the key {key}"),
            None => return Some(&found["metadata"]["resourceVersion"]),
        },
    };
    planner.problem(
        "MissingReference",
        format!("Grafana needs {object}, {lack}. Create it, or correct the spec."),
    );
    None
}

fn restricted() -> Value {
    json!({"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}})
}

fn settings(is_anonymous: bool, has_other_dashboards: bool) -> Value {
    let settings = [
        ("GF_SERVER_PROTOCOL", "https".to_owned()),
        ("GF_SERVER_CERT_FILE", input_path(SERVING, "tls.crt")),
        ("GF_SERVER_CERT_KEY", input_path(SERVING, "tls.key")),
        ("GF_SECURITY_ADMIN_USER__FILE", input_path(ADMIN, "username")),
        ("GF_SECURITY_ADMIN_PASSWORD__FILE", input_path(ADMIN, "password")),
        ("GF_AUTH_ANONYMOUS_ENABLED", is_anonymous.to_string()),
        (
            "GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH",
            format!("{DASHBOARDS_DIR}/{OWN_FOLDER}/{DASHBOARD_FILE}"),
        ),
        // The panels of ScyllaDB's own dashboards hold HTML.
        ("GF_PANELS_DISABLE_SANITIZE_HTML", has_other_dashboards.to_string()),
        ("GF_ANALYTICS_REPORTING_ENABLED", false.to_string()),
        ("GF_ANALYTICS_CHECK_FOR_UPDATES", false.to_string()),
        ("GF_PLUGINS_PREINSTALL_DISABLED", true.to_string()),
    ];
    settings.into_iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
}

/// Gives whether there are any beside our own.
fn add_dashboards(planner: &mut Planner, files: &mut Files) -> bool {
    let (world, sources) = (planner.world, &planner.spec.components.grafana.dashboards);
    let folder = |name: &str| format!("{DASHBOARDS_DIR}/{name}");
    let init = |name: &str, image: &str, command: Value, mounts: Value| json!({"name": name, "image": image, "command": command, "volumeMounts": mounts, "securityContext": restricted(), "terminationMessagePolicy": "FallbackToLogsOnError"});
    files.add("dashboards", DASHBOARDS_DIR, json!({"emptyDir": {}}));
    files.add(
        "own-dashboard",
        &folder(OWN_FOLDER),
        json!({"configMap": {"name": world.key(CONFIG_MAP, DASHBOARD_SUFFIX).name}}),
    );
    for source in sources {
        let volume = format!("dashboards-{}", source.name);
        if source.image.is_empty() {
            // Grafana notices edits to it by itself, and runs without it.
            version_of(planner, &ObjectKey::new(CONFIG_MAP, &source.config_map), &[]);
            files.add(
                &volume,
                &folder(&source.name),
                json!({"configMap": {"name": source.config_map, "optional": true}}),
            );
        } else {
            // Kubernetes would take `$(NAME)` for a variable.
            let command = json!(["cp", "-RL", format!("{}/.", source.path.replace('$', "$$")), "/unpacked"]);
            files.init_containers.push(init(
                &volume,
                &source.image,
                command,
                json!([{"name": volume, "mountPath": "/unpacked"}]),
            ));
            files.add(&volume, &folder(&source.name), json!({"emptyDir": {}}));
        }
    }
    let selector = format!(
        "{}={},app.kubernetes.io/managed-by!=scylla-operator",
        scylla_api::labels::MONITORING,
        world.monitoring.name
    );
    planner.questions.extend(world.go_dashboards.is_none().then_some(Question::GoDashboards(selector)));
    let left = world.go_dashboards.as_deref().unwrap_or_default();
    if !left.is_empty() {
        let mut mounts = vec![json!({"name": "dashboards", "mountPath": "/unpacked"})];
        for (index, (config_map, folder)) in left.iter().enumerate() {
            let volume = format!("packed-{index}");
            files.volumes.push(json!({"name": volume, "configMap": {"name": config_map}}));
            mounts.push(json!({"name": volume, "mountPath": format!("/packed/{folder}")}));
        }
        let command = json!(["bash", "-euo", "pipefail", "-c", UNPACK]);
        files.init_containers.push(init("unpack", &world.operator_config.bash_image, command, mounts.into()));
    }
    !sources.is_empty() || !left.is_empty()
}
