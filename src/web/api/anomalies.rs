//! Anomalies, and their triage.

use axum::Json;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::requests::{Body, Id, Paging, Query};
use super::translate;
use crate::api::Kind;
use crate::store::{Anomaly, AnomalyFilter, AnomalyStatus, Page, Triage};
use crate::web::caller::Caller;
use crate::web::inventory::Held;
use crate::web::problem::{Answer, Problem};

fn present((held, anomaly): (Held, Anomaly)) -> Value {
    let id_if = |kind| (held.kind() == kind).then(|| held.id());
    json!({
        "id": anomaly.id, "version": anomaly.version, "type": anomaly.kind, "status": anomaly.status,
        "assignee_id": anomaly.assignee.as_deref().map(translate::person), "namespace": held.namespace(),
        "container_id": held.container_id(), "quality_check_id": id_if(Kind::QualityCheck), "table_validation_id": id_if(Kind::TableValidations),
        "check": anomaly.check, "message": anomaly.own_message(), "samples": anomaly.samples,
        "first_seen_at": anomaly.first_seen_at, "last_seen_at": anomaly.last_seen_at, "run_id": anomaly.last_run,
    })
}

#[derive(Deserialize)]
pub struct Wanted {
    namespace: Option<String>,
    container_id: Option<i64>,
    quality_check_id: Option<i64>,
    table_validation_id: Option<i64>,
    status: Option<AnomalyStatus>,
}

pub async fn list(caller: Caller, Paging(window): Paging, Query(wanted): Query<Wanted>) -> Answer<Json<Page<Value>>> {
    let resources = match (wanted.quality_check_id.or(wanted.table_validation_id), wanted.container_id) {
        (Some(id), _) => Some(vec![caller.held(id).await?]),
        (_, Some(id)) => Some(caller.held_in(&caller.container(id).await?).await?),
        _ => None,
    };
    let (granted, only) = (caller.places().await?, wanted.namespace.filter(|name| !name.is_empty()));
    let is_limited = only.is_some() || granted.iter().any(|(_, namespaces)| namespaces.is_some());
    let everywhere = || {
        caller
            .operator()
            .warehouses
            .all()
            .iter()
            .map(|warehouse| warehouse.namespace().to_owned())
            .chain(only.clone())
            .collect()
    };
    let places = granted
        .into_iter()
        .flat_map(|(kind, namespaces)| namespaces.unwrap_or_else(everywhere).into_iter().map(move |name| (kind, name)));
    let places = places.filter(|(_, name)| only.as_ref().is_none_or(|only| only == name)).collect();
    let filter = AnomalyFilter {
        places: is_limited.then_some(places),
        uids: resources.map(|resources| resources.iter().map(|held| held.uid().into()).collect()),
        statuses: wanted.status.map(|status| vec![status]),
        id: None,
    };
    Ok(Json(caller.anomalies(&filter, window).await?.map(present)))
}

pub async fn read(caller: Caller, Id(id): Id) -> Answer<Json<Value>> {
    caller.anomaly(id).await.map(present).map(Json)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    status: Option<AnomalyStatus>,
    #[serde(default, deserialize_with = "even_if_null")]
    assignee_id: Option<Value>,
    version: Option<i64>,
}

fn even_if_null<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(field).map(Some)
}

pub async fn triage(caller: Caller, Id(id): Id, Body(change): Body<Change>) -> Answer<Json<Value>> {
    let assignee = change.assignee_id.map(|id| serde_json::from_value(translate::person_text(id))).transpose();
    let assignee = assignee.map_err(|_| Problem::invalid("assignee_id is a whole number, a text or null"))?;
    caller.triage(id, Triage { status: change.status, assignee, seen: change.version }).await.map(present).map(Json)
}
