//! The IDs that clusters are registered under.
//!
//! A bucket knows a snapshot's cluster by its ID alone. So the ID has hashes of the namespace and of the name, which
//! tell whose a snapshot is once the cluster and Manager's store are gone.

use jiff::Timestamp;
use serde_json::json;

use crate::Fingerprint;

/// A backup purges the old snapshots under its cluster's ID whose tasks Manager doesn't know. So no ID is
/// used for a second registration, and a later one sorts after an earlier one. A POST that names its ID
/// is an upsert, so its retries keep it. `name` is `namespace/name`.
pub(super) fn new(installation: &str, name: &str, uid: &str, began: Timestamp) -> String {
    let (second, own) = (began.as_second() as u32, Fingerprint::of(&json!([uid, began])).to_string());
    format!("{second:08x}-{}-{}{}", middle(name), &own[..6], &end(installation, name)[6..])
}

fn hash(text: &str) -> String {
    Fingerprint::of(&text.into()).to_string()
}

/// Five digits for the namespace and five for the name, around the version and the variant of a custom UUID.
fn middle(name: &str) -> String {
    let (namespace, whole) = (hash(name.split('/').next().unwrap_or_default()), hash(name));
    format!("{}-8{}{}-8{}", &namespace[..4], &namespace[4..5], &whole[..2], &whole[2..5])
}

/// Release 887e725 ended its IDs with all of this, and had nothing in their middle.
fn end(installation: &str, name: &str) -> String {
    Fingerprint::of(&json!([installation, name])).to_string().split_off(20)
}

/// Marks an entry as ours in a Manager that drops labels.
pub(crate) fn is_made_by(id: &str, installation: &str, name: &str) -> bool {
    id.ends_with(&end(installation, name)[6..])
}

/// Whether it was made for the cluster `namespace/name`.
pub(crate) fn is_of_cluster(id: &str, installation: &str, name: &str) -> bool {
    id.get(9..23) == Some(&middle(name)) || id.ends_with(&end(installation, name))
}

/// Whether it tells of a namespace other than this one.
pub(crate) fn is_of_other_namespace(id: &str, namespace: &str) -> bool {
    id.get(14..15) == Some("8") && id.get(9..16) != middle(namespace).get(..7)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_tells_its_cluster_to_any_installation_and_never_changes() {
        let id = new("here", "shop/db", "uid", Timestamp::UNIX_EPOCH);
        assert_eq!(id, "00000000-ad10-86a5-89c3-4debe3277e7c");
        assert!(is_of_cluster(&id, "there", "shop/db") && !is_of_cluster(&id, "here", "shop/other"));
        assert!(is_of_other_namespace(&id, "mall") && !is_of_other_namespace(&id, "shop"));
        assert!(is_made_by(&id, "here", "shop/db") && !is_made_by(&id, "there", "shop/db"));

        let earlier = format!("00000000-1234-4567-89ab-{}", end("here", "shop/db"));
        assert!(is_of_cluster(&earlier, "here", "shop/db") && is_made_by(&earlier, "here", "shop/db"));
        assert!(!is_of_other_namespace(&earlier, "mall"));
    }
}
