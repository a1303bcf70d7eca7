//! dbt's `schema.yml`: its tables, the settings of their tests, and the freshness of sources.

mod generic;

use std::collections::HashMap;

use self::generic::Test;
use super::checks::{Allowance, Scope, labelled, seconds_in};
use super::threshold::{Threshold, number};
use super::{Carried, Importer, among, only, text, unknown};
use crate::draft::Draft;
use crate::formats::yaml::Node;

const MODELS: [&str; 3] = ["models", "seeds", "snapshots"];
/// They may stand under `config`, or among the arguments.
const SETTINGS: &str = "where, severity, error_if, warn_if, enabled, tags, meta, store_failures, store_failures_as, schema, database, alias";

/// The table behind each `ref` and `source`, by its arguments.
#[derive(Default)]
pub struct Relations(HashMap<Vec<String>, String>);

pub fn is_its(root: &Node) -> bool {
    MODELS.iter().chain(&["sources", "unit_tests"]).any(|key| root.get(key).is_list())
}

/// Each table's arguments for `ref` or `source`, its name, its entry, and its source's entry.
fn tables(root: &Node) -> Vec<(Vec<String>, String, &Node, Option<&Node>)> {
    let (mut tables, name) =
        (Vec::new(), |node: &Node, keys: &[&str]| node.any(keys).as_str().unwrap_or_default().to_owned());
    for model in MODELS.iter().flat_map(|key| &root.get(key).children) {
        let own = name(model, &["name"]);
        tables.push((
            vec![own.clone()],
            model.get("config").get("alias").as_str().map_or(own, String::from),
            model,
            None,
        ));
    }
    for source in &root.get("sources").children {
        for table in &source.get("tables").children {
            let database = source
                .get("database")
                .as_str()
                .filter(|it| !it.contains("{{"))
                .map(|it| format!("{it}."))
                .unwrap_or_default();
            let full =
                format!("{database}{}.{}", name(source, &["schema", "name"]), name(table, &["identifier", "name"]));
            tables.push((vec![name(source, &["name"]), name(table, &["name"])], full, table, Some(source)));
        }
    }
    tables
}

impl Relations {
    pub fn learn(&mut self, root: &Node) {
        self.0.extend(tables(root).into_iter().map(|(arguments, table, ..)| (arguments, table)));
    }

    /// From such as `ref('orders')`.
    fn table(&self, call: &str) -> Carried<String> {
        let (function, rest) = call.trim_matches(['{', '}', ' ']).split_once('(').unwrap_or_default();
        let arguments = Vec::from_iter(
            rest.trim_end_matches(')').split(',').map(|it| it.trim().trim_matches(['"', '\'']).to_owned()),
        );
        match (function, &arguments[..], self.0.get(&arguments)) {
            ("ref", [_], Some(table)) | ("source", [_, _], Some(table)) => Ok(table.clone()),
            ("ref", [model], None) => Ok(model.clone()),
            _ => Err(format!("{call} is in none of the files")),
        }
    }
}

pub fn read(root: &Node, importer: &mut Importer) {
    for (_, table, entry, source) in tables(root) {
        let config =
            Node::merged([Some(entry), source].into_iter().flatten().flat_map(|it| &it.get("config").children));
        let scope = match ["enabled", "schema", "database"]
            .into_iter()
            .find(|key| config.has(key) && config.get(key).as_bool() != Some(true))
        {
            Some("enabled") => Err("its table is not always enabled".to_owned()),
            Some(key) => Err(format!("only dbt knows where config.{key} puts the table; import it as a source")),
            None => Ok(Scope::of(&table)),
        };
        let name_of = |column: &Node| {
            let name = column.get("name").as_str()?;
            Some(if column.get("quote").as_bool() == Some(true) { format!("\"{name}\"") } else { name.into() })
        };
        let columns = entry.get("columns").children.iter().map(|column| (column, name_of(column)));
        for (owner, column) in [(entry, None)].into_iter().chain(columns) {
            let place = format!("{table}{}", column.as_ref().map(|name| format!(".{name}")).unwrap_or_default());
            for item in ["tests", "data_tests"].map(|key| importer.items(owner.get(key))).concat() {
                let head = if item.has("test_name") { item } else { item.children.first().unwrap_or(item) };
                let kind = item.as_str().or(item.get("test_name").as_str()).unwrap_or(&head.key);
                let described = format!("{kind} on {place}");
                let carried = scope
                    .clone()
                    .and_then(|scope| test(kind, head, column.as_deref(), &scope, &importer.relations, &described));
                importer.add(item, head.get("name").as_str().unwrap_or(&described), carried);
            }
            for item in &owner.get("constraints").children {
                importer.add(
                    item,
                    &format!("a constraint on {place}"),
                    Err("`assay init` reads constraints from the catalog".into()),
                );
            }
        }
        if let Some(carried) = source.and_then(|source| freshness(source, entry, &table).transpose()) {
            importer.add(entry, &format!("freshness of {table}"), scope.and(carried));
        }
        if entry.has("versions") {
            importer.add(entry.get("versions"), &table, unknown("the versions of a model"));
        }
    }
    for item in &root.get("unit_tests").children {
        importer.add(item, item.get("name").as_str().unwrap_or_default(), unknown("unit tests"));
    }
}

/// `dbt_project.yml` holds no tests, but may change those of the other files.
pub fn read_project(root: &Node, importer: &mut Importer) {
    for settings in ["tests", "data_tests"].map(|key| root.get(key)).into_iter().filter(|it| !it.is_null()) {
        importer.add(
            settings,
            &settings.key,
            Err("the project's settings, such as +severity, were not applied to its tests".into()),
        );
    }
}

fn test(
    kind: &str,
    head: &Node,
    column: Option<&str>,
    scope: &Scope,
    relations: &Relations,
    described: &str,
) -> Carried {
    let own = head.children.iter().filter(|child| !among("name, description, test_name, config, arguments", child));
    let (settings, arguments): (Vec<_>, Vec<_>) = own.partition(|child| among(SETTINGS, child));
    let settings = Node::merged(head.get("config").children.iter().chain(settings));
    let arguments = Node::merged(head.get("arguments").children.iter().chain(arguments));
    only(&settings, &[SETTINGS])?;

    let severity = settings.get("severity").as_str().map_or("error".into(), str::to_lowercase);
    if !["error", "warn"].contains(&&*severity) || settings.get("enabled").as_str().is_some() {
        return Err("its severity or whether it is enabled has no value here".into());
    }
    let scope = scope.filtered(settings.get("where").as_str());
    let test = Test { column: arguments.get("column_name").as_str().or(column), arguments: &arguments, relations };
    let [error, warning] =
        ["error_if", "warn_if"].map(|key| settings.get(key).as_str().map_or("!=0".into(), |it| it.replace(' ', "")));
    let is_error = severity == "error";
    let levels = [is_error.then_some((&error, false)), (!is_error || warning != error).then_some((&warning, true))];
    let mut drafts = Vec::new();
    for (alarm, only_warns) in levels.into_iter().flatten() {
        let checks = test.drafts(kind, &scope, &Allowance::Rows(Threshold::read(alarm)?.negated()))?;
        drafts.extend(labelled(
            checks,
            head.get("name").as_str(),
            head.get("description").as_str().unwrap_or(described),
            only_warns,
        ));
    }
    let state = (settings.get("enabled").as_bool() == Some(false)).then_some("Draft");
    let tags = Vec::from_iter(super::texts(settings.get("tags")).into_iter().flatten());
    Ok(drafts.into_iter().map(|draft| draft.with("state", state).with("tags", tags.clone())).collect())
}

/// Each key is taken from the nearest place that has it, and a null turns off what is further away.
fn freshness(source: &Node, entry: &Node, table: &str) -> Carried<Option<Vec<Draft>>> {
    let places = [entry.get("config"), entry, source.get("config"), source];
    let blocks = places.iter().filter(|place| place.has("freshness")).map(|place| place.get("freshness"));
    let settings = Node::merged(blocks.take_while(|block| !block.is_null()).flat_map(|block| &block.children));
    let places = Node::merged(places.iter().flat_map(|place| &place.children));
    let mut drafts = Vec::new();
    for (key, only_warns) in
        [("error_after", false), ("warn_after", true)].into_iter().filter(|(key, _)| !settings.get(key).is_null())
    {
        let column = text(&places, "loaded_at_field").ok().filter(|column| !column.contains(['(', ':', ' ']));
        let column = column.ok_or("Assay needs a column as loaded_at_field")?;
        let age = number(&settings.get(key).get("count").json())? * seconds_in(text(settings.get(key), "period")?)?;
        let check = Scope::of(table).filtered(settings.get("filter").as_str()).freshness(column, &age);
        drafts.extend(labelled(vec![check], None, &format!("The source {table} is fresh."), only_warns));
    }
    Ok(Some(drafts).filter(|drafts| !drafts.is_empty()))
}
