//! A controller's life: it watches, waits for its turn, leads, and hands over.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, OptionFuture, join, join_all};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::LocalSet;

use crate::api::{ConnectError, KubeApi};
use crate::cache::Cache;
use crate::context::Context;
use crate::election::Election;
use crate::http::parse_json;
use crate::namespaces::Namespaces;
use crate::object::{Key, custom_resource};
use crate::queue::Queue;
use crate::reconciler::{self, Reconciler};
use crate::settings::CommonSettings;
use crate::{endpoints, process};

/// What work under way gets at a shutdown. A plan may be cut off after any write, so it can be short.
const TIME_TO_FINISH: Duration = Duration::from_secs(1);

/// Before it, a stored spec that the CRD would now refuse blocks every write of that object's status.
const OLDEST_KUBERNETES: (u32, u32) = (1, 33);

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

pub struct Runtime<R: Reconciler> {
    /// For the reconciler to keep.
    pub context: Arc<Context<R::Object>>,
    namespaces: Namespaces,
    election: Option<Election>,
    listener: Option<TcpListener>,
    shutdown: BoxFuture<'static, ()>,
}

impl<R: Reconciler> Runtime<R> {
    /// Sets up logging, and connects.
    pub async fn start(settings: &CommonSettings) -> Result<Self, StartError> {
        process::init_logging_as(&R::NAME.replace('-', "_"), settings.log_level, settings.log_format);
        process::raise_open_files_limit();
        let shutdown = Box::pin(process::shutdown_signal().map_err(StartError::Signals)?);
        let listener = match endpoints::listen(settings.metrics_address).await {
            // On a workstation the other controller may have the port, and nothing probes it.
            Err(error) if !process::is_in_pod() => {
                tracing::warn!("No metrics are served: can't listen on --metrics-address: {error}");
                None
            }
            outcome => Some(outcome.map_err(StartError::Listen)?),
        };
        let api = KubeApi::connect(R::NAME).await?;
        // An API server that is away must not cause a crash loop, so only an answer counts.
        if let Some((major, minor)) = version(&api).await.filter(|version| *version < OLDEST_KUBERNETES) {
            return Err(StartError::OldKubernetes(major, minor));
        }
        let election = settings.elects_leader().then(|| {
            let or = |given: &str, default| if given.is_empty() { default } else { given.to_owned() };
            let name = or(&settings.lease, format!("{}-{}", R::OPERATOR, R::NAME));
            Election::new(
                &api,
                name,
                or(&settings.lease_holder, format!("{}-{:016x}", R::NAME, fastrand::u64(..))),
            )
        });
        let resource = custom_resource::<R::Kind>();
        let cache = Cache::new(resource, |object| Some((Key::of(object).name, R::read(object))));
        let context = Arc::new(Context { api, resource, cache, queue: Queue::default() });
        Ok(Self { context, namespaces: settings.watch_namespaces.clone(), election, listener, shutdown })
    }

    /// Reconciles up to `concurrency` objects at once, until SIGTERM or SIGINT.
    pub async fn run(self, reconciler: R, concurrency: usize) {
        let (Self { context, namespaces, mut election, listener, shutdown }, reconciler) =
            (self, Arc::new(reconciler));
        // The watches are a task of their own, or each answer to a reconcile would poll them all.
        let (tasks, watcher, watched) = (LocalSet::new(), Arc::clone(&reconciler), namespaces.clone());
        tasks.spawn_local(async move {
            join_all(
                watched.scopes().map(|scope| join(reconciler::watch(&*watcher, scope), watcher.watch(scope))),
            )
            .await
        });
        // A namespace that can't be listed holds up no other.
        let listed = Arc::clone(&reconciler);
        let is_ready = move || namespaces.scopes().any(|scope| reconciler::has_listed(&*listed, scope));
        if let Some(listener) = listener {
            tokio::spawn(
                axum::serve(listener, endpoints::routes(Arc::clone(&reconciler), is_ready.clone()))
                    .into_future(),
            );
        }
        let stop = async {
            shutdown.await;
            tracing::info!("Shutting down");
            let finished = async {
                context.queue.drain().await;
                context.api.lease.quiet().await;
            };
            _ = tokio::time::timeout(TIME_TO_FINISH, finished).await;
        };
        let work = async {
            while !is_ready() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            join(
                OptionFuture::from(election.as_mut().map(Election::campaign)),
                lead_in_turns(&reconciler, concurrency),
            )
            .await;
        };
        tasks
            .run_until(async {
                tokio::select! { () = work => {}, () = stop => {} }
            })
            .await;
        if let Some(election) = election
            && let Err(error) = election.release().await
        {
            tracing::warn!("Can't release the Lease, so a standby must wait for it to run out: {error}");
        }
    }
}

/// The API server's major and minor version.
async fn version(api: &KubeApi) -> Option<(u32, u32)> {
    let answer: Value = parse_json(api.version(Duration::from_secs(3)).await.ok()?.body()).ok()?;
    // Some providers write `33+`.
    let number = |part: &str| answer[part].as_str()?.trim_end_matches('+').parse().ok();
    number("major").zip(number("minor"))
}

/// It stands by rather than exits, so that an outage of the API server doesn't end in a crash loop.
async fn lead_in_turns(reconciler: &Arc<impl Reconciler>, concurrency: usize) {
    let Context { api, cache, queue, .. } = reconciler.context();
    loop {
        api.lease.begun().await;
        tracing::info!("Leading");
        let reconciles = queue.run(concurrency, cache.keys(), |key| reconciler::reconcile(reconciler, key));
        tokio::select! {
            biased;
            () = api.lease.ended() => tracing::warn!("Lost the lead, and stopped all writes"),
            _ = join(reconciles, reconciler.lead()) => return,
        }
    }
}
