//! Which namespaces a controller watches.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

/// Some by name, or all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Namespaces(BTreeSet<String>);

impl Namespaces {
    pub fn are_all(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, namespace: &str) -> bool {
        self.are_all() || self.0.contains(namespace)
    }

    /// The namespace of each watch that it takes. An empty one stands for all.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str).chain(self.are_all().then_some(""))
    }
}

impl FromStr for Namespaces {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let check = |name: &str| {
            let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
            if is_plain && (1..=63).contains(&name.len()) {
                Ok(name.to_owned())
            } else {
                Err(format!("{name:?} is not a namespace's name; write names with commas between them"))
            }
        };
        let names = text.split(',').filter(|_| !text.is_empty());
        names.map(str::trim).map(check).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Namespaces {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.scopes()).join(", ");
        f.write_str(if self.are_all() { "all namespaces" } else { &names })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_empty_text_means_all() {
        assert!("".parse::<Namespaces>().unwrap().contains("any"));
        let some: Namespaces = "b, a,b".parse().unwrap();
        assert_eq!(some.scopes().collect::<Vec<_>>(), ["a", "b"]);
        assert!(some.contains("a") && !some.contains("c"));
        for text in [",", " ", "a,", "a b", "A", "a/b", "*"] {
            assert!(text.parse::<Namespaces>().is_err(), "{text}");
        }
    }
}
