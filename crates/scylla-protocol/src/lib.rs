//! What the controller and the sidecars say to each other: orders, records and views of the ring.
//!
//! A sidecar may be older than its controller, so these formats only ever gain optional parts.
//!
//! This crate serves the operator's own, and may change in any release.

mod address;
mod annotation;
mod member_list;
pub mod node_report;
mod order;
mod pod;
mod record;
mod recovery;
pub mod ring_view;
pub mod security;

pub use address::{Address, ServiceAddresses};
pub use annotation::{AnnotationChanges, decode, encode};
pub use member_list::{MEMBER_LIST_KEY, MemberList, MemberListEntry};
pub use order::{Cause, Order, OrderKind, Refusal, SNAPSHOT_PREFIX};
pub use pod::{
    AGENT_PORT, API_ADDRESS, API_PORT, CQL_PORT, CQL_TLS_PORT, INTERNODE_PORT, INTERNODE_TLS_PORT,
    STOPPED_BY_SIDECAR, files,
};
pub use record::{HostRecord, Loss, Membership, Replacement, Snapshots};
pub use recovery::{Group0, Recovery, RecoveryRequest, RecoveryStep};
pub use ring_view::{Disk, LiveConfig, Phase, Progress, RingHost, RingView, Topology};
