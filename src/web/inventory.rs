//! The checks and tables that a caller may see, from the operator's caches.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use axum::http::StatusCode;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::caller::Caller;
use super::problem::{Answer, Problem};
use crate::api::{CheckStatus, Kind, QualityCheck, QualityCheckSpec, Severity, TableValidations};
use crate::controller::{Observed, Operator, container_id};
use crate::store::Identity;
use crate::suite::Checks;

/// A resource that holds checks.
#[derive(Clone)]
pub enum Held {
    Check(Arc<Observed<QualityCheck>>),
    Table(Arc<Observed<TableValidations>>),
}

macro_rules! either {
    ($held:expr, $it:ident => $value:expr) => {
        match $held {
            Held::Check($it) => $value,
            Held::Table($it) => $value,
        }
    };
}

/// How a resource stands, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Failing,
    Error,
    Overdue,
    Warning,
    Pending,
    Passing,
    Inactive,
}

#[derive(Clone, Serialize)]
pub struct Container {
    pub id: i64,
    pub namespace: String,
    pub warehouse: String,
    pub table: String,
}

impl Container {
    pub fn new(namespace: &str, warehouse: &str, table: &str) -> Self {
        Self {
            id: container_id(namespace, warehouse, table),
            namespace: namespace.into(),
            warehouse: warehouse.into(),
            table: table.into(),
        }
    }
}

/// What lists can be narrowed by. An empty text means any.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub namespace: String,
    pub warehouse: String,
    pub tag: String,
    pub owner: String,
    pub severity: String,
}

impl Held {
    pub fn kind(&self) -> Kind {
        if let Self::Check(_) = self { Kind::QualityCheck } else { Kind::TableValidations }
    }

    pub fn id(&self) -> i64 {
        either!(self, it => it.public_id())
    }

    pub fn uid(&self) -> &str {
        either!(self, it => it.uid())
    }

    pub fn namespace(&self) -> &str {
        either!(self, it => it.namespace())
    }

    pub fn name(&self) -> &str {
        either!(self, it => it.name())
    }

    pub fn metadata(&self) -> &ObjectMeta {
        either!(self, it => &it.metadata)
    }

    pub fn status(&self) -> &CheckStatus {
        either!(self, it => &it.status)
    }

    pub fn spec(&self) -> Value {
        either!(self, it => json!(it.spec.as_ref().ok()))
    }

    /// The Warehouse and the table.
    pub fn place(&self) -> (&str, &str) {
        either!(self, it => it.spec.as_ref().map_or(("", ""), Checks::place))
    }

    pub fn container_id(&self) -> i64 {
        either!(self, it => it.container_id)
    }

    pub fn container(&self) -> Container {
        Container::new(self.namespace(), self.place().0, self.place().1)
    }

    pub fn owner(&self) -> Option<&str> {
        either!(self, it => it.spec.as_ref().ok()?.owner.as_deref())
    }

    pub fn check(&self) -> Option<&QualityCheckSpec> {
        if let Self::Check(it) = self { it.spec.as_ref().ok() } else { None }
    }

    pub fn tags(&self, operator: &Operator) -> Vec<String> {
        let Some(spec) = self.check() else { return Vec::new() };
        let template = spec.template().and_then(|name| operator.templates.get(self.namespace(), name));
        spec.tags_with(template.as_ref().and_then(|it| it.spec.as_ref().ok())).into()
    }

    /// With the words that say why.
    pub fn standing(&self) -> (Standing, &str) {
        let generation = either!(self, it => it.generation());
        let (reason, message) = self.status().verdict(generation, chrono::Utc::now());
        let standing = match reason {
            "Failed" => Standing::Failing,
            "Error" => Standing::Error,
            "Overdue" => Standing::Overdue,
            "Warning" => Standing::Warning,
            "Passed" | "NoRows" => Standing::Passing,
            "Inactive" => Standing::Inactive,
            _ => Standing::Pending,
        };
        match self.status().refusal(generation).filter(|_| standing > Standing::Overdue) {
            Some((_, why)) => (Standing::Error, why),
            None => (standing, message),
        }
    }

    pub fn passes(&self, Filter { namespace, warehouse, tag, owner, severity }: &Filter, operator: &Operator) -> bool {
        let is = |wanted: &str, found: &str| wanted.is_empty() || wanted == found;
        let has_severity = || {
            let wanted = if severity == "warn" { Severity::Warn } else { Severity::Error };
            match &self.status().results[..] {
                [] => self.check().and_then(|spec| spec.severity).unwrap_or_default() == wanted,
                results => results.iter().any(|result| result.severity == wanted),
            }
        };
        is(namespace, self.namespace())
            && is(warehouse, self.place().0)
            && is(owner, self.owner().unwrap_or_default())
            && (tag.is_empty() || self.tags(operator).contains(tag))
            && (severity.is_empty() || has_severity())
    }

    pub fn of(identity: &Identity, operator: &Operator) -> Option<Self> {
        let named = match identity.kind {
            Kind::QualityCheck => operator.checks.get(&identity.namespace, &identity.name).map(Self::Check),
            Kind::TableValidations => operator.validations.get(&identity.namespace, &identity.name).map(Self::Table),
        };
        named.filter(|held| held.uid() == identity.uid)
    }
}

impl Caller {
    pub async fn all_held(&self) -> Answer<Vec<Held>> {
        let (checks, tables) =
            tokio::try_join!(self.list(&self.operator().checks), self.list(&self.operator().validations))?;
        Ok(tables.into_iter().map(Held::Table).chain(checks.into_iter().map(Held::Check)).collect())
    }

    pub async fn held(&self, id: i64) -> Answer<Held> {
        match self.find(&self.operator().validations, id).await {
            Err(Problem(StatusCode::NOT_FOUND, _)) => self.find(&self.operator().checks, id).await.map(Held::Check),
            found => found.map(Held::Table),
        }
    }

    /// The tables that have checks or were registered, in order.
    pub async fn containers(&self) -> Answer<Vec<Container>> {
        let registered = self.operator().store.containers().await?;
        let granted =
            self.listable::<QualityCheck>(registered.iter().map(|(namespace, ..)| namespace.clone()).collect()).await?;
        let (held, mut known) = (self.all_held().await?, HashMap::new());
        let registered = registered
            .iter()
            .filter(|(namespace, ..)| granted.as_ref().is_none_or(|granted| granted.contains(namespace)));
        for it in &held {
            known.entry(it.container_id()).or_insert_with(|| it.container());
        }
        for (namespace, warehouse, table) in registered {
            let container = Container::new(namespace, warehouse, table);
            known.entry(container.id).or_insert(container);
        }
        let mut containers: Vec<_> = known.into_values().collect();
        containers.sort_by(|a, b| (&a.namespace, &a.warehouse, &a.table).cmp(&(&b.namespace, &b.warehouse, &b.table)));
        Ok(containers)
    }

    pub async fn container(&self, id: i64) -> Answer<Container> {
        let operator = self.operator();
        let held = operator
            .validations
            .all()
            .into_iter()
            .map(Held::Table)
            .chain(operator.checks.all().into_iter().map(Held::Check));
        let used = held.filter(|it| it.container_id() == id).map(|it| it.container());
        let used = used.min_by(|a, b| a.table.cmp(&b.table));
        let registered = operator
            .store
            .containers()
            .await?
            .into_iter()
            .map(|(namespace, warehouse, table)| Container::new(&namespace, &warehouse, &table));
        let container = used
            .or(registered.into_iter().find(|container| container.id == id))
            .ok_or_else(|| Problem::missing("container"))?;
        self.must::<QualityCheck>("list", &container.namespace, "").await.map(|()| container)
    }

    pub async fn held_in(&self, container: &Container) -> Answer<Vec<Held>> {
        let (operator, namespace) = (self.operator(), &container.namespace);
        let mut held: Vec<_> = operator.checks.within(namespace).into_iter().map(Held::Check).collect();
        if self.may::<TableValidations>("list", namespace, "").await? {
            held.extend(operator.validations.within(namespace).into_iter().map(Held::Table));
        }
        held.retain(|it| it.container_id() == container.id);
        // Once for each, since a standing depends on the clock.
        held.sort_by_cached_key(|it| (it.standing().0, it.name().to_owned()));
        Ok(held)
    }

    /// For each kind, the namespaces in which the caller may list it, or `None` for all.
    pub async fn places(&self) -> Answer<[(Kind, Option<BTreeSet<String>>); 2]> {
        let namespaces: BTreeSet<_> =
            self.operator().warehouses.all().iter().map(|warehouse| warehouse.namespace().to_owned()).collect();
        let (checks, tables) = tokio::try_join!(
            self.listable::<QualityCheck>(namespaces.clone()),
            self.listable::<TableValidations>(namespaces)
        )?;
        Ok([(Kind::QualityCheck, checks), (Kind::TableValidations, tables)])
    }
}
