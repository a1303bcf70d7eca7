//! The reference document's example, on TPC-H orders as Trino generates them.

use serde_json::json;

use crate::support::database::Database;
use crate::support::manifests::check;
use crate::support::mirror::Engine;

#[test]
fn every_engine_finds_1346_late_orders() {
    let days =
        Database::mirrored(Engine::Trino).mirror().column("SELECT CAST(orderdate AS varchar) FROM tpch.tiny.orders");
    let orders =
        format!("CREATE TABLE orders (o_orderdate date); INSERT INTO orders VALUES ('{}')", days.join("'), ('"));
    let cutoff =
        json!({"table": "ORDERS", "fields": ["o_orderdate"], "properties": {"datetime": "1998-01-01T00:00:00Z"}});
    let others = [Engine::Files, Engine::Redshift, Engine::Snowflake, Engine::MySql];
    for database in Database::each(&orders).into_iter().chain(Database::among(others, &orders)) {
        assert_eq!(
            database.check(&[check("c", cutoff.clone())]).brief("c"),
            "Failed 1346/15000",
            "{}",
            database.scheme()
        );
    }
}
