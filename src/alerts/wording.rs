//! What every channel says, as plain text. Each channel keeps it from being read as markup.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chrono::SecondsFormat;
use url::Url;

use crate::api::{Kind, Severity};
use crate::rules::counted;
use crate::store::{Alert, AlertState, Message};

const MAX_FACT_CHARACTERS: usize = 500;
/// A longer query is left to the status, since a part of one is no use.
const MAX_QUERY_CHARACTERS: usize = 1500;

/// One line of at most `limit` characters.
pub fn clip(text: &str, limit: usize) -> String {
    let mut characters = text.chars().map(|character| if character.is_control() { ' ' } else { character });
    let start: String = characters.by_ref().take(limit - 1).collect();
    match (characters.next(), characters.next()) {
        (Some(_), Some(_)) => start + "…",
        (last, _) => start.chars().chain(last).collect(),
    }
}

fn standing(alert: &Alert) -> &'static str {
    match (alert.state, alert.severity) {
        (AlertState::Failed, Severity::Error) => "Failed",
        (AlertState::Failed, Severity::Warn) => "Warning",
        (AlertState::Error, _) => "Error",
        (AlertState::Resolved, _) => "Resolved",
        (AlertState::Withdrawn, _) => "Withdrawn",
        (AlertState::Test, _) => "Test",
    }
}

/// Such as `Failed: TableValidations/orders freshness ordered_at on public.orders`.
pub fn headline(alert: &Alert) -> String {
    let is_one_of_many = matches!(Kind::of_resource(&alert.resource), Some((Kind::TableValidations, _)))
        && alert.topic.starts_with(char::is_lowercase);
    let check = if is_one_of_many { format!(" {}", alert.topic) } else { String::new() };
    let table = alert.table.as_ref().map(|table| format!(" on {table}")).unwrap_or_default();
    clip(&format!("{}: {}{check}{table}", standing(alert), alert.resource), MAX_FACT_CHARACTERS)
}

pub fn title(message: &Message) -> String {
    let alike = message.alerts.chunk_by(|a, b| standing(a) == standing(b));
    let news = match &message.alerts[..] {
        [only] => headline(only),
        all => {
            let tally: Vec<_> = alike.map(|alike| format!("{} {}", alike.len(), standing(&alike[0]))).collect();
            format!("{}: {}", counted(all.len(), "alert"), tally.join(", "))
        }
    };
    clip(&format!("[{}] {news}", message.namespace), 150)
}

/// What was seen and what was expected, and what else helps, a line each.
pub fn facts(alert: &Alert) -> Vec<String> {
    let since = (alert.state != AlertState::Test).then(|| alert.since.to_rfc3339_opts(SecondsFormat::Secs, true));
    let facts = [
        ("Found", Some(&alert.message)),
        ("Expected", alert.about.description.as_ref()),
        ("Code", alert.code.as_ref()),
        ("Warehouse", Some(&alert.warehouse)),
        (if alert.state.is_problem() { "Since" } else { "Began" }, since.as_ref()),
        ("Owner", alert.about.owner.as_ref()),
    ];
    let line = |(label, text): (&str, Option<&String>)| {
        text.filter(|text| !text.is_empty()).map(|text| format!("{label}: {}", clip(text, MAX_FACT_CHARACTERS)))
    };
    facts.into_iter().filter_map(line).collect()
}

/// Each with its label. Parsing escapes whatever could end a link.
pub fn links(alert: &Alert) -> Vec<(&'static str, String)> {
    let link = |(label, url): (_, &Option<String>)| {
        Some((label, Url::parse(url.as_ref()?).ok()?.as_str().replace('|', "%7C")))
    };
    let links = [("Runbook", &alert.about.runbook_url), ("Details", &alert.url)].into_iter().filter_map(link);
    links.filter(|(_, url)| url.len() <= 2048).collect()
}

pub fn query(alert: &Alert) -> Option<String> {
    alert.failing_rows_query.as_ref().map(|query| match query.chars().count() {
        ..=MAX_QUERY_CHARACTERS => format!("Failing rows: {query}"),
        _ => format!("Failing rows: the query is in the status of {}", alert.resource),
    })
}

/// What stands for the alerts that do not fit.
fn remainder(alerts: &[Alert], namespace: &str) -> Option<String> {
    const SHOWN: usize = 10;
    let mut tables: BTreeMap<&str, usize> = BTreeMap::new();
    alerts.iter().for_each(|alert| *tables.entry(alert.table.as_ref().unwrap_or(&alert.resource)).or_default() += 1);
    let mut tables: Vec<_> = tables.into_iter().collect();
    tables.sort_by_key(|(_, count)| Reverse(*count));
    let listed: Vec<_> =
        tables.iter().take(SHOWN).map(|(table, count)| format!("{} ({count})", clip(table, 40))).collect();
    let (listed, others) = (listed.join(", "), if tables.len() > SHOWN { " and others" } else { "" });
    let count = alerts.len();
    (count > 0)
        .then(|| format!("And {count} more, on {listed}{others}. See all: kubectl get assay -n {namespace} -o wide"))
}

/// The longest rendering, of the first alerts and a line for the rest, that is within `max_bytes` and `max_alerts`.
pub fn fit(
    message: &Message,
    max_bytes: usize,
    max_alerts: usize,
    render: impl Fn(&[Alert], Option<String>) -> String,
) -> String {
    let with = |count: usize| render(&message.alerts[..count], remainder(&message.alerts[count..], &message.namespace));
    let counts: Vec<_> = (1..=message.alerts.len().min(max_alerts)).collect();
    with(counts.partition_point(|count| with(*count).len() <= max_bytes))
}
