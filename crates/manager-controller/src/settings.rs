//! Flags and their environment variables.

use std::num::NonZeroU32;
use std::time::Duration;

use clap::Parser;
use operator_runtime::settings::CommonSettings;

/// Keeps ScyllaClusters, and their backups and repairs, in step with Scylla Manager.
///
/// It reaches Kubernetes through KUBECONFIG, or else through its Pod's account.
#[derive(Debug, Parser)]
#[command(version)]
pub struct Settings {
    /// Scylla Manager's REST API.
    #[arg(long, env = "SCYLLA_OPERATOR_MANAGER_URL", value_parser = parse_url)]
    #[arg(default_value = "http://scylla-manager.scylla-manager.svc/api/v1")]
    pub manager_url: String,

    /// Marks this installation's entries in Manager. Empty means the UID of the namespace kube-system, or with
    /// --watch-namespaces that of this controller's own namespace.
    #[arg(long, env = "SCYLLA_OPERATOR_INSTALLATION_ID", default_value = "")]
    pub installation_id: String,

    /// The time between two looks at Manager.
    #[arg(long, env = "SCYLLA_OPERATOR_RESYNC_SECONDS", default_value = "60")]
    resync_seconds: NonZeroU32,

    /// How long a write to Manager may take. One that timed out is given as long again to take effect.
    #[arg(long, env = "SCYLLA_OPERATOR_MANAGER_TIMEOUT_SECONDS", default_value = "120")]
    manager_timeout_seconds: NonZeroU32,

    #[command(flatten)]
    pub common: CommonSettings,
}

impl Settings {
    pub fn resync(&self) -> Duration {
        Duration::from_secs(self.resync_seconds.get().into())
    }

    pub fn write_deadline(&self) -> Duration {
        Duration::from_secs(self.manager_timeout_seconds.get().into())
    }
}

fn parse_url(text: &str) -> Result<String, String> {
    let text = text.trim_end_matches('/');
    let is_plain =
        |url: &http::Uri| url.scheme_str() == Some("http") && url.query().is_none() && !text.contains('@');
    match text.parse().ok().filter(is_plain) {
        Some(url) if url.path() == "/" => Ok(format!("{text}/api/v1")),
        Some(_) => Ok(text.to_owned()),
        None => Err("write http://HOST[:PORT]/api/v1; HTTPS and credentials are not supported".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_is_completed_or_refused() {
        for text in ["http://[::1]:5080", "http://[::1]:5080/", "http://[::1]:5080/api/v1/"] {
            assert_eq!(parse_url(text).unwrap(), "http://[::1]:5080/api/v1");
        }
        for text in ["", "manager:5080", "https://manager", "http://me:pw@manager", "http://manager/?a"] {
            assert!(parse_url(text).is_err(), "{text}");
        }
    }
}
