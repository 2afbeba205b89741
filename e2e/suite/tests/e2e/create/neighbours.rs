//! Other people's objects, keys and broken clusters.

use anyhow::ensure;
use serde_json::{Value, json};

use crate::harness::{self, Controller, cluster_manifest, elements, eventually};

const CRD: &str = "scyllaclusters.scylla.scylladb.com";

#[tokio::test]
async fn what_others_add_stays_and_what_they_break_is_restored() {
    harness::shared(async |test| {
        let mut manifest = cluster_manifest("db", &[("a", 1)]);
        manifest["metadata"]["labels"] = json!({"team": "shop", "app.kubernetes.io/instance": "argo-app"});
        test.roll_out(&manifest).await?;
        let lives = test.pod_lives().await?;
        let claim = test.get("PersistentVolumeClaim", "data-db-dc-a-0").await?;
        assert!(claim["metadata"]["labels"]["app.kubernetes.io/instance"].is_null());

        let before = test.writes().await?.len();
        let annotation = json!({"metadata": {"annotations": {"example.com/role": "backup"}}});
        test.patch("ServiceAccount", "db-member", &annotation).await?;
        test.patch("Service", "db-dc-a-0", &annotation).await?;
        test.stays_quiet("db", before).await?;

        manifest["metadata"]["labels"] = json!({"helm.sh/chart": "scylla-2"});
        manifest["spec"]["datacenter"]["racks"][0]["agentResources"]["requests"] =
            json!({"cpu": "0.001", "memory": "8192Ki"});
        test.roll_out(&manifest).await?;
        test.patch("Service", "db-client", &json!({"spec": {"ports": [{"name": "only", "port": 1}]}}))
            .await?;
        test.patch("PodDisruptionBudget", "db", &json!({"spec": {"maxUnavailable": 5}})).await?;
        test.patch("Role", "db-member", &json!({"metadata": {"labels": {"scylla/cluster": null}}})).await?;
        test.delete("RoleBinding", "db-member").await?;
        eventually("our fields are back", async || {
            ensure!(elements(&test.get("Service", "db-client").await?["spec"]["ports"]).len() == 13);
            ensure!(test.get("PodDisruptionBudget", "db").await?["spec"]["maxUnavailable"] == 1);
            ensure!(test.get("Role", "db-member").await?["metadata"]["labels"]["scylla/cluster"] == "db");
            test.get("RoleBinding", "db-member").await?;
            ensure!(test.cluster_events().await?.contains("Restored Role db-member"));
            Ok(())
        })
        .await?;
        for (kind, name) in [("ServiceAccount", "db-member"), ("Service", "db-dc-a-0")] {
            let metadata = test.get(kind, name).await?["metadata"].take();
            assert_eq!(
                (&metadata["annotations"]["example.com/role"], &metadata["labels"]["team"]),
                (&json!("backup"), &Value::Null)
            );
        }
        test.rolled_out("db").await?;
        assert_eq!(test.pod_lives().await?, lives);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_cluster_deleted_without_its_objects_takes_them_back() {
    harness::shared(async |test| {
        let manifest = cluster_manifest("db", &[("a", 1)]);
        test.roll_out(&manifest).await?;
        let lives = test.pod_lives().await?;
        test.kubectl(&["delete", "scyllacluster", "db", "--cascade=orphan"]).await?;
        let cluster = test.roll_out(&manifest).await?;
        let owner = test.get("StatefulSet", "db-dc-a").await?["metadata"]["ownerReferences"][0]["uid"].take();
        assert_eq!((&owner, test.pod_lives().await?), (&cluster["metadata"]["uid"], lives));
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_name_that_is_taken_changes_nothing() {
    harness::shared(async |test| {
        test.kubectl(&["create", "service", "clusterip", "db-client", "--tcp=80"]).await?;
        let theirs = test.get("Service", "db-client").await?;
        test.apply(&cluster_manifest("db", &[("a", 1)])).await?;
        test.says("db", "Degraded", &["NameCollision", "Service db-client"]).await?;
        assert_eq!(test.get("Service", "db-client").await?, theirs);
        assert_eq!(test.list("ServiceAccount", "app=scylla").await?.len(), 0);

        // The controller creates by an apply at version 1, and relies on this refusal in a race.
        let racing = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "db-client", "resourceVersion": "1"}});
        assert!(test.apply(&racing).await.is_err_and(|error| error.to_string().contains("409")));

        // Both want the StatefulSet `x-dc-dc-a`.
        test.roll_out(&cluster_manifest("x", &[("dc-a", 0)])).await?;
        test.apply(&cluster_manifest("x-dc", &[("a", 1)])).await?;
        test.says("x-dc", "Degraded", &["NameCollision", "StatefulSet x-dc-dc-a belongs to ScyllaCluster x,"]).await?;
        assert_eq!(test.get("StatefulSet", "x-dc-dc-a").await?["spec"]["replicas"], 0);
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn clusters_stored_under_a_laxer_crd_are_degraded_and_delay_no_other() {
    harness::exclusive(async |test| {
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let lax =
            json!([{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema", "value": anything}]);
        test.stop_controller(Controller::Cluster).await?;
        test.kubectl(&["patch", "crd", CRD, "--type=json", "-p", &lax.to_string()]).await?;
        let broken = [
            ("empty", "/storage/capacity", json!(""), "racks[0].storage.capacity"),
            ("units", "/storage/capacity", json!("20GB"), "racks[0].storage.capacity"),
            ("negative", "/members", json!(-1), "racks[0].members"),
            ("upper", "/name", json!("Rack_1"), "racks[0].name"),
        ];
        for (name, field, value, _) in &broken {
            let mut manifest = cluster_manifest(name, &[("a", 1)]);
            *manifest.pointer_mut(&format!("/spec/datacenter/racks/0{field}")).expect("the field exists") =
                value.clone();
            eventually("the lax schema is in force", async || test.apply(&manifest).await).await?;
        }

        let mut unknown = cluster_manifest("unknown", &[("a", 1)]);
        unknown["spec"]["exposeOptions"] = json!({"nodeService": {"type": "NodePort"}});
        test.apply(&unknown).await?;
        let mut mistyped = cluster_manifest("mistyped", &[("a", 1)]);
        mistyped["spec"]["datacenter"]["racks"][0]["members"] = "three".into();
        test.apply(&mistyped).await?;

        // The strict CRD returns, with a controller that has to list them.
        test.restore_operator().await?;
        test.roll_out(&cluster_manifest("db", &[("a", 1)])).await?;
        for (name, _, _, field) in &broken {
            test.says(name, "Degraded", &["InvalidSpec", field]).await?;
        }
        test.says("unknown", "Degraded", &["InvalidSpec", "nodeService.type"]).await?;
        // The API server takes no status for an object of the wrong JSON type, so an event must do.
        let events = test.cluster_events().await?;
        ensure!(events.contains("racks[0].members: invalid type: string \"three\""), "{events}");
        assert_eq!(test.list("StatefulSet", "").await?.len(), 1);
        Ok(())
    })
    .await;
}
