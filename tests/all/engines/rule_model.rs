//! The catalogue against a plain evaluation in memory, on random tables, by every way that a statement can take.

use std::collections::BTreeSet;

use assay::api::Outcome;
use assay::suite::Suite;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::model::results;
use crate::support::database::Database;
use crate::support::manifests::check;
use crate::support::mirror::Engine;
use crate::support::records::config;
use crate::support::{NOW, block_on, seeded, time};

const ROWS: usize = 12;
const NEAR: &[i64] = &[-65, -64, -1, 0, 1, 63, 64, 200];
const FAR: &[i64] = &[i64::MIN, i64::MAX, 9_007_199_254_740_993];
const FLOATS: &[f64] = &[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.0, 0.1, 0.3, 1e300, 5e-324];
const CHARACTERS: &[&str] = &["a", "a", "b", "B", "1", "٣", "é", "😀", " ", "\n", "\\", "'", "-"];
/// As users write them, and as the `regex` crate must be told.
const PATTERN_PIECES: &[(&str, &str)] = &[
    ("a", "a"),
    ("b*", "b*"),
    (".", "."),
    (".+?", ".+?"),
    ("^", "^"),
    ("$", "$"),
    ("|", "|"),
    (r"\d", "[0-9]"),
    (r"\w+", "[0-9A-Za-z_]+"),
    (r"[^\sa]", r"[^\t-\r a]"),
    (r"\W", "[^0-9A-Za-z_]"),
    ("(^|é)", "(^|é)"),
    ("(a|$)", "(a|$)"),
    ("(ab?){1,2}", "(ab?){1,2}"),
    ("[ab]{2,}", "[ab]{2,}"),
    ("[^b]{1,2}", "[^b]{1,2}"),
    ("a{2}", "a{2}"),
    (r"[\\'😀-]", r"[\\'😀-]"),
];

#[derive(Clone, Debug)]
struct Row {
    i: Option<i64>,
    f: Option<f64>,
    g: Option<f64>,
    s: Option<String>,
}

#[derive(Clone, Debug)]
struct World {
    rows: Vec<Row>,
    parents: Vec<i64>,
    whole: i64,
    fraction: f64,
    list: Vec<String>,
    pattern: Vec<(&'static str, &'static str)>,
}

fn worlds() -> impl Strategy<Value = World> {
    let whole = || prop_oneof![9 => select(NEAR), 1 => select(FAR)];
    let short = || prop::collection::vec(select(CHARACTERS), 0..4).prop_map(|parts| parts.concat());
    // The last two are what a search in bulk must leave to the plain way.
    let text = prop_oneof![50 => short(), 3 => short().prop_map(|start| start + &"a".repeat(300)), 1 => short().prop_map(|start| start + "\u{1}a")];
    let float = || prop::option::weighted(0.9, select(FLOATS));
    let row = (prop::option::weighted(0.9, whole()), float(), float(), prop::option::weighted(0.9, text))
        .prop_map(|(i, f, g, s)| Row { i, f, g, s });
    let (rows, parents) = (prop::collection::vec(row, 0..=ROWS), prop::collection::vec(whole(), 0..6));
    let (list, pattern) = (prop::collection::vec(short(), 1..12), prop::collection::vec(select(PATTERN_PIECES), 0..5));
    (rows, parents, whole(), select(&FLOATS[3..8]), list, pattern).prop_map(
        |(rows, parents, whole, fraction, list, pattern)| World { rows, parents, whole, fraction, list, pattern },
    )
}

impl World {
    /// The rows take the places of some that are there, and the others are left out by a filter.
    fn sql(&self, is_sqlite: bool) -> String {
        let float = |value: Option<f64>| match value {
            None => "NULL".into(),
            Some(infinite) if infinite.is_infinite() && is_sqlite => format!("{}e999", infinite.signum() * 9.0),
            Some(value) if is_sqlite && !value.is_nan() => format!("{value:e}"),
            Some(value) => format!("'{value:e}'"),
        };
        let rows = self.rows.iter().enumerate().map(|(place, Row { i, f, g, s })| {
            let s = s.as_ref().map_or("NULL".into(), |text| format!("'{}'", text.replace('\'', "''")));
            format!(
                "UPDATE base SET live = true, i = {}, f = {}, g = {}, s = {s} WHERE place = {place};",
                json!(i),
                float(*f),
                float(*g)
            )
        });
        let parents = self.parents.iter().map(|id| format!("INSERT INTO p VALUES ({id}), (NULL);"));
        format!(
            "BEGIN; UPDATE base SET live = false WHERE live; DELETE FROM p; {} COMMIT",
            rows.chain(parents).collect::<String>()
        )
    }

    /// Each check's rule, fields and properties, and its failing rows or observed number.
    fn cases(&self) -> Vec<(&'static str, &'static str, Value, usize)> {
        let Self { rows, parents, whole, fraction, list, .. } = self;
        let failing =
            |passes: &dyn Fn(&Row) -> Option<bool>| rows.iter().filter(|row| passes(row) == Some(false)).count();
        let alone = |same: &dyn Fn(&Row, &Row) -> bool| {
            failing(&|row| Some(rows.iter().filter(|other| same(row, other)).count() == 1))
        };
        let (pattern, meaning): (String, String) = self.pattern.iter().copied().unzip();
        let regex = regex::Regex::new(&format!("(?s){meaning}")).unwrap();
        let (parent, quoted) = (json!({"refTable": "p", "fieldName": "id"}), fraction.to_string());
        let bound = if fraction.abs() > 1e20 { json!("1e300") } else { json!(quoted) };
        vec![
            ("notNull", "i s", json!({}), failing(&|row| Some(row.i.is_some() && row.s.is_some()))),
            ("anyNotNull", "i f", json!({}), failing(&|row| Some(row.i.is_some() || row.f.is_some()))),
            ("notEmpty", "s", json!({}), failing(&|row| Some(!row.s.as_ref()?.trim().is_empty()))),
            ("minValue", "i", json!({"value": whole}), failing(&|row| Some(row.i? >= *whole))),
            ("equalTo", "i", json!({"value": whole}), failing(&|row| Some(row.i? == *whole))),
            ("greaterThan", "f", json!({"value": bound}), failing(&|row| Some(row.f? > *fraction))),
            ("maxValue", "f", json!({"value": bound}), failing(&|row| Some(row.f? <= *fraction))),
            (
                "between",
                "f",
                json!({"min": 0, "max": bound, "inclusiveMin": false}),
                failing(&|row| Some(row.f? > 0.0 && row.f? <= *fraction)),
            ),
            ("notNegative", "g", json!({}), failing(&|row| Some(row.g? >= 0.0))),
            ("lessThanField", "f", json!({"fieldName": "g"}), failing(&|row| Some(row.f? < row.g?))),
            ("equalToField", "f", json!({"fieldName": "g"}), failing(&|row| Some(row.f == row.g))),
            ("maxLength", "s", json!({"value": 1}), failing(&|row| Some(row.s.as_ref()?.chars().count() <= 1))),
            ("matchesPattern", "s", json!({"pattern": pattern}), failing(&|row| Some(regex.is_match(row.s.as_ref()?)))),
            (
                "notMatchesPattern",
                "s",
                json!({"pattern": pattern}),
                failing(&|row| Some(!regex.is_match(row.s.as_ref()?))),
            ),
            ("expectedValues", "s", json!({"list": list}), failing(&|row| Some(list.contains(row.s.as_ref()?)))),
            ("forbiddenValues", "i", json!({"list": parents}), failing(&|row| Some(!parents.contains(&row.i?)))),
            ("existsIn", "i", parent.clone(), failing(&|row| Some(parents.contains(&row.i?)))),
            ("notExistsIn", "i", parent, failing(&|row| Some(!parents.contains(&row.i?)))),
            ("unique", "i", json!({}), alone(&|a, b| a.i == b.i)),
            ("unique", "s i", json!({}), alone(&|a, b| (a.i, &a.s) == (b.i, &b.s))),
            (
                "unique",
                "s",
                json!({"nullsDistinct": true}),
                alone(&|a, b| a.s.is_some() && a.s == b.s || std::ptr::eq(a, b)),
            ),
            (
                "unique",
                "f",
                json!({}),
                alone(&|a, b| a.f == b.f || [a.f, b.f].iter().all(|f| f.is_some_and(f64::is_nan))),
            ),
            (
                "distinctCount",
                "s",
                json!({"value": 0}),
                rows.iter().filter_map(|row| row.s.as_ref()).collect::<BTreeSet<_>>().len(),
            ),
            (
                "aggregate",
                "",
                json!({"expression": "count(s) + count(i)", "min": 0}),
                rows.iter().map(|row| row.s.iter().len() + row.i.iter().len()).sum(),
            ),
        ]
    }
}

/// `base` has `spacing` rows for each that the worlds use, and `t` is a view of it.
fn agrees_with_the_model(database: Database, table: &str, spacing: usize, cases: u32) {
    let storage = if spacing > 1 { "WITH (fillfactor = 10)" } else { "" };
    database.execute(&format!(
        "CREATE TABLE base (place int UNIQUE, live boolean, i bigint, f double precision, g double precision, s text) {storage};
         CREATE TABLE p (id bigint); CREATE VIEW t AS SELECT * FROM base;
         WITH RECURSIVE n(k) AS (SELECT 0 UNION ALL SELECT k + 1 FROM n WHERE k < {ROWS} * {spacing})
         INSERT INTO base SELECT CASE WHEN k % {spacing} = 0 THEN k / {spacing} END, false, 1, 1, 1, '{}' FROM n",
        "x".repeat(400)
    ));
    let scanner = database.scanner(chrono_tz::UTC, time(NOW), 1);
    let outcome = TestRunner::new(seeded(cases)).run(&(worlds(), any::<prop::sample::Index>()), |(mut world, chosen)| {
// MySQL cannot store these.
for float in world.rows.iter_mut().flat_map(|row| [&mut row.f, &mut row.g]).filter(|_| database.is(Engine::MySql)) {
*float = float.filter(|float| float.is_finite());
}
        database.execute(&world.sql(database.is_sqlite()));
        let cases = world.cases();
        let spec = |(rule, fields, properties, _): &(&str, &str, Value, usize)| {
            json!({"table": table, "filter": "live", "rule": rule, "fields": fields.split_whitespace().collect::<Vec<_>>(), "properties": properties})
        };
        let configs: Vec<_> = cases.iter().map(|case| config(&check("c", spec(case)))).collect();
        let suite = Suite::of_configs(&configs.iter().collect::<Vec<_>>()).remove(0);
        let shared = results(&scanner, suite.clone());
        for (result, (.., wanted)) in shared.iter().zip(&cases) {
            let found = result.failed_rows.or(result.observed.as_ref().and_then(serde_json::Number::as_i64));
            prop_assert!(found == Some(*wanted as i64) && result.outcome != Outcome::Error, "{result:?} is not {wanted}");
            prop_assert!(result.evaluated_rows.is_none_or(|rows| rows == world.rows.len() as i64));
        }
        let alone = results(&scanner, Suite { checks: vec![chosen.get(&suite.checks).clone()], ..suite });
        prop_assert_eq!(&alone[0], chosen.get(&shared));
        Ok(())
    });
    block_on(scanner.pool.close());
    outcome.unwrap();
}

#[test]
fn sqlite_agrees() {
    agrees_with_the_model(Database::sqlite(), "base", 1, 150);
}

#[test]
fn postgres_agrees_on_a_small_table() {
    agrees_with_the_model(Database::postgres(), "base", 1, 150);
}

#[test]
fn postgres_agrees_on_a_view() {
    agrees_with_the_model(Database::postgres(), "t", 1, 50);
}

#[test]
fn postgres_agrees_on_a_table_in_slices() {
    agrees_with_the_model(Database::postgres(), "base", 300, 30);
}

#[test]
fn mysql_agrees() {
    agrees_with_the_model(Database::mirrored(Engine::MySql), "base", 1, 100);
}

#[test]
fn trino_agrees() {
    agrees_with_the_model(Database::mirrored(Engine::Trino), "base", 1, 12);
}

#[test]
fn snowflake_agrees() {
    agrees_with_the_model(Database::mirrored(Engine::Snowflake), "base", 1, 25);
}

#[test]
fn redshift_agrees() {
    agrees_with_the_model(Database::mirrored(Engine::Redshift), "base", 1, 60);
}

#[test]
fn files_agrees() {
    agrees_with_the_model(Database::mirrored(Engine::Files), "base", 1, 40);
}
