//! Finds the URL of a kind, so that tests can name any kind as a manifest does.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use kube::Client;
use tokio::sync::OnceCell;

struct Resource {
    prefix: String,
    plural: String,
    namespaced: bool,
}

static RESOURCES: OnceCell<BTreeMap<String, Resource>> = OnceCell::const_new();

/// The path of all objects of `kind`: those in `namespace`, if the kind lives in one.
pub async fn collection(client: &Client, namespace: &str, kind: &str) -> Result<String> {
    let resources = RESOURCES.get_or_try_init(|| discover(client)).await?;
    let Resource { prefix, plural, namespaced } =
        resources.get(kind).with_context(|| format!("the API server has no kind {kind}"))?;
    Ok(if *namespaced {
        format!("{prefix}/namespaces/{namespace}/{plural}")
    } else {
        format!("{prefix}/{plural}")
    })
}

async fn discover(client: &Client) -> Result<BTreeMap<String, Resource>> {
    // The core group comes first, and so wins the name `Event`.
    let mut lists = vec![("/api/v1".to_owned(), client.list_core_api_resources("v1").await?)];
    for group in client.list_api_groups().await?.groups {
        // They are in the order of preference.
        for version in group.versions.into_iter().map(|version| version.group_version) {
            lists.push((format!("/apis/{version}"), client.list_api_group_resources(&version).await?));
        }
    }

    let mut resources = BTreeMap::new();
    for (prefix, list) in lists {
        for found in list.resources.into_iter().filter(|found| !found.name.contains('/')) {
            let resource =
                Resource { prefix: prefix.clone(), plural: found.name, namespaced: found.namespaced };
            resources.entry(found.kind).or_insert(resource);
        }
    }
    Ok(resources)
}
