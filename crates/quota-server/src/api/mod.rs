//! The HTTP interface. `openapi.yaml` describes it.

mod adjustments;
mod allocate;
mod authorize;
mod usage;

use std::sync::Arc;

use axum::Router;
use axum::body::HttpBody;
use axum::extract::{FromRequest, Query, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use bytes::Bytes;
use http::{Uri, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;

pub use self::adjustments::History;
use crate::failure::{Code, Failure};
use crate::service::Service;
use crate::{Fault, metrics, pods};

pub const MAX_BODY_BYTES: usize = 64 << 10;

type Shared = State<Arc<Service>>;

pub fn router(service: &Arc<Service>, admits_pods: bool) -> Router {
    let for_callers = Router::new()
        .route("/", get(usage::page))
        .route("/metrics", get(metrics))
        .route("/v1/usage", get(usage::list))
        .route("/v1/services/{call}", post(allocate::call))
        .route("/v1/adjustments", get(adjustments::list).post(adjustments::request))
        .route("/v1/adjustments/{call}", post(adjustments::decide))
        .route_layer(from_fn_with_state(Arc::clone(service), require_token));
    let openapi = || async { ([(header::CONTENT_TYPE, "application/yaml")], include_str!("openapi.yaml")) };
    let router = for_callers
        .route("/v1/authorize", any(authorize::forwarded))
        .route("/v1/authorize/", any(authorize::prefixed))
        .route("/v1/authorize/{*path}", any(authorize::prefixed))
        .route("/healthz", get(healthz))
        .route("/readyz", get(async |service: Shared| service.store.now().await.map(|_| "OK").map_err(Failure::from)))
        .route("/openapi.yaml", get(openapi))
        .fallback(async || Failure::new(Code::NotFound, "there is no such path; see /openapi.yaml"));
    // The API server sends no token, and the answer changes nothing here.
    let router = if admits_pods { router.route("/v1/admit", post(pods::admit)) } else { router };
    router.with_state(Arc::clone(service))
}

async fn require_token(service: Shared, request: Request, next: Next) -> Result<Response, Failure> {
    service.tokens.current().allow_caller(request.headers())?;
    Ok(next.run(request).await)
}

async fn healthz(service: Shared) -> Result<&'static str, Failure> {
    if service.store.is_broken() { Err(Failure::new(Code::Unavailable, "the store needs a restart")) } else { Ok("OK") }
}

async fn metrics(service: Shared) -> impl IntoResponse {
    service.metrics.live_keys.set(service.store.keys() as i64);
    ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], service.metrics.render())
}

pub async fn read_body(body: impl HttpBody<Error: Into<Fault>>, limit: usize) -> Result<Bytes, Failure> {
    let too_long = || Failure::invalid(format!("the body is longer than the limit of {} KiB", limit >> 10));
    if body.size_hint().lower() > limit as u64 {
        return Err(too_long());
    }
    match Limited::new(body, limit).collect().await {
        Ok(whole) => Ok(whole.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_long()),
        Err(error) => Err(Failure::invalid(format!("cannot read the body: {error}"))),
    }
}

/// A JSON body of at most so many bytes.
pub struct Body<T, const LIMIT: usize = MAX_BODY_BYTES>(pub T);

impl<S: Sync, T: DeserializeOwned, const LIMIT: usize> FromRequest<S> for Body<T, LIMIT> {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &S) -> Result<Self, Failure> {
        // A web page can post any other type to a loopback port without asking.
        let media_type = request.headers().get(header::CONTENT_TYPE);
        if !media_type.is_some_and(|value| value.as_bytes().to_ascii_lowercase().starts_with(b"application/json")) {
            return Err(Failure::invalid("the request needs the header Content-Type: application/json"));
        }
        let bytes = read_body(request.into_body(), LIMIT).await?;
        let parsed = axum::Json::from_bytes(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
        parsed.map(|axum::Json(value)| Self(value)).map_err(|rejection| Failure::invalid(rejection.body_text()))
    }
}

#[derive(serde::Deserialize)]
struct Filter {
    consumer: Option<String>,
}

/// The consumer that the query names. An empty form names none.
fn consumer_in(uri: &Uri) -> Result<Option<String>, Failure> {
    let Query(Filter { consumer }) = Query::try_from_uri(uri).map_err(|error| Failure::invalid(error.body_text()))?;
    Ok(consumer.filter(|consumer| !consumer.is_empty()))
}
