//! `assay init`.

use serde_json::{Value, json};

use crate::support::database::Database;
use crate::support::mirror::Engine;
use crate::support::{NOW, assay, assert_mentions, provided, run};

const SHOP: &str = "CREATE TABLE buyers (id int, email text, gender text, adviser text, tier text, salary int);
    CREATE TABLE orders (order_id int, buyer_id int, depot_id int, state text, total numeric(9, 2), created_at timestamp);
    CREATE TABLE depots (id int); INSERT INTO depots VALUES (1), (2), (3), (4);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60) INSERT INTO buyers
    SELECT i, 'walrus' || i || '@example.com', substr('walrus', 1, 4 + i % 2), CASE WHEN i < 30 THEN 'Ida Walrus' ELSE 'Ben Walrus' END,
           CASE WHEN i < 30 THEN 'N' ELSE '010' END, 77000 + i % 7 FROM n;
    INSERT INTO orders SELECT id, 1 + id % 50, 1 + id % 4, CASE WHEN id % 2 = 0 THEN 'open' ELSE 'paid' END, id * 1.5, '2026-12-01 10:00:00' FROM buyers;
    UPDATE orders SET created_at = '2026-12-31 10:00:00' WHERE order_id = 60; UPDATE depots SET id = 5 WHERE id = 4";

pub fn objects(manifests: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(manifests).unwrap()
}

/// Such as `orders(id)` and `orders(buyer_id) buyers`, in lower case and with no schema.
pub fn keys(manifests: &str) -> Vec<String> {
    let name = |table: &Value| table.as_str().unwrap().rsplit('.').next().unwrap().to_owned();
    let columns =
        |list: &Value| Vec::from_iter(list.as_array().unwrap().iter().map(|it| it.as_str().unwrap())).join(",");
    let mut keys = Vec::new();
    for spec in objects(manifests).iter().map(|object| &object["spec"]) {
        keys.extend(spec.get("primaryKey").map(|key| format!("{}({})", name(&spec["table"]), columns(key))));
        for key in ["uniqueKeys", "foreignKeys"].iter().flat_map(|field| spec[field].as_array()).flatten() {
            let parent = key.get("references").map_or("unique".into(), |parent| name(&parent["table"]));
            keys.push(format!("{}({}) {parent}", name(&spec["table"]), columns(&key["columns"])));
        }
    }
    keys.sort();
    keys.iter().map(|key| key.to_lowercase()).collect()
}

#[test]
fn every_engine_gets_the_same_checks_and_no_personal_value() {
    let mut first = None;
    for database in Database::every(SHOP) {
        let manifests = assay(&["init", "--url", &database.url, "--now", NOW], "").succeeded();
        assert_eq!(
            keys(&manifests),
            ["buyers(id)", "depots(id)", "orders(buyer_id) buyers", "orders(order_id)"],
            "{manifests}"
        );
        assert!(
            ["walr", "7700", "s3cret", "p8"].iter().all(|word| !manifests.to_lowercase().contains(word)),
            "{manifests}"
        );
        assay(&["check", "-", "--url", &database.url, "--now", NOW], manifests.clone()).succeeded();
        let rules = Vec::from_iter(
            objects(&manifests).iter().map(|it| json!([it["metadata"]["name"], it["spec"]["properties"]])),
        );
        assert_eq!(first.get_or_insert(rules.clone()), &rules, "{}", database.scheme());
        if database.url.starts_with("postgres") {
            insta::assert_snapshot!(manifests);
        }
    }
}

#[test]
fn declared_keys_are_taken_and_a_broken_one_is_named() {
    let tables = "CREATE TABLE p (a int, b int, c int, PRIMARY KEY (b, a), UNIQUE (c));
        CREATE TABLE t (x int, y int, FOREIGN KEY (y, x) REFERENCES p (b, a)); CREATE VIEW v AS SELECT * FROM p";
    let mysql = Database::mirrored(Engine::MySql);
    mysql.mirror().execute(tables);
    for database in Database::each(tables).into_iter().chain([mysql]) {
        let init = |flags: &[&str]| assay(&[&["init", "--url", &database.url], flags].concat(), "");
        assert_eq!(keys(&init(&[]).succeeded()), ["p(b,a)", "p(c) unique", "t(y,x) p"]);
        assert_mentions(&init(&["--table", "q"]).stderr, &["has no table \"q\""]);
        if database.is_sqlite() {
            database.execute("PRAGMA foreign_keys = off; INSERT INTO t VALUES (1, 1)");
            assert_mentions(&init(&[]).stderr, &["left out", "fk_t_y_x", "1 of 1"]);
        }
    }
}

#[test]
#[ignore = "the data is not in the repository; .ci/run runs this"]
fn public_data_of_eleven_months_suggests_checks_that_hold_in_the_twelfth() {
    let database = Database::postgres();
    run("env", &["-C", &provided("ASSAY_TEST_PUBLIC_DATA"), "psql", "-Xq", "-fdata/nycflights.sql", &database.url], "")
        .succeeded();
    database.execute("CREATE SCHEMA later");
    for table in ["flights", "weather"] {
        database.execute(&format!("CREATE TABLE later.{table} AS TABLE {table}; DELETE FROM later.{table} WHERE month < 12; DELETE FROM {table} WHERE month = 12"));
    }
    let init = [
        "init",
        "--url",
        &database.url,
        "--now",
        "2013-12-01T06:00:00Z",
        "--table",
        "flights",
        "weather",
        "planes",
        "airports",
        "airlines",
    ];
    let manifests = assay(&init, "").succeeded();
    database.execute(
        "TRUNCATE flights, weather; INSERT INTO flights TABLE later.flights; INSERT INTO weather TABLE later.weather",
    );
    let mut results =
        assay(&["check", "-", "-o", "json", "--url", &database.url, "--now", "2014-01-01T06:00:00Z"], manifests)
            .results();
    // The other tables have no months, and could raise none.
    results.retain(|result| ["public.flights", "public.weather"].iter().any(|table| result["table"] == *table));
    let alarms =
        Vec::from_iter(results.iter().filter(|result| result["outcome"] != "Passed").map(|result| &result["message"]));
    println!("{} false alarms of {} checks: {alarms:?}", alarms.len(), results.len());
    assert!(results.len() >= 20 && alarms.len() * 20 <= results.len());
}

#[test]
fn names_that_only_look_alike_are_no_keys_and_nothing_is_suggested_that_leaks_or_expires() {
    let database = Database::postgres().with(
        "CREATE TABLE accounts AS SELECT id FROM generate_series(1, 9) id;
         CREATE TABLE readings AS SELECT amount FROM generate_series(1, 3) amount;
         CREATE TABLE t AS SELECT id, 1 + id % 3 AS stripe_account_id, 1 + id % 3 AS billing_account_id, 1 + id % 3 AS amount,
           'walrus' || id % 2 AS pwd, 'walrus' || id % 2 AS cashier, '2026-1' || id % 2 AS month,
           1798000000 + id % 9 AS created_epoch FROM generate_series(1, 200) id",
    );
    let manifests = assay(&["init", "--url", &database.url], "").succeeded();
    assert_eq!(keys(&manifests), ["accounts(id)", "t(billing_account_id) accounts", "t(id)"]);
    assert!(["walrus", "2026-1", "epoch-between"].iter().all(|word| !manifests.contains(word)), "{manifests}");
}

#[test]
fn declared_keys_that_would_have_one_name_are_all_kept() {
    let database = Database::postgres().with(
        "CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE q (id int PRIMARY KEY);
         CREATE TABLE t (a int REFERENCES p REFERENCES q, b int, a_b int UNIQUE, UNIQUE (a, b)); ALTER TABLE t ADD UNIQUE (a, b)",
    );
    let manifests = assay(&["init", "--url", &database.url], "").succeeded();
    assert_eq!(keys(&manifests), ["p(id)", "q(id)", "t(a) p", "t(a) q", "t(a,b) unique", "t(a_b) unique"]);
    assay(&["validate", "-"], manifests).succeeded();
}
