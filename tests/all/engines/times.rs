use serde_json::json;

use crate::support::database::Database;
use crate::support::manifests::{before, check, freshness, missing_data, validations, warehouse};
use crate::support::{assert_mentions, brief};

#[test]
fn a_cutoff_is_strict_to_the_microsecond() {
    let table = "CREATE TABLE t (d timestamptz);
                 INSERT INTO t VALUES ('2024-06-30 23:59:59.999999Z'), ('2024-07-01 02:00:00+02'), ('2024-07-01T05:30:00.000001+0530'), (NULL)";
    let cases = [
        ("2024-07-01", "Failed 2/4"),
        ("2024-07-01T00:00:00", "Failed 2/4"),
        ("2024-06-30T19:00:00-05:00", "Failed 2/4"),
        ("2024-07-01T00:00:00.0000001Z", "Failed 1/4"),
        ("2024-07-01T00:00:00.000002Z", "Passed 0/4"),
        ("0000-01-01T00:00:00+10:00", "Failed 3/4"),
        ("9999-12-31T23:59:59-10:00", "Passed 0/4"),
    ];
    let checks: Vec<_> =
        cases.iter().enumerate().map(|(index, (cutoff, _))| before(&format!("c{index}"), cutoff)).collect();
    for database in Database::every(table) {
        let finished = database.check(&checks);
        for (index, (cutoff, wanted)) in cases.iter().enumerate() {
            assert_eq!(finished.brief(&format!("c{index}")), *wanted, "{cutoff} on {}", database.scheme());
            assert_mentions(&finished.message(&format!("c{index}")), &[cutoff]);
        }
    }
}

#[test]
fn coverage_is_exact() {
    let table = "CREATE TABLE t (i int, d date);
                 WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100) INSERT INTO t (i) SELECT i FROM n;
                 UPDATE t SET d = '2021-01-01' WHERE i > 7";
    for database in Database::every(table) {
        // In floats, 0.07 * 100 is more than 7.
        let finished = database.check(&[
            check("met", json!({"coverage": 0.07})),
            check("missed", json!({"coverage": 0.0700001})),
            check("empty", json!({"filter": "i > 100"})),
        ]);
        assert_eq!(
            ["met", "missed", "empty"].map(|name| finished.brief(name)),
            ["Passed 93/100", "Failed 93/100", "Unasserted 0/0"]
        );
    }
}

#[test]
fn freshness_and_windows_at_their_edges() {
    // The column's type, its values, the zone, the clock and the span; then the two verdicts.
    let cases = [
        (
            "timestamptz",
            "('2027-01-01 10:30Z'), ('2027-01-01 12:00:01Z')",
            "UTC",
            "2027-01-01T12:00:00Z",
            1.5,
            "hours",
            ["Passed 5400", "Failed 0"],
        ),
        (
            "timestamptz",
            "('2027-01-01 11:59:59.5Z'), ('2027-01-01 11:59Z')",
            "UTC",
            "2027-01-01T12:00:00Z",
            1.0,
            "minutes",
            ["Passed 0.5", "Passed 1"],
        ),
        (
            "timestamp",
            "('2026-10-24 12:30')",
            "Europe/Berlin",
            "2026-10-25T11:00:00Z",
            1.0,
            "days",
            ["Failed 88200", "Failed 0"],
        ),
        (
            "timestamp",
            "('2027-03-27 11:30')",
            "Europe/Berlin",
            "2027-03-28T10:00:00Z",
            1.0,
            "days",
            ["Passed 84600", "Passed 1"],
        ),
        (
            "date",
            "('2026-12-31'), ('2027-01-02')",
            "UTC",
            "2027-01-01T12:00:00Z",
            12.0,
            "hours",
            ["Passed 43200", "Failed 0"],
        ),
        (
            "date",
            "('2027-01-02')",
            "Pacific/Auckland",
            "2027-01-01T12:00:00Z",
            1.0,
            "minutes",
            ["Passed 0", "Passed 1"],
        ),
        (
            "timestamptz",
            "('2027-02-28 11:59:59Z')",
            "UTC",
            "2027-03-31T12:00:00Z",
            1.0,
            "months",
            ["Failed 2678401", "Failed 0"],
        ),
        (
            "timestamptz",
            "('2027-02-28 12:00:01Z')",
            "UTC",
            "2028-02-29T12:00:00Z",
            1.0,
            "years",
            ["Passed 31622399", "Passed 1"],
        ),
        ("date", "('2026-12-31')", "Asia/Tokyo", "2027-01-01T12:00:00Z", 1e9, "years", ["Passed 75600", "Passed 1"]),
        ("timestamp", "(NULL)", "UTC", "2027-01-01T12:00:00Z", 1e9, "days", ["Failed", "Failed 0"]),
    ];
    for database in Database::every("CREATE TABLE t (d date)") {
        for (kind, values, zone, now, amount, unit, wanted) in cases {
            database.execute(&format!("DROP TABLE t; CREATE TABLE t (d {kind}); INSERT INTO t VALUES {values}"));
            let entries = [freshness("d", amount, unit), missing_data("d", amount, unit, 1)];
            let manifests =
                [warehouse(json!({"timeZone": zone})), validations("v", json!({"objectValidations": entries}))];
            let results = database.check_with(&manifests, &["--now", now]).results();
            assert_eq!([brief(&results[0]), brief(&results[1])], wanted, "{values} on {}", database.scheme());
            for (result, code) in results.iter().zip(["DI_E_24F01", "DI_W_24M01"]) {
                assert_eq!(result["code"].as_str(), (result["outcome"] == "Failed").then_some(code));
            }
        }
    }
}

#[test]
fn a_freshness_check_heeds_its_filter() {
    let fresh = |name, filter| {
        check(name, json!({"rule": "freshness", "properties": {"threshold": 1, "unit": "days"}, "filter": filter}))
    };
    for database in
        Database::every("CREATE TABLE t (site int, d date); INSERT INTO t VALUES (1, '2027-01-01'), (2, '2026-12-29')")
    {
        let finished = database.check(&[fresh("one", "site = 1"), fresh("two", "site = 2"), fresh("none", "site = 3")]);
        assert_eq!(["one", "two", "none"].map(|name| finished.brief(name)), ["Passed 0", "Failed 216000", "Failed"]);
        assert_eq!(finished.result("two").get("code"), None);
    }
}

#[test]
fn a_column_of_another_type_is_an_error_that_names_it() {
    for database in Database::every("CREATE TABLE t (d integer); INSERT INTO t VALUES (20190101)") {
        let finished = database.check(&[check("c", json!({}))]);
        assert_eq!(finished.brief("c"), "Error");
        assert_mentions(&finished.message("c"), &["is of type", "date or timestamp"]);
    }
}

#[test]
fn sqlite_passes_no_text_that_is_not_a_time() {
    let values = [
        "''",
        "'now'",
        "'2019-02-30'",
        "'01/02/2019'",
        "'10:00:00'",
        "'2019-01-01 25:00'",
        "'2019-01-01x'",
        "2458484.5",
        "x'00'",
        "'2019-1-1'",
    ];
    let database = Database::sqlite()
        .with(&format!("CREATE TABLE t (d); INSERT INTO t VALUES ('2019-01-01'), (NULL), ({})", values.join("), (")));
    let finished = database.check(&[check("c", json!({})), check("sound", json!({"filter": "d = '2019-01-01'"}))]);
    assert_mentions(&finished.message("c"), &[&format!("in {} rows", values.len())]);
    assert_eq!([finished.brief("c"), finished.brief("sound")], ["Error", "Passed 0/1"]);
}

#[test]
fn sqlite_reads_each_value_of_a_mixed_column_by_its_own_kind() {
    let database = Database::sqlite().with("CREATE TABLE t (d text); INSERT INTO t VALUES ('2020-01-01'), ('2020-01-01 08:59'), ('2020-01-01T09:00'), ('2020-01-01 08:59Z')");
    assert_eq!(
        database.check(&[warehouse(json!({"timeZone": "Asia/Tokyo"})), check("c", json!({}))]).brief("c"),
        "Failed 2/4"
    );
}
