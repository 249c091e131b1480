//! Turning the database's failures into errors.

use bailiwick_model::Error;
use tokio_postgres::error::SqlState;

use crate::disk_full;

const REFUSED: &str = "the database refused";

/// The library's own text says only what kind of thing failed.
pub fn cause(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}

pub fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("the database is unavailable ({cause})"))
}

pub fn overtaken() -> Error {
    Error::conflict("another command has moved or deleted the tenant meanwhile, or has cancelled the move")
}

pub fn locked() -> Error {
    unavailable("another transaction holds a lock for too long")
}

/// Of the login or of a ticket. Nothing was written.
pub fn is_refusal(error: &Error) -> bool {
    error.message.starts_with(REFUSED)
}

pub fn failed(error: &tokio_postgres::Error) -> Error {
    let cause = cause(error);
    match error.code() {
        Some(&SqlState::LOCK_NOT_AVAILABLE | &SqlState::T_R_DEADLOCK_DETECTED) => locked(),
        _ if cause == "bailiwick: overtaken" => overtaken(),
        Some(&SqlState::DISK_FULL) => disk_full(),
        Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED) => {
            Error::damaged(format!("the database is damaged ({cause})"))
        }
        Some(
            &SqlState::INSUFFICIENT_PRIVILEGE
            | &SqlState::INVALID_AUTHORIZATION_SPECIFICATION
            | &SqlState::INVALID_PASSWORD,
        ) => Error::unavailable(format!("{REFUSED} ({cause})")),
        _ => unavailable(cause),
    }
}
