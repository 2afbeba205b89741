//! HTTP, with a deadline and a size limit on every call.

mod unverified;

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Body;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;

const MAX_BODY_BYTES: usize = 32 << 20;
const MAX_QUOTED_CHARS: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// A write may still take effect.
    #[error("no answer within {0:?}")]
    Timeout(Duration),
    #[error("{0}")]
    Transport(String),
    #[error("{message} (HTTP {})", .status.as_u16())]
    Refused { status: StatusCode, message: String },
    #[error("the answer can't be read: {0}")]
    Garbled(String),
}

impl CallError {
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::NOT_FOUND, .. })
    }

    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::CONFLICT, .. })
    }

    /// The innermost cause, such as "Connection refused", says the most.
    pub(crate) fn transport(error: &(dyn Error + 'static)) -> Self {
        let innermost = std::iter::successors(Some(error), |&error| error.source()).last();
        Self::Transport(innermost.unwrap_or(error).to_string())
    }
}

/// Makes any text one path segment or query value.
pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn parse_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, CallError> {
    serde_json::from_slice(body).map_err(|error| CallError::Garbled(error.to_string()))
}

/// Awaits a response and its whole body. Any status but 2xx is an error, in the server's words.
pub(crate) async fn complete<B>(
    deadline: Duration,
    response: impl Future<Output = Result<Response<B>, CallError>>,
) -> Result<Response<Bytes>, CallError>
where
    B: Body<Error: Into<Box<dyn Error + Send + Sync>>>,
{
    let exchange = async {
        let (head, body) = response.await?.into_parts();
        let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
        let body = body.map_err(|error| CallError::transport(error.as_ref()))?.to_bytes();
        if head.status.is_success() {
            Ok(Response::from_parts(head, body))
        } else {
            Err(CallError::Refused { status: head.status, message: server_message(&body) })
        }
    };
    tokio::time::timeout(deadline, exchange).await.map_err(|_| CallError::Timeout(deadline))?
}

/// Kubernetes and ScyllaDB both put it under `message`.
fn server_message(body: &[u8]) -> String {
    let json = serde_json::Deserializer::from_slice(body).into_iter::<serde_json::Value>().next();
    let message = json.and_then(|json| Some(json.ok()?["message"].as_str()?.to_owned()));
    message
        .unwrap_or_else(|| String::from_utf8_lossy(body).into_owned())
        .trim()
        .chars()
        .take(MAX_QUOTED_CHARS)
        .collect()
}

/// By default, a client for servers without TLS. Clones share their connections.
#[derive(Clone)]
pub struct HttpClient(Transport);

#[derive(Clone)]
enum Transport {
    Plain(Client<HttpConnector, Full<Bytes>>),
    Agent { client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>, token: String },
}

impl Default for HttpClient {
    fn default() -> Self {
        let mut builder = Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new()).pool_idle_timeout(Duration::from_secs(20));
        Self(Transport::Plain(builder.build_http()))
    }
}

impl HttpClient {
    /// For a Manager agent, over TLS. Its certificate is self-signed, so Manager doesn't check it either.
    pub fn for_agent(token: &str) -> Self {
        let config = unverified::config();
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(config).https_only().enable_http1().build();
        let client = Client::builder(TokioExecutor::new()).build(connector);
        Self(Transport::Agent { client, token: token.to_owned() })
    }

    pub async fn call(
        &self,
        method: &str,
        url: &str,
        json: Option<&serde_json::Value>,
        deadline: Duration,
    ) -> Result<Response<Bytes>, CallError> {
        let mut request = Request::builder().method(method).uri(url);
        if let Transport::Agent { token, .. } = &self.0 {
            request = request.header(http::header::AUTHORIZATION, format!("Bearer {token}"));
        }
        let request = match json {
            Some(json) => request
                .header(http::header::CONTENT_TYPE, "application/json")
                .body(Full::from(json.to_string())),
            None => request.body(Full::default()),
        };
        let request = request.map_err(|error| CallError::transport(&error))?;
        let response = match &self.0 {
            Transport::Plain(client) => client.request(request),
            Transport::Agent { client, .. } => client.request(request),
        };
        complete(deadline, async { response.await.map_err(|error| CallError::transport(&error)) }).await
    }

    pub async fn get_json<T: DeserializeOwned>(&self, url: &str, deadline: Duration) -> Result<T, CallError> {
        parse_json(self.call("GET", url, None, deadline).await?.body())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn answer(status: u16, body: impl Into<Bytes>) -> Result<Response<Bytes>, CallError> {
        let response = Response::builder().status(status).body(Full::new(body.into())).unwrap();
        complete(Duration::from_secs(1), async { Ok(response) }).await
    }

    #[tokio::test]
    async fn a_refusal_is_given_in_the_servers_words() {
        let error = answer(409, r#"{"message": "it changed", "code": 409}"#).await.unwrap_err();
        assert!(error.is_conflict());
        assert_eq!(error.to_string(), "it changed (HTTP 409)");
        assert_eq!(answer(502, "Bad Gateway\n").await.unwrap_err().to_string(), "Bad Gateway (HTTP 502)");
    }

    #[tokio::test(start_paused = true)]
    async fn silence_and_floods_end_the_call() {
        let silence = complete::<Full<Bytes>>(Duration::from_secs(1), std::future::pending()).await;
        assert!(matches!(silence, Err(CallError::Timeout(_))));
        assert!(matches!(answer(200, vec![0; MAX_BODY_BYTES + 1]).await, Err(CallError::Transport(_))));
    }

    #[test]
    fn text_stays_one_segment() {
        assert_eq!(encode("a-b.c/../d?e=f g+h"), "a-b.c%2F..%2Fd%3Fe%3Df%20g%2Bh");
    }
}
