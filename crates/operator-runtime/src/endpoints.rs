//! A controller's probes and metrics, over HTTP.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio::net::TcpListener;

use crate::metrics::Scrape;
use crate::reconciler::Reconciler;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// `[::]` takes both IP families, or IPv4 alone where there is no IPv6.
pub(crate) async fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    match TcpListener::bind(address).await {
        Err(_) if address.ip() == Ipv6Addr::UNSPECIFIED => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        outcome => outcome,
    }
}

pub(crate) fn routes(
    reconciler: Arc<impl Reconciler>,
    is_ready: impl Fn() -> bool + Clone + Send + Sync + 'static,
) -> Router {
    // A standby is ready too, or a rollout would wait for it for ever.
    let ready = move || async move { is_ready().then_some("ok\n").ok_or(StatusCode::SERVICE_UNAVAILABLE) };
    let metrics = move || async move {
        let text = scrape(&*reconciler).text();
        text.map(|text| ([(CONTENT_TYPE, OPEN_METRICS)], text)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    // One thread does all the work, so any answer shows that it isn't stuck.
    let live = async || "ok\n";
    Router::new().route("/healthz", get(live)).route("/readyz", get(ready)).route("/metrics", get(metrics))
}

fn scrape<R: Reconciler>(reconciler: &R) -> Scrape {
    let (mut scrape, leads) = (Scrape::new(R::OPERATOR), reconciler.context().api.lease.is_held());
    let leader = scrape.gauge("leader", "Whether this replica is the one that acts", ["version"]);
    leader([env!("CARGO_PKG_VERSION")], leads.into());
    let queue = scrape.gauge("queue", "Objects in the work queue", ["state"]);
    for (state, count) in reconciler.context().queue.counts() {
        queue([state], count.try_into().unwrap_or(i64::MAX));
    }
    // Otherwise sums would count each object once for each replica.
    if leads {
        reconciler.describe(&mut scrape);
    }
    scrape
}
