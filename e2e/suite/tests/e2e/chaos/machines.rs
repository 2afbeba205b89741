//! Nodes lose power or their disk, and members are given up. One actor does all three, so that no cluster
//! is ever short of two copies of a row.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use scylla_api::labels::{HOST_ID, REPLACE};
use serde_json::{Value, json};

use super::database::{Database, REPLICATION_FACTOR};
use super::run::Run;
use crate::harness::{eventually, name_of};
use crate::ring::{is_up, text};

const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

#[derive(Clone, Copy, PartialEq)]
enum Mishap {
    PowerCut,
    /// The node returns as itself, with an empty disk.
    DiskLoss,
    /// Its Node is deleted too, and another machine takes its name.
    MachineLoss,
    Replacement,
}

struct Machines<'a> {
    run: &'a Run<'a>,
    /// The hosts whose data is gone, or is to go.
    given_up: BTreeSet<String>,
}

pub async fn keep_failing(run: &Run<'_>, mut rng: Rng) -> Result<()> {
    use Mishap::{DiskLoss, MachineLoss, PowerCut, Replacement};
    let mut machines = Machines { run, given_up: BTreeSet::new() };
    let mut deck = Vec::new();
    while run.rest(&mut rng, 30..100).await {
        if deck.is_empty() {
            deck = vec![PowerCut, PowerCut, DiskLoss, MachineLoss, Replacement];
            rng.shuffle(&mut deck);
        }
        let mut choices = rng.fork();
        run.await_an_order().await;
        let has_happened = match deck[0] {
            Replacement => machines.ask_for_replacement(&mut choices).await,
            mishap => machines.fail(mishap, &mut choices).await?,
        };
        deck.rotate_left(1);
        if has_happened {
            deck.pop();
        }
    }
    Ok(())
}

impl Machines<'_> {
    /// Says whether it went as wanted. If no disk can be spared, a node only loses power.
    async fn fail(&mut self, wanted: Mishap, rng: &mut Rng) -> Result<bool> {
        let (run, test) = (self.run, self.run.test);
        let workers = async || test.list("Node", "!node-role.kubernetes.io/control-plane").await;
        let workers = eventually("the nodes are listed", workers).await?;
        let mut nodes: Vec<_> = workers.iter().map(|node| text(&node["metadata"]["name"])).collect();
        nodes.retain(|node| *node != run.haven);
        rng.shuffle(&mut nodes);
        let mut choice = (Mishap::PowerCut, *nodes.first().context("only Manager's node is there")?);
        if wanted != Mishap::PowerCut {
            match self.expendable(&nodes).await {
                Ok(node) => choice = (wanted, node),
                Err(why) => run.journal.miss("lose a disk", &why),
            }
        }
        let (mishap, node) = choice;
        let kind = match mishap {
            Mishap::DiskLoss => "lose a node's disk",
            Mishap::MachineLoss => "lose a node and its disk",
            _ => "cut a node's power",
        };
        let loses_disk = mishap != Mishap::PowerCut;
        if loses_disk {
            // Mounts follow the folder, so the members notice nothing before the power goes.
            let wipe = "mkdir -p /mnt/volumes && mv /mnt/volumes \"$(mktemp -d /mnt/lost.XXXXXX)\"";
            test.on_node(node, &["sh", "-c", wipe]).await?;
        }
        run.journal.fault(kind, node, &run.under_way());
        test.stop_node(node).await?;
        if loses_disk {
            let hosts = eventually("the lost hosts are known", async || self.hosts_on(node).await).await?;
            run.journal.add("Seen", "members that lost their disk", hosts.len());
            self.given_up.extend(hosts);
        }
        if mishap == Mishap::MachineLoss {
            let on_node = format!("--field-selector=spec.nodeName={node}");
            eventually("the Node is deleted", async || {
                test.kubectl(&["delete", "node", node, "--ignore-not-found"]).await?;
                // Kubernetes does this too, but only after a minute.
                test.kubectl(&["delete", "pods", "--all-namespaces", &on_node, "--force", "--wait=false"])
                    .await
            })
            .await?;
        }
        // Kubernetes notices after 50 seconds.
        run.rest(rng, 5..65).await;
        eventually("the node starts", async || test.start_node(node).await).await?;
        run.journal.note(&format!("       {node} is back."));
        Ok(mishap == wanted)
    }

    /// Says whether it was asked for.
    async fn ask_for_replacement(&mut self, rng: &mut Rng) -> bool {
        let run = self.run;
        let db = &run.databases[rng.usize(..run.databases.len())];
        let outcome = async {
            self.can_spare_a_member(db).await?;
            let member = rng.choice(db.staying_members(&db.wish())).context("no member has joined")?;
            let service =
                run.test.patch("Service", &member, &json!({"metadata": {"labels": {REPLACE: ""}}})).await?;
            self.given_up.extend(host_of(&service));
            run.journal.edit("replace", &member);
            anyhow::Ok(())
        };
        outcome.await.inspect_err(|why| run.journal.miss("replace", why)).is_ok()
    }

    /// A node whose disk every cluster can do without. Manager's own store has one copy.
    async fn expendable<'n>(&self, nodes: &[&'n str]) -> Result<&'n str> {
        let test = self.run.test;
        let mut nodes = nodes.to_vec();
        let store = test.managers_home().list("PersistentVolumeClaim", "").await?;
        nodes.retain(|node| claims_on(&store, node).count() == 0);
        let mut all_claims = Vec::new();
        for db in &self.run.databases {
            let spare = usize::from(self.can_spare_a_member(db).await.is_ok());
            let claims = test.list("PersistentVolumeClaim", &db.selector()).await?;
            nodes.retain(|node| claims_on(&claims, node).count() <= spare);
            all_claims.extend(claims);
        }
        nodes.retain(|node| claims_on(&all_claims, node).count() > 0);
        nodes.first().copied().context("no node has only volumes that can be spared")
    }

    /// Members may be down, joining or leaving, so long as each has its data.
    async fn can_spare_a_member(&self, db: &Database) -> Result<()> {
        let test = self.run.test;
        let labelled = test.list("Service", &format!("{},{REPLACE}", db.selector())).await?;
        ensure!(labelled.is_empty(), "a member of {} is still to be replaced", db.name);
        let witness = db.pods().into_iter().find(is_up).context("no member is up")?;
        let ring = db.ask(test, name_of(&witness)?).await?.members;
        ensure!(
            ring.iter().all(|host| !self.given_up.contains(&host.host_id)),
            "{} is a copy short",
            db.name
        );
        let owners = ring.iter().filter(|host| host.status == "normal").count();
        ensure!(owners >= REPLICATION_FACTOR, "{} has {owners} members", db.name);
        Ok(())
    }

    async fn hosts_on(&self, node: &str) -> Result<Vec<String>> {
        let test = self.run.test;
        let claims = test.list("PersistentVolumeClaim", "").await?;
        let mut hosts = Vec::new();
        for claim in claims_on(&claims, node) {
            let service = test.find("Service", name_of(claim)?.trim_start_matches("data-")).await?;
            hosts.extend(service.as_ref().and_then(host_of));
        }
        Ok(hosts)
    }
}

fn host_of(service: &Value) -> Option<String> {
    service["metadata"]["annotations"][HOST_ID].as_str().map(str::to_owned)
}

fn claims_on<'c>(claims: &'c [Value], node: &'c str) -> impl Iterator<Item = &'c Value> {
    claims.iter().filter(move |claim| claim["metadata"]["annotations"][SELECTED_NODE] == node)
}
