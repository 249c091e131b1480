//! MCP over streamable HTTP. Nothing is kept between requests, so each is authenticated, and any node can answer it.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{FromRequestParts, MatchedPath, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use bailiwick_mcp::{Handler, Session, ToolSet, failure};
use bailiwick_model::{Code, Error, Name};
use bailiwick_service::Service;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Serialize;
use tokio::task::block_in_place;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;

use crate::App;
use crate::bodies::Vectors;
use crate::extract::{Api, read_json};
use crate::openapi::routes;
use crate::reply::{self, Refusal, Reply};

const METADATA: &str = "/.well-known/oauth-protected-resource";

pub fn endpoints() -> Router<App> {
    let route = |router: Router<App>, set: ToolSet| {
        router.route(
            set.path(),
            any(async move |State(app): State<App>, request: Request| answer(set, app, request).await),
        )
    };
    ToolSet::ALL.into_iter().fold(Router::new(), route)
}

pub fn metadata_routes() -> OpenApiRouter<App> {
    let nest = |router: OpenApiRouter<App>, path: &str| {
        router.nest(&format!("{METADATA}{path}"), OpenApiRouter::new().routes(routes!(metadata)))
    };
    ToolSet::ALL.map(ToolSet::path).into_iter().chain([""]).fold(OpenApiRouter::new(), nest)
}

async fn answer(set: ToolSet, app: App, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let (service, app) = (app.service.clone(), App { pipeline: Name::literal("mcp"), ..app });
    let is_approved = |origin: &HeaderValue| {
        service.front().mcp_origins.iter().any(|approved| approved.as_bytes() == origin.as_bytes())
    };
    if !head.headers.get_all(header::ORIGIN).iter().all(is_approved) {
        return Refusal(Error::forbidden(
            "this Origin is not among mcp_origins in the server's configuration",
        ))
        .into_response();
    }
    let caller = Api::from_request_parts(&mut head, &app).await.and_then(|api| {
        // So that a withdrawn credential is refused as HTTP does it, whatever the message, and a client signs in again.
        let caller = api.into_caller().without_powers();
        Ok(block_in_place(|| service.admit(&caller)).map(|()| caller)?)
    });
    let caller = match caller {
        Ok(caller) => Arc::new(caller),
        Err(refusal) => {
            return challenge(
                refusal,
                &format!("{}{METADATA}{}", base_url(&service, &head.headers), set.path()),
            );
        }
    };
    let body = match read_json(Request::from_parts(head.clone(), body), &app, Vectors::Counted).await {
        Ok(bytes) => Body::from(bytes),
        Err(error) => return Refusal(error).into_response(),
    };
    // The Host is not checked: that guards servers that need no token, and would refuse every proxy's name.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts()
        .with_max_request_body_bytes(service.limits().request_bytes);
    let run: bailiwick_mcp::Runner = Arc::new(move |name, arguments| {
        set.call(&Session { service: &service, caller: &caller }, name, arguments)
            .unwrap_or_else(|| failure(&"there is no such tool"))
    });
    let handler = move || Ok(Handler { set, run: run.clone() });
    let transport = StreamableHttpService::new(handler, Arc::new(NeverSessionManager::default()), config);
    transport.handle(Request::from_parts(head, body)).await.map(Body::new)
}

/// Tells a client without a valid token where to learn how to get one.
fn challenge(refusal: Refusal, metadata: &str) -> Response {
    let value = HeaderValue::try_from(format!("Bearer resource_metadata=\"{metadata}\""))
        .ok()
        .filter(|_| refusal.0.code == Code::Unauthenticated);
    let mut response = refusal.into_response();
    if let Some(value) = value {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, value);
    }
    response
}

fn base_url(service: &Service, headers: &HeaderMap) -> String {
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let scheme = if service.front().is_https { "https" } else { "http" };
    service
        .front()
        .public_url
        .clone()
        .unwrap_or_else(|| format!("{scheme}://{}", host.as_ref().map_or("localhost", Authority::as_str)))
}

#[derive(Serialize, ToSchema)]
struct ProtectedResource {
    resource: String,
    /// The outside issuers; with none, this server, whose tokens are handed out and not asked for.
    authorization_servers: Vec<String>,
    bearer_methods_supported: Vec<&'static str>,
}

/// Who issues the tokens for MCP (RFC 9728)
#[utoipa::path(get, path = "/", responses((status = OK, body = ProtectedResource)))]
async fn metadata(State(app): State<App>, route: MatchedPath, headers: HeaderMap) -> Reply {
    let base = base_url(&app.service, &headers);
    let set = ToolSet::ALL.into_iter().find(|set| route.as_str().ends_with(set.path())).unwrap_or_default();
    let issuers = Some(app.service.front().issuer_urls.clone()).filter(|urls| !urls.is_empty());
    Ok(reply::json(&ProtectedResource {
        resource: format!("{base}{}", set.path()),
        authorization_servers: issuers.unwrap_or_else(|| vec![base]),
        bearer_methods_supported: vec!["header"],
    })?)
}
