//! YAML in and out. The only product module that names a YAML library, so a swap stays here.

pub(crate) mod tree;

use serde::Serialize;
use serde_json::{Map, Value};

/// A document that could not be read or written. The text gives the line where one is known.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct YamlError {
    message: String,
    line: Option<usize>,
}

impl YamlError {
    /// The line of the mistake, counted from 1. Unlike the message, it never quotes the document.
    pub fn line(&self) -> Option<usize> {
        self.line
    }
}

fn explain(error: serde_yaml::Error) -> YamlError {
    YamlError { message: error.to_string(), line: error.location().map(|at| at.line()) }
}

/// Reads one document whose top level is `key: value` pairs, as a config file's is.
///
/// A byte-order mark is skipped, anchors and `<<` merges are resolved, and a file with nothing but
/// comments is an empty map.
pub fn read_map(text: &str) -> Result<Map<String, Value>, YamlError> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut document: serde_yaml::Value = serde_yaml::from_str(text).map_err(explain)?;
    document.apply_merge().map_err(explain)?;
    match serde_json::to_value(document) {
        Ok(Value::Object(map)) => Ok(map),
        Ok(Value::Null) => Ok(Map::new()),
        Ok(_) => {
            Err(YamlError { message: "expected `key: value` pairs at the top level".into(), line: None })
        }
        Err(error) => Err(YamlError { message: error.to_string(), line: None }),
    }
}

/// Writes one document.
pub fn write(value: &impl Serialize) -> Result<String, YamlError> {
    serde_yaml::to_string(value).map_err(explain)
}
