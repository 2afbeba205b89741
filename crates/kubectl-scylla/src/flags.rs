//! The flags that every kubectl command takes, and the connection that they describe.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext};
use operator_runtime::api::KubeApi;
use scylla_api::TaskDuration;

use crate::connection::Connection;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "kubectl's flags")]
pub struct KubeFlags {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true, value_parser = object_name)]
    pub namespace: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true)]
    context: Option<String>,
    /// The kubeconfig's cluster to use
    #[arg(id = "kubeconfig_cluster", long = "cluster", global = true, value_name = "CLUSTER")]
    cluster: Option<String>,
    /// The kubeconfig's user to use
    #[arg(long, global = true)]
    user: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long, global = true, value_name = "GROUP")]
    as_group: Vec<String>,
    /// The UID to impersonate
    #[arg(long, global = true, value_name = "UID")]
    as_uid: Option<String>,
    /// How long one request may take, such as 10s or 2m [default: 30s, and 5m for Manager]
    #[arg(long, global = true, value_name = "TIME", value_parser = timeout)]
    request_timeout: Option<Duration>,
    /// The API server's address
    #[arg(short, long, global = true, value_name = "URL")]
    server: Option<String>,
    /// A bearer token for the API server
    #[arg(long, global = true)]
    token: Option<String>,
    /// The CA to trust the API server by
    #[arg(long, global = true, value_name = "FILE")]
    certificate_authority: Option<String>,
    /// A client certificate for the API server
    #[arg(long, global = true, value_name = "FILE")]
    client_certificate: Option<String>,
    /// That certificate's key
    #[arg(long, global = true, value_name = "FILE")]
    client_key: Option<String>,
    /// The name to expect in the API server's certificate
    #[arg(long, global = true, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// Accept any certificate from the API server
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    insecure_skip_tls_verify: Option<bool>,
}

/// Parses the name of a Kubernetes object.
pub fn object_name(text: &str) -> Result<String, &'static str> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_name = text.starts_with(is_plain) && text.chars().all(|c| is_plain(c) || "-.".contains(c));
    is_name.then(|| text.to_owned()).ok_or("a name has only lower-case letters, digits, '-' and '.'")
}

/// kubectl reads a bare number as seconds.
fn timeout(text: &str) -> Result<Duration, scylla_api::ParseError> {
    let text = if text.parse::<u64>().is_ok() { format!("{text}s") } else { text.to_owned() };
    let whole_seconds = Duration::from(text.parse::<TaskDuration>()?);
    let is_zero = !text.contains(|c: char| matches!(c, '1'..='9'));
    Ok(if is_zero { Duration::ZERO } else { whole_seconds.max(Duration::from_secs(1)) })
}

impl KubeFlags {
    pub async fn connect(&self) -> Result<Connection> {
        let config = self.config().await?;
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let api =
            KubeApi::new(config, "kubectl-scylla").context("can't set up the connection to Kubernetes")?;
        Ok(Connection::new(api, namespace, self.request_timeout.filter(|timeout| !timeout.is_zero())))
    }

    /// For another namespace. With a kubeconfig or a context, none of the credentials here is sent there.
    pub fn elsewhere(&self, namespace: String, kubeconfig: Option<PathBuf>, context: Option<String>) -> Self {
        let mut other = self.clone();
        if kubeconfig.is_some() || context.is_some() {
            let kubeconfig = kubeconfig.or(other.kubeconfig);
            other = Self { kubeconfig, context, request_timeout: other.request_timeout, ..Self::default() };
        }
        Self { namespace: Some(namespace), ..other }
    }

    /// Those that choose the server and the user, to pass on.
    pub fn for_kubectl(&self) -> Vec<String> {
        let kubeconfig = self.kubeconfig.as_ref().map(|file| file.display().to_string());
        let skips_check = self.insecure_skip_tls_verify.map(|skips| skips.to_string());
        let flags = [
            ("kubeconfig", &kubeconfig),
            ("context", &self.context),
            ("cluster", &self.cluster),
            ("user", &self.user),
            ("as", &self.as_user),
            ("as-uid", &self.as_uid),
            ("server", &self.server),
            ("token", &self.token),
            ("certificate-authority", &self.certificate_authority),
            ("client-certificate", &self.client_certificate),
            ("client-key", &self.client_key),
            ("tls-server-name", &self.tls_server_name),
            ("insecure-skip-tls-verify", &skips_check),
        ];
        let given = flags.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        let groups = self.as_group.iter().map(|group| ("as-group", group));
        given.chain(groups).map(|(name, value)| format!("--{name}={value}")).collect()
    }

    async fn config(&self) -> Result<Config> {
        let kubeconfig = self.read_kubeconfig()?;
        let context = self.context.as_ref().or(kubeconfig.current_context.as_ref());
        let context = context.filter(|name| !name.is_empty()).cloned();
        let mut config = if context.is_none() && self.cluster.is_none() && self.server.is_none() {
            let advice =
                "no Kubernetes cluster is chosen: set a current context, or give --kubeconfig or --context";
            Config::incluster().ok().context(advice)?
        } else {
            Config::from_custom_kubeconfig(self.choose(kubeconfig, context)?, &KubeConfigOptions::default())
                .await?
        };

        let user = &mut config.auth_info;
        if let Some(token) = &self.token {
            (user.token, user.token_file, user.exec) = (Some(token.clone().into()), None, None);
            user.auth_provider = None;
        }
        if let Some(file) = &self.client_certificate {
            (user.client_certificate, user.client_certificate_data) = (Some(file.clone()), None);
        }
        if let Some(file) = &self.client_key {
            (user.client_key, user.client_key_data) = (Some(file.clone()), None);
        }
        user.impersonate = self.as_user.clone().or(user.impersonate.take());
        user.impersonate_uid = self.as_uid.clone().or(user.impersonate_uid.take());
        if !self.as_group.is_empty() {
            user.impersonate_groups = Some(self.as_group.clone());
        }
        Ok(config)
    }

    /// Like kubectl, this skips the files in `KUBECONFIG` that don't exist.
    pub fn read_kubeconfig(&self) -> Result<Kubeconfig> {
        let files: Vec<_> = match (&self.kubeconfig, std::env::var_os("KUBECONFIG")) {
            (Some(file), _) => return Ok(Kubeconfig::read_from(file)?),
            (None, Some(list)) if !list.is_empty() => std::env::split_paths(&list).collect(),
            (None, _) => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        let mut existing = files.iter().filter(|file| file.exists());
        Ok(existing.try_fold(Kubeconfig::default(), |all, file| all.merge(Kubeconfig::read_from(file)?))?)
    }

    /// A kubeconfig with only the chosen context, cluster and user.
    fn choose(&self, all: Kubeconfig, context: Option<String>) -> Result<Kubeconfig> {
        let missing = |what: &str, name: &str| format!("the kubeconfig has no {what} {name:?}");
        let mut context = match context {
            Some(name) => {
                let found = all.contexts.into_iter().find(|context| context.name == name);
                found.and_then(|found| found.context).with_context(|| missing("context", &name))?
            }
            None => Default::default(),
        };
        context.cluster = self.cluster.clone().unwrap_or(context.cluster);
        context.user = self.user.clone().or(context.user);

        let user: Option<NamedAuthInfo> =
            all.auth_infos.into_iter().find(|user| Some(&user.name) == context.user.as_ref());
        if let Some(name) = &self.user {
            ensure!(user.is_some(), missing("user", name));
        }
        let cluster = all.clusters.into_iter().find(|cluster| cluster.name == context.cluster);
        let needs_entry = self.cluster.is_some() || self.server.is_none();
        ensure!(cluster.is_some() || !needs_entry, missing("cluster", &context.cluster));

        let mut cluster = cluster.and_then(|named| named.cluster).unwrap_or_default();
        cluster.server = self.server.clone().or(cluster.server);
        cluster.tls_server_name = self.tls_server_name.clone().or(cluster.tls_server_name);
        if let Some(file) = &self.certificate_authority {
            (cluster.certificate_authority, cluster.certificate_authority_data) = (Some(file.clone()), None);
            cluster.insecure_skip_tls_verify = None;
        }
        cluster.insecure_skip_tls_verify = self.insecure_skip_tls_verify.or(cluster.insecure_skip_tls_verify);

        let name = "chosen".to_owned();
        Ok(Kubeconfig {
            clusters: vec![NamedCluster {
                name: context.cluster.clone(),
                cluster: Some(cluster),
                ..Default::default()
            }],
            auth_infos: user.into_iter().collect(),
            contexts: vec![NamedContext { name: name.clone(), context: Some(context), ..Default::default() }],
            current_context: Some(name),
            ..Kubeconfig::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    const KUBECONFIG: &str = "
current-context: one
contexts:
  - {name: one, context: {cluster: first, user: ann, namespace: shop}}
  - {name: two, context: {cluster: second, user: bob}}
clusters:
  - {name: first, cluster: {server: 'https://first.invalid'}}
  - {name: second, cluster: {server: 'https://second.invalid'}}
users:
  - {name: ann, user: {username: ann}}
  - {name: bob, user: {username: bob}}
";

    /// The server, user, namespace and impersonated user. Nothing is dialled.
    async fn chosen(flags: &str) -> Result<String> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, KUBECONFIG)?;
        let words = ["plugin", "status", "--kubeconfig", file.path().to_str().unwrap()];
        let cli = crate::Cli::try_parse_from(words.into_iter().chain(flags.split_whitespace()))?;
        let Config { cluster_url, auth_info: user, default_namespace, .. } = cli.kube.config().await?;
        let [name, other] = [user.username, user.impersonate].map(|name| name.unwrap_or("-".into()));
        Ok(format!("{} {name} {default_namespace} {other}", cluster_url.host().unwrap()))
    }

    #[tokio::test]
    async fn each_flag_overrides_its_part_of_the_context() {
        for (flags, expected) in [
            ("", "first.invalid ann shop -"),
            ("--context two", "second.invalid bob default -"),
            ("--cluster second --as eve", "second.invalid ann shop eve"),
            ("--user bob --server https://third.invalid", "third.invalid bob shop -"),
        ] {
            assert_eq!(chosen(flags).await.unwrap(), expected, "{flags}");
        }
    }

    #[tokio::test]
    async fn a_name_that_the_kubeconfig_lacks_is_an_error() {
        for what in ["context", "cluster", "user"] {
            let error = chosen(&format!("--{what} typo")).await.unwrap_err().to_string();
            assert_eq!(error, format!("the kubeconfig has no {what} \"typo\""));
        }
    }

    #[tokio::test]
    async fn the_kubeconfigs_proxy_is_used() {
        use tokio::io::AsyncBufReadExt;

        let proxy = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (file, server) = (tempfile::NamedTempFile::new().unwrap(), "'https://first.invalid'");
        let proxied = format!(
            "{server}, insecure-skip-tls-verify: true, proxy-url: 'http://{}'",
            proxy.local_addr().unwrap()
        );
        std::fs::write(&file, KUBECONFIG.replace(server, &proxied)).unwrap();
        let flags = KubeFlags { kubeconfig: Some(file.path().into()), ..KubeFlags::default() };
        let (connection, mut line) = (flags.connect().await.unwrap(), String::new());
        tokio::select! {
            _ = async { tokio::io::BufReader::new(proxy.accept().await?.0).read_line(&mut line).await } => {}
            _ = connection.now() => {}
        }
        assert_eq!(line, "CONNECT first.invalid:443 HTTP/1.1\r\n");
    }

    #[test]
    fn timeouts_are_written_as_for_kubectl() {
        for (text, seconds) in [("0", 0), ("0s", 0), ("5", 5), ("2m", 120), ("500ms", 1)] {
            assert_eq!(timeout(text).unwrap().as_secs(), seconds, "{text}");
        }
        assert!(timeout("soon").is_err());
    }
}
