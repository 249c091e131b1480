//! Rendering answers and refusals.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bailiwick_model::api::{Failure, RecordView};
use bailiwick_model::{Code, Error};
use serde::Serialize;

pub type Reply = Result<Response, Refusal>;

pub struct Refusal(pub Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(error) = self;
        let status = StatusCode::from_u16(error.code.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        if status.is_server_error() {
            tracing::error!(code = ?error.code, cause = ?error.message, "a request failed");
        }
        let advice = match error.code {
            Code::Unauthenticated => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            Code::RateLimited | Code::Unavailable => {
                Some((header::RETRY_AFTER, error.retry_after.unwrap_or(1).into()))
            }
            _ => None,
        };
        // The extension lets a protocol with its own shape of refusal render it again.
        let mut response =
            (status, axum::Extension(error.clone()), axum::Json(Failure { error })).into_response();
        response.headers_mut().extend(advice);
        response
    }
}

pub fn json(answer: &impl Serialize) -> Result<Response, Error> {
    let mut body = Vec::with_capacity(16 << 10);
    serde_json::to_writer(&mut body, answer).map_err(Error::internal)?;
    Ok(([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response())
}

/// A record, with its version as the `ETag`.
pub fn record(view: &RecordView) -> Result<Response, Error> {
    Ok(([(header::ETAG, format!("\"{}\"", view.version))], json(view)?).into_response())
}
