//! Requests of any shape to Kubernetes' API, for a client that brings its own config.

use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use kube::client::ClientBuilder;

use crate::http::{CallError, complete};

#[derive(Clone)]
pub struct RawApi(kube::Client);

impl RawApi {
    pub fn new(mut config: kube::Config) -> Result<Self, kube::Error> {
        // A hidden retry could repeat a write.
        config.default_retry = false;
        Ok(Self(ClientBuilder::try_from(config)?.build()))
    }

    /// Any status but 2xx is an error, and so is a body over the size limit.
    pub async fn send(
        &self,
        request: Request<Vec<u8>>,
        deadline: Duration,
    ) -> Result<Response<Bytes>, CallError> {
        let response = self.0.send(request.map(Into::into));
        complete(deadline, async { response.await.map_err(|error| CallError::transport(&error)) }).await
    }
}
