//! What is wrong now, and the list of tables.

use std::collections::{BTreeSet, HashMap};

use axum::extract::Query;
use chrono::Utc;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{self, Shown};
use super::visitor::Visitor;
use super::{charts, parts};
use crate::rules::counted;
use crate::web::inventory::{Filter, Held, Standing};

const TILES: [Standing; 5] =
    [Standing::Failing, Standing::Error, Standing::Overdue, Standing::Warning, Standing::Passing];

#[derive(Deserialize)]
pub struct View {
    show: Option<Standing>,
    page: Option<u32>,
}

fn choices(filter: &Filter) -> [(&'static str, &'static str, &str); 5] {
    [
        ("namespace", "Namespace", &filter.namespace),
        ("warehouse", "Warehouse", &filter.warehouse),
        ("tag", "Tag", &filter.tag),
        ("owner", "Owner", &filter.owner),
        ("severity", "Severity", &filter.severity),
    ]
}

/// It ends where a parameter can follow.
fn address(path: &str, filter: &Filter) -> String {
    let chosen = choices(filter).into_iter().filter(|(_, _, value)| !value.is_empty());
    chosen.fold(format!("{path}?"), |address, (name, _, value)| {
        format!("{address}{name}={}&", String::from_iter(url::form_urlencoded::byte_serialize(value.as_bytes())))
    })
}

/// The resources that pass the filter, and the form that sets it.
async fn narrowed(visitor: &Visitor, filter: &Filter, path: &str) -> Result<(Vec<Held>, Markup), layout::Refused> {
    let (mut all, operator) = (visitor.caller.all_held().await?, visitor.caller.operator());
    let tags: BTreeSet<_> = all.iter().flat_map(|held| held.tags(operator)).collect();
    let options: [BTreeSet<&str>; 5] = [
        all.iter().map(Held::namespace).collect(),
        all.iter().map(|held| held.place().0).collect(),
        tags.iter().map(String::as_str).collect(),
        all.iter().filter_map(Held::owner).collect(),
        ["error", "warn"].into(),
    ];
    let form = html! {
        form.filters action=(path) {
            @for ((name, label, chosen), options) in choices(filter).into_iter().zip(options) {
                label { (label) select name=(name) {
                    option value="" { "All" }
                    @if !chosen.is_empty() { option value=(chosen) selected { (chosen) } }
                    @for option in options.into_iter().filter(|option| !["", chosen].contains(option)) { option value=(option) { (option) } }
                } }
            }
            button { "Apply" }
        }
    };
    all.retain(|held| held.passes(filter, operator));
    Ok((all, form))
}

pub async fn page(visitor: Visitor, Query(filter): Query<Filter>, Query(View { show, page }): Query<View>) -> Shown {
    let (narrowed, bad_days) = tokio::join!(
        narrowed(&visitor, &filter, "/"),
        visitor.caller.operator().store.bad_days(Some(&*filter.namespace).filter(|name| !name.is_empty()), Utc::now())
    );
    let ((all, form), bad_days) = (narrowed?, bad_days?);
    let trend: Vec<_> = all.iter().filter_map(|held| bad_days.get(held.uid())).copied().collect();
    let standings: Vec<_> = all.iter().map(|held| (held.standing().0, held)).collect();
    let count = |wanted| standings.iter().filter(|(standing, _)| *standing == wanted).count();

    let mut listed: Vec<_> = standings
        .iter()
        .filter(|(standing, _)| show.map_or(*standing <= Standing::Warning, |show| show == *standing))
        .collect();
    listed.sort_by_key(|(standing, _)| *standing);
    let (here, window) = (address("/", &filter), parts::window(page));
    let listed = window.of(listed).map(|(_, held)| *held);
    let content = html! {
        header.heading { div { h1 { "Data quality" } p.quiet { (counted(all.len(), "check")) } } (form) }
        nav.tiles aria-label="Checks by status" {
            @for standing in TILES {
                a.tile.(standing.class()).zero[count(standing) == 0] href={ (here) "show=" (standing.class()) } aria-current=[(show == Some(standing)).then_some("true")] {
                    (parts::badge(standing)) strong { (count(standing)) }
                }
            }
        }
        section.card { (charts::trend(&trend)) }
        section.card {
            h2 { (show.map_or("Needs attention", |standing| standing.marks().0)) }
            @if all.is_empty() {
                p.quiet { "No check matches that your roles let you see. Apply a QualityCheck, or ask for the role assay-reporter." }
            } @else if listed.items.is_empty() {
                p.quiet { "Nothing here." }
            } @else {
                (parts::checks(&listed.items))
            }
            (parts::pager(&show.map_or(here.clone(), |standing| format!("{here}show={}&", standing.class())), window, listed.total))
        }
    };
    Ok(layout::page("Overview", Some(&visitor), content))
}

pub async fn tables(visitor: Visitor, Query(filter): Query<Filter>, Query(View { page, .. }): Query<View>) -> Shown {
    let (all, form) = narrowed(&visitor, &filter, "/tables").await?;
    let mut tables: HashMap<_, (Standing, &Held, usize, usize)> = HashMap::new();
    for held in &all {
        let standing = held.standing().0;
        let (worst, _, checks, troubled) = tables.entry(held.container_id()).or_insert((standing, held, 0, 0));
        (*worst, *checks, *troubled) =
            (standing.min(*worst), *checks + 1, *troubled + usize::from(standing <= Standing::Warning));
    }
    let (mut tables, window): (Vec<_>, _) = (tables.into_values().collect(), parts::window(page));
    tables.sort_by_key(|&(worst, held, ..)| (worst, held.namespace(), held.place()));
    let tables = window.of(tables);
    let content = html! {
        header.heading { div { h1 { "Tables" } p.quiet { (counted(tables.total, "table")) } } (form) }
        section.card {
            table.rows {
                thead { tr { th { "Status" } th { "Table" } th { "Warehouse" } th { "Checks" } } }
                tbody { @for (worst, held, checks, troubled) in &tables.items {
                    tr {
                        td { (parts::badge(*worst)) }
                        td { a.name href={ "/tables/" (held.container_id()) } { (held.place().1) } }
                        td { (held.namespace()) " / " (held.place().0) }
                        td.wide { (counted(checks, "check")) @if *troubled > 0 { ", " (troubled) " in need of attention" } }
                    }
                } }
            }
            (parts::pager(&address("/tables", &filter), window, tables.total))
        }
    };
    Ok(layout::page("Tables", Some(&visitor), content))
}
