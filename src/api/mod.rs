//! The resources: their types, schemas and CEL rules. `crds/` is generated from this module.
//!
//! Doc comments on the fields become `kubectl explain` text, so they use the names seen in YAML.

#![expect(clippy::duplicated_attributes, reason = "two printer columns may have the same type")]

pub mod admission;
mod alert_channel;
mod cel;
mod crds;
mod editor_schema;
mod hints;
mod load;
mod properties;
mod public_id;
pub mod public_names;
mod quality_check;
mod result;
mod rule_shape;
mod silence;
mod status;
mod table_validations;
mod template;
mod values;
mod warehouse;

pub use alert_channel::*;
pub use crds::{crd_yaml, crds};
pub use editor_schema::editor_schema;
pub use hints::{nearest, suggest};
pub use load::*;
pub use properties::*;
pub use public_id::*;
pub use quality_check::*;
pub use result::*;
pub use rule_shape::*;
pub use silence::*;
pub use status::*;
pub use table_validations::*;
pub use template::*;
pub use values::*;
pub use warehouse::*;

pub const GROUP: &str = "assay.dev";
pub const API_VERSION: &str = "assay.dev/v1alpha1";

/// A new value of this annotation starts a run.
pub const RUN_REQUESTED: &str = "assay.dev/run-requested";

/// A new value for [`RUN_REQUESTED`], and the merge patch that sets it.
pub fn run_request(now: chrono::DateTime<chrono::Utc>) -> (String, serde_json::Value) {
    let request = now.to_rfc3339_opts(chrono::SecondsFormat::Micros, true);
    (request.clone(), serde_json::json!({"metadata": {"annotations": {RUN_REQUESTED: request}}}))
}
