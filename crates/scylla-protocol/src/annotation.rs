//! Values that are kept as JSON in annotations.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Changes to annotations. `None` removes one.
pub type AnnotationChanges = BTreeMap<&'static str, Option<String>>;

pub fn encode(value: &impl Serialize) -> Option<String> {
    serde_json::to_string(value).ok()
}

pub fn decode<T: DeserializeOwned>(annotation: &Value) -> Option<T> {
    serde_json::from_str(annotation.as_str()?).ok()
}
