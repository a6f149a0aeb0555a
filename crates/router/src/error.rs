use baton_abl::Located;
use baton_engine::Refusal;
use baton_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no such {0}")]
    NotFound(&'static str),
    #[error("{}", .0.message)]
    Refused(Refusal),
    #[error("the project does not compile")]
    Invalid(Vec<Located>),
    #[error("this idempotency key was used with a different request")]
    KeyReused,
    #[error("too many messages are waiting in this conversation")]
    Busy,
    #[error("the tenant is at its limit of {1} for `{limit}`", limit = .0.name())]
    OverLimit(crate::Limit, i64),
    #[error("this conversation's tokens are at their limit of {1} for `{limit}`", limit = .0.name())]
    OverTokenLimit(crate::Limit, i64),
    #[error("this replica has as much work as it can hold")]
    Overloaded,
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Internal(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Error {
        if error.is_outage() { Error::Unavailable(error.to_string()) } else { Error::Internal(error.to_string()) }
    }
}

impl From<baton_privacy::SealError> for Error {
    fn from(error: baton_privacy::SealError) -> Error {
        Error::Internal(error.to_string())
    }
}

/// Serde's messages can quote the data, so only the place is kept.
impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Error {
        Error::Internal(format!("stored JSON could not be read, at column {}", error.column()))
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(_: tokio::task::JoinError) -> Error {
        Error::Internal("a task ended abnormally".into())
    }
}
