use std::str::FromStr;

use crate::ParseError;

/// The ScyllaDB release that an image tag names, such as `2026.2.4` or `6.2.0-rc1@sha256:…`.
///
/// Many usable tags name none (`latest`, `4.2.rc3`). A pre-release sorts before its release, and
/// equal to that release's other pre-releases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    numbers: [u32; 3],
    released: bool,
}

impl Version {
    /// A final release.
    pub(crate) const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self { numbers: [major, minor, patch], released: true }
    }

    /// The major and minor numbers, which patch releases share.
    pub fn series(self) -> (u32, u32) {
        (self.numbers[0], self.numbers[1])
    }

    /// Earlier releases keep roles in a keyspace with one replica, so that one member down locks clients out.
    #[doc(hidden)]
    pub fn keeps_roles_in_raft(self) -> bool {
        ((6, 0)..(2000, 0)).contains(&self.series()) || self.series() >= (2024, 2)
    }
}

impl FromStr for Version {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (numbers, rest) = text.split_at(text.find(['-', '+', '@']).unwrap_or(text.len()));
        let numbers: Option<Vec<u32>> = numbers.split('.').map(|number| number.parse().ok()).collect();
        match numbers.and_then(|numbers| numbers.try_into().ok()) {
            Some(numbers) => Ok(Self { numbers, released: !rest.starts_with('-') }),
            None => Err(ParseError::new(text, "a version", "write three numbers, such as 2026.2.4")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_by_number_then_release() {
        let rising = ["6.2.3", "2026.2.0-rc1", "2026.2.0@sha256:ab", "2026.2.10", "2026.10.0"];
        let versions = rising.map(|text| text.parse::<Version>().unwrap());
        assert!(versions.is_sorted_by(|earlier, later| earlier < later));
        assert_eq!(versions[2], Version::new(2026, 2, 0));
        for text in ["", "latest", "4.2.rc3", "2026.2", "1.2.3.4"] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }
}
