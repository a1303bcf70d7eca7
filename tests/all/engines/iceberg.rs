//! Writing to Iceberg through Trino.

use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::{HeaderMap, Method, Uri};
use serde_json::json;

use crate::support::database::Database;
use crate::support::manifests::references;
use crate::support::mirror::{Engine, query};
use crate::support::{assert_mentions, serve};

/// The same Trino, behind a proxy that refuses the statements that `is_refused` picks.
fn refusing(database: &Database, is_refused: fn(&str) -> bool) -> Database {
    let trino = url::Url::parse(&database.url).unwrap().authority().to_owned();
    let upstream = trino.clone();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let pass_on = async move |method: Method, uri: Uri, headers: HeaderMap, sql: String| {
        if is_refused(&sql) {
            return json!({"id": "q", "error": {"errorName": "PERMISSION_DENIED", "errorType": "USER_ERROR"}})
                .to_string();
        }
        let request = client.request(method, format!("http://{upstream}{uri}")).headers(headers).body(sql);
        request.send().await.unwrap().text().await.unwrap()
    };
    let proxy = serve("127.0.0.1", axum::Router::new().fallback(pass_on));
    Database::at(database.url.replace(&trino, &proxy.to_string()))
}

#[test]
fn a_staging_table_is_loaded_and_its_routed_rows_are_retried() {
    let database = Database::mirrored(Engine::Iceberg).with(
        "CREATE TABLE p (id int); INSERT INTO p VALUES (1); CREATE TABLE t (id int, a int, up int, note text);
         CREATE TABLE batch (a text, id bigint, up int); INSERT INTO batch VALUES ('1', 1, NULL), ('7', 2, 1), ('1', 3, 9), ('1', 4, 3);
         CREATE TABLE junk AS SELECT 'walrus'::text AS id",
    );
    let keys = references(&[("a", "p"), ("up", "t")], &["up"]);
    let refused = database.load(&keys, &["--from-table", "junk"]);
    assert!(refused.exit == 3 && !refused.printed().contains("walrus"), "{}", refused.printed());

    assert_eq!(database.load(&keys, &["--from-table", "batch"]).totals(), [4, 2, 1, 2]);
    assert_eq!(
        [database.flags("t", "id"), database.flags("t_failed_rows", "id")],
        [["1:", "2:fk_a"], ["3:fk_up", "4:fk_up"]]
    );

    database.mirror().execute("INSERT INTO t (id) VALUES (9)");
    assert_eq!(database.load(&keys, &["--retry-failed"]).totals(), [2, 2, 0, 0]);
    assert_eq!(database.flags("t", "id"), ["1:", "2:fk_a", "3:", "4:", "9:"]);
    assert_eq!([database.count("t_failed_rows"), database.count("batch")], [0, 4]);
    assert_eq!(database.mirror().column("SHOW TABLES"), ["batch", "junk", "p", "t", "t_failed_rows"]);
    assert_mentions(&database.load_file(&keys, "new.csv", "id\n1\n", &[]).stderr, &["--from-table"]);
}

#[test]
fn a_load_that_fails_halfway_tells_what_it_did() {
    let database = Database::mirrored(Engine::Iceberg).with(
        "CREATE TABLE p (id int); INSERT INTO p VALUES (1); CREATE TABLE t (a int);
         CREATE TABLE batch (a int); INSERT INTO batch VALUES (1), (7)",
    );
    let keys = references(&[("a", "p")], &["a"]);
    let cannot_route = refusing(&database, |sql| sql.starts_with("INSERT") && sql.contains("t_failed_rows"));
    let unrouted = cannot_route.load(&keys, &["--from-table", "batch"]);
    assert_eq!((unrouted.exit, unrouted.totals_so_far()), (3, [2, 1, 0, 0]));
    assert_mentions(&unrouted.stderr, &["1 row went in", "do not repeat"]);

    assert_eq!(database.load(&keys, &["--from-table", "batch"]).totals(), [2, 1, 0, 1]);
    let undeleted = refusing(&database, |sql| sql.starts_with("DELETE")).load(&keys, &["--retry-failed"]);
    assert_eq!((undeleted.exit, undeleted.totals_so_far()), (3, [1, 0, 0, 1]));
    assert_eq!([database.count("t"), database.count("t_failed_rows")], [2, 2]);
}

#[test]
fn other_connectors_are_left_as_they_are() {
    let database = Database::mirrored(Engine::Trino).with("CREATE TABLE p (id int); CREATE TABLE t AS SELECT 1 AS a");
    let key = references(&[("a", "p")], &[]);
    assert_mentions(&database.flag(&key).message("fk_a"), &["not flagged", "only to Iceberg"]);
    assert_mentions(&database.load(&key, &["--from-table", "t"]).stderr, &["only to Iceberg"]);
}

#[test]
fn a_racing_writer_loses_nothing_and_no_row_is_doubled() {
    let database =
        Database::mirrored(Engine::Iceberg).with("CREATE TABLE p (id int); CREATE TABLE t AS SELECT 1 AS a, 0 AS n");
    let (done, key) = (AtomicBool::new(false), references(&[("a", "p")], &[]));
    let writes = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            std::iter::repeat_with(|| query(&database.url, "UPDATE t SET n = n + 1"))
                .take_while(|_| !done.load(Ordering::Relaxed))
                .flatten()
                .count()
        });
        for _ in 0..3 {
            database.flag(&key);
        }
        done.store(true, Ordering::Relaxed);
        writer.join().unwrap()
    });
    // The writer's last attempt is not counted.
    assert_eq!([database.count("t"), database.count(&format!("t WHERE n IN ({writes}, {writes} + 1)"))], [1, 1]);
    assert_mentions(&database.flag(&key).message("fk_a"), &["1 flagged"]);
}
