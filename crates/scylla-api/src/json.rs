//! Edits to JSON values, as the API server makes them.

use serde_json::{Value, json};

/// Removes each field that is null, at any depth.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            let mut has_nulls = false;
            for field in fields.values_mut() {
                has_nulls |= field.is_null();
                drop_nulls(field);
            }
            // Few have any, and `retain` is slow.
            if has_nulls {
                fields.retain(|_, field| !field.is_null());
            }
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Applies a JSON merge patch.
pub fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else { return *target = patch.clone() };
    if !target.is_object() {
        *target = json!({});
    }
    for (name, change) in changes {
        if !change.is_null() {
            merge(&mut target[name], change);
        } else if let Value::Object(fields) = target {
            fields.remove(name);
        }
    }
}
