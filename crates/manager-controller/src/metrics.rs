//! Prometheus metrics, made at each scrape from what the last reconciles saw.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, HeaderName};
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::Controller;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn routes(controller: Arc<Controller>) -> Router {
    Router::new().route("/metrics", get(scrape)).with_state(controller)
}

async fn scrape(
    State(controller): State<Arc<Controller>>,
) -> Result<([(HeaderName, &'static str); 1], String), StatusCode> {
    let mut registry = Registry::with_prefix("scylla_operator_task");
    let mut gauge = |name, help| {
        let family = Family::<[(&str, String); 4], Gauge>::default();
        registry.register(name, help, family.clone());
        family
    };
    let failing = gauge("failing", "Whether the task's last run failed");
    let overdue = gauge("overdue", "Whether two scheduled times have passed without a success");
    let last_success = gauge("last_success_timestamp_seconds", "When a run last succeeded, or 0");
    controller.memory.all(|all| {
        for (cluster, task) in
            all.iter().flat_map(|(key, one)| one.health.iter().map(move |task| (key, task)))
        {
            let labels = [
                ("namespace", &cluster.namespace),
                ("cluster", &cluster.name),
                ("type", &task.key.kind),
                ("task", &task.key.name),
            ];
            let labels = labels.map(|(name, value)| (name, escape(value)));
            failing.get_or_create(&labels).set(task.failing.into());
            overdue.get_or_create(&labels).set(task.overdue.into());
            last_success.get_or_create(&labels).set(task.last_success.map_or(0, |time| time.as_second()));
        }
    });
    let mut text = String::new();
    encode(&mut text, &registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text))
}

/// The encoder writes label values as they are, and a task's name is any text.
fn escape(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}
