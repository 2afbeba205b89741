/// A document that could not be read or written. The text gives the line where one is known.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct YamlError {
    message: String,
    line: Option<usize>,
    /// Whether the parser gave up, as opposed to a limit or a check of ours.
    pub(super) is_syntax: bool,
}

impl YamlError {
    pub(super) fn new(message: impl Into<String>, line: Option<usize>) -> Self {
        Self { message: message.into(), line, is_syntax: false }
    }

    pub(super) fn in_syntax(what: impl std::fmt::Display, line: usize) -> Self {
        Self { is_syntax: true, ..Self::new(format!("not valid YAML: {what}"), Some(line)) }
    }

    /// The line of the mistake, counted from 1. Unlike the message, it never quotes the document.
    pub fn line(&self) -> Option<usize> {
        self.line
    }
}
