use std::fmt;

use scylla_api::Version;
use scylla_api::v1::ScyllaClusterSpec;
use serde::{Deserialize, Serialize};

/// The major and minor numbers of a release.
pub(crate) type Series = (u32, u32);

const DOCKER_HUB: &str = "docker.io/";

/// CRI-O refuses a name without a registry, which is how both operators' charts give the official images.
/// Only the Pod gets the full name: in the spec it would restart every member.
pub(crate) fn with_registry(image: &str) -> String {
    format!("{}{image}", if image.starts_with("scylladb/") { DOCKER_HUB } else { "" })
}

/// A ScyllaDB image, with its tag.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Image(pub String);

impl Image {
    pub fn of(spec: &ScyllaClusterSpec) -> Self {
        Self(format!("{}:{}", spec.repository, spec.version))
    }

    /// Undoes [`with_registry`] for an image that was read from a Pod of the spec that wants `wanted`.
    pub fn spelled_like(&self, wanted: &Self) -> Self {
        let is_completed = with_registry(&wanted.0) != wanted.0;
        Self(self.0.strip_prefix(DOCKER_HUB).filter(|_| is_completed).unwrap_or(&self.0).to_owned())
    }

    /// The spec's `version` again: the tag, with its digest if it has one.
    pub fn version(&self) -> &str {
        let last_part = self.0.rsplit('/').next().unwrap_or_default();
        last_part.split_once(':').map_or("", |(_, tag)| tag)
    }

    /// Unknown for a tag such as `latest`.
    pub fn series(&self) -> Option<Series> {
        self.version().parse().ok().map(Version::series)
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
