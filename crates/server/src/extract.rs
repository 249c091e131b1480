//! Reading requests, so that every refusal has the one error shape and names its field.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum::response::Response;
use bailiwick_model::api::IfMatch;
use bailiwick_model::{Error, Limits, RequestId, Result, json};
use bailiwick_service::{Caller, Service};
use http_body::Body as _;
use http_body_util::BodyExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::task::block_in_place;

use crate::App;
use crate::bodies::{self, Claim, SMALL_BYTES, Vectors};
use crate::reply::{self, Refusal, Reply};
use crate::unheard::Unheard;

/// An authenticated request. It comes first in every handler, so no body is read for a stranger.
pub struct Api {
    service: Arc<Service>,
    caller: Caller,
    query: Option<String>,
    unheard: Unheard,
}

impl Api {
    /// Reads the query string. A route that does not call this takes none.
    pub fn query<T: DeserializeOwned>(&mut self) -> Result<T> {
        let query = self.query.take().unwrap_or_default();
        let pairs = url::form_urlencoded::parse(query.as_bytes());
        serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs)).map_err(Error::invalid)
    }

    /// For a protocol that calls the service itself.
    pub fn into_caller(self) -> Caller {
        self.unheard.set(None);
        self.caller
    }

    /// Calls the service and answers with its result as JSON.
    pub fn json<T: Serialize>(self, call: impl FnOnce(&Service, &Caller) -> Result<T>) -> Reply {
        self.run(|service, caller| reply::json(&call(service, caller)?))
    }

    /// Answers with a file, given its media type and name. `next` makes each piece once the last has been sent.
    pub fn download(
        self,
        file: (&'static str, &'static str),
        mut next: impl FnMut(&Service, &Caller) -> Result<Option<String>> + Send + Unpin + 'static,
    ) -> Reply {
        let (service, caller) = (self.service.clone(), self.caller.clone());
        self.run(|_, _| reply::download(file, move || next(&service, &caller)))
    }

    /// The service blocks. It runs on this thread, which spares a search two hops between threads. If the
    /// thread is the shared runtime's, that hands its other work to another.
    pub fn run(mut self, call: impl FnOnce(&Service, &Caller) -> Result<Response>) -> Reply {
        // A `dry_run` or a `tenant` that a route does not know must not be ignored.
        self.query::<NoQuery>()?;
        self.unheard.set(None);
        let outcome = block_in_place(|| catch_unwind(AssertUnwindSafe(|| call(&self.service, &self.caller))));
        Ok(outcome.unwrap_or_else(|_| Err(Error::internal("the server failed on this request")))?)
    }
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct NoQuery {}

/// The request's credential.
pub fn bearer(headers: &HeaderMap) -> Result<&str> {
    let mut values = headers.get_all(header::AUTHORIZATION).iter();
    let credential = values
        .next()
        .filter(|_| values.next().is_none())
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    match credential {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(Error::unauthenticated("send one header `Authorization: Bearer TOKEN`")),
    }
}

impl FromRequestParts<App> for Api {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, App { service, pipeline }: &App) -> Result<Self, Refusal> {
        let token = bearer(&parts.headers)?;
        let id = parts.extensions.get().copied().unwrap_or_else(RequestId::random);
        let authenticate = || service.authenticate(token, id, pipeline.clone());
        let caller = if service.has_verified(token) { authenticate() } else { block_in_place(authenticate) }?;
        let unheard: Unheard = parts.extensions.get().cloned().unwrap_or_default();
        unheard.set(Some(caller.clone()));
        Ok(Self { service: service.clone(), caller, query: parts.uri.query().map(Into::into), unheard })
    }
}

/// A JSON body.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<App> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, app: &App) -> Result<Self, Refusal> {
        Ok(Self(parse(&read_json(request, app, Vectors::Counted).await?)?))
    }
}

/// A batch of memories or of documents, whose vectors are packed as they are read.
pub struct Batch<T>(pub T);

impl<T: DeserializeOwned> FromRequest<App> for Batch<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, app: &App) -> Result<Self, Refusal> {
        Ok(Self(parse(&read_json(request, app, Vectors::Packed).await?)?))
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    // Editors on Windows put a byte order mark in front.
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // serde would read a list's items as the fields in order, and `[]` as every default.
    if text.trim_ascii_start().starts_with(b"[") {
        return Err(Error::invalid("the body must be a JSON object, not a list"));
    }
    work_on(bytes, || json::from_slice(text))
}

fn work_on<T>(bytes: &[u8], work: impl FnOnce() -> T) -> T {
    if bytes.len() <= SMALL_BYTES { work() } else { block_in_place(work) }
}

/// A body that there is the memory to parse.
pub async fn read_json(request: Request, app: &App, vectors: Vectors) -> Result<Vec<u8>> {
    let claim = request.extensions().get::<Arc<Claim>>().cloned();
    let bytes = read_body(request, app.service.limits().request_bytes).await?;
    let weight = work_on(&bytes, || bodies::weigh(&bytes, vectors, app.service.limits()))?;
    take_room(claim.as_deref(), weight).map(|()| bytes)
}

fn take_room(claim: Option<&Claim>, bytes: usize) -> Result<()> {
    claim.filter(|_| bytes > SMALL_BYTES).map_or(Ok(()), |claim| claim.grow_to(bytes))
}

/// A body that is a file, as it is.
pub struct FileBody(pub Vec<u8>);

impl FromRequest<App> for FileBody {
    type Rejection = Refusal;

    async fn from_request(request: Request, app: &App) -> Result<Self, Refusal> {
        // A form's boundaries would be indexed as the text of the file.
        let media_type = request.headers().get(header::CONTENT_TYPE).map(|value| value.as_bytes());
        if media_type.is_some_and(|name| name.to_ascii_lowercase().starts_with(b"multipart/form-data")) {
            return Err(Error::invalid("send the file itself as the body, not a form").into());
        }
        Ok(Self(read_body(request, app.service.limits().request_bytes).await?))
    }
}

pub async fn read_body(request: Request, most: usize) -> Result<Vec<u8>> {
    let within_limit = |size| Limits::check("body", size, most, "bytes");
    let claim = request.extensions().get::<Arc<Claim>>().cloned();
    let mut body = request.into_body();
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    within_limit(announced)?;
    let mut bytes = Vec::with_capacity(announced);
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(|_| Error::invalid("the body was cut off"))?.into_data().unwrap_or_default();
        within_limit(bytes.len() + data.len())?;
        take_room(claim.as_deref(), bytes.len() + data.len())?;
        bytes.extend_from_slice(&data);
    }
    Ok(bytes)
}

/// The `{id}` of a route.
pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<App> for Path<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Refusal> {
        let parsed = axum::extract::Path::from_request_parts(parts, app).await;
        Ok(Self(parsed.map_err(|rejection| Error::invalid(rejection.body_text()).at("id"))?.0))
    }
}

/// The `If-Match` header.
#[derive(utoipa::IntoParams)]
#[into_params(names("If-Match"), parameter_in = Header)]
pub struct Versions(
    /// Refuses the change with 409 unless the record is at this version.
    #[param(value_type = Option<String>)]
    pub IfMatch,
);

impl FromRequestParts<App> for Versions {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Refusal> {
        let values = parts.headers.get_all(header::IF_MATCH);
        let tags: Vec<_> = values
            .iter()
            .flat_map(|value| value.to_str().unwrap_or_default().split(','))
            .map(str::trim)
            .collect();
        if tags.is_empty() || tags == ["*"] {
            return Ok(Self(IfMatch(None)));
        }
        // A proxy that compresses marks the tag as weak, and people leave out the quotes.
        let versions = tags
            .iter()
            .map(|tag| tag.trim_start_matches("W/").trim_matches('"').parse())
            .collect::<Result<_, _>>();
        Ok(Self(IfMatch(Some(
            versions.map_err(|_| Error::invalid("expected a version such as \"3\"").at("If-Match"))?,
        ))))
    }
}
