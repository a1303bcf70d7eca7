use serde_json::{Value, json};

use crate::support::database::Database;
use crate::support::manifests::{check, warehouse};
use crate::support::mirror::Engine;
use crate::support::{Finished, assert_mentions};

const TABLE: &str = "CREATE TABLE t (id int, d date, note text);
                     INSERT INTO t VALUES (1, '2019-01-01', 'it''s; :now -- \\'), (2, '2021-01-01', 'walrus'), (3, '2021-01-01', NULL)";

fn filtered(filters: &[&str]) -> Vec<Value> {
    filters.iter().enumerate().map(|(index, filter)| check(&format!("c{index}"), json!({"filter": filter}))).collect()
}

fn briefs(finished: &Finished) -> Vec<String> {
    finished.results().iter().map(crate::support::brief).collect()
}

#[test]
fn a_filter_keeps_its_meaning() {
    let cases = [
        ("id = 1 OR id = 2", "Failed 1/2"),
        ("id < 3 -- it's (open", "Failed 1/2"),
        ("id /* é ) */ = -- one\r\n - -1", "Passed 0/1"),
        ("note = 'it''s; :now -- \\'", "Passed 0/1"),
        ("\"note\" <> 'walrus'", "Passed 0/1"),
        ("t.id IN (SELECT max(id) FROM t)", "Failed 1/1"),
        (":now = '2027-01-01T12:00:00Z'", "Failed 2/3"),
        (" ", "Failed 2/3"),
    ];
    for database in Database::each(TABLE) {
        assert_eq!(briefs(&database.check(&filtered(&cases.map(|case| case.0)))), cases.map(|case| case.1));
    }
}

#[test]
fn what_is_not_one_sound_expression_is_an_error_alone() {
    let (deep, long) = (format!("{}1{}", "(".repeat(5000), ")".repeat(5000)), format!("{}x", "1+".repeat(8000)));
    let broken = [
        "id = 1;",
        "id = 1; DELETE FROM t",
        "id = 1) OR (id = 2",
        "id = 1 LIMIT 0",
        "id = 1 /* open",
        "note = 'open",
        "-- nothing",
        "id = $1",
        "id = :other",
        "id = \0",
        "gone IS NULL",
        "note <> \"walrus\"",
        "count(*) > 0",
        &deep,
        &long,
    ];
    for database in Database::every(TABLE) {
        // To MySQL, double quotes make a text.
        let broken =
            Vec::from_iter(broken.into_iter().filter(|filter| !(database.is(Engine::MySql) && filter.contains('"'))));
        let found = briefs(&database.check(&filtered(&[&["id = 1"], &broken[..]].concat())));
        assert_eq!(found, [vec!["Passed 0/1"], vec!["Error"; broken.len()]].concat(), "{}", database.scheme());
        assert_eq!(database.count("t"), 3);
    }
}

#[test]
fn an_error_quotes_the_statement_but_never_a_row() {
    for database in Database::each(TABLE) {
        let quoting: &[_] = match database.is_sqlite() {
            true => &["json_extract('{}', note) IS NULL"],
            false => &["note::int > 0", "id = 2 AND note::regclass IS NULL", "id = 2 AND current_setting(note) = ''"],
        };
        let finished = database.check(&filtered(&[&["id = 1", "missing_column > 0"], quoting].concat()));
        assert_eq!(briefs(&finished), [vec!["Passed 0/1"], vec!["Error"; quoting.len() + 1]].concat());
        assert_mentions(&finished.message("c1"), &["missing_column"]);
        assert!(
            !finished.printed().contains("walrus") && !finished.printed().contains(":now"),
            "{}",
            finished.printed()
        );
    }
}

#[test]
fn checks_past_the_width_of_one_statement_are_all_judged() {
    let filters: Vec<_> = (0..1100).map(|index| format!("id = 2 OR id = -{index}")).collect();
    let checks = filtered(&filters.iter().map(String::as_str).collect::<Vec<_>>());
    for database in Database::each(TABLE) {
        let finished = database.check_with(&checks, &["--samples", "1"]);
        assert_eq!(briefs(&finished), vec!["Failed 1/1"; 1100]);
        assert!(finished.results().iter().all(|result| result["samples"][0]["row"]["d"] == "2021-01-01"));
    }
}

#[test]
fn a_timeout_ends_an_endless_statement() {
    let endless = "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n) > 0";
    for database in Database::each(TABLE) {
        let finished = database.check(&[warehouse(json!({"timeout": "6s"})), check("c", json!({"filter": endless}))]);
        assert_eq!(finished.exit, 3);
        assert_mentions(&finished.message("c"), &["timeout of 6s"]);
    }
}

#[test]
fn now_compares_as_an_instant() {
    let table = "CREATE TABLE t (d date, wall timestamp, zoned timestamptz);
        INSERT INTO t VALUES ('2027-01-02', '2027-01-01 21:00:01', '2027-01-01 08:00-05'), ('2027-01-01', '2027-01-01T21:00', '2027-01-01T13:00:00+01:00')";
    for database in Database::every(table) {
        let checks = filtered(&["wall > :now", ":now < zoned", "d > :now", "zoned BETWEEN :now AND :now"]);
        let finished = database.check(&[checks, vec![warehouse(json!({"timeZone": "Asia/Tokyo"}))]].concat());
        assert_eq!(briefs(&finished), ["Failed 1/1"; 4]);
        database.count(&format!("({}) AS failing", finished.result("c0")["failingRowsQuery"].as_str().unwrap()));
    }
}
