//! Scylla Manager's REST API.

use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use http::Uri;
use operator_runtime::CallError;
use operator_runtime::api::KubeApi;
use operator_runtime::http::{HttpClient, encode, parse_json};
use reconcile_core::scylla::Kind;
use reconcile_core::scylla::manager::{Call, Registration, Task};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Such as `https://manager/api/v1`.
#[derive(Clone, Debug)]
pub struct ManagerUrl(pub String);

impl FromStr for ManagerUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim_end_matches('/');
        let is_plain = |url: &Uri| {
            matches!(url.scheme_str(), Some("http" | "https")) && url.query().is_none() && !text.contains('@')
        };
        match text.parse().ok().filter(is_plain) {
            Some(url) if url.path() == "/" => Ok(Self(format!("{text}/api/v1"))),
            Some(_) => Ok(Self(text.to_owned())),
            None => Err("write http://HOST[:PORT]/api/v1, or the same with https. It can't have credentials"),
        }
    }
}

pub struct Manager {
    route: Route,
    pub read_deadline: Duration,
    pub write_deadline: Duration,
}

enum Route {
    Direct(HttpClient, ManagerUrl),
    ApiServer { api: KubeApi, namespace: String, service: String, port: String },
}

impl Manager {
    /// With HTTPS it trusts the CAs in `ca_file`, or without one those of the system.
    pub fn at(url: &ManagerUrl, ca_file: Option<&Path>, deadline: Duration) -> Result<Self, String> {
        let http = match (url.0.get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https:")), ca_file)
        {
            (false, None) => HttpClient::default(),
            (false, Some(_)) => {
                return Err("--manager-ca-file needs a --manager-url that starts with https://".into());
            }
            (true, None) => HttpClient::trusting(None).map_err(|why| {
                format!("the system has no CA to trust Manager by, so give --manager-ca-file: {why}")
            })?,
            (true, Some(file)) => (std::fs::read(file).map_err(|error| error.to_string()))
                .and_then(|pem| HttpClient::trusting(Some(&pem)))
                .map_err(|why| format!("--manager-ca-file {}: {why}", file.display()))?,
        };
        Ok(Self {
            route: Route::Direct(http, url.clone()),
            read_deadline: deadline,
            write_deadline: deadline,
        })
    }

    /// Through the API server's proxy to Manager's Service.
    pub fn behind_service(api: KubeApi, [namespace, service, port]: [String; 3], deadline: Duration) -> Self {
        Self {
            route: Route::ApiServer { api, namespace, service, port },
            read_deadline: deadline,
            write_deadline: deadline,
        }
    }

    async fn send(
        &self,
        method: &str,
        path: &[impl AsRef<str>],
        query: &str,
        body: Option<&Value>,
        deadline: Duration,
    ) -> Result<Vec<u8>, CallError> {
        let path: String = path.iter().map(|segment| format!("/{}", encode(segment.as_ref()))).collect();
        let answer = match &self.route {
            Route::Direct(http, url) => {
                http.call(method, &format!("{}{path}{query}", url.0), body, deadline).await?.into_body()
            }
            Route::ApiServer { api, namespace, service, port } => {
                let suffix = format!(":{port}/proxy/api/v1{path}{query}");
                api.objects(Kind::Service, namespace).call(method, service, &suffix, body, deadline).await?
            }
        };
        Ok(answer.into())
    }

    async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &str) -> Result<T, CallError> {
        parse_json(&self.send("GET", path, query, None, self.read_deadline).await?)
    }

    /// Manager answers `null` for an empty list. Anything else that isn't a list is an error, never "none".
    async fn list(&self, path: &[&str], query: &str) -> Result<Vec<Value>, CallError> {
        self.get(path, query).await.map(Option::unwrap_or_default)
    }

    pub async fn call(&self, call: &Call) -> Result<(), CallError> {
        self.send(call.method, &call.path, &call.query, call.body.as_ref(), self.write_deadline)
            .await
            .map(drop)
    }

    /// For a `GET` that may ask every agent and the bucket, and so takes as long as a write.
    pub async fn ask(&self, call: &Call) -> Result<Value, CallError> {
        parse_json(
            &self.send(call.method, &call.path, &call.query, call.body.as_ref(), self.write_deadline).await?,
        )
    }

    pub async fn clusters(&self) -> Result<Vec<Registration>, CallError> {
        Ok(self.list(&["clusters"], "").await?.iter().map(Registration::read).collect())
    }

    pub async fn cluster(&self, id: &str) -> Result<Registration, CallError> {
        Ok(Registration::read(&self.get(&["cluster", id], "").await?))
    }

    pub async fn tasks(&self, cluster_id: &str) -> Result<Vec<Task>, CallError> {
        Ok(self
            .list(&["cluster", cluster_id, "tasks"], "?all=true")
            .await?
            .into_iter()
            .map(Task::read)
            .collect())
    }

    /// In the form that an update takes, which the list's is not.
    pub async fn task(&self, cluster_id: &str, task: &Task) -> Result<Value, CallError> {
        self.get(&task.path(cluster_id, None), "").await.map(Value::Object)
    }

    /// Its runs, the newest first.
    pub async fn history(&self, cluster_id: &str, task: &Task) -> Result<Value, CallError> {
        self.list(&task.path(cluster_id, Some("history")), "?limit=50").await.map(Value::from)
    }

    /// With its progress.
    pub async fn latest_run(&self, cluster_id: &str, task: &Task) -> Result<Value, CallError> {
        self.get(&task.path(cluster_id, Some("latest")), "").await
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio_rustls::rustls::ServerConfig;
    use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

    use super::*;

    #[tokio::test]
    #[allow(deprecated, reason = "ring has no post-quantum exchange, which a test doesn't need")]
    async fn over_https_only_the_given_ca_is_trusted() {
        let [own, other] =
            [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
        let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
        let config = ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![own.cert.der().clone()], key.into());
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url: ManagerUrl = format!("https://{}", listener.local_addr().unwrap()).parse().unwrap();
        tokio::spawn(async move {
            loop {
                let Ok(mut stream) = acceptor.accept(listener.accept().await.unwrap().0).await else {
                    continue;
                };
                assert!(stream.read(&mut [0; 1024]).await.unwrap() > 0);
                stream
                    .write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 13\r\n\r\n[{\"id\": \"a\"}]")
                    .await
                    .unwrap();
            }
        });
        let in_pem = |der: &[u8]| pem::encode(&pem::Pem::new("CERTIFICATE", der));
        let trusting = |pem: String| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, pem).unwrap();
            Manager::at(&url, Some(file.path()), Duration::from_secs(60))
        };

        assert_eq!(trusting(in_pem(own.cert.der())).unwrap().clusters().await.unwrap()[0].id, "a");
        let refusal = trusting(in_pem(other.cert.der())).unwrap().clusters().await.unwrap_err().to_string();
        assert!(refusal.contains("certificate"), "{refusal}");
        assert!(trusting("a password".into()).err().unwrap().contains("no certificate in PEM"));
    }

    #[test]
    fn the_url_is_completed_or_refused() {
        for text in ["https://[::1]:5080", "https://[::1]:5080/", "https://[::1]:5080/api/v1/"] {
            assert_eq!(text.parse::<ManagerUrl>().unwrap().0, "https://[::1]:5080/api/v1");
        }
        for text in ["", "manager:5080", "ftp://manager", "http://me:pw@manager", "http://manager/?a"] {
            assert!(text.parse::<ManagerUrl>().is_err(), "{text}");
        }
    }
}
