//! What the API server does with the CRD's schema: it fills in defaults, and refuses what doesn't fit.

use std::sync::LazyLock;

use kube::CustomResourceExt;
use serde_json::{Map, Value, json};

use crate::FieldError;
use crate::error::excerpt;
use crate::v1::ScyllaCluster;

pub(super) const MAX_MISTAKES: usize = 50;

/// The CRD's, with what Kubernetes knows of every object. What it sets itself may be anything.
static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mut schema = json!(ScyllaCluster::crd())["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
    let (text, fields) = (json!({"type": "string"}), &mut schema["properties"]);
    let texts = json!({"type": "object", "additionalProperties": text});
    let mut metadata = json!({"name": text, "namespace": text, "labels": texts, "annotations": texts});
    let others = "creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers generateName generation \
                  managedFields ownerReferences resourceVersion selfLink uid";
    others.split(' ').for_each(|name| metadata[name] = json!({}));
    fields["metadata"] = json!({"type": "object", "properties": metadata, "required": ["name"]});
    ["apiVersion", "kind", "status"].into_iter().for_each(|name| fields[name] = json!({}));
    schema["required"] = json!(["metadata", "spec"]);
    schema
});

pub(super) fn apply(cluster: &mut Value) -> Vec<FieldError> {
    let mut errors = Vec::new();
    visit(cluster, &SCHEMA, "", &mut errors);
    errors
}

fn visit(value: &mut Value, schema: &Value, path: &str, errors: &mut Vec<FieldError>) {
    if errors.len() >= MAX_MISTAKES {
        return;
    }
    if let Err(message) = check(value, schema) {
        return errors.push(FieldError::new(path, message));
    }
    match value {
        Value::Array(items) if schema["items"].is_object() => {
            for (index, item) in items.iter_mut().enumerate() {
                visit(item, &schema["items"], &format!("{path}[{index}]"), errors);
            }
        }
        Value::Object(fields) if schema["type"] == "object" => visit_fields(fields, schema, path, errors),
        _ => {}
    }
}

fn visit_fields(fields: &mut Map<String, Value>, schema: &Value, path: &str, errors: &mut Vec<FieldError>) {
    let known = || schema["properties"].as_object().into_iter().flatten();
    let below = |name: &str| format!("{path}.{}", excerpt(name)).trim_start_matches('.').to_owned();
    fields.retain(|_, field| !field.is_null());
    for (name, default) in known().filter_map(|(name, field)| Some((name, field.get("default")?))) {
        fields.entry(name).or_insert_with(|| default.clone());
    }
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    errors.extend(
        required
            .filter(|name| !fields.contains_key(*name))
            .map(|name| FieldError::new(below(name), "is missing: add it")),
    );
    for (name, field) in fields {
        if let Some(schema) = schema["properties"].get(name).or(schema.get("additionalProperties")) {
            visit(field, schema, &below(name), errors);
        } else if errors.len() < MAX_MISTAKES {
            let written = excerpt(name).to_lowercase();
            let distances = known()
                .map(|(known, _)| (strsim::damerau_levenshtein(&written, &known.to_lowercase()), known));
            let fix = match distances.min().filter(|(distance, _)| *distance <= 2.max(written.len() / 4)) {
                Some((_, known)) => format!("write {known}"),
                None => "remove it, or check its indentation".to_owned(),
            };
            errors.push(FieldError::new(below(name), format!("there is no such field: {fix}")));
        }
    }
}

fn check(value: &Value, schema: &Value) -> Result<(), String> {
    let is_scalar = value.is_number() || value.is_boolean();
    let range =
        if schema["format"] == "int32" { i32::MIN.into()..=i32::MAX.into() } else { i64::MIN..=i64::MAX };
    let (fits, expected) = match schema["type"].as_str() {
        _ if schema["x-kubernetes-int-or-string"] == true => {
            (value.is_i64() || value.is_string(), "a whole number or text: put a fraction in quotes")
        }
        Some("string") => (value.is_string(), if is_scalar { "text: put it in quotes" } else { "text" }),
        Some("integer") => {
            (value.as_i64().is_some_and(|number| range.contains(&number)), "a whole number, without quotes")
        }
        Some("boolean") => (value.is_boolean(), "true or false, without quotes"),
        Some("array") => (value.is_array(), "a list"),
        Some("object") => (value.is_object(), "`key: value` pairs"),
        _ => (true, ""),
    };
    let exceeds = |keyword: &str, size: Option<usize>| {
        schema[keyword].as_u64().filter(|most| size > usize::try_from(*most).ok())
    };
    if !fits {
        Err(format!("must be {expected}"))
    } else if let Some(most) = exceeds("maxLength", value.as_str().map(|text| text.chars().count())) {
        Err(format!("is too long: keep it to {most} characters"))
    } else if let Some(most) = exceeds("maxItems", value.as_array().map(Vec::len)) {
        Err(format!("has too many entries: keep at most {most}"))
    } else if let Some(least) = schema["minimum"].as_f64().filter(|least| value.as_f64() < Some(*least)) {
        Err(format!("write {least} or more"))
    } else {
        Ok(())
    }
}
