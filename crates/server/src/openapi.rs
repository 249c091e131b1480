//! `/openapi.json`, generated from the handlers' types.

use std::cell::Cell;
use std::sync::LazyLock;

use axum::Router;
use bailiwick_model::api::Failure;
use serde_json::{Value, json};
use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{ContentBuilder, Info, Object, ObjectBuilder, OpenApi, Ref, ResponseBuilder};
use utoipa::{PartialSchema, ToSchema};

use crate::App;
use crate::reply::{self, Refusal};

thread_local! {
    pub static IS_DESCRIBING: Cell<bool> = const { Cell::new(false) };
}

/// As [`utoipa_axum::routes`], but it describes the handlers only while the document is made. That takes longer
/// than most commands do.
macro_rules! routes {
    ($($handler:ident),+) => {
        if $crate::openapi::IS_DESCRIBING.get() {
            utoipa_axum::routes!($($handler),+)
        } else {
            use utoipa::Path as _;
            use utoipa_axum::PathItemExt as _;
            let (mut paths, mut router) = (utoipa::openapi::Paths::new(), axum::routing::MethodRouter::new());
            $(utoipa_axum::paste! {
                paths.paths.entry([<__path_ $handler>]::path()).or_default();
                for method in [<__path_ $handler>]::methods() {
                    router = router.on(method.to_method_filter(), $handler);
                }
            })+
            (Vec::new(), paths, router)
        }
    };
}
pub(crate) use routes;

pub fn route() -> Router<App> {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
        IS_DESCRIBING.set(true);
        let document = crate::routes::all().into_openapi();
        IS_DESCRIBING.set(false);
        let mut document = json!(complete(document));
        let schemas = document["components"]["schemas"].clone();
        mend_flattened(&mut document, &schemas);
        document
    });
    Router::new()
        .route("/openapi.json", axum::routing::get(async || reply::json(&*DOCUMENT).map_err(Refusal)))
}

/// Adds what all operations share.
fn complete(mut document: OpenApi) -> OpenApi {
    document.info = Info::new("Bailiwick", env!("CARGO_PKG_VERSION"));
    let components = document.components.get_or_insert_default();
    components.add_security_scheme(
        "token",
        SecurityScheme::Http(HttpBuilder::new().scheme(HttpAuthScheme::Bearer).build()),
    );
    let mut schemas = vec![(Failure::name().into(), Failure::schema())];
    Failure::schemas(&mut schemas);
    components.schemas.extend(schemas);
    for (path, item) in &mut document.paths.paths {
        let operations = [
            ("get", &mut item.get),
            ("post", &mut item.post),
            ("put", &mut item.put),
            ("patch", &mut item.patch),
            ("delete", &mut item.delete),
        ];
        for (method, operation) in operations {
            operation.iter_mut().for_each(|operation| complete_operation(method, path, operation));
        }
    }
    document
}

fn complete_operation(method: &str, path: &str, operation: &mut Operation) {
    let words: Vec<_> = path
        .trim_start_matches("/v1")
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    operation.operation_id = Some(format!("{method}_{}", words.join("_")));
    operation.tags = Some(words.first().map(|word| word.to_string()).into_iter().collect());
    let is_scim = path.starts_with(bailiwick_scim::BASE_PATH);
    if path.starts_with("/v1/") || path.starts_with("/compat/") || is_scim {
        operation.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
    }
    let (media_type, failure) = if is_scim {
        (bailiwick_scim::MEDIA_TYPE, ContentBuilder::new().schema(Some(Object::new())))
    } else if path.starts_with(bailiwick_mem0::BASE_PATH) {
        let detail = ObjectBuilder::new().property("detail", String::schema()).required("detail");
        ("application/json", ContentBuilder::new().schema(Some(detail)))
    } else {
        ("application/json", ContentBuilder::new().schema(Some(Ref::from_schema_name(Failure::name()))))
    };
    let refusal =
        ResponseBuilder::new().description("A refusal").content(media_type, failure.build()).build();
    operation.responses.responses.entry("default".into()).or_insert(refusal.into());
}

/// A flattened field is described as one of `allOf`, which no answer could satisfy if that part forbids the
/// fields of the others, or is optional and so "an object or null".
fn mend_flattened(value: &mut Value, schemas: &Value) {
    for part in value.get_mut("allOf").and_then(Value::as_array_mut).into_iter().flatten() {
        let named = part["$ref"].as_str().and_then(|name| schemas.get(name.rsplit('/').next()?));
        if let Some(closed) = named.filter(|named| named["additionalProperties"] == false) {
            *part = closed.clone();
        }
        if part["oneOf"][1]["type"] == "null" {
            *part = json!({"anyOf": [part["oneOf"][0], {"type": "object"}]});
        } else if let Some(fields) = part.as_object_mut() {
            fields.retain(|name, value| name != "additionalProperties" || *value != false);
        }
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|inner| mend_flattened(inner, schemas)),
        Value::Array(items) => items.iter_mut().for_each(|inner| mend_flattened(inner, schemas)),
        _ => {}
    }
}
