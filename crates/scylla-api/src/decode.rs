use serde_json::Value;

use crate::FieldError;
use crate::json::drop_nulls;
use crate::v1::ScyllaClusterSpec;

/// Decodes a ScyllaCluster's `spec`, naming the field that stops it.
///
/// A null counts as absent, as it does for Go clients. Unknown fields are skipped.
pub fn decode_spec(spec: &Value) -> Result<ScyllaClusterSpec, FieldError> {
    let mut spec = match spec {
        Value::Null => return Ok(ScyllaClusterSpec::default()),
        Value::Object(_) => spec.clone(),
        _ => return Err(FieldError::new("spec", "must be an object, with `version` and `datacenter`")),
    };
    drop_nulls(&mut spec);
    serde_path_to_error::deserialize(spec)
        .map_err(|error| FieldError::new(format!("spec.{}", error.path()), error.inner().to_string()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_of_the_wrong_type_is_named() {
        let error = decode_spec(&json!({"datacenter": {"racks": [{}, {"members": "three"}]}})).unwrap_err();
        assert_eq!(error.field, "spec.datacenter.racks[1].members");
        assert_eq!(decode_spec(&json!([])).unwrap_err().field, "spec");
    }

    #[test]
    fn an_unknown_choice_lists_the_known_ones() {
        let error =
            decode_spec(&json!({"exposeOptions": {"nodeService": {"type": "NodePort"}}})).unwrap_err();
        assert_eq!(error.field, "spec.exposeOptions.nodeService.type");
        assert!(error.message.contains("`Headless`"), "{error}");
    }

    #[test]
    fn nulls_and_go_zero_values_mean_unset() {
        let rack = json!({"volumes": null, "agentResources": null, "scyllaConfig": ""});
        let spec = json!({"repository": null, "backups": null, "alternator": {"port": 0}, "datacenter": {"racks": [rack]}});
        let bare = json!({"alternator": {}, "datacenter": {"racks": [{}]}});
        assert_eq!(decode_spec(&spec).unwrap(), decode_spec(&bare).unwrap());
        assert_eq!(decode_spec(&Value::Null).unwrap().repository, "docker.io/scylladb/scylla");
    }

    #[test]
    fn empty_values_that_mean_something_are_kept() {
        let rack = json!({"agentResources": {}, "storage": {"storageClassName": ""}});
        let spec = decode_spec(&json!({"datacenter": {"racks": [rack]}})).unwrap();
        assert_eq!(spec.datacenter.racks[0].agent_resources.requests, None);
        assert_eq!(spec.datacenter.racks[0].storage.storage_class_name.as_deref(), Some(""));
        assert_eq!(decode_spec(&serde_json::to_value(&spec).unwrap()).unwrap(), spec);
    }
}
