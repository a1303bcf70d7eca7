use serde_json::{Value, json};

use crate::support::assert_mentions;
use crate::support::database::Database;
use crate::support::manifests::{foreign_key, rule, validations};

fn keys(primary: &[&str], unique: &[&str]) -> Value {
    validations("v", json!({"primaryKey": primary, "uniqueKeys": [{"constraintName": "uq", "columns": unique}]}))
}

fn reference(columns: &[&str], parent: &str, parent_columns: &[&str]) -> Value {
    validations("v", json!({"foreignKeys": [foreign_key("fk", columns, parent, parent_columns)]}))
}

#[test]
fn every_row_of_a_repeated_key_counts_and_its_query_finds_them() {
    let table = "CREATE TABLE t (id int, tag text);
                 INSERT INTO t VALUES (1, 'k'), (1, 'k'), (2, 'K'), (3, 'k '), (NULL, NULL), (NULL, NULL), (4, NULL)";
    for database in Database::every(table) {
        let finished = database.check(&[keys(&["id"], &["tag"])]);
        for (name, wanted, code, rows) in
            [("primary_key", "Failed 4/7", "DI_E_23P01", 4), ("uq", "Failed 2/7", "DI_E_23U01", 2)]
        {
            let result = finished.result(name);
            assert_eq!((&*finished.brief(name), &result["code"]), (wanted, &json!(code)));
            assert_eq!(database.count(&format!("({}) AS failing", result["failingRowsQuery"].as_str().unwrap())), rows);
        }
        database.execute("DELETE FROM t");
        assert_eq!(database.check(&[keys(&["id"], &["tag"])]).brief("uq"), "Passed 0/0");
    }
}

#[test]
fn a_repeat_is_found_at_either_end_of_a_word_and_of_the_range() {
    let numbers = [i64::MIN + 1, -65, -64, -33, -1, 0, 31, 32, 63, 64, i64::MAX];
    let rows = numbers.iter().enumerate().map(|(n, number)| format!("({number}, -1), ({number}, {n})"));
    let table = format!("CREATE TABLE t (id bigint, n int); INSERT INTO t VALUES {}", Vec::from_iter(rows).join(", "));
    // Each filter lets one number in twice, and the last lets in none.
    let unique = |n| rule(&format!("c{n}"), &format!("rule: unique, fields: [id], filter: 'n IN (-1, {n})'"));
    for database in Database::every(&table) {
        let finished = database.check(&Vec::from_iter((0..=11).map(unique)));
        let found = Vec::from_iter((0..=11).map(|n| finished.brief(&format!("c{n}"))));
        assert_eq!(found, [vec!["Failed 2/12"; 11], vec!["Passed 0/11"]].concat(), "{}", database.scheme());
    }
}

#[test]
fn a_table_may_refer_to_itself_even_if_it_is_called_parent() {
    for database in Database::every(
        "CREATE TABLE parent (id int, up int); INSERT INTO parent VALUES (1, NULL), (2, 1), (3, 9), (NULL, 3)",
    ) {
        let mut manifest = reference(&["up"], "parent", &["id"]);
        manifest["spec"]["table"] = "parent".into();
        let finished = database.check(&[manifest]);
        let result = finished.result("fk");
        assert_eq!((finished.exit, &*finished.brief("fk"), &result["code"]), (0, "Failed 1/4", &json!("DI_W_23F01")));
        assert_eq!(database.count(&format!("({}) AS failing", result["failingRowsQuery"].as_str().unwrap())), 1);
    }
}

#[test]
fn numbers_match_by_value_and_never_with_text() {
    let tables =
        "CREATE TABLE p (f double precision, s text); INSERT INTO p VALUES (1152921504606846976, '7'), (7, '7');
                  CREATE TABLE t (k bigint); INSERT INTO t VALUES (1152921504606846976), (1152921504606846977), (7)";
    for database in Database::every(tables) {
        assert_eq!(database.check(&[reference(&["k"], "p", &["f"])]).brief("fk"), "Failed 1/3");
        let mismatch = database.check(&[reference(&["k"], "p", &["s"])]);
        assert_eq!(mismatch.brief("fk"), "Error");
        assert_mentions(&mismatch.message("fk"), &["k is of type", "cannot be compared"]);
    }
}

#[test]
fn a_collation_changes_no_count() {
    let blind = "CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level1', deterministic = false)";
    for database in [Database::sqlite(), Database::postgres().with(blind)] {
        database.execute(
            "CREATE TABLE t (k text COLLATE nocase); INSERT INTO t VALUES ('a'), ('A');
             CREATE TABLE p (k text COLLATE nocase); INSERT INTO p VALUES ('a')",
        );
        assert_eq!(database.check(&[keys(&["k"], &["k"])]).brief("primary_key"), "Passed 0/2");
        assert_eq!(database.check(&[reference(&["k"], "p", &["k"])]).brief("fk"), "Failed 1/2");
    }
}

#[test]
fn a_unique_index_spares_the_grouping_but_not_the_count_of_nulls() {
    for database in Database::each(
        "CREATE TABLE t (a int UNIQUE, b int NOT NULL); INSERT INTO t VALUES (1, 1), (NULL, 1), (NULL, 1)",
    ) {
        let manifests = [keys(&["a", "b"], &["a"])];
        assert_eq!(database.check_with(&manifests, &["--dry-run"]).succeeded().matches("FROM").count(), 1);
        let finished = database.check(&manifests);
        assert_eq!([finished.brief("primary_key"), finished.brief("uq")], ["Failed 2/3", "Passed 0/3"]);
    }
}

#[test]
fn indexes_that_prove_nothing_spare_nothing() {
    let table = "CREATE TABLE t (a int, b int); INSERT INTO t VALUES (1, 1), (1, 2);
                 CREATE UNIQUE INDEX wider ON t (a, b); CREATE UNIQUE INDEX partly ON t (a) WHERE b = 1;
                 CREATE UNIQUE INDEX computed ON t (a, (b + 1)); CREATE INDEX plain ON t (a)";
    for database in Database::each(table) {
        assert_eq!(database.check(&[keys(&["a"], &["a"])]).brief("uq"), "Failed 2/2");
    }
    let inherited = Database::postgres().with(
        "CREATE TABLE t (a int PRIMARY KEY); CREATE TABLE child () INHERITS (t);
         INSERT INTO t VALUES (1); INSERT INTO child VALUES (1), (2)",
    );
    assert_eq!(inherited.check(&[keys(&["a"], &["a"])]).brief("primary_key"), "Failed 2/3");
}
