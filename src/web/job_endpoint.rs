//! Where a Job claims its tables and posts their reports.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{post, put};
use axum::{Json, Router};
use chrono::Utc;
use serde::Deserialize;

use super::MAX_REPORT_BYTES;
use super::identity::{Identities, PodIdentity};
use crate::controller::Operator;
use crate::store::{Assignment, Hold, Run, RunId, StoreError};
use crate::suite::Report;

#[derive(Clone)]
struct Endpoint {
    operator: Arc<Operator>,
    identities: Arc<Identities>,
}

pub fn routes(operator: Arc<Operator>) -> Router {
    Router::new()
        .route("/v1/runs/{run}/claim", post(claim))
        .route("/v1/runs/{run}/tables/{number}/hold", post(hold))
        .route("/v1/runs/{run}/tables/{number}", put(report))
        .layer(DefaultBodyLimit::max(MAX_REPORT_BYTES))
        .with_state(Endpoint { operator, identities: Arc::default() })
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("the request needs the token of a Job's Pod")]
    Unauthenticated,
    #[error("this Pod does not belong to the run")]
    Stranger,
    #[error("the run is over, or another Pod has it")]
    Gone,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the API server failed: {0}")]
    Kubernetes(#[from] kube::Error),
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::Stranger => StatusCode::FORBIDDEN,
            Self::Gone => StatusCode::GONE,
            Self::Store(StoreError::ReportMismatch { .. }) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Store(_) | Self::Kubernetes(_) => {
                tracing::warn!(error = %self, "a Job has to try again");
                // A new connection may reach a replica that is sound.
                let (status, headers) = (StatusCode::SERVICE_UNAVAILABLE, [(header::CONNECTION, "close")]);
                return (status, headers, "the operator's log has the cause").into_response();
            }
        };
        (status, self.to_string()).into_response()
    }
}

/// A Pod of an open run. As an extractor, it is settled before any body is read.
struct Caller {
    run: Run,
    pod: PodIdentity,
}

impl FromRequestParts<Endpoint> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(
        parts: &mut Parts,
        Endpoint { operator, identities }: &Endpoint,
    ) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Address {
            run: RunId,
        }
        let token =
            parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let token = token.filter(|token| !token.is_empty()).ok_or(Refusal::Unauthenticated)?;
        let pod = identities.authenticate(&operator.client, token).await?.ok_or(Refusal::Unauthenticated)?;
        let Path(Address { run }) = Path::from_request_parts(parts, operator).await.map_err(|_| Refusal::Gone)?;
        let run = operator.store.open_run(&run).await?.ok_or(Refusal::Gone)?;
        if run.claimed_by.as_ref() == Some(&pod.uid) || pod.belongs_to(&run, &operator.client).await? {
            Ok(Self { run, pod })
        } else {
            Err(Refusal::Stranger)
        }
    }
}

async fn claim(
    State(Endpoint { operator, .. }): State<Endpoint>,
    Caller { run, pod }: Caller,
) -> Result<Json<Assignment>, Refusal> {
    operator.store.claim(&run.id, &pod.uid, Utc::now()).await?.map(Json).ok_or(Refusal::Gone)
}

impl Caller {
    fn claimed_run(self) -> Result<RunId, Refusal> {
        (self.run.claimed_by == Some(self.pod.uid)).then_some(self.run.id).ok_or(Refusal::Gone)
    }
}

/// Says whether the Job may start on the table.
async fn hold(
    State(Endpoint { operator, .. }): State<Endpoint>,
    caller: Caller,
    Path((_, number)): Path<(RunId, u32)>,
) -> Result<Json<bool>, Refusal> {
    match operator.store.hold(&caller.claimed_run()?, number, Utc::now()).await? {
        Hold::RunIsOver => Err(Refusal::Gone),
        hold => Ok(Json(hold == Hold::Granted)),
    }
}

async fn report(
    State(Endpoint { operator, .. }): State<Endpoint>,
    caller: Caller,
    Path((_, number)): Path<(RunId, u32)>,
    Json(report): Json<Report>,
) -> Result<StatusCode, Refusal> {
    operator.store.report(&caller.claimed_run()?, number, report, Utc::now()).await?;
    operator.announce();
    Ok(StatusCode::NO_CONTENT)
}
