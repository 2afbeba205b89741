//! The groups of steps that go on without each other. Each name completes "That holds up ...".

use crate::Group;

/// What every Pod mounts, or needs in order to start.
pub const POD_FILES: &str = "changes to the StatefulSets, and so new members, restarts and upgrades";
pub const CERTIFICATES: &str = "the renewal of certificates";
pub const CLIENT_SERVICE: &str = "changes to the client Service";
pub const BUDGET: &str = "changes to the disruption budget";
pub const INGRESSES: &str = "changes to the Ingresses";
pub const MEMBER_SERVICES: &str = "changes to the members' Services";
pub const NEW_MEMBERS: &str = "new members";
pub const RING: &str = "changes to the ring";
pub const VOLUME_GROWTH: &str = "the growth of volumes";
pub const UPGRADE: &str = "the upgrade";

pub fn template(rack: &str) -> Group {
    format!("changes to the StatefulSet of rack {rack}, and so its new members, restarts and upgrades").into()
}

pub fn config(rack: &str) -> Group {
    format!("the new config of rack {rack}").into()
}
