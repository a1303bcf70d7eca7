//! The conformance suite: every rule gives the same answers on every engine.

use serde_json::json;

use crate::support::database::Database;
use crate::support::manifests::{rule, template, warehouse};
use crate::support::mirror::Engine;
use crate::support::{assay, assert_mentions, repository};

#[test]
fn each_example_of_the_reference_gives_what_it_says() {
    let reference = assay(&["rules"], "").succeeded();
    assert!(
        reference == std::fs::read_to_string(repository("docs/rules.md")).unwrap(),
        "docs/rules.md is stale; run scripts/generate"
    );
    let examples = reference.lines().filter_map(|line| line.strip_prefix('{')?.split_once("}  # "));
    let examples: Vec<_> = examples.map(|(spec, result)| (format!("table: sales, {spec}"), result)).collect();
    assert_eq!(examples.len(), assay::api::RuleName::ALL.len());

    for database in Database::every(reference.split("```").find_map(|block| block.strip_prefix("sql")).unwrap()) {
        let cases: Vec<_> = examples.iter().map(|(spec, result)| (&**spec, *result)).collect();
        for result in
            database.assert_gives(&[], &cases).results().iter().filter(|result| result["failedRows"].as_u64() > Some(0))
        {
            let query = format!("({}) AS failing", result["failingRowsQuery"].as_str().unwrap());
            // The sqlite3 shell has REGEXP, and this connection does not.
            assert!(query.contains("REGEXP") || result["failedRows"] == database.count(&query), "{result}");
            assert!(result["samples"].is_array(), "{result}");
        }
        for &(spec, wanted) in &cases {
            database.assert_gives(&[], &[(spec, wanted)]);
        }
    }
}

#[test]
fn numbers_keep_their_precision() {
    let table = "CREATE TABLE t (big bigint, f double precision, price numeric(9, 3), s text);
        INSERT INTO t VALUES (9007199254740993, 0.1, 1.11, '5'), (-9223372036854775807, 0.2, 1.111, '5'), (0, -0.3, 1.09, '5')";
    for database in Database::every(table) {
        database.assert_gives(
            &[],
            &[
                ("rule: maxValue, fields: [big], properties: {value: 9007199254740992}", "Failed 1/3"),
                ("rule: lessThan, fields: [big], properties: {value: '1e30'}", "Passed 0/3"),
                ("rule: minValue, fields: [big], properties: {value: 0.5}", "Failed 2/3"),
                ("rule: between, fields: [f], properties: {min: 0.1, max: 0.2, inclusiveMax: false}", "Failed 2/3"),
                ("rule: sum, fields: [f], properties: {value: 0}", "Passed 0"),
                ("rule: sum, fields: [f], filter: f > 0, properties: {value: 0.3}", "Passed 0.3"),
                (
                    "rule: sum, fields: [big], filter: big >= 0, properties: {value: 9007199254740992}",
                    "Failed 9007199254740993",
                ),
                ("rule: sum, fields: [price], filter: price > 5, properties: {value: 0}", "Failed"),
                (
                    "rule: predictedBy, fields: [price], properties: {expression: '1 + 0.1', tolerance: 0.01}",
                    "Failed 1/3",
                ),
                ("rule: metric, fields: [price], properties: {min: 0}", "Failed"),
                ("rule: expectedValues, fields: [price], properties: {list: ['1.110', 1.09]}", "Failed 1/3"),
                ("rule: expectedValues, fields: [s], properties: {list: [5]}", "Error"),
                ("rule: positive, fields: [s]", "Error"),
                ("rule: maxLength, fields: [big], properties: {value: 9}", "Error"),
                ("rule: equalToField, fields: [s], properties: {fieldName: big}", "Error"),
            ],
        );
    }
    let single = Database::postgres().with("CREATE TABLE t AS SELECT 0.1::real AS r, 0.1::float8 AS d, 0.1 AS exact");
    single.assert_gives(
        &[],
        &[
            ("rule: equalTo, fields: [r, d, exact], properties: {value: 0.1}", "Passed 0/1"),
            ("rule: between, fields: [r], properties: {min: 1e-100, max: '1e100'}", "Passed 0/1"),
            ("rule: equalToField, fields: [r], properties: {fieldName: exact}", "Passed 0/1"),
        ],
    );
}

#[test]
fn text_compares_exactly_whatever_its_type() {
    let database = Database::postgres().with(
        "CREATE EXTENSION citext; CREATE TYPE tide AS ENUM ('ebb', 'flood');
         CREATE TABLE t (ci citext, padded char(5), tide tide, u uuid, icu text COLLATE \"und-x-icu\", doc json);
         INSERT INTO t VALUES ('Open', 'ab', 'ebb', 'c0000000-0000-4000-8000-00000000000c', ' ', '{}'), ('OPEN', '', 'flood', NULL, '_', '[]')",
    );
    database.assert_gives(
        &[],
        &[
            ("rule: unique, fields: [ci]", "Passed 0/2"),
            ("rule: matchesPattern, fields: [ci], properties: {pattern: '^O[a-z]'}", "Failed 1/2"),
            ("rule: matchesPattern, fields: [padded], properties: {pattern: ^ab$}", "Failed 1/2"),
            ("rule: notEmpty, fields: [padded, icu]", "Failed 2/2"),
            ("rule: expectedValues, fields: [tide], properties: {list: [ebb, other]}", "Failed 1/2"),
            (
                "rule: forbiddenValues, fields: [u], properties: {list: [C0000000-0000-4000-8000-00000000000C]}",
                "Failed 1/2",
            ),
            ("rule: unique, fields: [tide, u]", "Passed 0/2"),
            ("rule: dataDiff, properties: {refTable: t}", "Passed 0"),
        ],
    );
}

#[test]
fn texts_are_recognised() {
    let cases = [
        (
            "isCreditCard",
            "{}",
            "4000-0000-0000-0002|340000000000009|4000000000006|6000000000000000004",
            "4000000000000003|18|0000000000000000|x4000000000000002",
        ),
        ("containsCreditCard", "{}", "by 5100 0000 0000 0008.|4000000000006", "123456789012|12345678901234567890"),
        (
            "containsSocialSecurityNumber",
            "{}",
            "(219-09-9999)|001 01 0001",
            "666-09-9999|219-00-9999|219-09-0000|1219-09-9999",
        ),
        ("containsEmail", "{}", "to a+b@mail.example.org.", "@example.org|a@localhost|a @b.cd"),
        ("containsUrl", "{}", "see HTTP://a|ftp://b/c", "http://|example.com"),
        ("notEmpty", "{}", " a|é|~", "|\u{a0}\t\u{3000}"),
        ("isType", "{fieldType: Fractional}", "-.5|1.|2e-3|7", ".|1e|1,5|NaN"),
        ("isType", "{fieldType: Boolean}", "TRUE|n|0", "yeſ|maybe|"),
        ("isType", "{fieldType: Date}", "2024-02-29|2000-02-29", "1900-02-29|2024-04-31|2024-1-1|2024-01-01\n"),
        (
            "isType",
            "{fieldType: Timestamp}",
            "2024-02-29 23:59|2024-02-29T00:00:00.5+0530|2024-01-01",
            "2024-01-01 24:00|2024-01-01T",
        ),
        ("matchesPattern", r"{pattern: '^\w\s\d$'}", "a 1|_\n0", "é 1|a ٣|a 1\n"),
        ("matchesPattern", r"{pattern: '(?i)^[]é\\^-].$'}", "É\n|]x|\\\\|^^|--", "e1|é"),
    ];
    for database in Database::every("CREATE TABLE t (rule int, s text, sound boolean)") {
        let (mut specs, mut rows) = (Vec::new(), Vec::new());
        for (index, (rule, properties, sound, unsound)) in cases.iter().enumerate() {
            for (values, is_sound) in [(sound, true), (unsound, false)] {
                rows.extend(values.split('|').map(|value| format!("({index}, '{value}', {is_sound})")));
                let count = values.split('|').count();
                let wanted = if is_sound { format!("Passed 0/{count}") } else { format!("Failed {count}/{count}") };
                specs.push((format!("rule: {rule}, fields: [s], properties: {properties}, filter: rule = {index} AND sound = {is_sound}"), wanted));
            }
        }
        database.execute(&format!("INSERT INTO t VALUES {}", rows.join(", ")));
        database.execute(&format!("INSERT INTO t (s) VALUES ('{0}'), ('{0}x')", "x".repeat(600)));
        specs.push((
            "rule: matchesPattern, fields: [s], properties: {pattern: '^x{300,600}$'}, filter: sound IS NULL".into(),
            "Failed 1/2".into(),
        ));
        let unshared = ["(ab){256}", "(", r"\\bx", r"(a)\\1", "(?=a)", "(?m)^a", "[a&&b]"];
        specs.extend(unshared.map(|pattern| {
            (format!("rule: matchesPattern, fields: [s], properties: {{pattern: \"{pattern}\"}}"), "Error".into())
        }));
        database.assert_gives(&[], &specs.iter().map(|(spec, wanted)| (&**spec, &**wanted)).collect::<Vec<_>>());
    }
}

#[test]
fn users_expressions_see_only_their_own_rows_and_table() {
    let tables = "CREATE TABLE t (a int, b int, d date); INSERT INTO t VALUES (6, 2, '2026-01-01'), (1, 0, '2026-02-01'), (1, 1, NULL);
        CREATE TABLE p (a int, day date); INSERT INTO p VALUES (6, '2026-02-01')";
    for database in Database::every(tables) {
        database.assert_gives(&[], &[
            ("rule: satisfiesExpression, filter: abs(b) + abs(b) <> 0, properties: {expression: a / b >= 3}", "Failed 1/2"),
            ("rule: aggregate, filter: b > 0, properties: {expression: 'round(SUM(a) * 1.0 / count(*), 1)', max: 3}", "Failed 3.5"),
            ("rule: aggregate, filter: a = 1, properties: {expression: count(DISTINCT b) + count(CASE WHEN b = 0 THEN 1 END), min: 0}", "Passed 3"),
            ("rule: aggregate, filter: a = 1, properties: {expression: count(*) - (SELECT count(*) FROM t), min: 0}", "Failed -1"),
            ("rule: aggregate, properties: {expression: max(a) + b, min: 0}", "Error"),
            ("rule: aggregate, properties: {expression: max(d), min: 0}", "Error"),
            ("rule: aggregate, properties: {expression: sign(t.b), min: 0}", "Error"),
            ("rule: aggregate, properties: {expression: 'max(a, b)', min: 0}", "Error"),
            (r#"rule: aggregationComparison, properties: {expression: "max('6')", comparison: eq, refExpression: "max('06')"}"#, "Failed"),
            ("rule: aggregationComparison, properties: {expression: max(d), comparison: gte, refExpression: max(day), refTable: p}", "Passed"),
            ("rule: aggregationComparison, filter: a = 1, properties: {expression: sum(b), comparison: lt, refExpression: sum(b)}", "Passed 1"),
            ("rule: existsIn, fields: [a], properties: {refTable: p, fieldName: a, refFilter: b = 2}", "Error"),
            ("rule: existsIn, fields: [d], properties: {refTable: p, fieldName: day, refFilter: p.a = 6}", "Failed 1/3"),
            ("rule: expectedValues, fields: [d], properties: {list: ['2026-01-01']}", "Failed 1/3"),
            ("rule: expectedValues, fields: [d], properties: {list: []}", "Failed 2/3"),
        ]);
        if ![Engine::MySql, Engine::Snowflake, Engine::Redshift].into_iter().any(|engine| database.is(engine)) {
            database.assert_gives(
                &[],
                &[(
                    "rule: aggregate, filter: a = 1, properties: {expression: count(*) FILTER (WHERE b < 9), min: 0}",
                    "Passed 2",
                )],
            );
        }
    }
}

#[test]
fn each_group_is_judged_alone() {
    let tables = "CREATE TABLE t (site text, v int, at timestamp); CREATE TABLE p (site text, v int);
        INSERT INTO t VALUES ('walrus', NULL, '2026-12-01 00:00'), ('walrus', 1, '2026-12-03 00:00'), ('b', 1, '2027-01-01 11:00'),
                             ('b', 2, '2027-01-01 11:00'), ('b', 2, NULL), (NULL, 3, '2027-01-01 11:00');
        INSERT INTO p VALUES ('walrus', 1), ('b', 5), (NULL, 3), ('only here', 1)";
    let cases = [
        ("rule: notNull, fields: [v], coverage: 0.8", "Failed 1/6", 1),
        ("rule: unique, fields: [v]", "Failed 2/6", 1),
        ("rule: existsIn, fields: [v], properties: {refTable: p, fieldName: v, refFilter: v < 5}", "Failed 2/6", 1),
        ("rule: freshness, fields: [at], properties: {threshold: 2, unit: hours}", "Failed", 1),
        ("rule: volumetric, filter: site = 'b', properties: {min: 3}", "Passed", 0),
        ("rule: distinctCount, fields: [v], properties: {value: 1}", "Failed", 1),
        ("rule: aggregate, properties: {expression: count(DISTINCT t.at), max: 1}", "Failed", 1),
        ("rule: maxPartitionSize, fields: [v], properties: {value: 1}", "Failed", 1),
        ("rule: timeDistributionSize, fields: [at], properties: {interval: day, min: 1}", "Failed", 1),
        (
            "rule: aggregationComparison, properties: {expression: sum(v), comparison: eq, refExpression: sum(v), refTable: p}",
            "Failed",
            1,
        ),
    ];
    let specs = cases.map(|(spec, ..)| format!("groupBy: [site], {spec}"));
    for database in Database::every(tables) {
        let finished = database
            .assert_gives(&[], &specs.iter().zip(cases).map(|(spec, case)| (&**spec, case.1)).collect::<Vec<_>>());
        for (result, (spec, _, failed)) in finished.results().iter().zip(cases) {
            assert_eq!(result["failedGroups"], failed, "{spec}");
        }
        assert_eq!(
            finished.result("c0")["samples"],
            json!([{"message": "1 of 2 rows has NULL in v, which misses the coverage of 80%", "row": {"site": "walrus"}}])
        );
        assert_mentions(&finished.message("c0"), &["1 of 3 groups by site failed"]);
        assert!(!database.check(&[rule("c", &specs[0])]).printed().contains("walrus"));
    }
    for database in Database::each(tables) {
        database.execute("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100001) INSERT INTO t (v) SELECT i FROM n");
        assert_mentions(
            &database.check(&[rule("c", "rule: notNull, fields: [v], groupBy: [v]")]).message("c"),
            &["more than 100000 groups"],
        );
    }
}

#[test]
fn intervals_are_cut_in_the_warehouses_zone() {
    // The column's type, its values, the interval, and how many intervals they span in Berlin.
    let cases = [
        ("timestamptz", "('2026-10-25 00:30Z'), ('2026-10-25 01:30Z')", "hour", 2),
        ("timestamp", "('2026-03-29 01:59'), ('2026-03-29 03:00')", "hour", 2),
        ("timestamptz", "('2026-06-30 22:00Z'), ('2026-07-01 21:59:59Z')", "day", 1),
        ("timestamptz", "('2026-12-31 22:59:59Z'), ('2026-12-31 23:00Z')", "month", 2),
        ("date", "('1969-12-29'), ('1970-01-04')", "week", 1),
        ("date", "('2026-12-27'), ('2026-12-28')", "week", 2),
        ("date", "('1900-02-28'), ('1900-03-01'), ('2000-02-29')", "month", 1201),
        ("timestamp", "('2024-02-01 00:00'), ('2024-02-29 23:59')", "month", 1),
    ];
    for database in Database::every("CREATE TABLE t (d date)") {
        for (kind, values, interval, span) in cases {
            database
                .execute(&format!("DROP TABLE t; CREATE TABLE t (d {kind}); INSERT INTO t VALUES {values}, (NULL)"));
            let check = rule(
                "c",
                &format!("rule: timeDistributionSize, fields: [d], properties: {{interval: {interval}, min: 9}}"),
            );
            let finished = database.check(&[warehouse(json!({"timeZone": "Europe/Berlin"})), check]);
            assert_mentions(&finished.message("c"), &[&format!("in {span} of {span} {interval}")]);
        }
    }
}

#[test]
fn a_change_is_judged_against_the_store() {
    let (database, folder) = (
        Database::sqlite().with("CREATE TABLE t (v int); INSERT INTO t VALUES (0)"),
        tempfile::TempDir::new().unwrap(),
    );
    let store = format!("{}/my history?.db", folder.path().display());
    let checks = [("AbsoluteChange", 5), ("PercentageChange", 10), ("Deviation", 3)].map(|(measure, bound)| {
        rule(
            &measure.to_lowercase(),
            &format!("rule: metric, fields: [v], properties: {{measure: {measure}, min: -{bound}, max: {bound}}}"),
        )
    });
    let runs = [
        (100, "03-01T12", "Unasserted Unasserted Unasserted"),
        (110, "03-08T12", "Failed Passed Unasserted"),
        (105, "03-15T12", "Passed Passed Unasserted"),
        (0, "03-16T12", "Failed Failed Unasserted"),
        (104, "03-22T12", "Failed Failed Unasserted"),
        (108, "03-29T12", "Passed Passed Passed"),
        (108, "03-29T13", "Passed Passed Unasserted"),
        (50, "04-05T12", "Failed Failed Failed"),
    ];
    for (value, at, wanted) in runs {
        database.execute(&format!("UPDATE t SET v = {value}"));
        let results =
            database.check_with(&checks, &["--store", &store, "--now", &format!("2027-{at}:00:00Z")]).results();
        assert_eq!(
            results.iter().map(|result| result["outcome"].as_str().unwrap()).collect::<Vec<_>>().join(" "),
            wanted,
            "{results:?}"
        );
        assert!(results[0]["observed"] == value && results[0].get("reading").is_none());
    }
}

#[test]
fn a_check_takes_what_it_leaves_out_from_its_template() {
    let database = Database::sqlite().with("CREATE TABLE t (d date); INSERT INTO t VALUES ('2021-01-01')");
    let with = |own: &str, shared| {
        database
            .check(&[rule("c", &format!("rule: beforeDateTime, fields: [d], template: old, {own}")), template(shared)])
    };
    let inherited = with("", json!({"severity": "warn", "locked": true}));
    assert_eq!((&*inherited.brief("c"), inherited.exit), ("Failed 1/1", 0));
    assert_eq!(with("properties: {datetime: '2022-01-01'}", json!({})).brief("c"), "Passed 0/1");
    assert_eq!(with("coverage: 1, properties: {datetime: '2020-01-01'}", json!({"locked": true})).exit, 1);
    assert_mentions(&with("filter: d > '2000'", json!({"locked": true})).stderr, &["spec.filter", "locked"]);
    assert_mentions(&with("", json!({"properties": null})).stderr, &["requires properties.datetime"]);
    assert_mentions(&with("", json!({"rule": "afterDateTime"})).stderr, &["rule is afterDateTime"]);
    let half = rule("c", "rule: freshness, fields: [d], template: old, properties: {threshold: 0.5}");
    let months = template(json!({"rule": "freshness", "properties": {"unit": "months"}}));
    assert_mentions(&database.check(&[half, months]).stderr, &["threshold", "whole number of months"]);
}

#[test]
fn equal_values_are_one_group_however_they_are_written() {
    let tables =
        "CREATE TABLE t (k numeric, v int, d date); INSERT INTO t VALUES (1.0, 1, NULL), (1.00, 2, NULL), (2, 2, NULL);
    CREATE TABLE p (k int, v int, d int); INSERT INTO p VALUES (1, 1, 1), (1, 2, 1), (2, 2, 1)";
    let compared =
        |more| format!("rule: aggregationComparison, {more}, refExpression: count(*), expression: count(*)}}");
    for database in Database::every(tables) {
        let finished = database.assert_gives(&[], &[
("rule: existsIn, groupBy: [k], fields: [v], properties: {refTable: p, fieldName: v, refFilter: v = 1}", "Failed 2/3"),
(&compared("groupBy: [k], properties: {comparison: eq, refTable: p"), "Passed"),
(&compared("groupBy: [k], filter: k = 2, properties: {comparison: lte"), "Passed"),
(&compared("groupBy: [d], properties: {comparison: eq, refTable: p"), "Error"),
]);
        assert_eq!(finished.result("c0")["evaluatedGroups"], 2);
    }
}

#[test]
fn other_types_are_compared_as_what_they_are() {
    let database = Database::postgres().with(
        r#"CREATE TABLE t (ip inet, at time, span interval, r real, doc jsonb);
        INSERT INTO t VALUES ('10.0.0.1', '10:00', '1 day', 0.1, '{"a": 1.0}'), (NULL, NULL, '24 hours', NULL, NULL);
        CREATE TABLE p (doc json); INSERT INTO p VALUES ('{"a":1}'), (NULL)"#,
    );
    database.assert_gives(
        &[],
        &[
            ("rule: forbiddenValues, fields: [ip], properties: {list: ['10.0.0.1']}", "Failed 1/2"),
            ("rule: expectedValues, fields: [at], properties: {list: ['10:00']}", "Passed 0/2"),
            ("rule: expectedValues, fields: [r], properties: {list: [0.1, 1e-50]}", "Passed 0/2"),
            ("rule: predictedBy, fields: [r], properties: {expression: '0.1', tolerance: 0}", "Passed 0/2"),
            ("rule: unique, fields: [r], groupBy: [span]", "Passed 0/2"),
            ("rule: dataDiff, fields: [doc], properties: {refTable: p}", "Passed 0"),
        ],
    );
    let database =
        Database::sqlite().with("CREATE TABLE t (u uuid, any); INSERT INTO t VALUES ('C0-A', 1), ('c0-a', '1')");
    database.assert_gives(
        &[],
        &[
            ("rule: forbiddenValues, fields: [u], properties: {list: [C0-A]}", "Failed 2/2"),
            ("rule: notNull, fields: [u], groupBy: [any]", "Passed 0/2"),
        ],
    );
}

#[test]
fn a_single_precision_float_keeps_all_its_digits() {
    let table =
        "CREATE TABLE t (r real, exact numeric(20, 9)); INSERT INTO t VALUES (1234567, 1234567), (1234568, 1234568),
    (12345.67, 12345.67), (0.12345679, 0.12345679), (16777216, 16777216), (0, 0), (NULL, NULL)";
    for database in Database::every(table) {
        database.assert_gives(
            &[],
            &[
                ("rule: equalToField, fields: [r], properties: {fieldName: exact}", "Passed 0/7"),
                (
                    "rule: sum, fields: [r], filter: r BETWEEN 1 AND 2000000, properties: {value: 2481480.67}",
                    "Passed 2481480.67",
                ),
                ("rule: metric, fields: [r], filter: r > 2000000, properties: {min: 0}", "Passed 16777216"),
                ("rule: notNull, fields: [r], groupBy: [r]", "Failed 1/7"),
                ("rule: unique, fields: [r]", "Passed 0/7"),
            ],
        );
    }
}
