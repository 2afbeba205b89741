//! HTTP, with a deadline and a size limit on every call.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Request, Response};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Body;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::ConfigVerifierExt;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{CallError, excerpt};

const MAX_BODY_BYTES: usize = 32 << 20;

/// Makes any text one path segment or query value.
pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn parse_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, CallError> {
    serde_json::from_slice(body).map_err(|error| CallError::Garbled(error.to_string()))
}

/// Awaits a response and its whole body.
pub(crate) async fn complete<B>(
    deadline: Duration,
    response: impl Future<Output = Result<Response<B>, CallError>>,
) -> Result<Response<Bytes>, CallError>
where
    B: Body<Error: Into<Box<dyn Error + Send + Sync>>>,
{
    let exchange = async { read_body(response.await?).await };
    tokio::time::timeout(deadline, exchange).await.map_err(|_| CallError::Timeout(deadline))?
}

/// Any status but 2xx is an error, in the server's words.
pub(crate) async fn read_body<B>(response: Response<B>) -> Result<Response<Bytes>, CallError>
where
    B: Body<Error: Into<Box<dyn Error + Send + Sync>>>,
{
    let (head, body) = response.into_parts();
    let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
    let body = body.map_err(|error| CallError::transport(error.as_ref()))?.to_bytes();
    if head.status.is_success() {
        Ok(Response::from_parts(head, body))
    } else {
        Err(CallError::Refused { status: head.status, message: server_message(&body) })
    }
}

/// Most servers put it under `message`.
fn server_message(body: &[u8]) -> String {
    let json = serde_json::Deserializer::from_slice(body).into_iter::<Value>().next();
    let message = json.and_then(|json| Some(json.ok()?["message"].as_str()?.to_owned()));
    excerpt(&message.unwrap_or_else(|| String::from_utf8_lossy(body).into_owned()))
}

pub(crate) fn request<B: From<Vec<u8>>>(
    method: &str,
    url: &str,
    json: Option<&Value>,
) -> Result<Request<B>, CallError> {
    let mut request = Request::builder().method(method).uri(url);
    if json.is_some() {
        request = request.header(CONTENT_TYPE, "application/json");
    }
    let body = json.map(Value::to_string).unwrap_or_default().into_bytes();
    request.body(body.into()).map_err(|error| CallError::transport(&error))
}

/// By default, a client that trusts no certificate, for servers without TLS. Clones share their connections.
#[derive(Clone)]
pub struct HttpClient {
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    token: Option<String>,
}

impl Default for HttpClient {
    fn default() -> Self {
        Self::new(trusting(RootCertStore::empty()), None)
    }
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum exchange, but it is what the rest of the binary links"
)]
fn trusting(roots: RootCertStore) -> ClientConfig {
    ClientConfig::builder().with_root_certificates(roots).with_no_client_auth()
}

impl HttpClient {
    fn new(tls: ClientConfig, token: Option<String>) -> Self {
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().build();
        let mut builder = Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new()).pool_idle_timeout(Duration::from_secs(20));
        Self { client: builder.build(connector), token }
    }

    /// Trusts the CAs in this PEM text, or without one those of the system.
    pub fn trusting(authorities: Option<&[u8]>) -> Result<Self, String> {
        let Some(pem) = authorities else {
            let tls = ClientConfig::with_platform_verifier().map_err(|error| error.to_string())?;
            return Ok(Self::new(tls, None));
        };
        let mut roots = RootCertStore::empty();
        match roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten()) {
            (0, _) => Err("it holds no certificate in PEM".into()),
            _ => Ok(Self::new(trusting(roots), None)),
        }
    }

    /// Sends a bearer token, to a server whose certificate is self-signed and so can't be checked.
    pub fn unverified(token: &str) -> Self {
        Self::new(crate::tls::unverified(), Some(token.to_owned()))
    }

    pub async fn call(
        &self,
        method: &str,
        url: &str,
        json: Option<&Value>,
        deadline: Duration,
    ) -> Result<Response<Bytes>, CallError> {
        let mut request = request(method, url, json)?;
        if let Some(token) = &self.token {
            let value = format!("Bearer {token}").try_into().map_err(|error| CallError::transport(&error))?;
            request.headers_mut().insert(AUTHORIZATION, value);
        }
        complete(deadline, async {
            self.client.request(request).await.map_err(|error| CallError::transport(&error))
        })
        .await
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
