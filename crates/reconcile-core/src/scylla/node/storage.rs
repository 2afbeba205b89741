//! The agent's settings for `spec.backupStorage`.

use scylla_api::json::drop_nulls;
use scylla_api::v1::{BackupStorage, StorageProvider};
use serde_json::{Value, json};

/// `read` gives a key of the Secret. The error completes "Secret NAME ...".
pub fn storage_config(
    storage: &BackupStorage,
    read: impl Fn(&str) -> Option<String>,
) -> Result<Value, String> {
    // An editor or an `echo` adds these, and nobody means them as part of a key.
    let optional = |key: &str| {
        let text = read(key).filter(|_| storage.credentials_secret.is_some())?;
        Some(text.trim_start_matches('\u{feff}').trim().to_owned()).filter(|text| !text.is_empty())
    };
    let required = |key: &str| match optional(key) {
        None if storage.credentials_secret.is_some() => Err(format!("needs the key {key}")),
        found => Ok(found),
    };
    let Some(provider) = storage.provider else { return Ok(json!({})) };
    let mut settings = match provider {
        StorageProvider::S3 => json!({
            "provider": if storage.endpoint.is_some() { "Other" } else { "AWS" },
            "region": storage.region,
            "access_key_id": required("AWS_ACCESS_KEY_ID")?,
            "secret_access_key": required("AWS_SECRET_ACCESS_KEY")?,
            "session_token": optional("AWS_SESSION_TOKEN"),
        }),
        StorageProvider::Gcs => json!({"service_account_credentials": required("credentials.json")?}),
        _ => json!({
            "account": storage.account,
            "key": required("AZURE_STORAGE_KEY")?,
            "use_msi": storage.credentials_secret.is_none().then_some("true"),
        }),
    };
    settings["endpoint"] = json!(storage.endpoint);
    drop_nulls(&mut settings);
    Ok(json!({provider.prefix(): settings}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_provider_gets_its_keys_as_typed_or_else_the_pods_identity() {
        let config = |storage: Value, text: &str| {
            storage_config(&serde_json::from_value(storage).unwrap(), |key| {
                (key != "AWS_SESSION_TOKEN").then(|| text.to_owned())
            })
        };
        for (storage, expected) in [
            (
                json!({"provider": "S3", "endpoint": "http://s3", "credentialsSecret": "keys"}),
                json!({"s3": {"provider": "Other", "endpoint": "http://s3", "access_key_id": "a: b", "secret_access_key": "a: b"}}),
            ),
            (
                json!({"provider": "S3", "region": "eu-west-1"}),
                json!({"s3": {"provider": "AWS", "region": "eu-west-1"}}),
            ),
            (
                json!({"provider": "GCS", "credentialsSecret": "keys"}),
                json!({"gcs": {"service_account_credentials": "a: b"}}),
            ),
            (
                json!({"provider": "Azure", "account": "x"}),
                json!({"azure": {"account": "x", "use_msi": "true"}}),
            ),
            (
                json!({"provider": "Azure", "account": "x", "credentialsSecret": "keys"}),
                json!({"azure": {"account": "x", "key": "a: b"}}),
            ),
        ] {
            assert_eq!(config(storage, "\u{feff}a: b\r\n"), Ok(expected));
        }
        let refusal = config(json!({"provider": "S3", "credentialsSecret": "keys"}), "\n");
        assert_eq!(refusal, Err("needs the key AWS_ACCESS_KEY_ID".into()));
    }
}
