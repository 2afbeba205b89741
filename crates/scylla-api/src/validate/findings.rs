use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::str::FromStr;

use super::syntax::{ANNOTATION_KEY, LABEL_VALUE, QUALIFIED_NAME, Syntax};
use crate::error::excerpt;
use crate::v1::Meta;
use crate::{FieldError, ParseError};

const MAX_ANNOTATION_BYTES: usize = 256 * 1024;

/// The mistakes found so far.
#[derive(Default)]
pub(super) struct Findings(pub Vec<FieldError>);

impl Findings {
    pub fn add(&mut self, field: impl Display, message: impl Display) {
        self.0.push(FieldError::new(field.to_string(), message.to_string()));
    }

    pub fn require(&mut self, holds: bool, field: impl Display, message: impl Display) {
        if !holds {
            self.add(field, message);
        }
    }

    pub fn parse<T: FromStr<Err = ParseError>>(&mut self, field: impl Display, text: &str) -> Option<T> {
        text.parse().map_err(|error| self.add(field, error)).ok()
    }

    pub fn syntax(&mut self, field: impl Display, text: &str, syntax: &Syntax) {
        if !(syntax.accepts)(text) {
            self.add(field, format_args!("{:?} is not valid: write {}", excerpt(text), syntax.description));
        }
    }

    pub fn each(&mut self, field: impl Display, texts: &[String], syntax: &Syntax) {
        for (index, text) in texts.iter().enumerate() {
            self.syntax(format_args!("{field}[{index}]"), text, syntax);
        }
    }

    pub fn one_of(&mut self, field: impl Display, text: &str, choices: &[&str]) {
        if !choices.contains(&text) {
            self.add(
                field,
                format_args!("{:?} is not a choice: write {}", excerpt(text), choices.join(" or ")),
            );
        }
    }

    pub fn at_most<T>(&mut self, field: impl Display, list: &[T], limit: usize) {
        self.require(
            list.len() <= limit,
            field,
            format_args!("has {} entries: keep at most {limit}", list.len()),
        );
    }

    /// Reports each item of `list` whose `key` repeats an earlier item's.
    pub fn unique<'a>(&mut self, list: impl Display, key: &str, values: impl Iterator<Item = &'a str>) {
        let mut seen = BTreeSet::new();
        for (index, value) in values.enumerate().filter(|(_, value)| !seen.insert(*value)) {
            let message = format!("{:?} is used twice: give each entry its own {key}", excerpt(value));
            self.add(format_args!("{list}[{index}].{key}"), message);
        }
    }

    pub fn meta(&mut self, field: impl Display, meta: Option<&Meta>) {
        if let Some(meta) = meta {
            self.labels(&field, &meta.labels);
            self.annotations(&field, &meta.annotations);
        }
    }

    pub fn labels(&mut self, parent: impl Display, labels: &BTreeMap<String, String>) {
        for (key, value) in labels {
            self.syntax(format_args!("{parent}.labels"), key, &QUALIFIED_NAME);
            self.syntax(format_args!("{parent}.labels[{key}]"), value, &LABEL_VALUE);
        }
    }

    pub fn annotations(&mut self, parent: impl Display, annotations: &BTreeMap<String, String>) {
        self.annotations_at(format!("{parent}.annotations"), annotations);
    }

    pub fn annotations_at(&mut self, field: String, annotations: &BTreeMap<String, String>) {
        annotations.keys().for_each(|key| self.syntax(&field, key, &ANNOTATION_KEY));
        let bytes: usize = annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
        self.require(bytes <= MAX_ANNOTATION_BYTES, field, "keep the annotations below 256 KiB in all");
    }
}
