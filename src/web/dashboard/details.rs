//! The page of a table, and the page of a check.

use std::collections::BTreeSet;

use axum::extract::{Path, Query};
use chrono::Utc;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::{Value, json};

use super::layout::{self, Refused, Shown};
use super::visitor::Visitor;
use super::{charts, parts};
use crate::api::{ALERTS_DELIVERED, API_VERSION, RUN_REQUESTED, Silence, Warehouse};
use crate::store::{AnomalyFilter, AnomalyStatus, Window};
use crate::suite::SilenceConfig;
use crate::web::inventory::{Container, Held, Standing};

const CHARTED_RUNS: usize = 40;
const LISTED_RUNS: usize = 10;

#[derive(Deserialize)]
pub struct View {
    /// Of the anomalies.
    page: Option<u32>,
    #[serde(default)]
    closed: bool,
}

pub async fn table(visitor: Visitor, Path(id): Path<i64>, Query(view): Query<View>) -> Shown {
    let container = visitor.caller.container(id).await?;
    let (held, path) = (visitor.caller.held_in(&container).await?, format!("/tables/{id}"));
    let bad_days = visitor.caller.operator().store.bad_days(Some(&container.namespace), Utc::now()).await?;
    let trend: Vec<_> = held.iter().filter_map(|held| bad_days.get(held.uid())).copied().collect();
    let (actions, anomalies) = tokio::try_join!(
        actions(&visitor, &container, &held, &path),
        anomalies(&visitor, &container, &held, &path, view)
    )?;
    let content = html! {
        header.heading {
            div {
                p.quiet { (container.namespace) " / " (container.warehouse) }
                h1 { (container.table) " " @if let Some(worst) = held.first() { (parts::badge(worst.standing().0)) } }
            }
            (actions)
        }
        section.card { h2 { "Checks" } (parts::checks(&held.iter().collect::<Vec<_>>())) }
        section.card { (charts::trend(&trend)) }
        (anomalies)
        section.card {
            h2 { "Alerts, SQL and manifests" }
            @for held in held.iter().take(parts::PAGE_SIZE) {
                h3 { a href={ "/checks/" (held.id()) } { (held.name()) } }
                @let sent: BTreeSet<_> = held.status().results.iter().flat_map(|result| &result.alerts_sent).map(String::as_str).collect();
                @if !sent.is_empty() { p.quiet { "The last run alerted " (Vec::from_iter(sent).join(", ")) } }
                (failing_rows(held, false))
                (source("Manifest", &manifest(held), false))
            }
        }
    };
    Ok(layout::page(&container.table, Some(&visitor), content))
}

pub async fn check(visitor: Visitor, Path(id): Path<i64>, Query(view): Query<View>) -> Shown {
    let (held, path) = (visitor.caller.held(id).await?, format!("/checks/{id}"));
    let (container, alone) = (held.container(), std::slice::from_ref(&held));
    let store = &visitor.caller.operator().store;
    let (runs, statements) =
        tokio::try_join!(store.past_results(held.uid(), Window::first(CHARTED_RUNS)), store.statements(held.uid()))?;
    let (actions, anomalies) = tokio::try_join!(
        actions(&visitor, &container, alone, &path),
        anomalies(&visitor, &container, alone, &path, view)
    )?;
    let ((standing, message), spec, status) = (held.standing(), held.spec(), held.status());
    let content = html! {
        header.heading {
            div {
                p.quiet { (container.namespace) " / " (container.warehouse) " / " a href={ "/tables/" (container.id) } { (container.table) } }
                h1 { (held.name()) " " (parts::badge(standing)) }
                @if let Some(description) = spec["description"].as_str() { p { (description) } }
            }
            (actions)
        }
        section.card {
            p.lead { (message) }
            dl.facts {
                @if let Some(rule) = spec["rule"].as_str() { div { dt { "Rule" } dd { (rule) } } }
                div { dt { "Last run" } dd { (parts::moment(status.last_run.as_ref().map(|run| run.finished_at))) } }
                div { dt { "Next run" } dd { @if status.next_run_at.is_some() { (parts::moment(status.next_run_at)) } @else { "not scheduled" } } }
                @if let Some(owner) = held.owner() { div { dt { "Owner" } dd { (owner) } } }
                @if let Some(alerts) = status.condition(ALERTS_DELIVERED) { div { dt { "Alerts" } dd { (alerts.message) } } }
                @if let Some(url) = spec["runbookUrl"].as_str().filter(|url| url.starts_with("http")) { div { dt { "Runbook" } dd { a href=(url) rel="noreferrer" { (url) } } } }
            }
            @for tag in held.tags(visitor.caller.operator()) { span.tag { (tag) } " " }
        }
        section.card {
            h2 { "History" }
            (charts::history(&runs.items, CHARTED_RUNS))
            table.rows {
                thead { tr { th { "Status" } th { "Run" } th { "Finding" } th { "Alerts sent" } } }
                tbody { @for (run, result) in runs.items.iter().take(LISTED_RUNS).flat_map(|run| run.results.iter().map(move |result| (run, result))).take(100) {
                    tr {
                        td { (parts::badge(Standing::of(result))) }
                        td.quiet { (parts::moment(Some(run.finished_at))) }
                        td.wide { (result.message) @if held.check().is_none() { small { (result.rule) " " (result.subject) } } }
                        td { (result.alerts_sent.join(", ")) }
                    }
                } }
            }
        }
        (anomalies)
        section.card {
            h2 { "SQL and manifest" }
            (failing_rows(&held, true))
            @for (key, sql) in &statements { (source(&format!("SQL of {key}"), sql, false)) }
            (source("Manifest", &manifest(&held), false))
        }
    };
    Ok(layout::page(held.name(), Some(&visitor), content))
}

fn failing_rows(held: &Held, is_open: bool) -> Markup {
    html! {
        @for result in &held.status().results {
            @if let Some(query) = &result.failing_rows_query {
                (source(&format!("Failing rows of {} {}", result.rule, result.subject), query, is_open))
            }
        }
    }
}

fn source(title: &str, text: &str, is_open: bool) -> Markup {
    html! { details open[is_open] { summary { (title) } pre { (text) } } }
}

fn manifest(held: &Held) -> String {
    fn drop_nulls(value: &mut Value) {
        match value {
            Value::Object(fields) => fields.retain(|_, field| {
                drop_nulls(field);
                !field.is_null()
            }),
            Value::Array(items) => items.iter_mut().for_each(drop_nulls),
            _ => {}
        }
    }
    let metadata = json!({"name": held.name(), "namespace": held.namespace(), "labels": held.metadata().labels});
    let mut object = json!({"apiVersion": API_VERSION, "kind": held.kind(), "metadata": metadata, "spec": held.spec()});
    drop_nulls(&mut object);
    serde_saphyr::to_string(&object).unwrap_or_default()
}

/// Only what the visitor may do is offered.
async fn actions(visitor: &Visitor, container: &Container, held: &[Held], path: &str) -> Result<Markup, Refused> {
    let (caller, Container { namespace, warehouse, .. }) = (&visitor.caller, container);
    let (is_author, is_runner, sees_silences) = tokio::try_join!(
        caller.is_author(namespace, warehouse),
        caller.may::<Warehouse>("run", namespace, warehouse),
        caller.may::<Silence>("list", namespace, "")
    )?;
    let (silences, table) = (caller.operator().silences.within(namespace), container.table.parse().ok());
    let silences = silences.iter().filter_map(|silence| SilenceConfig::new(silence.spec.as_ref().ok()?).ok());
    let quiet_until = silences
        .filter(|silence| sees_silences && silence.covers(warehouse, table.as_ref()))
        .map(|silence| silence.until)
        .max();
    let is_waiting = |held: &Held| {
        let request = held.metadata().annotations.as_ref().and_then(|annotations| annotations.get(RUN_REQUESTED));
        request.is_some() && request != held.status().last_handled_run_request.as_ref()
    };
    let silence = html! {
        label { "For" select name="hours" { option value="1" { "1 hour" } option value="8" { "8 hours" } option value="24" { "1 day" } option value="168" { "1 week" } } }
        label { "Reason" input name="reason" required maxlength="1000"; }
        button { "Silence this table" }
    };
    Ok(html! {
        div.actions {
            @if held.iter().any(is_waiting) { span.tag role="status" { "A run is requested. " a href=(path) { "Reload" } } }
            @if let Some(until) = quiet_until.filter(|until| *until > Utc::now()) { span.tag role="status" { "Silenced; ends " (parts::moment(Some(until))) } }
            @if is_author { details.menu { summary { "Silence…" } (visitor.form(&format!("/tables/{}/silence", container.id), silence)) } }
            @if (is_author || is_runner) && held.iter().any(|held| held.standing().0 != Standing::Inactive) { (visitor.form(&format!("{path}/run"), html! { button.primary { "Run now" } })) }
        }
    })
}

async fn anomalies(
    visitor: &Visitor,
    container: &Container,
    held: &[Held],
    path: &str,
    View { page, closed }: View,
) -> Result<Markup, Refused> {
    let statuses = AnomalyStatus::ALL.into_iter().filter(|status| status.is_open() != closed).collect();
    let filter = AnomalyFilter {
        uids: Some(held.iter().map(|held| held.uid().into()).collect()),
        statuses: Some(statuses),
        ..AnomalyFilter::default()
    };
    let found = visitor.caller.anomalies(&filter, parts::window(page)).await?;
    let may_triage = visitor.caller.is_author(&container.namespace, &container.warehouse).await?;
    Ok(html! {
        section.card #anomalies {
            h2 {
                @if closed { "Closed" } @else { "Open" } " anomalies (" (found.total) ") "
                a.aside href={ (path) "?closed=" (!closed) "#anomalies" } { "Show the " @if closed { "open" } @else { "closed" } }
            }
            (parts::anomalies(&found, may_triage, visitor))
            (parts::pager(&format!("{path}?closed={closed}&"), parts::window(page), found.total))
        }
    })
}
