//! An API server for unit tests.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response};
use http_body_util::Full;
use kube::client::{Body, ClientBuilder};
use serde_json::Value;

use crate::api::{KubeApi, time_limit};
use crate::lease::{LeaderLease, LeaseState};

impl KubeApi {
    /// `serve` gives a request's status and body, or nothing to leave it unanswered.
    pub(crate) fn served_by(
        serve: impl FnMut(Parts, Value) -> Option<(u16, Value)> + Send + 'static,
    ) -> Self {
        let serve = Arc::new(Mutex::new(serve));
        let service = tower::service_fn(move |request: Request<Body>| {
            let serve = Arc::clone(&serve);
            async move {
                let (head, body) = request.into_parts();
                let body = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default();
                let reply = serve.lock().unwrap()(head, body);
                let Some((status, body)) = reply else { return std::future::pending().await };
                let body = Full::new(Bytes::from(format!("{body}\n")));
                Ok::<_, Infallible>(Response::builder().status(status).body(body).unwrap())
            }
        });
        let lease = LeaderLease::new(LeaseState::Unlimited);
        let client = ClientBuilder::new(service, "home").with_layer(&time_limit(&lease)).build();
        Self { client, field_manager: "test", lease, deadline: Duration::from_secs(20) }
    }
}
