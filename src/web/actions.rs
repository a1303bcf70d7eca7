//! What both the dashboard and the REST API let people do.

use axum::http::{Method, StatusCode};
use chrono::{SecondsFormat, TimeDelta, Utc};
use serde_json::json;

use super::caller::Caller;
use super::inventory::{Container, Held, Standing};
use super::problem::{Answer, Problem};
use crate::api::{API_VERSION, QualityCheck, Silence, TableValidations, Warehouse, run_request};
use crate::store::{Anomaly, AnomalyFilter, Page, Triage, Window};

impl Caller {
    /// Gives the value that `lastHandledRunRequest` takes once a run has answered.
    pub async fn request_runs(&self, resources: &[Held]) -> Answer<String> {
        let (request, patch) = run_request(Utc::now());
        let active: Vec<_> = resources.iter().filter(|held| held.standing().0 != Standing::Inactive).collect();
        if active.is_empty() {
            return Err(Problem::bad("there is no active check to run"));
        }
        for held in active {
            match held {
                Held::Check(it) => {
                    self.request::<QualityCheck>(Method::PATCH, it.namespace(), it.name(), Some(&patch)).await?
                }
                Held::Table(it) => {
                    self.request::<TableValidations>(Method::PATCH, it.namespace(), it.name(), Some(&patch)).await?
                }
            };
        }
        Ok(request)
    }

    pub async fn silence(&self, container: &Container, hours: u16, reason: &str) -> Answer<()> {
        let until = (Utc::now() + TimeDelta::hours(hours.into())).to_rfc3339_opts(SecondsFormat::Secs, true);
        let spec = json!({"warehouse": container.warehouse, "tables": [container.table], "until": until, "reason": format!("{reason} ({})", self.username())});
        let silence = json!({"apiVersion": API_VERSION, "kind": "Silence", "metadata": {"generateName": "silence-"}, "spec": spec});
        self.request::<Silence>(Method::POST, &container.namespace, "", Some(&silence)).await.map(drop)
    }

    /// The caller must be known to see what `filter` allows. Only an Author gets the samples.
    pub async fn anomalies(&self, filter: &AnomalyFilter, window: Window) -> Answer<Page<(Held, Anomaly)>> {
        let Page { items, total } = self.operator().store.anomalies(filter, window).await?;
        let mut shown = Vec::new();
        for (identity, mut anomaly) in items {
            let Some(held) = Held::of(&identity, self.operator()) else { continue };
            if !self.is_author(held.namespace(), held.place().0).await? {
                anomaly.samples.clear();
            }
            shown.push((held, anomaly));
        }
        Ok(Page { items: shown, total })
    }

    pub async fn anomaly(&self, id: i64) -> Answer<(Held, Anomaly)> {
        let found = self
            .anomalies(&AnomalyFilter { id: Some(id), ..AnomalyFilter::default() }, Window::first(1))
            .await?
            .items
            .pop();
        let (held, anomaly) = found.ok_or_else(|| Problem::missing("anomaly"))?;
        Ok((self.held(held.id()).await?, anomaly))
    }

    pub async fn triage(&self, id: i64, triage: Triage) -> Answer<(Held, Anomaly)> {
        let (held, _) = self.anomaly(id).await?;
        self.must::<Warehouse>("author", held.namespace(), held.place().0).await?;
        if triage.assignee.iter().flatten().any(|name| name.chars().count() > 256) {
            return Err(Problem::invalid("an assignee may have 256 characters"));
        }
        let changed =
            || Problem(StatusCode::CONFLICT, "someone else has changed this anomaly; look at it again".into());
        Ok((held, self.operator().store.triage(id, triage).await?.ok_or_else(changed)?))
    }
}
