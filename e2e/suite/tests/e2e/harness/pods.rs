//! Reaching into a Pod, through the API server, so that it works on either back end.

use anyhow::Result;
use futures::AsyncReadExt;
use http::{Method, Request};
use serde_json::Value;

use super::api::{Api, JSON, Reply};

impl Api {
    /// Sends an HTTP request to a port on the Pod's address.
    pub async fn pod_http(
        &self,
        method: Method,
        pod: &str,
        port: u16,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let pod = self.path("Pod", pod).await?;
        self.send(method, &format!("{pod}:{port}/proxy{path}"), JSON, body).await
    }

    /// The log of a container, or of its run before the last restart.
    pub async fn pod_log(&self, pod: &str, container: &str, previous: bool) -> Result<String> {
        let pod = self.path("Pod", pod).await?;
        self.read(&format!("{pod}/log?container={container}&previous={previous}&timestamps=true"))
            .await?
            .text()
    }

    /// Begins to read now. The future gives the whole log, once the container has ended.
    pub async fn follow_log(
        &self,
        pod: &str,
        container: &str,
    ) -> Result<impl Future<Output = String> + use<>> {
        let path = format!("{}/log?container={container}&follow=true", self.path("Pod", pod).await?);
        let mut stream = Box::pin(self.client.request_stream(Request::get(path).body(Vec::new())?).await?);
        Ok(async move {
            let mut log = Vec::new();
            // What came before a broken end is still the log.
            _ = stream.read_to_end(&mut log).await;
            String::from_utf8_lossy(&log).into_owned()
        })
    }
}
