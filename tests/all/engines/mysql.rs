//! What is particular to MySQL.

use serde_json::json;

use crate::support::database::{Database, check_at, finish, start};
use crate::support::manifests::{check, foreign_key, references, rule, validations, warehouse, writable};
use crate::support::mirror::Engine;
use crate::support::{assert_mentions, eventually, provided, run};

fn database(sql: &str) -> Database {
    let database = Database::mirrored(Engine::MySql);
    database.mirror().execute(sql);
    database
}

#[test]
fn no_collation_or_character_set_changes_a_verdict() {
    let long = "x".repeat(3000);
    let database = database(&format!(
        "CREATE TABLE t (ci varchar(9), old varchar(9) CHARACTER SET latin1, padded varchar(9) COLLATE utf8mb4_bin, prose text, tide enum('ebb', 'Flood'));
         INSERT INTO t VALUES ('a', 'é', 'a', '{long}a', 'ebb'), ('A', 'e', 'a ', '{long}b', 'flood'), ('á', 'É', 'a  ', '{long}B', NULL);
         CREATE TABLE p (k varchar(9) PRIMARY KEY); INSERT INTO p VALUES ('a'), ('é')"
    ));
    database.assert_gives(
        &[],
        &[
            ("rule: unique, fields: [ci]", "Passed 0/3"),
            ("rule: unique, fields: [padded]", "Passed 0/3"),
            ("rule: unique, fields: [prose]", "Passed 0/3"),
            ("rule: distinctCount, fields: [prose], properties: {value: 3}", "Passed 3"),
            ("rule: volumetric, groupBy: [old], properties: {max: 1}", "Passed"),
            ("rule: maxLength, fields: [ci], properties: {value: 1}", "Passed 0/3"),
            ("rule: existsIn, fields: [ci], properties: {refTable: p, fieldName: k}", "Failed 2/3"),
            ("rule: existsIn, fields: [old], properties: {refTable: p, fieldName: k}", "Failed 2/3"),
            ("rule: equalToField, fields: [ci], properties: {fieldName: padded}", "Failed 2/3"),
            ("rule: expectedValues, fields: [tide], properties: {list: [ebb, flood]}", "Failed 1/3"),
            ("rule: matchesPattern, fields: [old], properties: {pattern: é}", "Failed 2/3"),
        ],
    );
}

#[test]
fn its_own_types_keep_their_values() {
    let database = database(
        "CREATE TABLE t (u bigint unsigned, f float, flag boolean, raw binary(1), born year);
         INSERT INTO t VALUES (18446744073709551615, 0.1, true, x'ff', 1999), (0, 0.2, false, x'fe', 2001)",
    );
    let finished = database.assert_gives(
        &[],
        &[
            (
                "rule: maxValue, fields: [u], sampleColumns: [raw], properties: {value: '18446744073709551614'}",
                "Failed 1/2",
            ),
            ("rule: minValue, fields: [u], properties: {value: 1e-100}", "Failed 1/2"),
            ("rule: predictedBy, fields: [u], properties: {expression: '1', tolerance: 1}", "Failed 1/2"),
            ("rule: expectedValues, fields: [f], properties: {list: [0.1, 0.2]}", "Passed 0/2"),
            ("rule: sum, fields: [f], properties: {value: 0.3}", "Passed 0.3"),
            ("rule: expectedValues, fields: [flag], properties: {list: [true]}", "Failed 1/2"),
            ("rule: volumetric, groupBy: [raw], properties: {max: 1}", "Passed"),
            ("rule: minValue, fields: [born], properties: {value: 1}", "Error"),
            ("rule: notNull, fields: [u], filter: '1 /*!99999 ( */ ) OR (1 /*!99999 ) */'", "Error"),
        ],
    );
    assert_eq!(finished.result("c0")["samples"][0]["row"]["raw"], "FF");
}

#[test]
fn bits_are_numbers_an_enum_has_its_order_and_a_list_is_never_coerced() {
    const ID: &str = "6ccd780c-baba-1026-9564-5b8c656024db";
    let database = database(&format!(
        "CREATE TABLE t (a bit(1), b boolean, mask bit(8), low enum('low', 'high'), high enum('low', 'high'), other enum('a'),
                         packed binary(16), written char(36), clock time, born year);
         INSERT INTO t VALUES (1, 1, 65, 'low', 'high', 'a', uuid_to_bin('{ID}'), '{ID}', '10:00', 0),
                              (0, 0, 66, 'low', 'high', 'a', NULL, NULL, '00:00', 1999)"
    ));
    let finished = database.assert_gives(
        &[],
        &[
            ("rule: maxValue, fields: [mask], properties: {value: 65}", "Failed 1/2"),
            ("rule: equalToField, fields: [a], properties: {fieldName: b}", "Passed 0/2"),
            ("rule: existsIn, fields: [a], properties: {refTable: t, fieldName: b}", "Passed 0/2"),
            ("rule: forbiddenValues, fields: [a], filter: b = 1, properties: {list: [true]}", "Failed 1/1"),
            ("rule: forbiddenValues, fields: [a], properties: {list: ['true']}", "Error"),
            ("rule: sum, fields: [mask], properties: {value: 131}", "Passed 131"),
            ("rule: aggregate, properties: {expression: max(mask), max: 10}", "Error"),
            ("rule: aggregate, properties: {expression: max(mask + 0), max: 10}", "Failed 66"),
            ("rule: unique, fields: [mask]", "Passed 0/2"),
            ("rule: volumetric, groupBy: [a], properties: {max: 1}", "Passed"),
            ("rule: lessThanField, fields: [low], properties: {fieldName: high}", "Passed 0/2"),
            ("rule: lessThanField, fields: [low], properties: {fieldName: other}", "Error"),
            ("rule: notExistsIn, fields: [packed], properties: {refTable: t, fieldName: written}", "Error"),
            (&format!("rule: forbiddenValues, fields: [packed], properties: {{list: [{ID}]}}"), "Error"),
            ("rule: forbiddenValues, fields: [clock], properties: {list: ['10:00']}", "Failed 1/2"),
            ("rule: forbiddenValues, fields: [clock], properties: {list: [banana]}", "Error"),
            ("rule: forbiddenValues, fields: [born], properties: {list: ['1999']}", "Failed 1/2"),
            ("rule: forbiddenValues, fields: [born], properties: {list: [abc]}", "Error"),
        ],
    );
    assert_eq!(finished.result("c0")["samples"][0]["row"]["mask"], "66");
}

#[test]
fn the_first_and_the_last_datetime_keep_their_order_against_a_timestamp() {
    let database = database(
        "SET sql_mode = '', time_zone = '+00:00'; CREATE TABLE t (id int PRIMARY KEY, wall datetime, seen timestamp NULL);
         INSERT INTO t VALUES (1, '9999-12-31 23:59:59', '2026-01-01'), (2, '0000-00-00', '2026-01-01'), (3, '2026-01-01', '0000-00-00'),
                              (4, '2025-12-31 19:00', '2026-01-01')",
    );
    let zone = warehouse(json!({"timeZone": "America/New_York", "access": "ReadWrite"}));
    database.assert_gives(
        std::slice::from_ref(&zone),
        &[
            ("rule: lessThanField, fields: [wall], properties: {fieldName: seen}", "Failed 3/4"),
            ("rule: greaterThanField, fields: [wall], properties: {fieldName: seen}", "Failed 2/4"),
            ("rule: equalToField, fields: [wall], properties: {fieldName: seen}", "Failed 3/4"),
        ],
    );
    database.mirror().execute("DELETE FROM t WHERE id IN (2, 3); CREATE TABLE p AS SELECT seen FROM t");
    let keys =
        validations("v", json!({"flagRows": true, "foreignKeys": [foreign_key("fk", &["wall"], "p", &["seen"])]}));
    assert_eq!(database.check_with(&[zone, keys], &["--flag-rows"]).brief("fk"), "Failed 1/2");
    assert_eq!(database.flags("t", "id"), ["1:fk", "4:"]);
}

#[test]
fn a_declared_foreign_key_proves_nothing_and_no_check_writes() {
    let database = database(
        "CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE t (id int, d date, FOREIGN KEY (id) REFERENCES p (id));
         SET foreign_key_checks = 0; INSERT INTO t VALUES (7, NULL);
         CREATE FUNCTION sly() RETURNS int DETERMINISTIC BEGIN INSERT INTO p VALUES (7); RETURN 1; END",
    );
    let keys = validations("v", json!({"foreignKeys": [foreign_key("fk", &["id"], "p", &["id"])]}));
    let finished = database.check_with(
        &[
            warehouse(json!({"access": "ReadWrite", "maxConnections": 1})),
            keys,
            check("c", json!({"filter": "sly() = 1"})),
        ],
        &["--flag-rows"],
    );
    assert_eq!([finished.brief("fk"), finished.brief("c")], ["Failed 1/1", "Error"]);
    assert_eq!(database.check(&[check("c", json!({"filter": "sly() = 1"}))]).brief("c"), "Error");
    assert_eq!(database.count("p"), 0);
}

#[test]
fn the_certificate_is_verified_and_the_password_never_shown() {
    let database = database("CREATE TABLE t (d date)");
    let (bare, manifests) = (database.url.split('?').next().unwrap(), [check("c", json!({}))]);
    assert_mentions(&check_at(bare, &manifests, &[]).message("c"), &["cannot connect", "certificate"]);
    assert_eq!(check_at(&format!("{bare}?ssl-mode=required"), &manifests, &[]).brief("c"), "Unasserted 0/0");
    assert_eq!(
        check_at(&format!("{bare}?ssl-ca={}", provided("ASSAY_TEST_CA")), &manifests, &[]).brief("c"),
        "Unasserted 0/0"
    );
    let refused = check_at(&database.url.replace("s3cret", "walrus"), &manifests, &[]);
    assert_mentions(&refused.message("c"), &["Access denied"]);
    assert!(!refused.printed().contains("walrus"));
    assert!(
        !check_at(&format!("{bare}?ssl-mode=required;password=walrus"), &manifests, &[]).printed().contains("walrus")
    );
}

#[test]
fn a_timeout_a_signal_and_a_lost_connection_leave_no_statement_running() {
    let database = database("CREATE TABLE t (d date); INSERT INTO t VALUES (NULL)");
    let slow = rule("c", "rule: volumetric, filter: sleep(600) = 1, properties: {max: 0}");
    let running = |wanted: usize| {
        let ids = "SELECT CAST(id AS char) FROM performance_schema.processlist WHERE db = database() AND state = 'User sleep'";
        eventually(|| {
            Some(database.mirror().column(ids)).filter(|ids| ids.len() == wanted).ok_or(format!("not {wanted}"))
        })
    };
    assert_mentions(
        &database.check(&[warehouse(json!({"timeout": "6s"})), slow.clone()]).message("c"),
        &["timeout of 6s"],
    );
    running(0);
    for by_signal in [true, false] {
        let child = start(&["check"], &database.url, std::slice::from_ref(&slow));
        let id = running(1).remove(0);
        match by_signal {
            true => drop(run("kill", &[&child.id().to_string()], "").succeeded()),
            false => database.mirror().execute(&format!("KILL {id}")),
        }
        assert_mentions(&finish(child).message("c"), &[if by_signal { "stopped" } else { "interrupted" }]);
        running(0);
    }
}

#[test]
fn zero_dates_json_and_bytes_are_not_coerced() {
    let database = database(
        r#"SET sql_mode = ''; CREATE TABLE base (d date NOT NULL, doc json, s text, raw varbinary(9), num int);
    INSERT INTO base VALUES ('2026-01-01', '{"a": 1}', '12abc', '12abc', 12), ('2026-01-03', NULL, NULL, NULL, NULL), (0, NULL, NULL, NULL, NULL);
    CREATE VIEW t AS SELECT * FROM base"#,
    );
    let finished = database.assert_gives(
        &[],
        &[
            ("rule: timeDistributionSize, fields: [d], properties: {interval: day, min: 1}", "Failed"),
            ("rule: notNull, fields: [d]", "Passed 0/3"),
            (r#"rule: forbiddenValues, fields: [doc], properties: {list: ['{"a":1}', '2']}"#, "Failed 1/3"),
            ("rule: existsIn, fields: [s], properties: {refTable: t, fieldName: raw}", "Passed 0/3"),
            ("rule: existsIn, fields: [num], properties: {refTable: t, fieldName: raw}", "Failed 1/3"),
            ("rule: equalToField, fields: [d], properties: {fieldName: s}", "Error"),
        ],
    );
    assert_mentions(&finished.message("c0"), &["1 of 3 days"]);
}

#[test]
fn only_a_whole_primary_key_spares_the_search_for_repeats() {
    let user = crate::support::unique("user_");
    let database = database(&format!(
        "CREATE TABLE t (a int, b int, PRIMARY KEY (a, b)); INSERT INTO t VALUES (1, 1), (1, 2);
    CREATE USER {user} IDENTIFIED BY 'throwaway-s3cret'; GRANT SELECT (a) ON t TO {user}"
    ));
    let url = database.url.replacen("assay", &user, 1);
    assert_eq!(check_at(&url, &[rule("c", "rule: unique, fields: [a]")], &[]).brief("c"), "Failed 2/2");
    let planned = database.check_with(&[rule("c", "rule: unique, fields: [a, b]")], &["--dry-run"]).succeeded();
    assert!(!planned.contains("GROUP BY"), "{planned}");
}

#[test]
fn flagging_moves_no_time_of_last_change_and_fires_no_trigger() {
    let user = crate::support::unique("user_");
    let database = database(&format!(
        "CREATE TABLE p (id int); CREATE TABLE t (a int, changed timestamp DEFAULT '2020-01-01' ON UPDATE now()); INSERT INTO t (a) VALUES (1);
         CREATE USER {user} IDENTIFIED BY 'throwaway-s3cret'; GRANT SELECT, UPDATE ON * TO {user}"
    ));
    let manifests = [writable(), references(&[("a", "p")], &[])];
    let flag = |url: &str| check_at(url, &manifests, &["--flag-rows"]).message("fk_a");
    assert_mentions(&flag(&database.url), &["1 flagged"]);
    assert_eq!(database.count("t WHERE year(changed) = 2020"), 1);
    let restricted = database.url.replacen("assay", &user, 1);
    assert_mentions(&flag(&restricted), &["not flagged", "TRIGGER privilege"]);
    database.mirror().execute(&format!("GRANT TRIGGER ON t TO {user}"));
    assert_mentions(&flag(&restricted), &["1 flagged"]);
    database.mirror().execute("CREATE TRIGGER stamp BEFORE UPDATE ON t FOR EACH ROW SET NEW.a = 0");
    assert_mentions(&flag(&restricted), &["not flagged", "would fire"]);
}
