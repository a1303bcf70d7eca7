//! Finds the objects that a change elsewhere concerns, and has them reconciled.

use super::Operator;
use crate::api::Kind;
use crate::store::{ChannelRef, WarehouseRef};
use crate::suite::Checks;

impl Operator {
    pub(super) fn nudge_everything(&self) {
        self.warehouses.nudge_all();
        self.checks.nudge_all();
        self.validations.nudge_all();
        self.channels.nudge_all();
        self.silences.nudge_all();
        self.templates.nudge_all();
        self.mail.notify_one();
        self.deletions.notify_one();
    }

    /// `resource` is such as `QualityCheck/name`.
    pub(super) fn nudge(&self, namespace: &str, resource: &str) {
        match Kind::of_resource(resource) {
            Some((Kind::QualityCheck, name)) => self.checks.nudge(namespace, name),
            Some((Kind::TableValidations, name)) => self.validations.nudge(namespace, name),
            None => {
                if let Some(name) = resource.strip_prefix("Warehouse/") {
                    self.warehouses.nudge(namespace, name);
                }
            }
        }
    }

    pub(super) fn exists(&self, namespace: &str, resource: &str) -> bool {
        match Kind::of_resource(resource) {
            Some((Kind::QualityCheck, name)) => self.checks.get(namespace, name).is_some(),
            Some((Kind::TableValidations, name)) => self.validations.get(namespace, name).is_some(),
            None => {
                resource.strip_prefix("Warehouse/").is_some_and(|name| self.warehouses.get(namespace, name).is_some())
            }
        }
    }

    /// Has every resource that names the channel reconciled.
    pub(super) fn nudge_audience_of(&self, ChannelRef { namespace, name }: &ChannelRef) {
        self.checks.nudge_where(namespace, |it| it.spec.as_ref().is_ok_and(|spec| spec.channels().contains(&name)));
        self.validations
            .nudge_where(namespace, |it| it.spec.as_ref().is_ok_and(|spec| spec.channels().contains(&name)));
        self.warehouses.nudge_where(namespace, |it| {
            it.spec.as_ref().is_ok_and(|spec| spec.alerts.iter().flatten().any(|own| own == name))
        });
    }

    /// Has every resource that may use the Warehouse reconciled.
    pub(super) fn nudge_users_of(&self, at: &WarehouseRef) {
        self.silences.nudge_where(&at.namespace, |_| true);
        self.checks
            .nudge_where(&at.namespace, |check| check.spec.as_ref().map_or(true, |spec| spec.warehouse.0 == at.name));
        self.validations
            .nudge_where(&at.namespace, |table| table.spec.as_ref().map_or(true, |spec| spec.warehouse.0 == at.name));
    }
}
