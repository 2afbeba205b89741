//! A test's namespace, its turn at the cluster, and what happens when it ends.

use std::ops::Deref;
use std::panic::AssertUnwindSafe;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use http::Method;
use serde_json::json;
use tokio::sync::{RwLock, watch};

use super::api::{Api, JSON, name_of};
use super::{Exclusive, dump, settings};

/// The label by which a second namespace names its test's own.
const OWNER: &str = "e2e-owner";

/// Ordinary tests hold this to read, and an exclusive one to write.
static CLUSTER: LazyLock<RwLock<()>> =
    LazyLock::new(|| RwLock::with_max_readers((), settings().parallel_tests));
static ORDINARY_TESTS_LEFT: LazyLock<watch::Sender<usize>> = LazyLock::new(watch::Sender::default);

/// A running test. It dereferences to the [`Api`] of its own namespace.
pub struct Test {
    name: String,
    api: Api,
}

impl Deref for Test {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

/// Runs a test in a namespace of its own, beside other tests.
pub async fn shared(body: impl AsyncFnOnce(&Test) -> Result<()>) {
    ORDINARY_TESTS_LEFT.send_modify(|left| *left += 1);
    let _turn = CLUSTER.read().await;
    ORDINARY_TESTS_LEFT.send_modify(|left| *left -= 1);
    let test = Test::begin().await.expect("the test should get a namespace");
    let outcome = catching_panics(body(&test)).await;
    report([test.end(outcome).await]);
}

/// Runs a test while no other runs. However it ends, the API server, the nodes, Manager, the
/// operator and its CRD are put back.
pub async fn exclusive(body: impl AsyncFnOnce(&Exclusive) -> Result<()>) {
    // Going last keeps the ordinary tests side by side.
    let _turn = loop {
        _ = ORDINARY_TESTS_LEFT.subscribe().wait_for(|left| *left == 0).await;
        let turn = CLUSTER.write().await;
        // Tests start in any order, so more may have come since.
        if *ORDINARY_TESTS_LEFT.borrow() == 0 {
            break turn;
        }
    };
    let test = Exclusive(Test::begin().await.expect("the test should get a namespace"));
    let outcome = catching_panics(body(&test)).await;
    // Evidence needs the API server and the kubelets, and must be taken before the operator is replaced.
    let resumed = test.resume_cluster().await.context("resuming the cluster");
    let outcome = test.keep_evidence(outcome).await;
    let restored = test.restore_operator().await.context("restoring the operator");
    let manager = test.start_manager().await.context("restoring Manager");
    report([test.tidy_after(outcome).await, resumed, restored, manager]);
}

impl Test {
    async fn begin() -> Result<Self> {
        // The test runner names each thread after its test.
        let name = std::thread::current().name().context("the test's thread has no name")?.replace("::", "-");
        let prefix: String = name.replace('_', "-").to_lowercase().chars().take(40).collect();
        let api = Api::connect("default").await?;
        let wanted = json!({"metadata": {"generateName": format!("{prefix}-"), "labels": {"e2e": "test"}}});
        let created = api.send(Method::POST, "/api/v1/namespaces", JSON, Some(&wanted)).await?.json()?;
        let api = api.in_namespace(name_of(&created)?);
        api.set_agent_config("scylla-agent-config-secret", "").await?;
        Ok(Self { name, api })
    }

    /// Makes another namespace, whose name is this one's and then `suffix`. It goes when this one does.
    pub async fn second_namespace(&self, suffix: &str) -> Result<Api> {
        let other = self.in_namespace(&format!("{}-{suffix}", self.namespace));
        let metadata = json!({"name": other.namespace, "labels": {"e2e": "test", OWNER: self.namespace}});
        self.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).await?;
        Ok(other)
    }

    async fn end(&self, outcome: Result<()>) -> Result<()> {
        self.tidy_after(self.keep_evidence(outcome).await).await
    }

    async fn keep_evidence(&self, outcome: Result<()>) -> Result<()> {
        let Err(failure) = outcome else { return Ok(()) };
        let folder = settings().artifacts.join(&self.name);
        let note = match dump::write(self, &folder, &failure).await {
            Ok(()) => format!("Objects, events and logs of {} are in {}", self.namespace, folder.display()),
            Err(error) => format!("The evidence could not be kept: {error:#}"),
        };
        Err(anyhow!("{failure:#}\n{note}"))
    }

    /// A failed test's namespaces stay, to be looked at under `KEEP=1`.
    async fn tidy_after(&self, outcome: Result<()>) -> Result<()> {
        outcome?;
        let mut namespaces = self.list("Namespace", &format!("{OWNER}={}", self.namespace)).await?;
        namespaces.extend(self.find("Namespace", &self.namespace).await?);
        for namespace in namespaces.iter().filter(|found| found["metadata"]["deletionTimestamp"].is_null()) {
            self.delete("Namespace", name_of(namespace)?).await?;
        }
        Ok(())
    }
}

async fn catching_panics(body: impl Future<Output = Result<()>>) -> Result<()> {
    AssertUnwindSafe(body).catch_unwind().await.unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str);
        Err(anyhow!("panicked: {}", message.or(panic.downcast_ref::<&str>().copied()).unwrap_or("?")))
    })
}

fn report(outcomes: impl IntoIterator<Item = Result<()>>) {
    let failures: Vec<_> =
        outcomes.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
