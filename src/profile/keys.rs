//! Each table's keys: those that it declares, and those that its names and its data agree on.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::{Profile, names};
use crate::draft::Draft;
use crate::plan::Summary;
use crate::rules::{ColumnType, TableId};

/// So many combinations of columns are tried as a table's key.
const MAX_CANDIDATES: usize = 4;
/// In fewer rows, a column is unique by chance.
const MIN_ROWS: i64 = 3;
const MIN_ROWS_OF_NUMBERS: i64 = 30;

pub struct Keys<'a> {
    primary: HashMap<&'a TableId, Vec<String>>,
    /// The tables that a column may point to, by each name that such a column may have. The flag says that the
    /// name has the table's in it.
    parents: HashMap<String, Vec<(&'a Profile, bool)>>,
    /// By the names in their key, the tables that have several.
    composite: Vec<(&'a Profile, Vec<String>)>,
}

fn is_whole(profile: &Profile, summary: &Summary) -> bool {
    profile.rows >= MIN_ROWS && summary.present == profile.rows && summary.distinct.is_some()
}

/// The first column, or else one that is named as this table's key.
fn single_key(profile: &Profile) -> Option<&Summary> {
    let own_names = names::entities(&profile.id.name);
    let is_named = |summary: &Summary| {
        let stem = names::stem(profile, &summary.column.name);
        names::looks_like_a_key(&summary.column.name)
            && (stem.len() == 1 && names::is_generic(&stem) || own_names.contains(&stem[..stem.len() - 1].concat()))
    };
    let may_lead = |Summary { column, .. }: &Summary| {
        names::looks_like_a_key(&column.name)
            || column.kind == ColumnType::Text
            || profile.rows >= MIN_ROWS_OF_NUMBERS && column.kind == ColumnType::Integer
    };
    let mut unique =
        profile.columns.iter().enumerate().filter(|(_, it)| is_whole(profile, it) && it.distinct == Some(profile.rows));
    unique
        .clone()
        .find(|(_, summary)| is_named(summary))
        .or_else(|| unique.find(|(place, summary)| *place == 0 && may_lead(summary)))
        .map(|(_, summary)| summary)
}

/// Pairs of columns that could be the key of a table that has no other, the narrowest first.
pub fn composite_candidates(profile: &Profile) -> Vec<Draft> {
    if profile.declared.primary.is_some() || single_key(profile).is_some() {
        return Vec::new();
    }
    let parts = Vec::from_iter(
        profile.columns.iter().filter(|it| is_whole(profile, it) && names::looks_like_a_key(&it.column.name)).take(6),
    );
    let room =
        |(a, b): &(&Summary, &Summary)| a.distinct.unwrap_or_default().saturating_mul(b.distinct.unwrap_or_default());
    let mut pairs =
        Vec::from_iter(parts.iter().enumerate().flat_map(|(place, a)| parts[place + 1..].iter().map(|b| (*a, *b))));
    pairs.retain(|pair| room(pair) >= profile.rows);
    pairs.sort_by_key(room);
    let draft = |(a, b): &(&Summary, &Summary)| {
        Draft::check(&profile.id.to_string(), "unique", &[&a.column.name, &b.column.name], Value::Null)
            .with("description", "A key?")
    };
    pairs.iter().take(MAX_CANDIDATES).map(draft).collect()
}

impl<'a> Keys<'a> {
    /// `unique` are those of the candidates that hold.
    pub fn find(profiles: &'a [Profile], unique: &[Draft]) -> Self {
        let mut keys = Self { primary: HashMap::new(), parents: HashMap::new(), composite: Vec::new() };
        let tried: HashMap<_, _> = unique.iter().rev().map(|draft| (&draft.table, &draft.spec["fields"])).collect();
        for profile in profiles {
            let declared = profile.declared.primary.as_ref().map(|key| key.columns.clone());
            let found = || single_key(profile).map(|summary| vec![summary.column.name.clone()]);
            let paired = || serde_json::from_value((*tried.get(&profile.id.to_string())?).clone()).ok();
            let Some(key) = declared.or_else(found).or_else(paired) else { continue };
            let stems = Vec::from_iter(key.iter().map(|column| names::stem(profile, column)));
            if let [stem] = &stems[..] {
                let entities = names::entities(&profile.id.name);
                let own = (!names::is_generic(stem))
                    .then(|| (stem.concat(), entities.iter().any(|entity| stem.concat().starts_with(entity))));
                let mut spellings = Vec::from_iter(
                    own.into_iter().chain(entities.iter().map(|entity| (entity.clone() + &stem.concat(), true))),
                );
                spellings.dedup();
                spellings
                    .into_iter()
                    .for_each(|(name, is_named)| keys.parents.entry(name).or_default().push((profile, is_named)));
            } else {
                keys.composite.push((profile, stems.iter().map(|stem| stem.concat()).collect()));
            }
            keys.primary.insert(&profile.id, key);
        }
        keys
    }

    pub fn is_key(&self, profile: &Profile, column: &str) -> bool {
        let declared = profile.declared.foreign.iter().map(|key| &key.columns);
        declared.chain(self.primary.get(&profile.id)).flatten().any(|name| name == column)
            || self.parent_of(profile, column).is_some()
    }

    /// One for each key, so that each is judged alone.
    pub fn drafts(&self, profile: &Profile) -> Vec<Draft> {
        let (declared, mut drafts) = (&profile.declared, Vec::new());
        let mut add = |field: &str, value: Value, note: String| {
            drafts.push(Draft { notes: vec![note], ..Draft::validations(&profile.id.to_string()).with(field, value) });
        };
        if let Some(key) = self.primary.get(&profile.id) {
            let why = if declared.primary.is_some() {
                "the catalog declares it".into()
            } else {
                format!("it is whole and unique in all {} rows", profile.rows)
            };
            add("primaryKey", json!(key), format!("primaryKey: {why}."));
        }
        let mut taken = HashSet::new();
        let mut constraint = |start: &str, columns: &[String]| {
            let name =
                format!("{start}_{}_{}", profile.id.name, columns.join("_")).chars().take(120).collect::<String>();
            let mut numbered = (1..).map(|nth| if nth == 1 { name.clone() } else { format!("{name}_{nth}") });
            numbered.find(|name| taken.insert(name.clone())).unwrap_or_default()
        };
        let mut seen = HashSet::new();
        for key in declared.unique.iter().filter(|key| seen.insert(&key.columns)) {
            let name = constraint("uq", &key.columns);
            add(
                "uniqueKeys",
                json!([{"constraintName": name, "columns": key.columns}]),
                format!("{name}: the catalog declares it."),
            );
        }
        let listed = declared.foreign.iter().map(|key| {
            let (schema, name, theirs) = key.parent.clone();
            (key.columns.clone(), TableId { schema, name, ..profile.id.clone() }, theirs, "the catalog declares it")
        });
        let found =
            self.links(profile).into_iter().filter(|(own, _)| declared.foreign.iter().all(|key| key.columns != *own));
        let found = found.map(|(own, parent)| {
            (own, parent.clone(), self.primary[parent].clone(), "the names match, and every value is in the parent")
        });
        let mut seen = HashSet::new();
        for (own, parent, theirs, why) in listed.chain(found) {
            let references = json!({"table": parent.to_string(), "columns": theirs});
            if seen.insert((own.clone(), references.clone())) {
                let name = constraint("fk", &own);
                let key = json!({"constraintName": name, "columns": own, "references": references});
                add("foreignKeys", json!([key]), format!("{name}: {why}."));
            }
        }
        drafts
    }

    fn links(&self, profile: &Profile) -> Vec<(Vec<String>, &'a TableId)> {
        let filled =
            || profile.columns.iter().filter(|summary| summary.present > 0).map(|summary| &summary.column.name);
        let single = filled().filter_map(|name| Some((vec![name.clone()], self.parent_of(profile, name)?)));
        let by_stem: HashMap<_, _> = filled().rev().map(|name| (names::stem(profile, name).concat(), name)).collect();
        let several = self
            .composite
            .iter()
            .filter(|(parent, _)| parent.id != profile.id && parent.id.schema == profile.id.schema)
            .filter_map(|(parent, stems)| {
                let own = stems.iter().map(|stem| by_stem.get(stem).copied().cloned()).collect::<Option<Vec<_>>>()?;
                // With the same key, neither table is the parent.
                (self.primary.get(&profile.id) != Some(&own)).then_some((own, &parent.id))
            });
        single.chain(several).collect()
    }

    /// The one table that the column's name, or its end, points to.
    fn parent_of(&self, profile: &Profile, column: &str) -> Option<&'a TableId> {
        let (stem, own) = (names::stem(profile, column), profile.columns.iter().find(|it| it.column.name == column)?);
        let is_own_key = self.primary.get(&profile.id).is_some_and(|key| key == &[column]);
        // Small numbers are in any table's key, so `stripe_account_id` is not taken for one of `accounts`.
        let may_start =
            |start: &usize| !own.column.kind.is_number() || stem[..*start].iter().all(|word| names::is_a_role(word));
        (0..stem.len()).take_while(may_start).find_map(|start| {
            let mut parents = self.parents.get(&stem[start..].concat())?.clone();
            parents.retain(|(parent, is_named)| {
                let theirs = parent.columns.iter().find(|it| it.column.name == self.primary[&parent.id][0]);
                let is_alike =
                    theirs.is_some_and(|it| it.column.kind == own.column.kind) && own.distinct <= Some(parent.rows);
                is_alike && (!is_own_key || *is_named && parent.id != profile.id)
            });
            // Of several, the one in this schema, and then the one that the column is named after.
            let rank = |(parent, is_named): &(&Profile, bool)| (parent.id.schema == profile.id.schema, *is_named);
            let best = parents.iter().map(rank).max()?;
            parents.retain(|parent| rank(parent) == best);
            if let [(only, _)] = parents[..] { Some(&only.id) } else { None }
        })
    }
}
