//! An application that goes on using a cluster while it changes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::{Stream, StreamExt};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::harness::{Api, Change, Cql, Rows, name_of};
use crate::ring::{is_up, some_rows, text};

const PAUSE: Duration = Duration::from_millis(500);
/// A Pod that has just gone may swallow packets.
const REQUEST_TIME: Duration = Duration::from_secs(if cfg!(feature = "real") { 45 } else { 15 });
const NO_QUORUM: &str = "Cannot achieve consistency level";

/// The Pods of the members, as last heard of.
#[derive(Default)]
struct Pods {
    latest: BTreeMap<String, Value>,
    deleted: Vec<String>,
}

impl Pods {
    fn that_are_up(&self) -> Vec<String> {
        self.latest.iter().filter(|(_, pod)| is_up(pod)).map(|(name, _)| name.clone()).collect()
    }
}

impl Api {
    /// Runs `change` while a client writes and reads rows at quorum. Fails if a request does, if a row is
    /// wrong, or if two of `members` are down at once. Gives the members whose Pods went, in order.
    pub async fn while_serving(
        &self,
        members: &[&str],
        change: impl AsyncFnOnce() -> Result<()>,
    ) -> Result<Vec<String>> {
        let (listed, changes) = self.watch("Pod", "app=scylla").await?;
        let pods = RefCell::new(Pods::default());
        for member in members {
            let pod = listed.iter().find(|pod| pod["metadata"]["name"] == *member).filter(|pod| is_up(pod));
            let pod = pod.with_context(|| format!("{member} is down before the change"))?;
            pods.borrow_mut().latest.insert((*member).to_owned(), pod.clone());
        }
        let mut client =
            Client { api: self, pods: &pods, rows: some_rows(), requests: 0, sessions: BTreeMap::new() };
        self.member(members[0]).write_rows(&client.rows).await?;
        tokio::select! {
            outcome = change() => outcome?,
            Err(error) = client.keep_going() => return Err(error.context("the client failed")),
            Err(error) = follow(changes, &pods) => return Err(error),
        }
        client.round().await.context("the client failed after the change")?;
        Ok(pods.into_inner().deleted)
    }
}

async fn follow(changes: impl Stream<Item = Result<Change>>, pods: &RefCell<Pods>) -> Result<Infallible> {
    let mut changes = pin!(changes);
    loop {
        let Change { kind, object } = changes.next().await.context("the watch on Pods ended")??;
        ensure!(kind != "ERROR", "the watch on Pods failed: {}", text(&object["message"]));
        let (name, mut pods) = (name_of(&object)?.to_owned(), pods.borrow_mut());
        let Some(latest) = pods.latest.get_mut(&name) else { continue };
        *latest = object;
        if kind == "DELETED" {
            *latest = Value::Null;
            pods.deleted.push(name);
        }
        let up = pods.that_are_up();
        ensure!(up.len() + 1 >= pods.latest.len(), "more than one member is down: only {up:?} are up");
    }
}

struct Client<'a> {
    api: &'a Api,
    pods: &'a RefCell<Pods>,
    /// What the database has acknowledged.
    rows: Rows,
    requests: usize,
    sessions: BTreeMap<String, Cql>,
}

impl Client<'_> {
    async fn keep_going(&mut self) -> Result<Infallible> {
        loop {
            self.round().await?;
            sleep(PAUSE).await;
        }
    }

    async fn round(&mut self) -> Result<()> {
        // Few keys keep a read cheap. The time differs from what earlier clients wrote, too.
        let key = format!("client-{}", self.requests % 32);
        // If the round is cut short, the row may have either value.
        self.rows.remove(&key);
        let row = Rows::from([(key, format!("{:?}", Instant::now()))]);
        self.request(async |member| member.write(&row).await).await?;
        self.rows.extend(row);
        let read = self.request(async |member| member.read().await).await?;
        let wrong: Vec<_> = self.rows.iter().filter(|(key, value)| read.get(*key) != Some(value)).collect();
        ensure!(wrong.is_empty(), "a read lacks {wrong:?}");
        Ok(())
    }

    /// Like a driver, this moves on from a member that it can't reach, and never from a lack of quorum.
    async fn request<T>(&mut self, send: impl AsyncFn(&Cql) -> Result<T>) -> Result<T> {
        let mut members = self.pods.borrow().that_are_up();
        self.sessions.retain(|member, session| members.contains(member) && session.is_usable());
        self.requests += 1;
        let first = self.requests % members.len().max(1);
        members.rotate_left(first);
        let mut errors = Vec::new();
        for member in &members {
            let attempt = async {
                let session = match self.sessions.remove(member) {
                    Some(session) => session,
                    None => self.api.member(member).cql().await?,
                };
                let answer = send(&session).await?;
                self.sessions.insert(member.clone(), session);
                anyhow::Ok(answer)
            };
            match timeout(REQUEST_TIME, attempt).await {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(error)) if format!("{error:#}").contains(NO_QUORUM) => return Err(error),
                Ok(Err(error)) => errors.push(format!("{error:#}")),
                Err(_) => errors.push(format!("{member} did not answer")),
            }
        }
        bail!("no member served the request: {errors:#?}")
    }
}
