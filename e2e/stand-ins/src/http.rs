//! A one-shot HTTP client, and the error body that ScyllaDB's API and the control ports share.

use anyhow::{Result, bail};
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, serve::Listener};
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

#[derive(Debug)]
pub struct ApiError(pub StatusCode, pub String);

impl ApiError {
    pub fn bad_request(message: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, message.to_string())
    }

    pub fn not_found() -> Self {
        Self(StatusCode::NOT_FOUND, "Not found".into())
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, format!("std::runtime_error ({error:#})"))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"message": self.1, "code": self.0.as_u16()}))).into_response()
    }
}

/// Unlike axum's extractor, this asks for no Content-Type.
pub fn parse_body<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(body).map_err(ApiError::bad_request)
}

pub fn serve<L: Listener<Addr: std::fmt::Debug>>(listener: L, router: Router) {
    tokio::spawn(axum::serve(listener, router).into_future());
}

pub async fn forward(stream: impl Stream, request: Request) -> Result<Response> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?.map(Body::new))
}

/// Sends a request without a body. An empty answer is `null`.
pub async fn call(stream: impl Stream, method: Method, path: &str) -> Result<Value> {
    let request =
        Request::builder().method(method).uri(path).header("host", "localhost").body(Body::empty())?;
    exchange(stream, request).await
}

/// Returns the JSON of a successful answer.
pub async fn exchange(stream: impl Stream, request: Request) -> Result<Value> {
    let response = forward(stream, request).await?;
    let status = response.status();
    let body = to_bytes(response.into_body(), usize::MAX).await?;
    if !status.is_success() {
        bail!("{status}: {}", String::from_utf8_lossy(&body));
    }
    Ok(if body.is_empty() { Value::Null } else { serde_json::from_slice(&body)? })
}
