//! What the task planner plans from.

use std::sync::Arc;

use jiff::Timestamp;

use super::credentials::{ClusterSecret, Credentials, Token};
use super::declared::{DeclaredTask, ManagedCluster};
use super::task_objects::TaskObject;
use super::wire::{Registration, Task};
use super::write_log::MAX_WRITES;

/// All that the task planner knows of one cluster.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct World<'a> {
    /// What the ScyllaCluster asks for.
    pub cluster: &'a ManagedCluster,
    /// The ScyllaDBManagerTasks that name it.
    pub task_objects: &'a [Arc<TaskObject>],
    /// A stable ID of this installation of the operator.
    pub installation: &'a str,
    /// The time.
    pub now: Timestamp,
    /// The agents' token, once its Secret exists.
    pub token: Option<&'a Token>,
    /// The credentials that the spec names, or why they can't be used.
    pub credentials: Option<Result<Credentials, String>>,
    /// The login of the role that the operator has made for Manager.
    pub(super) own_login: Option<&'a Credentials>,
    pub(super) certificate: Option<&'a Credentials>,
    /// What Manager has for the cluster, or why it gave no answer.
    pub manager: Result<Option<(Registration, Vec<Task>)>, String>,
    /// How many tasks may be written at once.
    pub(crate) max_writes: usize,
}

impl<'a> World<'a> {
    /// A world with no token, no credentials, and nothing in Manager.
    pub fn new(cluster: &'a ManagedCluster, installation: &'a str, now: Timestamp) -> Self {
        Self {
            cluster,
            task_objects: &[],
            installation,
            now,
            token: None,
            credentials: None,
            own_login: None,
            certificate: None,
            manager: Ok(None),
            max_writes: MAX_WRITES,
        }
    }

    /// Takes in one of the cluster's Secrets.
    pub fn learn_secret(&mut self, secret: &'a ClusterSecret) {
        match secret {
            ClusterSecret::Token(token) => self.token = Some(token),
            ClusterSecret::Login(login) => self.own_login = Some(login),
            ClusterSecret::Certificate(certificate) => self.certificate = Some(certificate),
        }
    }

    /// What Manager is to log in with.
    pub(super) fn login(&self) -> Option<&Credentials> {
        self.credentials.as_ref().map_or(self.own_login, |named| named.as_ref().ok())
    }

    /// The tasks, unless the spec can't be decoded or the cluster isn't ours to act on.
    pub(super) fn declared(&self) -> Option<Vec<DeclaredTask>> {
        let is_ours = !self.cluster.deleting && !self.token.is_some_and(|token| token.is_controlled_by_go);
        let mut all = self.cluster.tasks.clone().filter(|_| is_ours)?;
        let of_objects = self.task_objects.iter().filter(|object| !self.cluster.declares(object));
        all.extend(of_objects.filter_map(|object| object.task(self.cluster.default_location.as_deref())));
        Some(all)
    }
}
