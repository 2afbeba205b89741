//! What `hack/e2e` tells the suite.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

pub struct Settings {
    /// The root of the repository.
    pub root: PathBuf,
    pub kubeconfig: PathBuf,
    /// Where a failed test leaves its evidence.
    pub artifacts: PathBuf,
    /// The cluster controller, built for this machine.
    pub controller_binary: PathBuf,
    /// The same for the example `aliases`.
    pub example_binary: PathBuf,
    pub last_release: String,
    pub operator_namespace: String,
    pub operator_release: String,
    /// A second tag of the operator's images.
    pub next_operator_tag: String,
    pub manager_namespace: String,
    /// How often manager-controller reads Manager.
    pub resync: Duration,
    pub scylla_repository: String,
    pub scylla_version: String,
    pub releases: Releases,
    /// Flags that keep a member small.
    pub scylla_args: String,
    /// The line of an agent's config that leads it to the buckets.
    pub agent_storage: String,
    /// An image with busybox, whichever others the run has.
    pub tools_image: String,
    pub agent_repository: String,
    pub agent_version: String,
    /// The CPU and memory limits of a member, which the real ScyllaDB needs higher.
    pub member_cpu: String,
    pub member_memory: String,
    /// How many ordinary tests run side by side.
    pub parallel_tests: u32,
    /// How long one wait may take.
    pub patience: Duration,
}

/// The other tags of the ScyllaDB image.
pub struct Releases {
    pub next_patch: String,
    pub next_minor: String,
    /// Too old to go straight to `next_minor`.
    pub old: String,
}

/// Nothing has a default: outside `make e2e`, the suite fails before it can find anyone's cluster.
pub fn settings() -> &'static Settings {
    static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
        artifacts: required("E2E_ARTIFACTS").into(),
        root: required("ROOT").into(),
        kubeconfig: required("KUBECONFIG").into(),
        controller_binary: required("CONTROLLER_BINARY").into(),
        example_binary: required("EXAMPLE_BINARY").into(),
        last_release: required("LAST_RELEASE"),
        operator_namespace: required("OPERATOR_NAMESPACE"),
        operator_release: required("OPERATOR_RELEASE"),
        next_operator_tag: required("NEXT_TEST_TAG"),
        manager_namespace: required("MANAGER_NAMESPACE"),
        resync: Duration::from_secs(
            required("RESYNC_SECONDS").parse().expect("RESYNC_SECONDS counts seconds"),
        ),
        scylla_repository: required("SCYLLA_REPOSITORY"),
        scylla_version: required("SCYLLA_VERSION"),
        releases: Releases {
            next_patch: required("SCYLLA_NEXT_PATCH"),
            next_minor: required("SCYLLA_NEXT_MINOR"),
            old: required("SCYLLA_OLD_VERSION"),
        },
        scylla_args: required("SCYLLA_ARGS"),
        agent_storage: required("AGENT_STORAGE"),
        tools_image: required("STAND_IN_PROVISIONER"),
        agent_repository: required("AGENT_REPOSITORY"),
        agent_version: required("AGENT_VERSION"),
        member_cpu: required("MEMBER_CPU"),
        member_memory: required("MEMBER_MEMORY"),
        parallel_tests: required("THREADS").parse().expect("THREADS counts tests"),
        patience: Duration::from_secs(required("PATIENCE").parse().expect("PATIENCE counts seconds")),
    });
    &SETTINGS
}

fn required(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run the suite with `make e2e`"))
}
