//! What goes wrong with a call, and with a reconcile.

use std::fmt::Display;
use std::time::Duration;

use http::StatusCode;
use reconcile_core::EndlessQuestions;

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// A write may still take effect.
    #[error("no answer within {0:?}")]
    Timeout(Duration),
    #[error("{0}")]
    Transport(String),
    #[error("{message} (HTTP {})", .status.as_u16())]
    Refused { status: StatusCode, message: String },
    #[error("the answer can't be read: {0}")]
    Garbled(String),
}

impl CallError {
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::NOT_FOUND, .. })
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::FORBIDDEN, .. })
    }

    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::CONFLICT, .. })
    }

    /// `what` is such as "Can't read Secret x".
    pub fn during(self, what: impl Display) -> Error {
        Error::Call { what: what.to_string(), error: self }
    }

    /// The innermost cause, such as "Connection refused", says the most.
    pub(crate) fn transport(error: &(dyn std::error::Error + 'static)) -> Self {
        let innermost = std::iter::successors(Some(error), |&error| error.source()).last();
        Self::Transport(innermost.unwrap_or(error).to_string())
    }
}

impl From<kube::Error> for CallError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused {
                status: StatusCode::from_u16(status.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
                message: excerpt(&status.message),
            },
            kube::Error::SerdeError(error) => Self::Garbled(error.to_string()),
            other => Self::transport(&other),
        }
    }
}

/// As much of a server's words as is worth quoting.
pub(crate) fn excerpt(message: &str) -> String {
    message.trim().chars().take(1000).collect()
}

/// Why a reconcile has ended early.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A live read has found that the cached object no longer exists.
    #[error("it is gone")]
    Gone,
    #[error("{what}: {error}")]
    Call { what: String, error: CallError },
    #[error(transparent)]
    EndlessQuestions(#[from] EndlessQuestions),
    /// A server that doesn't speak HTTP has said no to a write.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Other(String),
}

impl Error {
    /// Someone else wrote first. That is no news for the user, and the next plan will see it.
    pub(crate) fn is_conflict(&self) -> bool {
        matches!(self, Self::Call { error, .. } if error.is_conflict())
    }

    /// Whether the server has said no to a write. After a server error the write may yet take effect.
    pub(crate) fn is_refusal(&self) -> bool {
        let Self::Call { error: CallError::Refused { status, .. }, .. } = self else {
            return matches!(self, Self::Refused(_));
        };
        status.is_client_error() && ![StatusCode::NOT_FOUND, StatusCode::CONFLICT].contains(status)
    }
}
