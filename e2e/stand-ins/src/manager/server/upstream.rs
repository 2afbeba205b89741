//! A real Manager behind the stand-in's log of calls and its rules.

use std::collections::BTreeMap;

use anyhow::Result;
use axum::body::{Body, Bytes, to_bytes};
use axum::http::{self, header};
use axum::response::Response;
use tokio::net::TcpStream;

use crate::manager::inspect::Subject;
use crate::manager::request::Request;

pub struct Upstream {
    /// Its host and port.
    pub address: String,
    /// Of the clusters and tasks that were made through us, by ID.
    names: BTreeMap<String, String>,
}

impl Upstream {
    pub fn at(address: &str) -> Self {
        Self { address: address.to_owned(), names: BTreeMap::new() }
    }

    pub fn subject(&mut self, request: &Request) -> Subject {
        let body = request.json().unwrap_or_default();
        if let ("/clusters", Some(id), Some(name)) =
            (request.route, body["id"].as_str(), body["name"].as_str())
        {
            self.names.insert(id.to_owned(), name.to_owned());
        }
        let sent = |route| body["name"].as_str().filter(|_| request.route == route).map(str::to_owned);
        let named = |id: &String| (!id.is_empty()).then(|| self.names.get(id).unwrap_or(id).clone());
        Subject {
            cluster: named(&request.cluster).or(sent("/clusters")),
            task: named(&request.task_id).or(sent("/cluster/*/tasks")),
        }
    }

    /// Notes the ID that Manager has given to what a call made.
    pub fn learn(&mut self, subject: &Subject, response: &Response) {
        let path = response.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
        let id = path.and_then(|path| path.rsplit('/').next()).map(str::to_owned);
        self.names.extend(id.zip(subject.task.clone().or(subject.cluster.clone())));
    }
}

/// Reads the whole answer, so that the call has ended when this returns.
pub async fn forward(address: &str, method: &str, path: &str, body: Bytes) -> Result<Response> {
    let request = http::Request::builder().method(method).uri(path).header(header::HOST, address);
    let request = request.header(header::CONTENT_TYPE, "application/json").body(Body::from(body))?;
    let (mut head, body) =
        crate::http::forward(TcpStream::connect(address).await?, request).await?.into_parts();
    head.headers.remove(header::TRANSFER_ENCODING);
    Ok(Response::from_parts(head, to_bytes(body, usize::MAX).await?.into()))
}
