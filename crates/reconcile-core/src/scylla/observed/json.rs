//! Reads JSON fields. One that is absent, or of another type, reads as unset.

use std::collections::BTreeMap;

use serde_json::Value;

pub(crate) use crate::object::{items, text};

pub(crate) type Strings = BTreeMap<String, String>;

pub(super) fn optional_text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

pub(crate) fn strings(value: &Value) -> Strings {
    let entries = value.as_object().into_iter().flatten();
    entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}

pub(super) fn time(value: &Value) -> Option<jiff::Timestamp> {
    value.as_str()?.parse().ok()
}
