//! Every state that objects pass through, where polling could miss one.

use anyhow::{Context, Result};
use futures::{AsyncBufReadExt, Stream, StreamExt};
use http::Request;
use serde::Deserialize;
use serde_json::Value;

use super::{Api, elements};

#[derive(Deserialize)]
pub struct Change {
    /// `ADDED`, `MODIFIED`, `DELETED` or `ERROR`.
    #[serde(rename = "type")]
    pub kind: String,
    pub object: Value,
}

impl Api {
    /// The objects that match a label selector now, and all that happens to such objects from then on.
    pub async fn watch(
        &self,
        kind: &str,
        selector: &str,
    ) -> Result<(Vec<Value>, impl Stream<Item = Result<Change>>)> {
        let path = format!("{}?labelSelector={selector}", self.collection(kind).await?);
        let list = self.read(&path).await?.json()?;
        let version = list["metadata"]["resourceVersion"].as_str().context("the list has no version")?;
        let request = Request::get(format!("{path}&watch=true&resourceVersion={version}")).body(Vec::new())?;
        let lines = self.client.request_stream(request).await?.lines();
        Ok((elements(&list["items"]).to_vec(), lines.map(|line| Ok(serde_json::from_str(&line?)?))))
    }
}
