//! Between a spec's names and the API's.

use heck::ToSnakeCase;
use serde_json::{Map, Value, json};

pub use crate::api::public_names::{READ_ONLY, api_name, spec_name, with_names};
use crate::api::{CheckResult, public_id};
use crate::controller::container_id;

pub type Object = Map<String, Value>;

pub fn snake_case(value: impl serde::Serialize) -> Value {
    with_names(json!(value), str::to_snake_case)
}

pub fn result(result: &CheckResult) -> Value {
    let mut shown = snake_case(result);
    shown["alerts_sent"] = json!(result.alerts_sent);
    shown
}

/// A person's id is opaque. Kubernetes keeps it as text, and one that was a number is given back as one.
pub fn person(text: &str) -> Value {
    text.parse::<i64>().ok().filter(|number| number.to_string() == text).map_or(text.into(), Value::from)
}

pub fn person_text(id: Value) -> Value {
    if id.is_i64() { id.to_string().into() } else { id }
}

pub fn spec_in_api_words(namespace: &str, spec: Value) -> Value {
    let place = spec["warehouse"]
        .as_str()
        .zip(spec["table"].as_str())
        .map(|(warehouse, table)| container_id(namespace, warehouse, table));
    let Value::Object(fields) = spec else { return json!({}) };
    let shown = fields.into_iter().map(|(key, value)| {
        let value = match (&*key, value) {
            ("owner" | "defaultAnomalyAssignee", Value::String(text)) => person(&text),
            ("template", Value::String(name)) => public_id(["QualityCheckTemplate", namespace, &name]).into(),
            ("properties", properties) => snake_case(properties),
            (_, value) => value,
        };
        (api_name(&key), value)
    });
    shown.chain(place.map(|id| ("container_id".into(), id.into()))).collect()
}
