use std::fmt;

use scylla_api::Version;
use scylla_api::v1::ScyllaClusterSpec;
use serde::{Deserialize, Serialize};

/// The major and minor numbers of a release.
pub(crate) type Series = (u32, u32);

/// A ScyllaDB image, with its tag.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Image(pub String);

impl Image {
    pub fn of(spec: &ScyllaClusterSpec) -> Self {
        Self(format!("{}:{}", spec.repository, spec.version))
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
