//! What every request and response gets, whatever its route.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::Response;
use bailiwick_model::RequestId;
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::BodyExt;

use crate::Traffic;

const LONGEST_DRAIN: Duration = Duration::from_secs(5);

pub async fn wrap(State(traffic): State<Arc<Traffic>>, mut request: Request, next: Next) -> Response {
    // Always the server's own: the audit trail must not hold an id that a caller chose.
    let id = RequestId::random();
    request.extensions_mut().insert(id);
    if !request.body().is_end_stream() && !request.headers().contains_key(header::EXPECT) {
        request = request.map(|body| Body::new(Drained(Some(body))));
    }
    let mut response = traffic.pass(id, request, next).await;
    let headers = response.headers_mut();
    headers.extend(
        HeaderValue::try_from(id.to_string())
            .ok()
            .map(|id| (header::HeaderName::from_static("x-request-id"), id)),
    );
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// A body whose unread rest is thrown away in the background. Closing the connection on it instead would reset
/// it, and many clients would report that rather than the refusal that was sent, or fail on their next request.
struct Drained(Option<Body>);

impl http_body::Body for Drained {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        self.0.as_mut().map_or(Poll::Ready(None), |body| Pin::new(body).poll_frame(context))
    }

    fn size_hint(&self) -> SizeHint {
        self.0.as_ref().map(Body::size_hint).unwrap_or_default()
    }
}

impl Drop for Drained {
    fn drop(&mut self) {
        if let (Some(mut body), Ok(runtime)) =
            (self.0.take().filter(|body| !body.is_end_stream()), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(tokio::time::timeout(LONGEST_DRAIN, async move {
                while let Some(Ok(_)) = body.frame().await {}
            }));
        }
    }
}
