//! A whole operator on `reconcile-core` and `operator-runtime`. An AliasSet gives outside hosts short names in its
//! namespace, as ExternalName Services. `aliases --crd` prints its CRD.

use std::collections::BTreeMap;
use std::sync::Arc;

use clap::Parser;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Service;
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use kube::{CustomResource, CustomResourceExt};
use operator_runtime::owned::OwnedObjects;
use operator_runtime::{Context, Error, Key, Planner, Reconciler, Runtime, converge, resource};
use reconcile_core::{Action, Condition, FieldManager, Manifest, Metadata, Note, ObjectKey, Outcome, Owner};
use reconcile_core::{Plan, Refusals, Report, Resource, sync_owned};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const SET: Resource = Resource::new("example.com/v1", "AliasSet", "aliassets");
const SERVICE: Resource = resource::<Service>();
const LABEL: &str = "example.com/alias-set";
const US: FieldManager = FieldManager::new("aliases", "example.com/fingerprint");

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "AliasSet", namespaced, status = "Status")]
#[serde(default)]
struct Spec {
    /// The host that each name stands for.
    aliases: BTreeMap<String, String>,
    /// While this is set, a deletion waits.
    protected: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Status {
    #[schemars(with = "Vec<meta::Condition>")]
    conditions: Vec<Condition>,
}

struct Set(Owner, Spec);

impl std::ops::Deref for Set {
    type Target = Owner;
    fn deref(&self) -> &Owner {
        &self.0
    }
}

struct Aliases {
    context: Arc<Context<Set>>,
    services: OwnedObjects<Resource, Metadata>,
}

impl Reconciler for Aliases {
    type Kind = AliasSet;
    type Object = Set;
    type Status = Status;
    const OPERATOR: &str = "example";
    const NAME: &str = US.name;
    const FINALIZER: Option<&str> = Some("example.com/protection");

    fn read(object: &Value) -> Set {
        Set(Owner::read(object, US.name), Spec::deserialize(&object["spec"]).unwrap_or_default())
    }
    fn context(&self) -> &Context<Set> {
        &self.context
    }
    async fn watch(&self, namespace: &str) {
        self.services.follow(&self.context.api, namespace, &self.context.queue).await;
    }
    fn has_listed(&self, namespace: &str) -> bool {
        self.services.has_listed(namespace)
    }
    async fn reconcile(self: &Arc<Self>, key: &Key, _: &Set) -> Result<Report<Status>, Error> {
        converge(&**self, key).await
    }
    async fn finalize(&self, _: &Key, Set(_, spec): &Set) -> Result<bool, Error> {
        Ok(!spec.protected)
    }
}

impl Planner for Aliases {
    /// The set, and its Services once they are listed past the cache.
    type World = (Arc<Set>, Option<BTreeMap<ObjectKey, Arc<Metadata>>>);
    type Question = ();
    type Action = Action;

    fn observe(&self, key: &Key) -> Result<Self::World, Error> {
        Ok((self.context.cache.get(key).ok_or(Error::Gone)?, None))
    }
    fn plan((set, services): &mut Self::World, _: &Refusals) -> Outcome<(), Action> {
        let (Set(owner, spec), Some(services)) = (&**set, services) else { return Outcome::Ask(vec![()]) };
        let service = |(name, host): (&String, &String)| {
            let mut body = json!({"spec": {"type": "ExternalName", "externalName": host}});
            body["metadata"] = owner.metadata_of_owned(SET);
            body["metadata"]["labels"][LABEL] = json!(owner.name);
            Manifest::new(ObjectKey::new(SERVICE, name), body, US)
        };
        Outcome::Decided(sync_owned(owner, spec.aliases.iter().map(service).collect(), services))
    }
    async fn answer(&self, key: &Key, (set, services): &mut Self::World, _: Vec<()>) -> Result<(), Error> {
        let (api, services) = (&self.context.api, services.insert(BTreeMap::new()));
        services.extend(self.services.list(api, key).await?);
        // Someone else may have a Service of that name.
        for name in set.1.aliases.keys().map(|name| ObjectKey::new(SERVICE, name)) {
            let found = self.services.get(api, &key.namespace, &name).await?;
            services.extend(found.map(|found| (name, Metadata::read(&found, US).into())));
        }
        Ok(())
    }
    async fn execute(&self, key: &Key, _: &mut Self::World, action: &Action) -> Result<(), Error> {
        self.services.execute(&self.context.api, &key.namespace, action).await.map(drop)
    }
    fn report(&self, (set, _): Self::World, plan: &Plan<Action>, failures: Vec<Note>) -> Report<Status> {
        let (owner, notes) = (&set.0, [failures, plan.problems.clone(), plan.waits.clone()].concat());
        let ready = Condition::new("Ready", notes.is_empty(), &notes, owner.generation, Timestamp::now());
        let mut report = Report::new(owner, Status { conditions: vec![ready.following(&owner.conditions)] });
        report.backs_off = !notes.is_empty();
        report
    }
}

#[derive(Parser)]
struct Flags {
    #[arg(long)]
    crd: bool,
    #[command(flatten)]
    common: operator_runtime::settings::CommonSettings,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let flags = Flags::parse();
    if flags.crd {
        return Ok(serde_json::to_writer(std::io::stdout(), &AliasSet::crd())?);
    }
    let runtime = Runtime::<Aliases>::start(&flags.common).await?;
    let services = OwnedObjects::new(&[SERVICE], LABEL, |_, object| Metadata::read(object, US));
    let aliases = Aliases { context: Arc::clone(&runtime.context), services };
    runtime.run(aliases, 4).await;
    Ok(())
}
