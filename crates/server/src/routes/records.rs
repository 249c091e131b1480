//! Documents, memories and search.

use axum::Extension;
use bailiwick_model::api::{
    Deleted, Hits, ListRecords, NewAccess, NewDocuments, NewMemories, Page, RecordView, Search,
    WrittenDocuments, WrittenMemories,
};
use bailiwick_model::{Kind, Share, json};
use utoipa_axum::router::OpenApiRouter;

use crate::App;
use crate::extract::{Api, Batch, Body, Path, Versions};
use crate::openapi::routes;
use crate::reply::{self, Reply};

pub fn routes() -> OpenApiRouter<App> {
    let with_text = || of_knowledge().routes(routes!(patch));
    let (documents, memories) = (routes!(write_documents), routes!(write_memories));
    OpenApiRouter::new()
        .routes(routes!(search))
        .nest("/v1/documents", with_text().routes(documents).layer(Extension(Kind::Document)))
        .nest(
            "/v1/memories",
            with_text().routes(memories).merge(super::graph::of_memories()).layer(Extension(Kind::Memory)),
        )
}

/// The routes that every kind of record has. The kind comes as an extension.
pub fn of_any() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list)).routes(routes!(get, delete))
}

/// Those of the kinds that can be shared.
pub fn of_knowledge() -> OpenApiRouter<App> {
    of_any().routes(routes!(replace_access)).routes(routes!(share))
}

/// Search what the caller may read
#[utoipa::path(post, path = "/v1/search", request_body = Search, responses((status = OK, body = Hits)))]
async fn search(api: Api, Body(request): Body<Search>) -> Reply {
    api.json(|service, caller| service.search(caller, &request))
}

/// Write documents, all or none
#[utoipa::path(post, path = "/", request_body = NewDocuments, responses((status = OK, body = WrittenDocuments)))]
async fn write_documents(api: Api, Batch(batch): Batch<NewDocuments>) -> Reply {
    api.json(|service, caller| service.write_documents(caller, batch))
}

/// Write memories, all or none
#[utoipa::path(post, path = "/", request_body = NewMemories, responses((status = OK, body = WrittenMemories)))]
async fn write_memories(api: Api, Batch(batch): Batch<NewMemories>) -> Reply {
    api.json(|service, caller| service.write_memories(caller, batch))
}

/// List records, oldest first
#[utoipa::path(get, path = "/", params(ListRecords), responses((status = OK, body = Page<RecordView>)))]
async fn list(mut api: Api, Extension(kind): Extension<Kind>) -> Reply {
    let request: ListRecords = api.query()?;
    api.json(|service, caller| service.list(caller, kind, request))
}

/// Read a record
#[utoipa::path(get, path = "/{id}", params(("id" = String, Path)), responses((status = OK, body = RecordView)))]
async fn get(api: Api, Extension(kind): Extension<Kind>, Path(id): Path<String>) -> Reply {
    api.run(|service, caller| reply::record(&service.get(caller, kind, &id)?))
}

/// Change a record with a JSON Merge Patch over the fields that it was written with
#[utoipa::path(patch, path = "/{id}", params(("id" = String, Path), Versions), request_body = Object, responses((status = OK, body = RecordView)))]
async fn patch(
    api: Api,
    Extension(kind): Extension<Kind>,
    Path(id): Path<String>,
    Versions(versions): Versions,
    Body(patch): Body<json::Object>,
) -> Reply {
    api.run(|service, caller| reply::record(&service.patch(caller, kind, &id, &patch, &versions)?))
}

/// Delete a record
#[utoipa::path(delete, path = "/{id}", params(("id" = String, Path), Versions), responses((status = OK, body = Deleted)))]
async fn delete(
    api: Api,
    Extension(kind): Extension<Kind>,
    Path(id): Path<String>,
    Versions(versions): Versions,
) -> Reply {
    api.json(|service, caller| service.delete(caller, kind, &id, &versions))
}

/// Replace a record's access; the answer leaves out its text
#[utoipa::path(put, path = "/{id}/access", params(("id" = String, Path), Versions), request_body = NewAccess, responses((status = OK, body = RecordView)))]
async fn replace_access(
    api: Api,
    Extension(kind): Extension<Kind>,
    Path(id): Path<String>,
    Versions(versions): Versions,
    Body(access): Body<NewAccess>,
) -> Reply {
    api.run(|service, caller| reply::record(&service.replace_access(caller, kind, &id, &access, &versions)?))
}

/// Give one principal exactly these rights on a record; no rights end its share
#[utoipa::path(post, path = "/{id}/shares", params(("id" = String, Path), Versions), request_body = Share, responses((status = OK, body = RecordView)))]
async fn share(
    api: Api,
    Extension(kind): Extension<Kind>,
    Path(id): Path<String>,
    Versions(versions): Versions,
    Body(share): Body<Share>,
) -> Reply {
    api.run(|service, caller| reply::record(&service.share(caller, kind, &id, &share, &versions)?))
}
