//! What is particular to Trino.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use assay::api::Outcome;
use assay::suite::Suite;
use axum::http::{Method, StatusCode, Uri};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use futures::StreamExt;
use hmac::{KeyInit, Mac};
use serde_json::{Value, json};

use crate::support::database::{Database, check_at};
use crate::support::manifests::{check, foreign_key, rule, validations};
use crate::support::mirror::Engine;
use crate::support::records::config;
use crate::support::{assert_mentions, block_on, provided, serve, unique};

fn orders() -> Value {
    check("c", json!({"table": "tpch.tiny.orders", "fields": ["orderdate"], "properties": {"datetime": "1998-01-01"}}))
}

#[test]
fn checks_reach_across_catalogs_and_answers_span_pages() {
    let (database, lake) = (Database::mirrored(Engine::Trino), unique("iceberg.test_"));
    database.mirror().execute(&format!("CREATE SCHEMA {lake}"));
    database
        .mirror()
        .execute(&format!("CREATE TABLE {lake}.buyers AS SELECT custkey FROM tpch.tiny.customer WHERE custkey <> 1"));
    let keys = json!({"table": "TPCH.tiny.Orders", "foreignKeys": [foreign_key("fk", &["custkey"], &format!("{lake}.buyers"), &["custkey"])]});
    let finished = database.check(&[
        orders(),
        validations("v", keys),
        rule("paged", "table: tpch.tiny.lineitem, rule: volumetric, groupBy: [orderkey, linenumber, comment], properties: {max: 1}"),
        check("nowhere", json!({"table": "gone.tiny.orders"})),
        check("elsewhere", json!({"table": "tiny.orders"})),
    ]);
    assert_eq!(
        ["c", "fk", "nowhere", "elsewhere"].map(|name| finished.brief(name)),
        ["Failed 1346/15000", "Failed 9/15000", "Error", "Error"]
    );
    assert_eq!(finished.result("paged")["evaluatedGroups"], 60_175);
    assert_mentions(&finished.message("elsewhere"), &["did you mean \"tpch.tiny.orders\""]);
}

#[test]
fn one_statement_finds_the_tables_and_their_columns() {
    let database =
        Database::mirrored(Engine::Trino).with("CREATE TABLE p (id int); CREATE TABLE t AS SELECT 1 AS a, 2 AS b");
    let schema = &database.mirror().column("SELECT current_schema")[0];
    let (user, same) = (
        unique("user"),
        format!("rule: existsIn, fields: [B], properties: {{refTable: MEMORY.{schema}.T, fieldName: b}}"),
    );
    let checks = [rule("c", "rule: existsIn, fields: [a], properties: {refTable: p, fieldName: id}"), rule("d", &same)];
    let finished = check_at(&database.url.replace("://", &format!("://{user}@")), &checks, &[]);
    assert_eq!(["c", "d"].map(|name| finished.brief(name)), ["Failed 1/1", "Passed 0/1"]);
    assert_eq!(
        database.count(&format!("system.runtime.queries WHERE user = '{user}' AND query LIKE '%table_name%'")),
        1
    );
}

#[test]
fn a_table_that_waited_for_its_turn_is_judged_as_it_is_then() {
    let database = Database::mirrored(Engine::Trino).with("CREATE TABLE t (a int, b int)");
    let suites = Suite::of_configs(&[&config(&rule("c", "rule: fieldCount, properties: {value: 2}"))]);
    let scanner = database.scanner(chrono_tz::UTC, chrono::Utc::now(), 0);
    let reports = block_on(scanner.run_in_turn(&suites, |_| tokio::time::sleep(Duration::from_secs(2))));
    database.execute("DROP TABLE t; CREATE TABLE t (a int)");
    assert_eq!(block_on(reports.collect::<Vec<_>>())[0].1.findings[0].result.outcome, Outcome::Failed);
}

#[test]
fn its_own_types_keep_their_values() {
    let database = Database::mirrored(Engine::Trino);
    database.mirror().execute(
        "CREATE TABLE t AS SELECT REAL '0.1' AS r, DOUBLE '0.1' AS d, 0.1 AS exact, nan() AS odd, CAST('ab' AS char(5)) AS padded,
           UUID 'c0000000-0000-4000-8000-00000000000c' AS u, ARRAY[1, 2] AS list, x'ff' AS raw, JSON '{\"a\": 1}' AS doc, 'walrus' AS note",
    );
    let finished = database.assert_gives(
        &[],
        &[
            ("rule: maxValue, fields: [odd], sampleColumns: [list, raw, doc], properties: {value: 1}", "Failed 1/1"),
            ("rule: predictedBy, fields: [odd], properties: {expression: '1', tolerance: 1}", "Failed 1/1"),
            ("rule: lessThanField, fields: [odd], properties: {fieldName: exact}", "Failed 1/1"),
            ("rule: equalTo, fields: [r, d, exact], properties: {value: 0.1}", "Passed 0/1"),
            ("rule: equalToField, fields: [r], properties: {fieldName: exact}", "Passed 0/1"),
            ("rule: equalToField, fields: [r], properties: {fieldName: d}", "Passed 0/1"),
            ("rule: matchesPattern, fields: [padded], properties: {pattern: ^ab$}", "Passed 0/1"),
            (
                "rule: forbiddenValues, fields: [u], properties: {list: [C0000000-0000-4000-8000-00000000000C]}",
                "Failed 1/1",
            ),
            ("rule: unique, fields: [u, list], groupBy: [raw, doc]", "Passed 0/1"),
            ("rule: satisfiesExpression, properties: {expression: 'all_match(list, it -> it > 1)'}", "Failed 1/1"),
            ("rule: satisfiesExpression, properties: {expression: CAST(note AS integer) > 0}", "Error"),
        ],
    );
    assert_eq!(
        finished.result("c0")["samples"][0]["row"],
        json!({"odd": "NaN", "list": "[1,2]", "raw": "FF", "doc": "{\"a\":1}"})
    );
    assert!(!finished.printed().contains("walrus"));
}

#[test]
fn a_password_or_a_token_signs_in_over_verified_tls() {
    Database::mirrored(Engine::Trino);
    let (host, ca) = (provided("CLUSTER_NODE_IP"), format!("sslrootcert={}", provided("ASSAY_TEST_CA")));
    let token = |expiry: i64| {
        let encoded = [json!({"alg": "HS256"}), json!({"sub": "ida", "exp": expiry})]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let signer = hmac::Hmac::<sha2::Sha256>::new_from_slice("throwaway-s3cret".repeat(2).as_bytes()).unwrap();
        format!(
            "accessToken={encoded}.{}",
            BASE64_URL_SAFE_NO_PAD.encode(signer.chain_update(&encoded).finalize().into_bytes())
        )
    };
    for (url, wanted) in [
        (format!("ida:throwaway-s3cret@{host}:18443?{ca}"), "1346 of 15000"),
        (format!("{host}:18443?{ca}&{}", token(4_000_000_000)), "1346 of 15000"),
        (format!("{host}:18443?{ca}&{}", token(1)), "expired"),
        (format!("ida:wrong-s3cret@{host}:18443?{ca}"), "refuses the password"),
        (format!("ida:throwaway-s3cret@{host}:18443"), "certificate"),
        (format!("ida:throwaway-s3cret@{host}:18080?ssl=false"), "not sent"),
        (format!("ida@{host}:18443?password=s3cret"), "bad parameter"),
    ] {
        let finished = check_at(&format!("trino://{url}"), &[orders()], &[]);
        assert_mentions(&finished.message("c"), &[wanted]);
        assert!(!finished.printed().contains("s3cret") && !finished.printed().contains("eyJ"));
    }
}

#[test]
fn a_timeout_and_a_signal_leave_no_query_running() {
    let (database, mark) = (Database::mirrored(Engine::Trino), unique("mark"));
    let slow = rule(
        "c",
        &format!("table: tpch.sf1000.lineitem, rule: notNull, fields: [comment], filter: comment <> '{mark}'"),
    );
    let queries = format!(
        "system.runtime.queries WHERE state = 'RUNNING' AND query LIKE '%{mark}%' AND query NOT LIKE '%runtime%'"
    );
    database.assert_stops(slow, "4s", || database.count(&queries));
}

/// Gives these replies in order. Returns the check's message, and the requests.
fn against(replies: &[(u16, Value)]) -> (String, String) {
    let state = Arc::new(Mutex::new((VecDeque::from(replies.to_vec()), Vec::new())));
    let shared = state.clone();
    let answer = async move |method: Method, uri: Uri| {
        let (replies, requests) = &mut *shared.lock().unwrap();
        requests.push(format!("{method} {uri}"));
        let (status, body) = replies.pop_front().unwrap_or((204, Value::Null));
        let body = if body.is_null() { String::new() } else { body.to_string() };
        (StatusCode::from_u16(status).unwrap(), [("retry-after", "0"), ("connection", "close")], body)
    };
    let url = format!("trino://{}/c/s?ssl=false", serve("127.0.0.1", axum::Router::new().fallback(answer)));
    let message = check_at(&url, &[rule("c", "rule: volumetric, properties: {min: 1}")], &[]).message("c");
    (message, state.lock().unwrap().1.join(", "))
}

#[test]
fn what_may_pass_is_tried_again_and_the_rest_is_named() {
    let page = |data: Value| (200, json!({"id": "q", "data": data}));
    let more = |path: &str, data: Value| {
        (200, json!({"id": "q", "data": data, "nextUri": format!("http://elsewhere.invalid/{path}")}))
    };
    let failure = |name: &str| {
        (200, json!({"id": "q", "error": {"message": "walrus", "errorName": name, "errorType": "INTERNAL_ERROR"}}))
    };
    let (message, requests) = against(&[
        (503, Value::Null),
        more("0", json!([["c", "s", "stale", "1", null, "a", "date", "date"]])),
        failure("SERVER_STARTING_UP"),
        more("1", Value::Null),
        (429, Value::Null),
        (200, Value::Null),
        more("2", json!([["c", "s", "t", "1", null, "a", "date", "date"]])),
        (502, Value::Null),
        page(json!([])),
        page(json!([["7"]])),
    ]);
    assert_mentions(&message, &["rows is 7"]);
    assert_mentions(&requests, &["GET /0, POST /v1/statement, GET /1, GET /1, GET /1, GET /2, GET /2, POST"]);

    // Where the tables cannot be described together, each is on its own.
    let one_by_one = [json!([["c", "s", "t", "1"]]), json!([["a", "date", "date"]]), json!([["7"]])].map(page);
    assert_mentions(&against(&[&[failure("ICEBERG_MISSING_METADATA")], &one_by_one[..]].concat()).0, &["rows is 7"]);

    let (message, requests) = against(&[page(json!([])), more("1", Value::Null), (500, Value::Null)]);
    assert_mentions(&format!("{message} {requests}"), &["interrupted", "500", "DELETE /1"]);
    assert_mentions(&against(&[(200, json!({}))]).0, &["cannot connect", "not Trino's"]);
    let lost = against(&[page(json!([])), failure("REMOTE_HOST_GONE")]).0;
    assert!(lost.contains("REMOTE_HOST_GONE") && !lost.contains("walrus"), "{lost}");
}
