//! Rules that hold, delay or refuse API calls.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::api::Call;
use crate::manager::request::Request;

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Hold {
    Write,
    Reply,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    cluster: Option<String>,
    task: Option<String>,
    method: Option<String>,
    path: Option<String>,
    times: Option<usize>,
    hold: Option<Hold>,
    delay_ms: Option<u64>,
    status: Option<u16>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    matched: usize,
    waiting: usize,
    finished: usize,
    released: bool,
}

pub struct ActiveRule {
    rule: Rule,
    tally: watch::Sender<Tally>,
}

/// A call that a rule caught. Dropping this marks the call as finished.
pub struct Catch(Arc<ActiveRule>);

#[derive(Default)]
pub struct Rules {
    last_id: u64,
    active: BTreeMap<u64, Arc<ActiveRule>>,
}

impl Rules {
    pub fn add(&mut self, rule: Rule) -> Result<u64, &'static str> {
        if rule.hold.is_none() && rule.delay_ms.is_none() && rule.status.is_none() {
            return Err("a rule needs hold, delay_ms or status");
        }
        if rule.status.is_some_and(|status| !(400..600).contains(&status)) {
            return Err("status must be from 400 to 599");
        }
        if rule.path.as_deref().is_some_and(|path| !Request::is_route(path)) {
            return Err("path must be a route, such as /cluster/*/tasks");
        }
        self.last_id += 1;
        self.active.insert(self.last_id, Arc::new(ActiveRule { rule, tally: Default::default() }));
        Ok(self.last_id)
    }

    pub fn show(&self, id: u64) -> Option<Value> {
        let tally = *self.active.get(&id)?.tally.borrow();
        Some(json!({"matched": tally.matched, "waiting": tally.waiting}))
    }

    pub fn remove(&mut self, id: u64) -> Option<Arc<ActiveRule>> {
        self.active.remove(&id)
    }

    pub fn catch(&self, call: &Call) -> Option<Catch> {
        let active = self.active.values().find(|active| active.matches(call))?;
        active.tally.send_modify(|tally| tally.matched += 1);
        Some(Catch(active.clone()))
    }
}

impl ActiveRule {
    fn matches(&self, call: &Call) -> bool {
        let fits =
            |wanted: &Option<String>, actual: Option<&str>| wanted.is_none() || wanted.as_deref() == actual;
        let rule = &self.rule;
        rule.times.is_none_or(|times| self.tally.borrow().matched < times)
            && fits(&rule.cluster, call.subject.cluster.as_deref())
            && fits(&rule.task, call.subject.task.as_deref())
            && fits(&rule.method, Some(&call.method))
            && fits(&rule.path, Some(call.route))
    }

    /// Returns once every call that was caught has been carried out.
    pub async fn release(&self) {
        self.tally.send_modify(|tally| tally.released = true);
        self.until(|tally| tally.finished == tally.matched).await;
    }

    async fn until(&self, holds: impl FnMut(&Tally) -> bool) {
        // This fails only without a sender, and `self` is one.
        drop(self.tally.subscribe().wait_for(holds).await);
    }
}

impl Catch {
    pub fn status(&self) -> Option<u16> {
        self.0.rule.status
    }

    pub async fn wait_at(&self, point: Hold) {
        let ActiveRule { rule, tally } = &*self.0;
        if rule.hold.or(rule.delay_ms.map(|_| Hold::Reply)) != Some(point) {
            return;
        }
        tally.send_modify(|tally| tally.waiting += 1);
        tokio::select! {
            () = self.0.until(|tally| tally.released) => {}
            () = tokio::time::sleep(rule.delay_ms.map_or(Duration::MAX, Duration::from_millis)) => {}
        }
        tally.send_modify(|tally| tally.waiting -= 1);
    }
}

impl Drop for Catch {
    fn drop(&mut self) {
        self.0.tally.send_modify(|tally| tally.finished += 1);
    }
}
