//! A controller's life: it watches, waits for its turn, leads, and hands over.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::net::TcpListener;

use crate::api::{ConnectError, KubeApi};
use crate::election::Election;
use crate::lease::{LeaderLease, LeaseState};
use crate::metrics::Scrape;
use crate::queue::Queue;
use crate::settings::CommonSettings;
use crate::{endpoints, process};

/// What work under way gets at a shutdown. A plan may be cut off after any write, so it can be short.
const TIME_TO_FINISH: Duration = Duration::from_secs(1);

/// Before it, a stored spec that the CRD would now refuse blocks every write of that object's status.
const OLDEST_KUBERNETES: (u32, u32) = (1, 33);

/// What differs between the controllers.
pub trait Operator: Send + Sync + 'static {
    fn queue(&self) -> &Queue;

    /// Keeps the caches current for ever. A standby does this too, so that it can take over at once.
    fn watch(&self) -> impl Future<Output = ()>;

    /// Resolves once the caches can be planned from.
    fn ready(&self) -> impl Future<Output = ()>;

    /// Reconciles until it is dropped, when this replica stops leading.
    fn lead(self: &Arc<Self>) -> impl Future<Output = ()>;

    /// Adds the leader's metrics about clusters.
    fn describe(&self, scrape: &mut Scrape);
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error("Kubernetes {0}.{1} is too old: upgrade it to {major}.{minor} or later", major = OLDEST_KUBERNETES.0, minor = OLDEST_KUBERNETES.1)]
    OldKubernetes(u32, u32),
    #[error("can't listen on --metrics-address")]
    Listen(#[source] io::Error),
    #[error("can't listen for signals")]
    Signals(#[source] io::Error),
}

pub struct Runtime {
    api: KubeApi,
    election: Option<Election>,
    listener: Option<TcpListener>,
    shutdown: BoxFuture<'static, ()>,
}

impl Runtime {
    /// `program` is also the field manager of its writes.
    pub async fn start(program: &'static str, settings: &CommonSettings) -> Result<Self, StartError> {
        process::init_logging_as(&program.replace('-', "_"), settings.log_level, settings.log_format);
        let shutdown = Box::pin(process::shutdown_signal().map_err(StartError::Signals)?);
        let listener = match endpoints::listen(settings.metrics_address).await {
            // On a workstation the other controller may have the port, and nothing probes it.
            Err(error) if !process::is_in_pod() => {
                tracing::warn!("No metrics are served: can't listen on --metrics-address: {error}");
                None
            }
            outcome => Some(outcome.map_err(StartError::Listen)?),
        };
        let api = KubeApi::connect(program).await?;
        // An API server that is away must not cause a crash loop, so only an answer counts.
        if let Some((major, minor)) = api.version().await.filter(|version| *version < OLDEST_KUBERNETES) {
            return Err(StartError::OldKubernetes(major, minor));
        }
        let lease =
            LeaderLease::new(if settings.elects_leader() { LeaseState::None } else { LeaseState::Unlimited });
        let election = settings.elects_leader().then(|| {
            let or = |given: &str, default| if given.is_empty() { default } else { given.to_owned() };
            let name = or(&settings.lease, format!("scylla-operator-{program}"));
            let identity = or(&settings.lease_holder, format!("{program}-{:016x}", fastrand::u64(..)));
            Election::new(api.clone(), &name, identity, lease.clone())
        });
        Ok(Self { api: KubeApi { lease, ..api }, election, listener, shutdown })
    }

    /// It writes only while this replica leads.
    pub fn api(&self) -> &KubeApi {
        &self.api
    }

    /// Runs until SIGTERM or SIGINT.
    pub async fn run(self, operator: Arc<impl Operator>) {
        let Self { api: KubeApi { lease, .. }, mut election, listener, shutdown } = self;
        if let Some(listener) = listener {
            let routes = endpoints::routes(Arc::clone(&operator), lease.clone());
            tokio::spawn(axum::serve(listener, routes).into_future());
        }
        let stop = async {
            shutdown.await;
            tracing::info!("Shutting down");
            let finished = async {
                operator.queue().drain().await;
                lease.quiet().await;
            };
            _ = tokio::time::timeout(TIME_TO_FINISH, finished).await;
        };
        let work = async {
            operator.ready().await;
            let campaign = async {
                if let Some(election) = &mut election {
                    election.campaign().await;
                }
            };
            tokio::join!(campaign, lead_in_turns(&operator, &lease));
        };
        tokio::select! {
            () = operator.watch() => {}
            () = work => {}
            () = stop => {}
        }
        if let Some(election) = election
            && let Err(error) = election.release().await
        {
            tracing::warn!("Can't release the Lease, so a standby must wait for it to run out: {error}");
        }
    }
}

/// It stands by rather than exits, so that an outage of the API server doesn't end in a crash loop.
async fn lead_in_turns(operator: &Arc<impl Operator>, lease: &LeaderLease) {
    loop {
        lease.begun().await;
        tracing::info!("Leading");
        tokio::select! {
            biased;
            () = lease.ended() => tracing::warn!("Lost the lead, and stopped all writes"),
            () = operator.lead() => return,
        }
    }
}
