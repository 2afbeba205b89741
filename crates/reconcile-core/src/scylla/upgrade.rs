//! An upgrade's progress, as its ConfigMap stores it.

use serde::{Deserialize, Serialize};

use super::image::Image;

/// The key of the [`Upgrade`] in its ConfigMap.
pub(crate) const UPGRADE_KEY: &str = "upgrade-context.json";

/// A change of ScyllaDB's major or minor version that is under way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Upgrade {
    pub state: UpgradeState,
    pub from_image: Image,
    pub to_image: Image,
    /// The members are going back to `from_image`, or are there.
    pub is_backed_out: bool,
    /// Every member was seen to run `to_image`'s series, and the spec has since asked for another.
    #[serde(default)]
    pub is_past_return: bool,
    pub system_snapshot_tag: String,
    pub data_snapshot_tag: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum UpgradeState {
    PreHooks,
    RolloutRun,
    RollingBack,
    PostHooks,
}

impl Upgrade {
    /// The image that Pods are to have for now.
    pub fn image(&self) -> &Image {
        if self.is_backed_out || self.state == UpgradeState::PreHooks {
            &self.from_image
        } else {
            &self.to_image
        }
    }

    pub fn tags(&self) -> [&str; 2] {
        [&self.data_snapshot_tag, &self.system_snapshot_tag]
    }
}
