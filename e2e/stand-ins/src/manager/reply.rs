//! Manager's answers, and the shape of its errors.

use serde_json::{Value, json};

/// What Manager answers to one call.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub status: u16,
    /// The `Location` header of a create.
    pub location: Option<String>,
    /// `None` is an empty body, which differs from `null`.
    pub body: Option<Value>,
    /// A second JSON value, from a handler that goes on after an error.
    pub trailer: Option<Value>,
}

/// An error with no message has no body.
pub(super) struct Refusal {
    pub status: u16,
    pub messages: Vec<String>,
}

pub(super) type Answer<T = Reply> = Result<T, Refusal>;

pub(super) fn refuse(status: u16, message: impl ToString) -> Refusal {
    Refusal { status, messages: vec![message.to_string()] }
}

pub(super) fn malformed(reason: impl std::fmt::Display) -> Refusal {
    refuse(400, format!("malformed request: {reason}"))
}

impl Refusal {
    pub fn during(mut self, step: &str) -> Self {
        self.messages.iter_mut().for_each(|message| *message = format!("{step}: {message}"));
        self
    }
}

impl From<Refusal> for Reply {
    fn from(refusal: Refusal) -> Self {
        // New each time, so that a client which copies whole bodies into a status never comes to rest.
        let trace_id: String = std::iter::repeat_with(fastrand::alphanumeric).take(22).collect();
        let describe = |message| json!({"message": message, "details": "", "trace_id": trace_id});
        let mut bodies = refusal.messages.into_iter().map(describe);
        Self { body: bodies.next(), trailer: bodies.next(), ..Self::empty(refusal.status) }
    }
}

impl Reply {
    /// The body as it goes on the wire.
    pub fn text(&self) -> String {
        self.body.iter().chain(&self.trailer).map(|value| format!("{value}\n")).collect()
    }

    pub(super) fn empty(status: u16) -> Self {
        Self { status, location: None, body: None, trailer: None }
    }

    pub(super) fn ok(body: Value) -> Self {
        Self { body: Some(body), ..Self::empty(200) }
    }

    pub(super) fn created(location: String) -> Self {
        Self { location: Some(location), ..Self::empty(201) }
    }

    /// Go encodes a list that nothing was added to as `null`.
    pub(super) fn list_or_null(items: Vec<Value>) -> Self {
        Self::ok(if items.is_empty() { Value::Null } else { items.into() })
    }
}
