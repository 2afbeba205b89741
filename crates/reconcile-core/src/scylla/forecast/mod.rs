//! The dry run: what the operator would do about a manifest.
//!
//! The cluster and task planners run forward in a world where every step succeeds at once.
//!
//! ```
//! use reconcile_core::scylla::forecast::{Present, forecast};
//! use reconcile_core::scylla_api::manifest::Manifests;
//!
//! let file = |members: u32| {
//!     let (mut manifests, text) = (Manifests::default(), format!("
//!         apiVersion: scylla.scylladb.com/v1
//!         kind: ScyllaCluster
//!         metadata: {{name: db}}
//!         spec:
//!           version: 2026.1.3
//!           datacenter:
//!             name: dc
//!             racks: [{{name: a, members: {members}, storage: {{capacity: 1Gi}}, resources: {{limits: {{cpu: 1, memory: 1Gi}}}}}}]"));
//!     manifests.read("db.yaml", text.as_bytes()).map(|()| manifests)
//! };
//! let (old, new, now) = (file(3)?, file(2)?, "2027-01-01T00:00:00Z".parse()?);
//! let present = Present::settled(&old.clusters()[0], &old, now)?;
//! let forecast = forecast(&new.clusters()[0], &new, present, now)?;
//! assert_eq!(forecast.steps[0].subject, "db-dc-a-2");
//! assert_eq!(forecast.steps[0].causes, ["spec.datacenter.racks[0].members"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
mod causes;
mod edit;
mod members;
mod present;
mod report;
mod run;
mod settings;
mod simulated;
mod steps;
mod tasks;

use jiff::Timestamp;
use scylla_api::manifest::{ClusterManifest, Manifests, Mistakes};

pub use present::Present;
pub use report::{Change, Forecast, Setting, Step, Verb, printable, render};

use super::observed::items;
use simulated::Simulated;

impl Present {
    /// A cluster that has had time to reach `manifest`.
    pub fn settled(manifest: &ClusterManifest, files: &Manifests, now: Timestamp) -> Result<Self, Mistakes> {
        let mut present = Self { cluster: Some(edit::stored(manifest.object())), ..Self::default() };
        present.configs = edit::configs(manifest.object(), files);
        present.objects = run::settle(&present, now);
        Ok(present)
    }
}

/// The steps from `present` to `manifest`. ConfigMaps and Secrets in `files` count as applied with it.
pub fn forecast(
    manifest: &ClusterManifest,
    files: &Manifests,
    mut present: Present,
    now: Timestamp,
) -> Result<Forecast, Mistakes> {
    let (edited, kept) = edit::apply(manifest, &present);
    if let Some(stored) = &present.cluster {
        manifest.check_edit(stored, &edited)?;
    }
    let mut simulated = Simulated::new(&mut present, now);
    simulated.assumptions.extend(kept.iter().map(|field| {
        format!(
            "spec.{field} stays, since it was set by other means. Helm removes it if the chart had it before."
        )
    }));
    simulated.has_other_datacenters =
        present.cluster.iter().chain([&edited]).any(|own| !items(&own["spec"]["externalSeeds"]).is_empty());
    simulated.configs.extend(edit::configs(&edited, files));
    let causes = causes::Causes::new(&present, &edited, &simulated.configs);

    let security = simulated.security();
    let mut forecast = run::forward(&mut simulated, &edited, &causes);
    let (task_steps, problems) = tasks::forecast(&present, &edited, now);
    // Tasks have a controller of their own, which waits only for a running cluster.
    let is_running = present.cluster.as_ref().is_some_and(|stored| stored["spec"]["stopped"] != true);
    let at = if is_running { 0 } else { forecast.steps.len() };
    forecast.steps.splice(at..at, task_steps);
    forecast.holds.extend(problems);
    if edited["spec"]["paused"] != true
        && edited["spec"]["stopped"] != true
        && present.is_live
        && causes.ends_a_hold()
    {
        forecast.assumptions.push(
            "No task left the spec while the cluster was held. One that did is now deleted.".to_owned(),
        );
    }
    if let Some(stored) = &present.cluster {
        forecast.settings = settings::compare((stored, &present.configs), (&edited, &simulated.configs));
        let lowered =
            security.zip(simulated.security()).map(|(before, after)| settings::lowered(before, after));
        forecast.settings.extend(lowered.into_iter().flatten());
        // A setting waits for the restarts that the rest of its file needs.
        for setting in &mut forecast.settings {
            let restarts =
                |step: &Step| step.action == Verb::Restart && step.causes.contains(&setting.source);
            setting.is_live &= !forecast.steps.iter().any(restarts);
        }
    }
    forecast.is_new = present.cluster.is_none();
    forecast.changes = causes.into_changes();
    Ok(forecast)
}
