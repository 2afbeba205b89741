//! Prometheus metrics. Counters last as long as the process, and gauges are made at each scrape.

use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

/// Its label's values are constants, so they are few.
type Counters = Family<[(&'static str, &'static str); 1], Counter>;

static RECONCILES: LazyLock<Counters> = LazyLock::new(|| starting_at_zero("result", &["done", "retry"]));
static DURATIONS: LazyLock<Histogram> = LazyLock::new(|| Histogram::new(exponential_buckets(0.005, 4.0, 8)));
static ACTIONS: LazyLock<Counters> = LazyLock::new(Counters::default);
static ERRORS: LazyLock<Counters> = LazyLock::new(|| starting_at_zero("source", &[KUBERNETES, WATCH]));

/// A rate can't show the first step of a series that appears with it.
fn starting_at_zero(label: &'static str, values: &[&'static str]) -> Counters {
    let counters = Counters::default();
    values.iter().for_each(|value| drop(counters.get_or_create(&[(label, value)])));
    counters
}

pub(crate) const KUBERNETES: &str = "kubernetes";
pub(crate) const WATCH: &str = "watch";

/// Starts the series for a source of errors of the controller's own.
pub fn add_error_source(source: &'static str) {
    drop(ERRORS.get_or_create(&[("source", source)]));
}

pub fn count_error(source: &'static str) {
    ERRORS.get_or_create(&[("source", source)]).inc();
}

/// `reason` is that of the action's event.
pub fn count_action(reason: &'static str) {
    ACTIONS.get_or_create(&[("reason", reason)]).inc();
}

pub(crate) fn count_reconcile(is_done: bool, took: Duration) {
    RECONCILES.get_or_create(&[("result", if is_done { "done" } else { "retry" })]).inc();
    DURATIONS.observe(took.as_secs_f64());
}

/// One answer to Prometheus.
pub struct Scrape(Registry);

impl Scrape {
    pub(crate) fn new(operator: &str) -> Self {
        let mut registry = Registry::with_prefix(operator.replace('-', "_"));
        registry.register("reconciles", "Reconciles that have ended", RECONCILES.clone());
        registry.register("reconcile_duration_seconds", "How long reconciles took", DURATIONS.clone());
        registry.register("actions", "Changes made, by the reason of their event", ACTIONS.clone());
        registry.register("errors", "Requests and watches that failed", ERRORS.clone());
        Self(registry)
    }

    /// Adds a gauge. The function that it gives sets the series with these values of `labels`.
    pub fn gauge<const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        labels: [&'static str; N],
    ) -> impl Fn([&str; N], i64) + use<N> {
        let family = Family::<Vec<(&str, String)>, Gauge>::default();
        self.0.register(name, help, family.clone());
        move |values, value| {
            family.get_or_create(&labels.into_iter().zip(values.map(escape)).collect()).set(value);
        }
    }

    pub(crate) fn text(&self) -> Result<String, fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.0).map(|()| text)
    }
}

/// The encoder writes label values as they are, and a task's name is any text.
fn escape(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_one_label_value() {
        let mut scrape = Scrape::new("scylla-operator");
        scrape.gauge("thing", "A thing", ["task"])(["a\"} 1\n\\"], 3);
        let text = scrape.text().unwrap();
        assert!(text.lines().any(|line| line == r#"scylla_operator_thing{task="a\"} 1\n\\"} 3"#), "{text}");
    }
}
