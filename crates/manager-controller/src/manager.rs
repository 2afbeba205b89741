//! Scylla Manager's REST API.

use std::time::Duration;

use http::StatusCode;
use operator_runtime::http::{CallError, HttpClient, encode};
use operator_runtime::lease::LeaderLease;
use operator_runtime::metrics::{self, Source};
use reconcile_core::scylla::manager::{Call, Outcome, Registration, Task};
use serde_json::Value;

use crate::settings::Settings;

const READ_DEADLINE: Duration = Duration::from_secs(10);
/// A connection that broke ends most of Manager's work on its request, unlike one that is slow.
const PATIENCE_AFTER_BREAK: Duration = Duration::from_secs(10);

pub struct Manager {
    http: HttpClient,
    url: String,
    write_deadline: Duration,
    lease: LeaderLease,
}

impl Manager {
    pub fn new(settings: &Settings, lease: LeaderLease) -> Self {
        Self {
            http: HttpClient::default(),
            url: settings.manager_url.clone(),
            write_deadline: settings.write_deadline(),
            lease,
        }
    }

    /// Manager answers `null` for an empty list. Anything else that isn't a list is an error, never "none".
    async fn list(&self, path: &str) -> Result<Vec<Value>, CallError> {
        let items = self.http.get_json(&format!("{}{path}", self.url), READ_DEADLINE).await;
        items.map(Option::unwrap_or_default).inspect_err(count)
    }

    pub async fn clusters(&self) -> Result<Vec<Registration>, CallError> {
        Ok(self.list("/clusters").await?.iter().map(Registration::read).collect())
    }

    pub async fn tasks(&self, cluster_id: &str) -> Result<Vec<Task>, CallError> {
        let items = self.list(&format!("/cluster/{}/tasks?all=true", encode(cluster_id))).await?;
        Ok(items.into_iter().map(Task::read).collect())
    }

    pub async fn history(&self, cluster_id: &str, task: &Task) -> Result<Value, CallError> {
        let [cluster, kind, id] = [cluster_id, &task.key.kind, &task.id].map(encode);
        self.list(&format!("/cluster/{cluster}/task/{kind}/{id}/history?limit=50")).await.map(Value::from)
    }

    pub async fn call(&self, call: &Call) -> Result<(), CallError> {
        let path: String = call.path.iter().map(|segment| format!("/{}", encode(segment))).collect();
        let url = format!("{}{path}{}", self.url, call.query);
        let write = self.http.call(call.method, &url, call.body.as_ref(), self.write_deadline);
        self.lease.guard(write).await.map(drop).inspect_err(count)
    }

    pub async fn write(&self, calls: &[Call]) -> Outcome {
        for call in calls {
            let Err(error) = self.call(call).await else { continue };
            let patience = match &error {
                CallError::Timeout(_) | CallError::Refused { status: StatusCode::GATEWAY_TIMEOUT, .. } => {
                    self.write_deadline
                }
                CallError::Refused { .. } => return Outcome::Refused(error.to_string()),
                _ => PATIENCE_AFTER_BREAK,
            };
            return Outcome::Unanswered { why: error.to_string(), patience };
        }
        Outcome::Done
    }
}

fn count(error: &CallError) {
    if !error.is_not_found() {
        metrics::count_error(Source::Manager);
    }
}
