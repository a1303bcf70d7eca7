//! The closing step of every reconcile: the status patch, and events for what changed.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::Resource;
use kube::api::{Patch, PatchParams};
use kube::core::Request;
use kube::runtime::events::{Event, EventType};
use serde::Deserialize;
use serde_json::json;

use super::conditions::shortened;
use super::observed::{Observed, Watched};
use super::{Error, MANAGER, Operator};
use crate::api::{ALERTS_DELIVERED, API_VERSION, STALLED};

/// The one field of the API server's answer that is worth reading.
#[derive(Deserialize)]
struct Written {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

impl Operator {
    /// Writes the status if it differs, with an event for each condition that has a new reason. Says if it did.
    pub(super) async fn publish<K: Watched>(
        &self,
        object: &Observed<K>,
        status: &K::Status,
        conditions: fn(&K::Status) -> &[Condition],
    ) -> Result<bool, Error> {
        if *status == object.status {
            return Ok(false);
        }
        let metadata = json!({"name": object.name(), "resourceVersion": object.metadata.resource_version});
        let patch = Patch::Apply(
            json!({"apiVersion": API_VERSION, "kind": K::kind(&()), "metadata": metadata, "status": status}),
        );
        let objects = Request::new(K::url_path(&(), Some(object.namespace())));
        let request = objects.patch_subresource("status", object.name(), &PatchParams::apply(MANAGER).force(), &patch);
        let Written { metadata } = match self.client.request(request.map_err(kube::Error::BuildRequest)?).await {
            // The object has changed or gone since, and the watch will say so.
            Err(kube::Error::Api(refusal)) if matches!(refusal.code, 404 | 409) => return Ok(false),
            written => written?,
        };
        K::cache(self).agenda().wrote(object.key(), metadata.resource_version);

        let before = conditions(&object.status);
        let is_news =
            |new: &&Condition| !before.iter().any(|old| (&old.type_, &old.reason) == (&new.type_, &new.reason));
        let is_routine = |new: &Condition| {
            new.type_ == STALLED || new.reason == "Pending" || new.type_ == ALERTS_DELIVERED && new.status != "False"
        };
        for condition in conditions(status).iter().filter(is_news).filter(|new| !is_routine(new)) {
            let is_fine = condition.status == "True" && condition.reason != "Warning" || condition.reason == "Inactive";
            let kind = if is_fine { EventType::Normal } else { EventType::Warning };
            self.emit(object, kind, &condition.reason, condition.message.clone()).await;
        }
        Ok(true)
    }

    /// Events are a courtesy, so a failure to write one stops nothing, and a flood of them is only logged.
    pub(super) async fn emit<K: Watched>(&self, object: &Observed<K>, kind: EventType, reason: &str, note: String) {
        tracing::info!(kind = %K::kind(&()), namespace = object.namespace(), name = object.name(), reason, "{note}");
        let place = (object.namespace().to_owned(), kind == EventType::Warning);
        if !self.event_allowances.lock().await.entry(place).or_default().spend() {
            return;
        }
        let event = Event {
            type_: kind,
            reason: reason.into(),
            note: Some(shortened(note)),
            action: "Reconcile".into(),
            secondary: None,
        };
        // Events that differ only in their note are merged into one series, unless the version tells them apart.
        let mut about = object.object_ref(&());
        about.resource_version.clone_from(&object.metadata.resource_version);
        if let Err(error) = self.events.publish(&event, &about).await {
            tracing::debug!(%error, "an event was not written");
        }
    }
}
