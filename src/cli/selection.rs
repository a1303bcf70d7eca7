//! The QualityChecks and TableValidations of a cluster that a command is about.

use kube::Api;
use kube::api::ListParams;
use kube::core::object::HasStatus;
use serde_json::json;

use super::Error;
use super::cluster::{self, Cluster};
use crate::api::{CheckStatus, Kind, QualityCheck, QualityCheckTemplate, RUN_REQUESTED, TableValidations};
use crate::controller::{Observed, Watched};
use crate::rules::TableName;
use crate::suite::Checks;

#[derive(clap::Args)]
#[group(id = "selection")]
pub struct Args {
    /// Names, such as orders, qc/orders or tv/orders
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Only the checks of this table; may be repeated
    #[arg(long)]
    table: Vec<TableName>,
    /// Only the QualityChecks with this tag; may be repeated
    #[arg(long)]
    tag: Vec<String>,
    /// A label selector, such as team=orders
    #[arg(long, short = 'l')]
    selector: Option<String>,
    /// Look in every namespace
    #[arg(long, short = 'A')]
    pub all_namespaces: bool,
    #[command(flatten)]
    pub cluster: cluster::Args,
}

pub struct Selected {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
    pub id: i64,
    pub table: String,
    pub generation: i64,
    pub request: Option<String>,
    /// Its spec says that it does not run.
    pub is_inactive: bool,
    pub status: CheckStatus,
}

impl Selected {
    pub fn label(&self) -> String {
        format!("{}/{}", if self.kind == Kind::QualityCheck { "qc" } else { "tv" }, self.name)
    }

    fn is_called(&self, name: &str) -> bool {
        let (kind, name) = name.split_once('/').unwrap_or(("", name));
        let (kind, own) = (kind.to_lowercase(), self.kind.to_string().to_lowercase());
        let kind = kind.split('.').next().unwrap_or_default().trim_end_matches('s');
        name == self.name && ["", &self.label()[..2], own.trim_end_matches('s')].contains(&kind)
    }
}

impl Args {
    pub fn is_narrowed(&self) -> bool {
        !(self.names.is_empty() && self.table.is_empty() && self.tag.is_empty() && self.selector.is_none())
    }

    pub fn names(&self, selected: &Selected) -> bool {
        self.names.iter().any(|name| selected.is_called(name))
    }

    /// A name, a table, a tag or a label that nothing has is an error.
    pub async fn select(&self, cluster: &Cluster) -> Result<Vec<Selected>, Error> {
        let found = self.list(cluster).await?;
        match self.names.iter().find(|name| !found.iter().any(|it| it.is_called(name))) {
            Some(name) => Err(Error::Usage(format!(
                "found no QualityCheck or TableValidations \"{name}\"{}",
                self.place(cluster)
            ))),
            None if found.is_empty() && self.is_narrowed() => Err(self.nothing(cluster, "check")),
            None => Ok(found),
        }
    }

    pub async fn list(&self, cluster: &Cluster) -> Result<Vec<Selected>, Error> {
        let labelled = self.selector.as_deref();
        let (checks, tables) = futures::try_join!(
            self.all::<QualityCheck>(cluster, labelled),
            self.all::<TableValidations>(cluster, labelled)
        )?;
        let templates = if self.tag.is_empty() { Vec::new() } else { self.all(cluster, None).await? };
        let checks = checks.into_iter().filter(|check| self.tag.is_empty() || self.has_tag(check, &templates));
        let mut found = Vec::from_iter(checks.filter_map(|check| self.chosen(Kind::QualityCheck, check)));
        let tables = tables.into_iter().filter(|_| self.tag.is_empty());
        found.extend(tables.filter_map(|table| self.chosen(Kind::TableValidations, table)));
        found.sort_by(|a, b| (&a.namespace, &a.table).cmp(&(&b.namespace, &b.table)));
        Ok(found)
    }

    pub fn nothing(&self, cluster: &Cluster, what: &str) -> Error {
        Error::Usage(format!("found no {what} that matches{}", self.place(cluster)))
    }

    fn place(&self, cluster: &Cluster) -> String {
        if self.all_namespaces { String::new() } else { format!(" in the namespace {}", cluster.namespace) }
    }

    async fn all<K: Watched>(&self, cluster: &Cluster, labels: Option<&str>) -> Result<Vec<Observed<K>>, Error> {
        let api: Api<Observed<K>> = match self.all_namespaces {
            true => Api::all(cluster.client.clone()),
            false => Api::namespaced(cluster.client.clone(), &cluster.namespace),
        };
        let mut params =
            ListParams { label_selector: labels.map(String::from), limit: Some(500), ..ListParams::default() };
        let mut found = Vec::new();
        loop {
            let page = api
                .list(&params)
                .await
                .map_err(|error| cluster::failure(&format!("list the {}", K::kind(&())), &error))?;
            found.extend(page.items);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(found);
            }
        }
    }

    fn has_tag(&self, check: &Observed<QualityCheck>, templates: &[Observed<QualityCheckTemplate>]) -> bool {
        let Ok(spec) = &check.spec else { return false };
        let template =
            templates.iter().find(|it| it.namespace() == check.namespace() && spec.template() == Some(it.name()));
        spec.tags_with(template.and_then(|it| it.spec.as_ref().ok())).iter().any(|tag| self.tag.contains(tag))
    }

    fn chosen<K: Watched + HasStatus<Status = CheckStatus>>(
        &self,
        kind: Kind,
        object: Observed<K>,
    ) -> Option<Selected> {
        let spec = json!(object.spec.as_ref().ok());
        let selected = Selected {
            kind,
            namespace: object.namespace().into(),
            name: object.name().into(),
            id: object.public_id(),
            table: spec["table"].as_str().unwrap_or_default().into(),
            generation: object.generation(),
            request: object.annotation(RUN_REQUESTED).map(String::from),
            is_inactive: spec["suspend"] == true || spec["state"].as_str().is_some_and(|state| state != "Active"),
            status: object.status,
        };
        let table = selected.table.parse::<TableName>().ok();
        let is_chosen = (self.names.is_empty() || self.names(&selected))
            && (self.table.is_empty()
                || self.table.iter().any(|wanted| table.as_ref().is_some_and(|own| own.may_be(wanted))));
        is_chosen.then_some(selected)
    }
}
