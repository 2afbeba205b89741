//! A port on this machine's loopback that leads to a Pod's, on either back end.

use std::net::{Ipv4Addr, SocketAddr};
use std::process::Stdio;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use tokio::io::{copy_bidirectional, join};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;
use tokio::task::JoinSet;

use super::{Api, settings};

/// Its connections end when it is dropped. One that the Pod refuses reads as closed at once.
pub struct Relay {
    pub address: SocketAddr,
    _listener: JoinSet<()>,
}

impl Relay {
    async fn start<F>(carry: impl Fn(TcpStream) -> F + Send + 'static) -> Result<Self>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (listener, mut task) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?, JoinSet::new());
        let address = listener.local_addr()?;
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((near, _)) = listener.accept().await {
                connections.spawn(carry(near));
            }
        });
        Ok(Self { address, _listener: task })
    }

    /// Starts from a node, and so needs no API server.
    pub async fn through_node(node: &str, address: &str, port: u16) -> Result<Self> {
        let script = format!("exec 3<>/dev/tcp/{address}/{port} && {{ cat <&3 & cat >&3; kill $!; }}");
        let arguments = ["on-node", node, "bash", "-c", &script].map(str::to_owned);
        Self::start(move |mut near| {
            let mut command = Command::new(settings().root.join("hack/cluster"));
            command.args(&arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
            async move {
                let mut shell = command.spawn()?;
                let (output, input) = shell.stdout.take().zip(shell.stdin.take()).context("no pipes")?;
                copy_bidirectional(&mut near, &mut join(output, input)).await?;
                Ok(())
            }
        })
        .await
    }
}

impl Api {
    /// Ends at the Pod's own loopback, as `kubectl port-forward` does.
    pub async fn relay(&self, pod: &str, port: u16) -> Result<Relay> {
        let (pods, pod) =
            (kube::Api::<Pod>::namespaced(self.client.clone(), &self.namespace), pod.to_owned());
        Relay::start(move |mut near| {
            let (pods, pod) = (pods.clone(), pod.clone());
            async move {
                let mut forwarder = pods.portforward(&pod, &[port]).await?;
                let mut far = forwarder.take_stream(port).context("the port is not forwarded")?;
                let refusal = forwarder.take_error(port).context("the port is not forwarded")?;
                tokio::select! {
                    biased;
                    _ = copy_bidirectional(&mut near, &mut far) => {}
                    Some(_) = refusal => {}
                }
                Ok(())
            }
        })
        .await
    }
}
