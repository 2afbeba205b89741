//! Reads `metadata.managedFields`, the API server's record of who set which field.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Map, Value};

/// The `fieldsV1` tree of what `manager` has applied to `object`, or to one of its subresources.
pub fn managed_fields<'a>(object: &'a Value, manager: &str, subresource: Option<&str>) -> Option<&'a Value> {
    let entries = object["metadata"]["managedFields"].as_array()?;
    let entry = entries.iter().find(|entry| {
        entry["manager"] == manager
            && entry["operation"] == "Apply"
            && entry["subresource"].as_str() == subresource
    })?;
    entry.get("fieldsV1")
}

/// The fields that a manager still owns, at eight bytes each.
///
/// A [`Fingerprint`](crate::Fingerprint) tells whether we would apply something else now. It can't
/// tell whether somebody has since edited what we applied. Ownership can: whoever changes or
/// removes a field takes it from us. Fields that others add, defaults and webhooks' rewrites take
/// nothing, so they cause no write.
///
/// ```
/// # use {reconcile_core::{OwnedFields, managed_fields}, serde_json::json};
/// let live = json!({"metadata": {"managedFields": [
///     {"manager": "us", "operation": "Apply", "fieldsV1": {"f:data": {"f:a": {}}}},
///     {"manager": "kubectl-edit", "operation": "Update", "fieldsV1": {"f:data": {"f:b": {}}}},
/// ]}});
/// let owned = managed_fields(&live, "us", None).map(OwnedFields::read).unwrap_or_default();
/// assert!(owned.cover(&json!({"data": {"a": "1"}})));
/// assert!(!owned.cover(&json!({"data": {"a": "1", "b": "2"}})));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OwnedFields {
    /// Sorted hashes of leaf paths. A list's items share one path, so paths repeat.
    leaves: Box<[u64]>,
}

const ROOT: u64 = 0;
const ITEM: &str = "[]";

fn child_path(parent: u64, name: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    (parent, name).hash(&mut hasher);
    hasher.finish()
}

impl OwnedFields {
    /// Reads a tree from [`managed_fields`].
    pub fn read(fields: &Value) -> Self {
        let mut leaves = Vec::new();
        collect_leaves(fields, ROOT, &mut leaves);
        leaves.sort_unstable();
        Self { leaves: leaves.into() }
    }

    /// Whether every field that `manifest` sets is still owned.
    pub fn cover(&self, manifest: &Value) -> bool {
        let mut used = vec![false; self.leaves.len()];
        fields_of(manifest).all(|(name, value)| match name.as_str() {
            // What identifies an object belongs to nobody.
            "apiVersion" | "kind" => true,
            "metadata" => fields_of(value)
                .filter(|(name, _)| {
                    !matches!(name.as_str(), "name" | "namespace" | "uid" | "resourceVersion")
                })
                .all(|(name, value)| {
                    self.take(child_path(child_path(ROOT, "metadata"), name), value, &mut used)
                }),
            _ => self.take(child_path(ROOT, name), value, &mut used),
        })
    }

    /// Accounts for `value` with one unused leaf, or else for each of its parts.
    fn take(&self, path: u64, value: &Value, used: &mut [bool]) -> bool {
        let first = self.leaves.partition_point(|leaf| *leaf < path);
        let mut same_path =
            self.leaves[first..].iter().zip(&mut used[first..]).take_while(|(leaf, _)| **leaf == path);
        if let Some((_, taken)) = same_path.find(|(_, taken)| !**taken) {
            *taken = true;
            return true;
        }
        match value {
            Value::Null => true,
            Value::Object(map) => {
                map.iter().all(|(name, value)| self.take(child_path(path, name), value, used))
            }
            Value::Array(items) => items.iter().all(|item| self.take(child_path(path, ITEM), item, used)),
            _ => false,
        }
    }
}

fn fields_of(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn is_leaf(fields: &Value) -> bool {
    fields_of(fields).next().is_none()
}

fn collect_leaves(fields: &Value, path: u64, leaves: &mut Vec<u64>) {
    for (key, below) in fields_of(fields).filter(|(key, _)| *key != ".") {
        let path = child_path(path, key.strip_prefix("f:").unwrap_or(ITEM));
        if is_leaf(below) { leaves.push(path) } else { collect_leaves(below, path, leaves) }
    }
}

/// The part of `object` that a tree from [`managed_fields`] names, with lists in the object's order.
///
/// Where the server rewrites nothing, as in a custom resource's status, this equals what was last
/// applied, whatever other managers keep beside it.
pub fn extract_owned(object: &Value, fields: &Value) -> Value {
    match object {
        Value::Object(map) if !is_leaf(fields) => {
            let owned = map.iter().filter_map(|(name, value)| {
                Some((name.clone(), extract_owned(value, fields.get(format!("f:{name}"))?)))
            });
            Value::Object(owned.collect())
        }
        Value::Array(items) if !is_leaf(fields) => {
            let owned = items.iter().filter_map(|item| {
                let (_, below) = fields_of(fields).find(|(key, _)| names_item(key, item))?;
                Some(extract_owned(item, below))
            });
            Value::Array(owned.collect())
        }
        whole => whole.clone(),
    }
}

fn names_item(key: &str, item: &Value) -> bool {
    match key.split_at_checked(2) {
        Some(("k:", keys)) => serde_json::from_str::<Map<String, Value>>(keys)
            .is_ok_and(|keys| keys.iter().all(|(name, value)| item.get(name) == Some(value))),
        Some(("v:", value)) => serde_json::from_str::<Value>(value).is_ok_and(|value| value == *item),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn service() -> Value {
        json!({
            "apiVersion": "v1", "kind": "Service",
            "metadata": {"name": "db", "labels": {"app": "db"}},
            "spec": {"selector": {"app": "db"}, "ports": [{"name": "a", "port": 1}, {"name": "b", "port": 2}]},
        })
    }

    fn fields() -> Value {
        json!({
            "f:metadata": {"f:labels": {"f:app": {}}},
            "f:spec": {"f:selector": {}, "f:ports": {
                r#"k:{"port":1,"protocol":"TCP"}"#: {".": {}, "f:name": {}, "f:port": {}},
                r#"k:{"port":2,"protocol":"TCP"}"#: {".": {}, "f:name": {}, "f:port": {}},
            }},
        })
    }

    #[test]
    fn an_untouched_object_is_covered() {
        assert!(OwnedFields::read(&fields()).cover(&service()));
    }

    #[test]
    fn losing_any_field_is_noticed() {
        let port = r#"k:{"port":2,"protocol":"TCP"}"#;
        let in_port = format!("/f:spec/f:ports/{port}");
        for (parent, key) in
            [("", "f:metadata"), ("/f:spec", "f:selector"), ("/f:spec/f:ports", port), (&in_port, "f:name")]
        {
            let mut fields = fields();
            fields.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(key).unwrap();
            assert!(!OwnedFields::read(&fields).cover(&service()), "{key}");
        }
    }

    #[test]
    fn extraction_leaves_out_what_others_wrote() {
        let object = json!({"status": {"ours": [1], "theirs": 2, "conditions": [
            {"type": "Theirs", "status": "True"}, {"type": "Ours", "status": "False"},
        ]}});
        let fields = json!({"f:status": {"f:ours": {}, "f:conditions": {
            r#"k:{"type":"Ours"}"#: {".": {}, "f:type": {}, "f:status": {}},
        }}});
        assert_eq!(
            extract_owned(&object, &fields),
            json!({"status": {"ours": [1], "conditions": [{"type": "Ours", "status": "False"}]}})
        );
    }
}
