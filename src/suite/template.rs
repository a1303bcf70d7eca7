//! What a QualityCheck takes from its template.

use serde_json::{Value, json};

use crate::api::admission::FieldError;
use crate::api::{QualityCheckSpec, QualityCheckTemplateSpec};
use crate::rules::CheckRule;

impl QualityCheckTemplateSpec {
    /// A template may leave properties to its checks, but those that it has must be sound.
    pub fn admit(&self) -> Result<(), FieldError> {
        let properties = self.properties.clone().unwrap_or_default();
        self.rule.admit_keys(&properties).and_then(|()| CheckRule::admit_values(&properties))
    }

    /// The check with all that it leaves out filled in, and so with no template.
    pub fn complete(&self, check: &QualityCheckSpec) -> Result<QualityCheckSpec, FieldError> {
        if check.rule != self.rule {
            return Err(FieldError::new("spec.rule", format!("the template's rule is {}", self.rule)));
        }
        let ours = self.properties.clone().unwrap_or_default().given();
        let mut properties = ours.clone();
        properties.extend(check.properties.clone().unwrap_or_default().given());
        let whole = QualityCheckSpec {
            template: None,
            properties: serde_json::from_value(json!(properties))
                .map_err(|cause| FieldError::new("spec.properties", cause))?,
            coverage: check.coverage.or(self.coverage),
            filter: check.filter.clone().or(self.filter.clone()),
            severity: check.severity.or(self.severity),
            tags: check.tags.clone().or(self.tags.clone()),
            additional_metadata: check.additional_metadata.clone().or(self.additional_metadata.clone()),
            ..check.clone()
        };
        let differences = [
            (
                "properties",
                properties.iter().any(|(key, own)| !ours.get(key).is_some_and(|shared| is_same(own, shared))),
            ),
            ("coverage", whole.coverage.unwrap_or(1.0) != self.coverage.unwrap_or(1.0)),
            ("filter", whole.filter != self.filter),
            ("severity", whole.severity.unwrap_or_default() != self.severity.unwrap_or_default()),
            ("tags", whole.tags != self.tags),
            ("additionalMetadata", whole.additional_metadata != self.additional_metadata),
        ];
        match differences.into_iter().find(|(_, differs)| *differs && self.locked == Some(true)) {
            Some((field, _)) => {
                Err(FieldError::new(format!("spec.{field}"), "differs from the template, which is locked"))
            }
            None => Ok(whole),
        }
    }
}

impl QualityCheckSpec {
    /// Its own, or else its template's, even if the two do not make a check.
    pub fn tags_with<'a>(&'a self, template: Option<&'a QualityCheckTemplateSpec>) -> &'a [String] {
        self.tags.as_deref().or(template.and_then(|template| template.tags.as_deref())).unwrap_or_default()
    }
}

/// 10 is 10.0.
fn is_same(a: &Value, b: &Value) -> bool {
    a == b || (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64()
}
