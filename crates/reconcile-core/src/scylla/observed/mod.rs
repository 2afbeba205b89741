//! What planners know of Kubernetes objects: the few facts that they read, parsed once.
//!
//! Reading never fails. A field that is absent or of the wrong type reads as unset.

mod choices;
mod cluster;
mod config;
mod json;
mod live_config;
mod object;
mod service;
mod spec;
mod storage;
mod user_config;
mod workload;

pub use choices::Choices;
pub(crate) use choices::Protection;
pub use cluster::Cluster;
pub(crate) use cluster::{BOOTSTRAPPED, is_bootstrapping};
pub(crate) use config::{AGENT_CONFIG_KEY, CURRENT_KEYS, NEXT_KEYS, TOKEN_KEY};
pub(crate) use json::{Strings, items, strings, text};
pub(crate) use live_config::{LiveSettings, is_live};
pub use object::{FIELD_MANAGER, Object};
pub(crate) use service::{CLOSED_PORT, MoveDue, MoveReason, Service};
pub(crate) use spec::{Part, Spec, USUAL_CONFIG_NAMES, config_sources};
pub(crate) use storage::{Claim, asked_storage};
pub use storage::{Node, NodeQuery, Volume};
pub use user_config::{Reading, UserConfig};
pub(crate) use user_config::{config_meaning, dc_suffix, plain_value, setting_of};
pub(crate) use workload::{
    AUTOSCALER_GUARDS, ClaimTemplate, ConfigMeanings, INJECTION_CONTAINER, NODE_GUARD, Pod, RunsWith,
    SCYLLA_CONTAINER, SCYLLA_USER_ID, StatefulSet, Warning,
};
