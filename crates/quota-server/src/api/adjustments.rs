//! Requesting, deciding and listing adjustments.

use axum::Json;
use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, Uri};
use plimsoll_quota::{Adjustment, AdjustmentRequest, Prefix, Verdict};
use serde::{Deserialize, Serialize};
use tracing::info;

use super::{Body, Shared, consumer_in};
use crate::failure::{Code, Failure};
use crate::store::blocking;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ruling {
    consumer: String,
    #[serde(default)]
    comment: String,
}

/// Of adjustments, or of references to them.
#[derive(Deserialize, Serialize)]
pub struct History<A> {
    pub adjustments: Vec<A>,
}

pub async fn list(service: Shared, uri: Uri) -> Result<Response, Failure> {
    let (records, _) = service.store.scan(vec![Prefix::adjustments(consumer_in(&uri)?.as_deref())?]).await?;
    // The history may be long, and calls must not wait while it is written out.
    let answer = move || Ok(Json(History { adjustments: records.adjustments() }).into_response());
    Ok(blocking(answer).await?)
}

pub async fn request(
    service: Shared,
    headers: HeaderMap,
    Body(request): Body<AdjustmentRequest>,
) -> Result<Json<Adjustment>, Failure> {
    let by = service.tokens.current().allow_admin(&headers)?;
    let (policy, consumer) = (service.policy.current(), request.consumer.clone());
    let requested = service
        .adjust(&consumer, move |records, counters| records.request_adjustment(&policy, &request, &by, counters));
    Ok(logged(requested.await?))
}

pub async fn decide(
    service: Shared,
    headers: HeaderMap,
    Path(call): Path<String>,
    Body(Ruling { consumer, comment }): Body<Ruling>,
) -> Result<Json<Adjustment>, Failure> {
    let by = service.tokens.current().allow_admin(&headers)?;
    let Some((Ok(id), verb @ ("approve" | "deny"))) = call.split_once(':').map(|(id, verb)| (id.parse(), verb)) else {
        return Err(Failure::new(Code::NotFound, "expected ID:approve or ID:deny"));
    };
    let verdict = Verdict { approve: verb == "approve", by, comment };
    let (policy, whose) = (service.policy.current(), consumer.clone());
    let decided = service.adjust(&consumer, move |records, counters| {
        records.decide_adjustment(&policy, (&whose, id), &verdict, counters)
    });
    Ok(logged(decided.await?))
}

fn logged(adjustment: Adjustment) -> Json<Adjustment> {
    info!("{adjustment}");
    Json(adjustment)
}
