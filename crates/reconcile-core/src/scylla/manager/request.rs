//! Writes to Manager, as data.

use std::fmt;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::declared::TaskKey;

/// Something in Manager that is written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Subject {
    /// The cluster's registration.
    Cluster,
    /// A task.
    Task(TaskKey),
    /// A second task of one name, by its ID.
    Duplicate(String),
}

/// One HTTP call. `Debug` leaves out the body, which may hold a token or a password.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// `GET`, `POST`, `PUT` or `DELETE`.
    pub method: &'static str,
    /// The path under `/api/v1`, a segment each, not yet escaped.
    pub path: Vec<String>,
    /// Empty, or `?` and the parameters.
    pub query: String,
    /// The JSON to send.
    pub body: Option<Value>,
}

impl Call {
    /// A call with no query.
    pub fn new(method: &'static str, path: &[&str], body: Option<Value>) -> Self {
        Self {
            method,
            path: path.iter().map(|segment| (*segment).to_owned()).collect(),
            query: String::new(),
            body,
        }
    }

    /// The same with these parameters. Those that are empty are left out.
    #[must_use]
    pub fn with(self, parameters: &[(&str, &str)]) -> Self {
        let given = parameters.iter().filter(|(_, value)| !value.is_empty());
        let pairs =
            given.map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC)));
        Self { query: format!("?{}", Vec::from_iter(pairs).join("&")), ..self }
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} /{}{}", self.method, self.path.join("/"), self.query)
    }
}

/// A change to one thing in Manager.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Write {
    /// What it changes. Its result goes into the write log under this.
    pub subject: Subject,
    /// To be made in order, stopping at the first that fails.
    pub calls: Vec<Call>,
    /// It was made before to no effect, and only asks whether Manager has changed. It needs no event.
    pub is_probe: bool,
}
