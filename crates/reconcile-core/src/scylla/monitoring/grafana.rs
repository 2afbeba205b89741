//! The dashboard, and a managed Grafana with its login and its data source.

use scylla_api::v1alpha1::{Datasource, GrafanaMode, KeyReference, PrometheusMode};
use scylla_protocol::files::BUNDLE;
use serde_json::{Value, json};

use super::grafana_pod::{self, DASHBOARDS_DIR, Input, PORT, input_path};
use super::planner::Planner;
use super::web::Web;
use super::world::{ACCOUNT, CONFIG_MAP, DEPLOYMENT, INGRESS, SECRET, SERVICE};
use super::{certificates, prometheus};
use crate::scylla::login::new_password;
use crate::scylla::secret_data;
use crate::{ObjectKey, Resource};

const COMPONENT: &str = "grafana";
const DASHBOARD: &str = include_str!("files/dashboard.json");
const TLS_KEYS: [&str; 2] = ["tls.crt", "tls.key"];

pub(super) fn plan(planner: &mut Planner) {
    let (world, own) = (planner.world, &planner.spec.components.grafana);
    let dashboard = world.key(CONFIG_MAP, grafana_pod::DASHBOARD_SUFFIX);
    let data = json!({grafana_pod::DASHBOARD_FILE: DASHBOARD});
    match own.mode {
        GrafanaMode::Managed => {
            planner.keep(dashboard, json!({"data": data}));
            return keep_server(planner);
        }
        GrafanaMode::External => {
            let labels = if own.dashboard_labels.is_empty() {
                json!({"grafana_dashboard": "1"})
            } else {
                json!(own.dashboard_labels)
            };
            planner.keep(dashboard, json!({"metadata": {"labels": labels}, "data": data}));
        }
        _ => planner.remove(dashboard),
    }
    // Its login and its CA stay, for when it is turned on again.
    [DEPLOYMENT, SERVICE, INGRESS, ACCOUNT]
        .into_iter()
        .for_each(|kind| planner.remove(world.key(kind, "-grafana")));
    planner.remove(world.key(CONFIG_MAP, "-grafana-provisioning"));
}

fn keep_server(planner: &mut Planner) {
    let (world, own) = (planner.world, &planner.spec.components.grafana);
    let web = Web { component: COMPONENT, port: (COMPONENT, PORT), exposure: &own.expose_options };
    web.keep(planner, &grafana_pod::labels(world));

    let admin = world.key(SECRET, "-grafana-admin-credentials");
    if planner.look_up(&admin).is_none() {
        let password = new_password(&world.entropy, &admin.name);
        planner.keep(
            admin.clone(),
            json!({"data": secret_data([("username", "admin"), ("password", password.expose())])}),
        );
    }
    let serving = if own.serving_cert_secret_name.is_empty() {
        certificates::keep(planner, COMPONENT, web.hosts(world));
        world.key(SECRET, &certificates::suffixes(COMPONENT)[1])
    } else {
        ObjectKey::new(SECRET, &own.serving_cert_secret_name)
    };
    let mut inputs = vec![
        Input::new(grafana_pod::ADMIN, admin, &["username", "password"]),
        Input::new(grafana_pod::SERVING, serving, &TLS_KEYS),
    ];
    let Some(datasource) = datasource(planner, &mut inputs) else {
        let message = "spec.components.grafana.datasources: write one entry, since Prometheus is External";
        return planner.problem("InvalidSpec", message.to_owned());
    };
    let provider = json!({"name": "scylladb", "type": "file", "options": {"path": DASHBOARDS_DIR, "foldersFromFilesStructure": true}});
    let data = json!({
        "datasources.yaml": json!({"apiVersion": 1, "datasources": [datasource]}).to_string(),
        "dashboards.yaml": json!({"apiVersion": 1, "providers": [provider]}).to_string(),
    });
    let provisioning = world.key(CONFIG_MAP, "-grafana-provisioning");
    planner.keep(provisioning.clone(), json!({"data": data}));
    grafana_pod::keep(planner, &provisioning, &inputs);
}

/// Adds the files that it needs to `inputs`. Grafana reads them itself, so no token is in a ConfigMap.
fn datasource(planner: &Planner, inputs: &mut Vec<Input>) -> Option<Value> {
    let (world, components) = (planner.world, &planner.spec.components);
    let source = match components.prometheus.mode {
        PrometheusMode::Managed => {
            let (mut source, mut ca) = (Datasource::default(), KeyReference::default());
            let [suffix, _] = certificates::suffixes(prometheus::COMPONENT);
            (ca.name, ca.key) = (world.key(CONFIG_MAP, &suffix).name, BUNDLE.to_owned());
            source.url = format!("https://{}:{}", world.key(SERVICE, "-prometheus").name, prometheus::PORT);
            source.prometheus_options.tls.ca_cert_config_map_ref = Some(ca);
            source
        }
        _ => components.grafana.datasources.first()?.clone(),
    };
    let (tls, auth) = (&source.prometheus_options.tls, &source.prometheus_options.auth);
    let mut mount = |volume: &'static str, kind: Resource, name: &str, keys: &[&str]| {
        inputs.push(Input::new(volume, ObjectKey::new(kind, name), keys));
        Vec::from_iter(keys.iter().map(|key| format!("$__file{{{}}}", input_path(volume, key))))
    };
    // Rates are taken over four of these.
    let (mut settings, mut secrets) =
        (json!({"timeInterval": "30s", "tlsSkipVerify": tls.insecure_skip_verify}), json!({}));
    if let Some(ca) = &tls.ca_cert_config_map_ref {
        settings["tlsAuthWithCACert"] = true.into();
        secrets["tlsCACert"] = mount("prometheus-ca", CONFIG_MAP, &ca.name, &[&ca.key]).concat().into();
    }
    if let Some(client) = &tls.client_tls_key_pair_secret_ref {
        settings["tlsAuth"] = true.into();
        for (field, file) in ["tlsClientCert", "tlsClientKey"].into_iter().zip(mount(
            "prometheus-client",
            SECRET,
            &client.name,
            &TLS_KEYS,
        )) {
            secrets[field] = file.into();
        }
    }
    if let Some(token) =
        auth.bearer_token_options.as_ref().filter(|_| auth.type_ == "BearerToken").map(|own| &own.secret_ref)
    {
        settings["httpHeaderName1"] = "Authorization".into();
        secrets["httpHeaderValue1"] =
            format!("Bearer {}", mount("prometheus-token", SECRET, &token.name, &[&token.key]).concat())
                .into();
    }
    Some(json!({
        "name": "prometheus",
        "type": "prometheus",
        "access": "proxy",
        "isDefault": true,
        // Grafana would take `$NAME` for a variable.
        "url": source.url.replace('$', "$$"),
        "jsonData": settings,
        "secureJsonData": secrets,
    }))
}
