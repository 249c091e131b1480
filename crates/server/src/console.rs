//! Mounts the console, which knows nothing of sockets or of async.

use std::future::Future;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Extension, Router};
use bailiwick_console::{Body, Console, Persona};
use bailiwick_model::{Code, Error, Name};
use bailiwick_service::Service;
use tokio::net::TcpListener;
use tokio::task::block_in_place;

use crate::extract::read_body;
use crate::reply::{self, Reply};
use crate::{App, Transport};

/// Holds the longest memory, percent-encoded.
const FORM_BYTES: usize = 4 << 20;

pub fn routes() -> Router<App> {
    let paths = ["/console", "/console/", "/console/{*page}"];
    paths.into_iter().fold(Router::new(), |router, path| router.route(path, any(answer)))
}

/// As [`crate::serve`], but anyone may use the console as any of these people.
pub async fn serve_demo(
    listener: TcpListener,
    service: Arc<Service>,
    people: Vec<Persona>,
    shutdown: impl Future<Output = ()> + Send + 'static,
) {
    let transport = Transport::default();
    let router = crate::router(service, Name::literal("api"), transport.traffic.clone());
    let router = router.layer(Extension(Arc::<[Persona]>::from(people)));
    crate::connections::serve(listener, router, transport, shutdown).await;
}

async fn answer(State(app): State<App>, request: Request) -> Reply {
    let (head, body) = request.into_parts();
    let most = FORM_BYTES.min(app.service.limits().request_bytes);
    let form =
        read_body(Request::from_parts(head.clone(), body), most).await.map_err(|error| match error.code {
            Code::TooLarge => Error::too_large("the form is too large; go back and shorten it"),
            _ => error,
        });
    let personas = head.extensions.get::<Arc<[Persona]>>().map_or(&[][..], |personas| personas);
    let console = Console { service: &app.service, personas };
    let respond = || -> Result<Response, Error> {
        let (head, body) = console.respond(&head, form.as_deref().map_err(Error::clone)).into_parts();
        Ok(match body {
            Body::Whole(bytes) => Response::from_parts(head, bytes.into()),
            Body::File { media_type, name, next } => {
                (head.headers, reply::download((media_type, name), next)?).into_response()
            }
        })
    };
    let outcome = block_in_place(|| catch_unwind(AssertUnwindSafe(respond)));
    Ok(outcome.unwrap_or_else(|_| Err(Error::internal("the server failed on this request")))?)
}
