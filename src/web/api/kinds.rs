//! What differs between the kinds that the API reads and writes.

use std::sync::Arc;

use axum::http::StatusCode;
use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::api::{QualityCheck, QualityCheckTemplate, TableValidations};
use crate::controller::{Observed, Operator, Watched, container_id};
use crate::suite::Checks;
use crate::web::inventory::Held;
use crate::web::problem::{Answer, Problem};

pub trait Exposed: Watched + CustomResourceExt {
    const PATH: &str;
    /// The status for a spec that is not sound.
    const UNSOUND: StatusCode = StatusCode::UNPROCESSABLE_ENTITY;

    fn held(object: Arc<Observed<Self>>) -> Option<Held>;

    /// Refuses what the operator would not accept.
    fn vet(spec: &Self::Spec, namespace: &str, name: &str, operator: &Operator) -> Answer<()>;

    /// The spec as it takes effect.
    fn effective(spec: &Self::Spec, _namespace: &str, _operator: &Operator) -> Value {
        json!(spec)
    }
}

pub fn spec_schema<K: Exposed>() -> Value {
    json!(K::crd().spec.versions[0].schema)["openAPIV3Schema"]["properties"]["spec"].take()
}

fn require_channels(spec: &impl Checks, namespace: &str, operator: &Operator) -> Answer<()> {
    let unknown = spec.channels().into_iter().find(|name| !operator.knows_channel(namespace, name));
    unknown.map_or(Ok(()), |name| {
        Err(Problem::bad(format!("the AlertChannel \"{name}\" does not exist in this namespace")))
    })
}

impl Exposed for QualityCheck {
    const PATH: &str = "/quality-checks";

    fn held(object: Arc<Observed<Self>>) -> Option<Held> {
        Some(Held::Check(object))
    }

    fn vet(spec: &Self::Spec, namespace: &str, name: &str, operator: &Operator) -> Answer<()> {
        let template = spec.template().and_then(|name| operator.templates.get(namespace, name));
        let config = spec
            .config(name, template.as_ref().and_then(|template| template.spec.as_ref().ok()))
            .map_err(Problem::invalid)?;
        if config.inactive.is_none() { require_channels(spec, namespace, operator) } else { Ok(()) }
    }

    fn effective(spec: &Self::Spec, namespace: &str, operator: &Operator) -> Value {
        let whole = || operator.templates.get(namespace, spec.template()?)?.spec.as_ref().ok()?.complete(spec).ok();
        let mut shown = whole().map_or_else(|| json!(spec), |whole| json!(whole));
        shown["template"] = json!(spec.template);
        for (key, default) in [
            ("coverage", json!(1)),
            ("state", json!("Active")),
            ("severity", json!("error")),
            ("tags", json!([])),
            ("fields", json!([])),
        ] {
            if shown[key].is_null() {
                shown[key] = default;
            }
        }
        shown
    }
}

impl Exposed for TableValidations {
    const PATH: &str = "/table-validations";
    const UNSOUND: StatusCode = StatusCode::BAD_REQUEST;

    fn held(object: Arc<Observed<Self>>) -> Option<Held> {
        Some(Held::Table(object))
    }

    fn vet(spec: &Self::Spec, namespace: &str, name: &str, operator: &Operator) -> Answer<()> {
        spec.config(name, None).map_err(Problem::bad)?;
        require_channels(spec, namespace, operator)?;
        let id = container_id(namespace, &spec.warehouse.0, &spec.table);
        let mut owners = operator
            .validations
            .within(namespace)
            .into_iter()
            .map(Held::Table)
            .filter(|other| other.container_id() == id);
        match owners.clone().any(|owner| owner.name() == name) {
            true => Ok(()),
            false => owners.next().map_or(Ok(()), |owner| {
                Err(Problem::conflict(format!("the table has validations already, with the id {}", owner.id())))
            }),
        }
    }
}

impl Exposed for QualityCheckTemplate {
    const PATH: &str = "/quality-check-templates";

    fn held(_: Arc<Observed<Self>>) -> Option<Held> {
        None
    }

    fn vet(spec: &Self::Spec, _namespace: &str, _name: &str, _operator: &Operator) -> Answer<()> {
        spec.admit().map_err(Problem::invalid)
    }
}
