//! The REST API.

mod anomalies;
mod containers;
mod gitops;
mod kinds;
mod openapi;
mod requests;
mod resources;
mod runs;
mod translate;

use std::sync::{Arc, LazyLock};

use axum::routing::get;
use axum::{Json, Router};
use serde_json::value::{RawValue, to_raw_value};

use super::Site;
use super::problem::Problem;
use crate::api::{QualityCheck, QualityCheckTemplate, TableValidations};

/// Anyone may ask for it, as often as they like.
static DOCUMENT: LazyLock<Box<RawValue>> = LazyLock::new(|| to_raw_value(&openapi::document()).expect("it is JSON"));

pub(super) fn routes() -> Router<Arc<Site>> {
    resources::routes::<QualityCheck>()
        .merge(resources::routes::<QualityCheckTemplate>())
        .merge(resources::routes::<TableValidations>())
        .route("/containers", get(containers::list).post(containers::register))
        .route("/containers/{id}", get(containers::read))
        .route("/runs", get(runs::list).post(runs::start))
        .route("/runs/{id}", get(runs::read))
        .route("/quality-checks/{id}/runs", get(runs::of_resource))
        .route("/table-validations/{id}/runs", get(runs::of_resource))
        .route("/anomalies", get(anomalies::list))
        .route("/anomalies/{id}", get(anomalies::read).put(anomalies::triage))
        .route("/openapi.json", get(async || Json(&*DOCUMENT)))
        .fallback(async || Problem::missing("path; /api/openapi.json lists them"))
}
