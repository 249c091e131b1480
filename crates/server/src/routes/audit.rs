//! The audit trail. All need `auditor`.

use bailiwick_model::api::Page;
use bailiwick_service::audit::{AuditItem, Exposure, FindEvents, Verification};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;
use crate::extract::{Api, Path};
use crate::reply::Reply;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(events))
        .routes(routes!(alerts))
        .routes(routes!(verification))
        .routes(routes!(exposure))
}

/// Find audit events, oldest first (auditor)
#[utoipa::path(get, path = "/v1/audit", params(FindEvents), responses((status = OK, body = Page<AuditItem>)))]
async fn events(mut api: Api) -> Reply {
    let asked: FindEvents = api.query()?;
    api.json(|service, caller| service.audit_events(caller, &asked))
}

/// Find the audit events that raised an alert (auditor)
#[utoipa::path(get, path = "/v1/audit/alerts", params(FindEvents), responses((status = OK, body = Page<AuditItem>)))]
async fn alerts(mut api: Api) -> Reply {
    let asked: FindEvents = api.query()?;
    api.json(|service, caller| service.alerts(caller, &asked))
}

/// Check the whole trail against its signed checkpoint (auditor)
#[utoipa::path(get, path = "/v1/audit/verification", responses((status = OK, body = Verification)))]
async fn verification(api: Api) -> Reply {
    api.json(|service, caller| service.verify_audit(caller))
}

/// Who received a record, what was derived from it, and whether it is gone (auditor)
#[utoipa::path(get, path = "/v1/records/{id}/exposure", params(("id" = String, Path)), responses((status = OK, body = Exposure)))]
async fn exposure(api: Api, Path(id): Path<String>) -> Reply {
    api.json(|service, caller| service.exposure(caller, &id))
}
