//! Values of unlike types meet in the same way on every engine.

use serde_json::json;

use crate::support::database::Database;
use crate::support::manifests::{freshness, validations, warehouse};
use crate::support::mirror::Engine;

/// SQLite has no types for times.
fn with_types(sql: &str) -> impl Iterator<Item = Database> {
    Database::every(sql).filter(|database| !database.is_sqlite())
}

#[test]
fn a_date_or_a_wall_clock_meets_an_instant_in_the_warehouses_zone() {
    // In summer, in winter, and on the day when the clocks change.
    let tables = "CREATE TABLE t (d date, midnight timestamptz, wall timestamp, at timestamptz); INSERT INTO t VALUES
        ('2026-07-01', '2026-06-30 22:00Z', '2026-07-01 00:30', '2026-06-30 22:30Z'),
        ('2026-12-01', '2026-11-30 23:00Z', '2026-12-01 00:30', '2026-11-30 23:30Z'),
        ('2026-10-25', '2026-10-24 22:00Z', '2026-10-25 03:30', '2026-10-25 02:30Z');
        CREATE TABLE p AS SELECT at AS wall FROM t";
    for database in with_types(tables) {
        database.assert_gives(
            &[warehouse(json!({"timeZone": "Europe/Berlin"}))],
            &[
                ("rule: equalToField, fields: [d], properties: {fieldName: midnight}", "Passed 0/3"),
                ("rule: equalToField, fields: [at], properties: {fieldName: wall}", "Passed 0/3"),
                ("rule: greaterThanField, fields: [at], properties: {fieldName: d}", "Passed 0/3"),
                ("rule: existsIn, fields: [d], properties: {refTable: t, fieldName: midnight}", "Passed 0/3"),
                ("rule: dataDiff, fields: [wall], properties: {refTable: p}", "Passed 0"),
            ],
        );
        if !database.is(Engine::MySql) {
            let rules = [("rule: satisfiesExpression, properties: {expression: d = midnight}", "Passed 0/3")];
            database.assert_gives(&[warehouse(json!({"timeZone": "Europe/Berlin"}))], &rules);
        }
    }
}

#[test]
fn aggregates_of_times_compare_as_instants() {
    let table = "CREATE TABLE t (at timestamptz, wall timestamp);
                 INSERT INTO t VALUES ('2026-07-01 10:00Z', '2026-07-01 12:00'), ('2026-01-01 10:00Z', NULL)";
    let compare = |is: &str, other: &str| {
        format!(
            "rule: aggregationComparison, properties: {{expression: max(t.at), comparison: {is}, refExpression: {other}}}"
        )
    };
    for database in with_types(table) {
        database.assert_gives(&[], &[(&compare("gt", "min(t.at)"), "Passed"), (&compare("lt", "max(wall)"), "Passed")]);
        let wanted = if database.is(Engine::MySql) { "Error" } else { "Passed" };
        database
            .assert_gives(&[warehouse(json!({"timeZone": "Europe/Berlin"}))], &[(&compare("eq", "max(wall)"), wanted)]);
    }
}

#[test]
fn the_last_day_of_9999_is_a_time_like_any_other() {
    let table = "CREATE TABLE t (d date, wall timestamp); INSERT INTO t VALUES ('9999-12-31', '2026-01-01'), ('2020-01-01', '2026-01-01')";
    for database in with_types(table) {
        database.assert_gives(
            &[],
            &[
                ("rule: volumetric, filter: 'd > :now', properties: {max: 1}", "Passed 1"),
                (
                    "rule: volumetric, filter: \"wall < timestamp '9999-12-31 00:00:00'\", properties: {min: 2}",
                    "Passed 2",
                ),
                ("rule: lessThanField, fields: [wall], properties: {fieldName: d}", "Failed 1/2"),
            ],
        );
    }
}

#[test]
fn a_float_that_meets_a_decimal_keeps_its_range() {
    for database in Database::every("CREATE TABLE t (x float8); INSERT INTO t VALUES (1e15), (1), (1e-17), (0.1)") {
        database.assert_gives(
            &[],
            &[
                ("rule: volumetric, filter: x > 0.0, properties: {min: 4}", "Passed 4"),
                ("rule: volumetric, filter: 'x BETWEEN 0.1 AND 1.5', properties: {min: 2}", "Passed 2"),
                ("rule: volumetric, filter: 'coalesce(x, 0.5) IN (0.1, 0.0)', properties: {max: 1}", "Passed 1"),
                ("rule: sum, fields: [x], filter: x > 1, properties: {value: 1e15}", "Passed 1000000000000000"),
            ],
        );
    }
}

#[test]
fn an_expression_over_files_means_what_it_does_on_postgres() {
    let table = "CREATE TABLE t (id int, d date, at timestamptz, wall timestamp, late timestamp, epoch bigint, r real);
                 INSERT INTO t VALUES (1, '2026-07-01', '2026-06-30 22:30Z', '2026-07-01 00:30', '2026-09-01 10:00', 1782858600, 1.1)";
    let truths = [
        "late - wall > interval '3 days'",
        "late - wall BETWEEN interval '2 months' AND interval '63 days'",
        "late - wall > '61 days'",
        "NOT (:now - t.at < interval '7 days')",
        "t.at - d = interval '30 minutes'",
        "interval '1 day' = interval '24 hours'",
        "wall + interval '2 months' < late AND wall + (interval '2 months' + interval '1 day') > late",
        "t.at < d + interval '18 hours' AND d - interval '1 second' < d AND d + 1 > d",
        "to_timestamp(epoch) = t.at",
        "t.at::timestamp = wall AND t.at::timestamp::date = d AND wall::timestamptz = t.at",
        "wall AT TIME ZONE 'Asia/Tokyo' = t.at - interval '7 hours'",
        "d IN (SELECT date_trunc('day', u.at) FROM t AS u)",
        "extract(hour FROM t.at) = 0 AND date_trunc('month', t.at) = d",
        "r IN (1.1, 0.3) AND r <> 1.1 AND CASE WHEN id > 1 THEN r ELSE 1.1 END = r",
    ];
    let specs = truths.map(|truth| format!("rule: volumetric, filter: \"{truth}\", properties: {{min: 1}}"));
    for database in Database::among([Engine::Files], table).chain([Database::postgres().with(table)]) {
        database.assert_gives(
            &[warehouse(json!({"timeZone": "Europe/Berlin"}))],
            &specs.each_ref().map(|spec| (&**spec, "Passed 1")),
        );
    }
}

#[test]
fn nan_and_minus_zero_are_found_in_another_table() {
    let tables = "CREATE TABLE t (x float8); INSERT INTO t VALUES ('NaN'), ('-0'), (1), (2), (NULL);
                  CREATE TABLE p (x float8); INSERT INTO p VALUES ('NaN'), (0), (1), (NULL)";
    for database in Database::among([Engine::Files, Engine::Redshift, Engine::Trino], tables)
        .chain([Database::postgres().with(tables)])
    {
        database.assert_gives(
            &[],
            &[
                ("rule: existsIn, fields: [x], properties: {refTable: p, fieldName: x}", "Failed 1/5"),
                ("rule: notExistsIn, fields: [x], properties: {refTable: p, fieldName: x}", "Failed 3/5"),
            ],
        );
    }
}

#[test]
fn a_column_of_nothing_but_null_serves_every_rule() {
    let files = Database::mirrored(Engine::Files);
    std::fs::write(files.mirror().folder.path().join("t.csv"), "id,num,at,note\n1,,,\n2,,,\n").unwrap();
    std::fs::write(files.mirror().folder.path().join("blank.csv"), "id,num,at,note\n").unwrap();
    let postgres = Database::postgres().with("CREATE TABLE t (id int, num int, at timestamptz, note text); CREATE TABLE blank (LIKE t); INSERT INTO t VALUES (1), (2)");
    for database in [postgres, files] {
        database.assert_gives(
            &[],
            &[
                ("rule: positive, fields: [num]", "Passed 0/2"),
                ("rule: expectedSchema, fields: [id], properties: {types: {note: String, num: Integral}}", "Passed"),
                ("rule: satisfiesExpression, properties: {expression: 'extract(year FROM t.at) > 1'}", "Passed 0/2"),
                ("rule: notNull, fields: [num]", "Failed 2/2"),
                ("rule: unique, fields: [num]", "Failed 2/2"),
                ("rule: sum, fields: [num], properties: {value: 1}", "Failed"),
                ("rule: metric, fields: [num], filter: id = 1, properties: {min: 1}", "Failed"),
                ("rule: distinctCount, fields: [note], properties: {value: 0}", "Passed 0"),
                ("rule: expectedValues, fields: [num], properties: {list: [1]}", "Passed 0/2"),
                ("rule: expectedValues, fields: [note], properties: {list: [a]}", "Passed 0/2"),
                ("rule: matchesPattern, fields: [note], properties: {pattern: a}", "Passed 0/2"),
                ("rule: maxLength, fields: [note], properties: {value: 1}", "Passed 0/2"),
                ("rule: lessThanField, fields: [id], properties: {fieldName: num}", "Passed 0/2"),
                ("rule: beforeDateTime, fields: [at], properties: {datetime: '2020-01-01'}", "Passed 0/2"),
                ("rule: volumetric, groupBy: [note], properties: {min: 2}", "Passed"),
                (
                    "rule: volumetric, filter: \"num > 1 OR note = 'a' OR t.at < :now\", properties: {max: 0}",
                    "Passed 0",
                ),
                ("rule: existsIn, fields: [id], properties: {refTable: blank, fieldName: id}", "Failed 2/2"),
                ("rule: dataDiff, properties: {refTable: blank}", "Failed 2"),
                ("table: blank, rule: positive, fields: [id]", "Unasserted 0/0"),
            ],
        );
        let fresh = validations("v", json!({"objectValidations": [freshness("at", 1.0, "hours")]}));
        assert_eq!(database.check(&[fresh]).results()[0]["outcome"], "Failed");
    }
}
