//! Turns other tools' checks into drafts that give the same verdicts, and names each that it cannot. Pure.

mod checks;
mod contract;
mod dbt;
mod expectations;
mod payloads;
mod row_test;
mod soda;
mod sql;
mod threshold;

use std::collections::BTreeMap;

use crate::api::Kind;
use crate::draft::{self, Draft};
use crate::formats::yaml::Node;
use crate::rules::Pattern;

/// Why a check cannot be carried over.
type Carried<T = Vec<Draft>> = Result<T, String>;

#[derive(Default)]
pub struct Importer {
    /// For formats that name no table. The key is a container's id, or empty for any.
    tables: BTreeMap<String, String>,
    file: String,
    /// Each of the originals: where it stands, what it is called, and what became of it.
    found: Vec<(String, String, Carried)>,
    /// dbt's tests may refer to the tables of any file.
    relations: dbt::Relations,
}

pub struct Imported {
    pub drafts: Vec<Draft>,
    pub carried: usize,
    /// As compilers write them: `file:line: name: cause`.
    pub left_out: Vec<String>,
}

impl Importer {
    pub fn new(tables: BTreeMap<String, String>) -> Self {
        Self { tables, ..Self::default() }
    }

    /// `documents` pairs each with the name of its file.
    pub fn run(mut self, documents: &[(String, Node)]) -> Imported {
        documents.iter().for_each(|(_, root)| self.relations.learn(root));
        for (file, root) in documents {
            self.file.clone_from(file);
            match () {
                () if root.get("kind").as_str() == Some("DataContract") => contract::read(root, &mut self),
                () if root.has("expectations") => expectations::read(root, &mut self),
                () if root.get("dataset").as_str().is_some() => soda::contract::read(root, &mut self),
                () if soda::language::is_its(root) => soda::language::read(root, &mut self),
                () if dbt::is_its(root) => dbt::read(root, &mut self),
                () if root.has("config-version") || root.has("profile") => dbt::read_project(root, &mut self),
                () if payloads::is_its(root) => payloads::read(root, &mut self),
                () => self.add(root, "the file", Err("it holds no checks in a format that Assay knows".into())),
            }
        }
        self.finish()
    }

    fn add(&mut self, node: &Node, name: &str, carried: Carried) {
        self.found.push((format!("{}:{}", self.file, node.at.0), name.into(), carried));
    }

    /// The checks of a list. Anything else in its place is named, and so is a check whose settings slipped beside it.
    fn items<'a>(&mut self, list: &'a Node) -> Vec<&'a Node> {
        if !list.is_list() && !list.is_null() {
            self.add(list, &list.key, Err("its checks must be a list, each behind a dash".into()));
            return Vec::new();
        }
        let (sound, slipped): (Vec<_>, Vec<_>) =
            list.children.iter().partition(|it| it.children.len() <= 1 || it.has("test_name"));
        for item in slipped {
            self.add(item, &item.children[0].key, Err("its settings are not indented under it".into()));
        }
        sound
    }

    fn table_of(&self, container: &str) -> Carried<String> {
        let hint = if container.is_empty() { "NAME".into() } else { format!("{container}=NAME") };
        self.tables
            .get(container)
            .or(self.tables.get(""))
            .cloned()
            .ok_or(format!("it names no table; give --table {hint}"))
    }

    /// An original is carried over whole or not at all. A table's keys are judged together with those before them.
    fn finish(self) -> Imported {
        let all = self.found.iter().flat_map(|(.., carried)| carried.iter().flatten());
        let mut refusals =
            draft::refusals(&Vec::from_iter(all.filter(|draft| draft.kind == Kind::QualityCheck))).into_iter();
        let (mut imported, mut tables) =
            (Imported { drafts: Vec::new(), carried: 0, left_out: Vec::new() }, BTreeMap::<String, Draft>::new());
        for (place, name, carried) in &self.found {
            let admitted = carried.clone().and_then(|drafts| {
                let (mut checks, keys): (Vec<_>, Vec<_>) =
                    drafts.into_iter().partition(|draft| draft.kind == Kind::QualityCheck);
                if let Some(refusal) = refusals.by_ref().take(checks.len()).flatten().last() {
                    return Err(refusal.to_string());
                }
                checks.iter().try_for_each(verify)?;
                for keys in keys {
                    let mut whole = tables.get(&keys.table).cloned().unwrap_or_else(|| Draft::validations(&keys.table));
                    if whole.spec.get("primaryKey").zip(keys.spec.get("primaryKey")).is_some_and(|(a, b)| a != b) {
                        return Err("the table has another primary key already".into());
                    }
                    whole.absorb(keys);
                    draft::refusals(&[&whole]).remove(0).map_or(Ok(()), |refusal| Err(refusal.to_string()))?;
                    tables.insert(whole.table.clone(), whole);
                }
                checks.iter_mut().for_each(|check| check.notes.push(format!("From {place}")));
                Ok(checks)
            });
            match admitted {
                Ok(checks) => {
                    imported.drafts.extend(checks);
                    imported.carried += 1;
                }
                Err(cause) => imported.left_out.push(format!("{place}: {name}: {cause}")),
            }
        }
        imported.drafts.splice(..0, tables.into_values());
        imported
    }
}

/// Refuses what would show only when the check runs.
fn verify(check: &Draft) -> Carried<()> {
    let properties = check.spec.get("properties").cloned().unwrap_or_default();
    properties["pattern"].as_str().map(Pattern::new).transpose().map_err(|cause| cause.0)?;
    let texts = format!("{} {} {properties}", check.table, check.spec.get("filter").cloned().unwrap_or_default());
    match ["{{", "{%", "${"].iter().any(|mark| texts.contains(mark)) {
        true => Err("it holds a template or a variable that has no value here".into()),
        false => Ok(()),
    }
}

/// Refuses a key that could change the meaning and is not understood.
fn only(node: &Node, known: &[&str]) -> Carried<()> {
    let stranger = node.children.iter().find(|child| !child.is_null() && !known.iter().any(|keys| among(keys, child)));
    stranger.map_or(Ok(()), |child| Err(format!("Assay has no counterpart of \"{}\" here", child.key)))
}

/// `keys` are apart by commas.
fn among(keys: &str, field: &Node) -> bool {
    keys.split(',').any(|key| key.trim() == field.key)
}

fn text<'a>(node: &'a Node, key: &str) -> Carried<&'a str> {
    node.get(key).as_str().ok_or(format!("\"{key}\" must be a text"))
}

/// One text counts as a list of it.
fn texts(node: &Node) -> Carried<Vec<&str>> {
    let items = if node.is_list() { &node.children[..] } else { std::slice::from_ref(node) };
    items.iter().map(Node::as_str).collect::<Option<_>>().ok_or("a list of names is expected".into())
}

fn unknown<T>(what: &str) -> Carried<T> {
    Err(format!("Assay has no counterpart of {what}"))
}
