use schemars::Schema;
use serde_json::{Map, Value, json};

/// A schema whose nodes are found by the paths of the fields that they describe.
pub(super) struct Tree(pub Value);

impl Tree {
    /// The node for a path such as `spec.backups[].name`. `[]` steps into a list's items and `{}`
    /// into a map's values; the empty path is the root.
    ///
    /// Panics on a path that the types don't have. Paths are constants, and the tests visit them all.
    pub fn at(&mut self, path: &str) -> &mut Value {
        let steps = path.split('.').filter(|field| !field.is_empty());
        let pointer: String = steps.map(|field| format!("/properties/{field}")).collect();
        let pointer = pointer.replace("[]", "/items").replace("{}", "/additionalProperties");
        self.0.pointer_mut(&pointer).unwrap_or_else(|| panic!("the schema has no field {path}"))
    }

    /// Sets one keyword of a node.
    pub fn set(&mut self, path: &str, keyword: &str, value: impl Into<Value>) {
        self.at(path)[keyword] = value.into();
    }

    /// Adds a CEL rule to a node.
    pub fn rule(&mut self, path: &str, rule: super::cel::Rule) {
        match &mut self.at(path)["x-kubernetes-validations"] {
            Value::Array(rules) => rules.push(json!(rule)),
            none => *none = json!([rule]),
        }
    }

    /// For fields of Kubernetes' own types, whose inner descriptions would outweigh the rest of the CRD.
    pub fn embed(&mut self, paths: &[&str]) {
        for path in paths {
            visit_below(self.at(path), &|node| drop(node.remove("description")));
        }
    }

    pub fn into_schema(self) -> Schema {
        self.0.try_into().unwrap_or_default()
    }
}

/// Calls `visit` on every node below `node`.
pub(super) fn visit_below(node: &mut Value, visit: &impl Fn(&mut Map<String, Value>)) {
    for (keyword, value) in node.as_object_mut().into_iter().flatten() {
        let children = match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().collect(),
            ("items" | "additionalProperties", child) => vec![child],
            _ => Vec::new(),
        };
        for child in children {
            child.as_object_mut().map(visit);
            visit_below(child, visit);
        }
    }
}
