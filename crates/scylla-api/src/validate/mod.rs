//! Every check of a spec that needs no earlier version of it.

mod alternator;
mod cluster;
mod network;
mod racks;
mod syntax;
mod tasks;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::str::FromStr;

use crate::error::excerpt;
use crate::v1::ScyllaClusterSpec;
use crate::{FieldError, ParseError};

/// Lists the mistakes in the ScyllaCluster called `name`. A spec with none can be built from.
///
/// It repeats the CRD's rules for a new object, since one may have been stored under a laxer CRD,
/// and adds the checks that those rules can't make.
pub fn validate(name: &str, spec: &ScyllaClusterSpec) -> Vec<FieldError> {
    let mut findings = Findings::default();
    cluster::check(&mut findings, name, spec);
    racks::check(&mut findings, name, &spec.datacenter);
    network::check(&mut findings, spec);
    if let Some(alternator) = &spec.alternator {
        alternator::check(&mut findings, alternator);
    }
    tasks::check(&mut findings, spec);
    findings.0
}

/// The mistakes found so far.
#[derive(Default)]
struct Findings(Vec<FieldError>);

impl Findings {
    fn add(&mut self, field: impl Display, message: impl Display) {
        self.0.push(FieldError::new(field.to_string(), message.to_string()));
    }

    fn require(&mut self, holds: bool, field: impl Display, message: impl Display) {
        if !holds {
            self.add(field, message);
        }
    }

    fn parse<T: FromStr<Err = ParseError>>(&mut self, field: impl Display, text: &str) -> Option<T> {
        text.parse().map_err(|error| self.add(field, error)).ok()
    }

    fn syntax(&mut self, field: impl Display, text: &str, syntax: &syntax::Syntax) {
        if !(syntax.accepts)(text) {
            self.add(field, format_args!("{:?} is not valid: write {}", excerpt(text), syntax.description));
        }
    }

    fn each(&mut self, field: impl Display, texts: &[String], syntax: &syntax::Syntax) {
        for (index, text) in texts.iter().enumerate() {
            self.syntax(format_args!("{field}[{index}]"), text, syntax);
        }
    }

    fn one_of(&mut self, field: impl Display, text: &str, choices: &[&str]) {
        if !choices.contains(&text) {
            self.add(
                field,
                format_args!("{:?} is not a choice: write {}", excerpt(text), choices.join(" or ")),
            );
        }
    }

    fn at_most<T>(&mut self, field: impl Display, list: &[T], limit: usize) {
        self.require(
            list.len() <= limit,
            field,
            format_args!("has {} entries: keep at most {limit}", list.len()),
        );
    }

    /// Reports each item of `list` whose `key` repeats an earlier item's.
    fn unique<'a>(&mut self, list: impl Display, key: &str, values: impl Iterator<Item = &'a str>) {
        let mut seen = BTreeSet::new();
        for (index, value) in values.enumerate().filter(|(_, value)| !seen.insert(*value)) {
            let message = format!("{:?} is used twice: give each entry its own {key}", excerpt(value));
            self.add(format_args!("{list}[{index}].{key}"), message);
        }
    }
}
