//! Which user a member's containers run as, and what they may do.

use scylla_api::json::merge;
use scylla_protocol::security::User;
use serde_json::{Value, json};

use crate::scylla::observed::SCYLLA_USER_ID;

/// With [`restricted_container`], what Pod Security `restricted` asks for.
pub(super) fn restricted_pod() -> Value {
    json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}})
}

pub(super) fn restricted_container() -> Value {
    json!({"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}})
}

/// `users` is the rack's own context. It replaces that of root, and is laid over any other.
pub(super) fn pod_context(user: User, users: &Value) -> Value {
    let mut context = restricted_pod();
    match user {
        User::Root if users.is_null() => return json!({"runAsUser": 0, "runAsGroup": 0}),
        User::Root => return users.clone(),
        User::Chown | User::NonRoot => {
            let ids = ["runAsUser", "runAsGroup", "fsGroup"].map(|field| (field, SCYLLA_USER_ID));
            merge(&mut context, &Value::from_iter(ids));
        }
        User::Assigned => {}
    }
    // The kubelet would otherwise visit every file at each start.
    context["fsGroupChangePolicy"] = "OnRootMismatch".into();
    laid_over(context, users)
}

pub(super) fn container_context(user: User, users: &Value) -> Value {
    if user == User::Root { users.clone() } else { laid_over(restricted_container(), users) }
}

/// Pod Security `baseline` allows this.
pub(super) fn chown_context() -> Value {
    let as_root =
        json!({"runAsUser": 0, "runAsNonRoot": false, "capabilities": {"add": ["CHOWN", "DAC_OVERRIDE"]}});
    laid_over(restricted_container(), &as_root)
}

fn laid_over(mut context: Value, users: &Value) -> Value {
    if !users.is_null() {
        merge(&mut context, users);
    }
    context
}
