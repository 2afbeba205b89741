//! What stands in the way of a handover.

use scylla_api::v1::ScyllaClusterSpec;
use scylla_api::{Quantity, labels, names};

use crate::kind;
use crate::migration::go;
use crate::migration::world::World;
use crate::object::{Object, count, text};

/// Each says what is wrong, and what to do.
///
/// The Go operator takes back every cluster that it finds. So the first handover is the last moment at
/// which it can finish another cluster's work, and that one checks them all.
pub fn blockers(world: &World) -> Vec<String> {
    let mut found = [go::signs_of_life(&world.global, world.now), of_cluster(world)].concat();
    for other in world.others.iter().filter(|other| !other.cluster.is_deleting()) {
        let title = format!("{}/{}", other.cluster.namespace(), other.cluster.name());
        let blockers = of_cluster(other).into_iter();
        found
            .extend(blockers.map(|it| format!("{title} must be ready too, before the first handover. {it}")));
    }
    found
}

fn of_cluster(world: &World) -> Vec<String> {
    let (cluster, mut found) = (&world.cluster, Vec::new());
    if cluster.is_deleting() {
        found.push("It is being deleted.".to_owned());
    }
    let datacenter = world.find(kind::GO_DATACENTER, cluster.name());
    if let Some(owner) = datacenter.filter(|it| !it.is_controlled_by(cluster)).and_then(Object::controller) {
        let [kind, name] = [&owner["kind"], &owner["name"]].map(text);
        found.push(format!("The ScyllaDBDatacenter of its name belongs to another object, {kind} {name}."));
    }
    // From the first StatefulSet on, stopping would leave the cluster with no operator at all.
    if world.all(kind::STATEFUL_SET).any(|set| set.is_controlled_by(cluster)) {
        return found;
    }

    let mistakes = match scylla_api::decode_spec(cluster.spec()) {
        Ok(spec) => {
            found.extend(fewer_shards(&spec));
            scylla_api::validate(cluster.name(), &spec)
        }
        Err(mistake) => vec![mistake],
    };
    found.extend(mistakes.iter().map(|mistake| format!("This operator would refuse {mistake}")));
    let mut unfinished = [unfinished_racks(world), unfinished_operations(world)].concat();
    let remedy = if world.is_any_cluster_ours() {
        "Undo the edit or the label that caused this. Do not start the Go operator: it would take back the \
         clusters that are handed over, unless `kubectl scylla handback` has prepared them"
    } else {
        unfinished.extend(left_for_the_go_operator(world));
        "Let the Go operator finish, and then stop it"
    };
    if !unfinished.is_empty() {
        found.push(format!("It is not at rest. {remedy}:\n    {}", unfinished.join("\n    ")));
    }
    found
}

/// The Go operator ignores `--smp`, and gives a member a shard for each CPU of its limit.
fn fewer_shards(spec: &ScyllaClusterSpec) -> Option<String> {
    let flags = scylla_api::parse_scylla_args(spec.scylla_args.as_deref()?).ok()?;
    let smp: u32 = flags.iter().rfind(|flag| flag.name == "--smp")?.value.as_ref()?.parse().ok()?;
    spec.datacenter.racks.iter().filter(|rack| rack.members > 0).find_map(|rack| {
        let shards = rack.resources.limits.as_ref()?.get("cpu")?.0.parse::<Quantity>().ok()?.ceil();
        (shards > smp.into()).then(|| {
            format!(
                "Rack {} runs with {shards} shards, since the Go operator ignores --smp. This operator obeys it, and \
                 with tablets a member would not boot with {smp}. Remove --smp from spec.scyllaArgs.",
                rack.name
            )
        })
    })
}

/// Only the Go operator would see to these. Once it must stay stopped, they are no reason to wait.
fn left_for_the_go_operator(world: &World) -> Vec<String> {
    // cluster-controller takes the spec at the handover for what the Pods were made from.
    let declared = world.find(kind::GO_DATACENTER, world.cluster.name()).into_iter().chain([&world.cluster]);
    let unseen = declared.filter(|it| !it.status()["observedGeneration"].is_null() && !it.is_observed());
    let is_unready = |service: &&Object| !world.find(kind::POD, service.name()).is_some_and(Object::is_ready);
    let unready = world.member_services().filter(is_unready);
    (unseen.map(|object| format!("The Go operator has not acted on the last edit of {object}.")))
        .chain(unready.map(|service| format!("Member {} is not ready.", service.name())))
        .collect()
}

fn unfinished_racks(world: &World) -> Vec<String> {
    let cluster = &world.cluster;
    let set_name = |rack: &serde_json::Value| {
        names::stateful_set(cluster.name(), text(&cluster.spec()["datacenter"]["name"]), text(&rack["name"]))
    };
    let mut found = Vec::new();
    for rack in cluster.racks() {
        let Some(set) = world.find(kind::STATEFUL_SET, &set_name(rack)) else {
            found.push(format!("Rack {} has no StatefulSet.", text(&rack["name"])));
            continue;
        };
        let (wanted, replicas) = (count(&rack["members"]), count(&set.spec()["replicas"]));
        if wanted != replicas || count(&set.status()["replicas"]) != replicas {
            found.push(format!("{set} has {} of {wanted} members.", count(&set.status()["replicas"])));
        } else if !is_rolled_out(set, text(&cluster.spec()["version"])) {
            found.push(format!("{set} has not finished rolling out."));
        }
    }
    let sets = world.all(kind::STATEFUL_SET);
    let extra = sets.filter(|set| !cluster.racks().iter().any(|rack| set_name(rack) == set.name()));
    found.extend(extra.map(|set| format!("{set} has left the spec, and is not removed yet.")));
    found
}

fn is_rolled_out(set: &Object, version: &str) -> bool {
    let scylla = set.containers().iter().find(|container| container["name"] == "scylla");
    scylla.is_some_and(|container| text(&container["image"]).ends_with(&format!(":{version}")))
        && set.is_observed()
        && count(&set.status()["updatedReplicas"]) == count(&set.spec()["replicas"])
        && count(&set.spec()["updateStrategy"]["rollingUpdate"]["partition"]) == 0
}

fn unfinished_operations(world: &World) -> Vec<String> {
    let mut found = Vec::new();
    if let Some(context) = world.find(kind::CONFIG_MAP, &names::upgrade_context(world.cluster.name())) {
        found.push(format!("An upgrade is under way: {context} exists."));
    }
    let jobs =
        world.all(kind::JOB).filter(|job| job.owners().iter().any(|owner| world.names_datacenter(owner)));
    found.extend(jobs.filter(|job| !job.is("Complete")).map(|job| format!("{job} has not completed.")));
    for service in world.member_services() {
        let trouble = member_trouble(service);
        found.extend(trouble.map(|trouble| format!("Member {} {trouble}.", service.name())));
    }
    let pods = world.all(kind::POD).filter(|pod| go::built(pod));
    let bare = pods.filter(|pod| world.find(kind::SERVICE, pod.name()).is_none());
    found.extend(bare.map(|pod| format!("Member {} has no Service.", pod.name())));
    found
}

fn member_trouble(service: &Object) -> Option<&'static str> {
    let has = |label| service.label(label).is_some();
    let hashes = service.annotation(go::RING_HASH).zip(service.annotation(go::CLEANED_RING_HASH));
    let troubles = [
        (has(go::DECOMMISSIONED), "is being decommissioned"),
        (has(labels::REPLACE) || has(go::REPLACING), "is being replaced"),
        (has(labels::MAINTENANCE), "is in maintenance"),
        (
            service.annotation(go::FORCE_IGNITION) == Some("false"),
            "is kept from starting by force-ignition-value",
        ),
        (service.annotation(labels::HOST_ID).is_none_or(str::is_empty), "has no host ID on its Service"),
        (service.annotation(labels::JOINED) == Some("false"), "has not joined the ring"),
        (hashes.is_some_and(|(current, cleaned)| current != cleaned), "is due for a cleanup"),
    ];
    troubles.into_iter().find_map(|(holds, trouble)| holds.then_some(trouble))
}

/// What the owner should know before saying yes.
pub fn notes(world: &World) -> Vec<String> {
    let mut notes = Vec::new();
    let is_untouched = !world.all(kind::STATEFUL_SET).any(|set| set.is_controlled_by(&world.cluster));
    if is_untouched && world.cluster.condition("Degraded")["reason"] != "ControlledByGoOperator" {
        notes.push(
            "cluster-controller has not reported on this cluster. Nothing manages it until that runs."
                .to_owned(),
        );
    }
    if is_untouched && world.is_any_cluster_ours() {
        let left = left_for_the_go_operator(world).into_iter();
        notes.extend(
            left.map(|it| format!("{it} Restart the members after the handover to have that mended.")),
        );
    }
    for task in world.for_manager(kind::GO_TASK).filter(|task| !task.is_controlled_by(&world.cluster)) {
        notes.push(format!(
            "{task} is not from the cluster's spec. It stays, and manager-controller adopts its task."
        ));
    }
    notes
}
