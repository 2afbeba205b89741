//! What may change, by the CRD's own CEL rules.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::FieldError;
use crate::v1::ScyllaCluster;

pub(super) fn check(stored: &Value, edited: &Value) -> Vec<FieldError> {
    let crd = json!(ScyllaCluster::crd());
    let rules = kube_cel::compile_schema(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
    let Err(broken) = kube_cel::Validator::new().validate_compiled(&rules, edited, Some(stored)) else {
        return Vec::new();
    };
    broken
        .iter()
        .map(|rule| FieldError::new(rule.field_path.trim_start_matches('.'), &rule.message))
        .collect()
}
