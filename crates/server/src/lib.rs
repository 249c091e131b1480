//! HTTP. Each handler parses a request, calls one service method and renders its answer.

mod connections;
mod envelope;
mod extract;
mod in_process;
mod mcp;
mod openapi;
mod reply;
mod routes;
mod unheard;

use std::future::Future;
use std::sync::Arc;

use axum::Router;
use bailiwick_model::{Code, Error, Name};
use bailiwick_service::Service;
pub use in_process::InProcess;
use reply::Refusal;
use tokio::net::TcpListener;

#[derive(Clone)]
struct App {
    service: Arc<Service>,
    /// What provenance calls this way in.
    pipeline: Name,
}

fn router(service: Arc<Service>, pipeline: Name) -> Router {
    let app = App { service, pipeline };
    let (routes, document) = routes::all().split_for_parts();
    routes
        .merge(openapi::route(document))
        .merge(mcp::endpoints())
        .fallback(async || Refusal(Error::not_found("there is no such route; see /openapi.json")))
        .method_not_allowed_fallback(async || {
            Refusal(Error::new(Code::MethodNotAllowed, "this route does not take that method"))
        })
        .layer(axum::middleware::from_fn_with_state(app.clone(), unheard::audit))
        .layer(axum::middleware::from_fn(routes::scim::reshape_refusals))
        .layer(axum::middleware::from_fn(routes::mem0::translate))
        .layer(axum::middleware::from_fn(envelope::wrap))
        .with_state(app)
}

/// Serves until `shutdown` completes and the requests under way have ended. Needs a multi-threaded runtime.
pub async fn serve(
    listener: TcpListener,
    service: Arc<Service>,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> std::io::Result<()> {
    connections::serve(listener, router(service, Name::literal("api")), shutdown).await;
    Ok(())
}
