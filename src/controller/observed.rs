//! An object of one of Assay's kinds, as a watch delivers it.

use std::borrow::Cow;
use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use kube::Resource;
use kube::api::ObjectMeta;
use kube::core::object::{HasSpec, HasStatus};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::agenda::{Key, Lane};
use super::conditions::Refusal;
use super::{Cache, Operator};
use crate::api::{RUN_REQUESTED, public_id};
use crate::rules::TableName;
use crate::suite::Checks;

/// One of Assay's kinds.
pub trait Watched:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + HasSpec<Spec: Clone + Debug + Serialize + DeserializeOwned + Send + Sync>
    + HasStatus<Status: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync>
    + Clone
    + Debug
    + Send
    + Sync
    + 'static
{
    /// The Warehouse and the table of a kind that holds checks.
    fn place(_: &Self::Spec) -> Option<(&str, &str)> {
        None
    }

    fn cache(operator: &Operator) -> &Cache<Self>;

    fn observed_generation(status: &Self::Status) -> i64;

    fn handled_request(_: &Self::Status) -> Option<&str> {
        None
    }
}

macro_rules! watched {
    ($($kind:ident in $cache:ident),+ => $more:tt) => { $(watched!(@one $kind $cache $more);)+ };
    (@one $kind:ident $cache:ident { $($more:item)* }) => {
        impl Watched for crate::api::$kind {
            fn cache(operator: &Operator) -> &Cache<Self> {
                &operator.$cache
            }

            fn observed_generation(status: &Self::Status) -> i64 {
                status.observed_generation
            }

            $($more)*
        }
    };
}

watched!(Warehouse in warehouses, AlertChannel in channels, Silence in silences, QualityCheckTemplate in templates => {});
watched!(QualityCheck in checks, TableValidations in validations => {
    fn place(spec: &Self::Spec) -> Option<(&str, &str)> {
        Some(spec.place())
    }

    fn handled_request(status: &Self::Status) -> Option<&str> {
        status.last_handled_run_request.as_deref()
    }
});

/// An object that is read part by part, so that an unreadable spec stops no watch and still has its status.
#[derive(Clone, Debug)]
pub struct Observed<K: Watched> {
    pub metadata: ObjectMeta,
    pub spec: Result<K::Spec, String>,
    pub status: K::Status,
    /// Kept, since pages ask it of every check.
    pub container_id: i64,
}

/// The public id of a table, which is the same with and without a default schema.
pub fn container_id(namespace: &str, warehouse: &str, table: &str) -> i64 {
    let plain = table.parse::<TableName>().map(|name| name.with_default_schema(None).to_string());
    public_id([namespace, warehouse, plain.as_deref().unwrap_or(table)])
}

impl<K: Watched> Observed<K> {
    pub fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    /// Such as `QualityCheck/name`.
    pub fn resource(&self) -> String {
        format!("{}/{}", K::kind(&()), self.name())
    }

    pub fn public_id(&self) -> i64 {
        public_id([&K::kind(&()), self.namespace(), self.name()])
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    pub fn readable_spec(&self) -> Result<&K::Spec, Refusal> {
        self.spec.as_ref().map_err(|cause| Refusal::InvalidSpec(cause.clone()))
    }

    pub(super) fn key(&self) -> Key {
        (self.namespace().into(), self.name().into())
    }

    pub(super) fn table(&self) -> Option<&str> {
        K::place(self.spec.as_ref().ok()?).map(|(_, table)| table)
    }

    pub(super) fn lane(&self) -> Lane {
        match self.annotation(RUN_REQUESTED) {
            Some(request) if Some(request) != K::handled_request(&self.status) => Lane::Requested,
            _ if K::observed_generation(&self.status) != self.generation() => Lane::Edited,
            _ => Lane::Routine,
        }
    }

    pub fn generation(&self) -> i64 {
        self.metadata.generation.unwrap_or_default()
    }
}

impl<'de, K: Watched> Deserialize<'de> for Observed<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Parts {
            metadata: ObjectMeta,
            #[serde(default)]
            spec: Value,
            #[serde(default)]
            status: Value,
        }
        let Parts { mut metadata, spec, status } = Parts::deserialize(deserializer)?;
        // These are most of an object's size.
        metadata.managed_fields = None;
        metadata
            .annotations
            .iter_mut()
            .for_each(|annotations| annotations.retain(|key, _| key.starts_with(crate::api::GROUP)));
        let spec = serde_json::from_value(spec).map_err(|cause| format!("this operator cannot read the spec: {cause}"));
        let (warehouse, table) = spec.as_ref().ok().and_then(K::place).unwrap_or_default();
        let container_id = container_id(metadata.namespace.as_deref().unwrap_or_default(), warehouse, table);
        Ok(Self { metadata, spec, status: serde_json::from_value(status).unwrap_or_default(), container_id })
    }
}

impl<K: Watched> Resource for Observed<K> {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        K::kind(&())
    }

    fn group(_: &()) -> Cow<'_, str> {
        K::group(&())
    }

    fn version(_: &()) -> Cow<'_, str> {
        K::version(&())
    }

    fn plural(_: &()) -> Cow<'_, str> {
        K::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
