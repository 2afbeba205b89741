/// A mistake in a spec: where it is, and how to fix it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
#[non_exhaustive]
pub struct FieldError {
    /// The field's path, such as `spec.datacenter.racks[0].storage.capacity`.
    pub field: String,
    /// What is wrong, and what to write instead.
    pub message: String,
}

impl FieldError {
    /// A mistake in `field`.
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }
}

/// Text that is not the quantity, duration, schedule or version that it should be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}: {fix}")]
pub struct ParseError {
    text: String,
    expected: &'static str,
    fix: String,
}

impl ParseError {
    pub(crate) fn new(text: &str, expected: &'static str, fix: impl Into<String>) -> Self {
        Self { text: excerpt(text), expected, fix: fix.into() }
    }
}

/// Shortens a user's text, so that the fix after it still fits in an event.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
