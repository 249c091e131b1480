//! The routes that Mem0's own client calls.

use axum::extract::Request;
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bailiwick_mem0::{
    Add, Added, BASE_PATH, Change, DeleteAll, Done, Find, Memory, Pages, Pong, Results, Update, calls,
};
use bailiwick_model::{Error, Result};
use bailiwick_service::{Caller, Service};
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::json;
use utoipa_axum::router::OpenApiRouter;

use crate::App;
use crate::extract::{Api, Body, Path};
use crate::openapi::routes;
use crate::reply::Reply;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(ping))
        .routes(routes!(add))
        .routes(routes!(search))
        .routes(routes!(get_all))
        .routes(routes!(get, update, delete))
        .routes(routes!(delete_all))
        .routes(routes!(history))
}

/// The client says `Token` for `Bearer`, and reads a refusal from `detail`.
pub async fn translate(mut request: Request, next: Next) -> Response {
    if !request.uri().path().starts_with(BASE_PATH) {
        return next.run(request).await;
    }
    if let Some(value) = request.headers_mut().get_mut(header::AUTHORIZATION)
        && let Some(Ok(bearer)) = value
            .as_bytes()
            .strip_prefix(b"Token ")
            .map(|key| HeaderValue::try_from([b"Bearer ", key].concat()))
    {
        *value = bearer;
    }
    let response = next.run(request).await;
    let Some(detail) = response.extensions().get::<Error>().map(|error| json!({"detail": error.message}))
    else {
        return response;
    };
    let (mut head, _) = response.into_parts();
    head.headers.remove(header::CONTENT_LENGTH);
    (head, detail.to_string()).into_response()
}

/// The client adds its organisation and project to every query, and they mean nothing here.
fn answer<T: Serialize>(mut api: Api, call: impl FnOnce(&Service, &Caller) -> Result<T>) -> Reply {
    api.query::<IgnoredAny>()?;
    api.json(call)
}

/// Check the key
#[utoipa::path(get, path = "/compat/mem0/v1/ping/", responses((status = OK, body = Pong)))]
async fn ping(api: Api) -> Reply {
    answer(api, calls::ping)
}

/// Store each message as a memory of the user
#[utoipa::path(post, path = "/compat/mem0/v3/memories/add/", request_body = Add, responses((status = OK, body = Added)))]
async fn add(api: Api, Body(request): Body<Add>) -> Reply {
    answer(api, |service, caller| calls::add(service, caller, &request))
}

/// Search one user's memories
#[utoipa::path(post, path = "/compat/mem0/v3/memories/search/", request_body = Find, responses((status = OK, body = Results)))]
async fn search(api: Api, Body(request): Body<Find>) -> Reply {
    answer(api, |service, caller| calls::search(service, caller, request))
}

/// List one user's memories, oldest first
#[utoipa::path(post, path = "/compat/mem0/v3/memories/", params(Pages), request_body = Find, responses((status = OK, body = Results)))]
async fn get_all(mut api: Api, Body(request): Body<Find>) -> Reply {
    let pages: Pages = api.query()?;
    api.json(|service, caller| calls::get_all(service, caller, &request, pages))
}

/// Read a memory
#[utoipa::path(get, path = "/compat/mem0/v1/memories/{id}/", params(("id" = String, Path)), responses((status = OK, body = Memory)))]
async fn get(api: Api, Path(id): Path<String>) -> Reply {
    answer(api, |service, caller| calls::get(service, caller, &id))
}

/// Change a memory
#[utoipa::path(put, path = "/compat/mem0/v1/memories/{id}/", params(("id" = String, Path)), request_body = Update, responses((status = OK, body = Memory)))]
async fn update(api: Api, Path(id): Path<String>, Body(update): Body<Update>) -> Reply {
    answer(api, |service, caller| calls::update(service, caller, &id, update))
}

/// Delete a memory, with all that derives from it
#[utoipa::path(delete, path = "/compat/mem0/v1/memories/{id}/", params(("id" = String, Path)), responses((status = OK, body = Done)))]
async fn delete(api: Api, Path(id): Path<String>) -> Reply {
    answer(api, |service, caller| calls::delete(service, caller, &id))
}

/// Delete all of one user's memories that match
#[utoipa::path(delete, path = "/compat/mem0/v1/memories/", params(DeleteAll), responses((status = OK, body = Done)))]
async fn delete_all(mut api: Api) -> Reply {
    let request: DeleteAll = api.query()?;
    api.json(|service, caller| calls::delete_all(service, caller, request))
}

/// When a memory was added and last reworded
#[utoipa::path(get, path = "/compat/mem0/v1/memories/{id}/history/", params(("id" = String, Path)), responses((status = OK, body = Vec<Change>)))]
async fn history(api: Api, Path(id): Path<String>) -> Reply {
    answer(api, |service, caller| calls::history(service, caller, &id))
}
