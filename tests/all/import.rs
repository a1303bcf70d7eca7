//! `assay import`: an imported check gives the verdict of its original.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::database::Database;
use crate::support::{Finished, NOW, assay, assert_mentions, repository, run, seeded};

const TABLES: &str = "CREATE TABLE p (id int); INSERT INTO p VALUES (1);
    CREATE TABLE t (id int, site text, amount int, code text, parent int, at timestamp);
    INSERT INTO t VALUES (1, 'N', 10, 'abc', 1, '2027-01-01 10:00'), (2, 'N', 20, 'NA', 1, NULL), (3, 'S', 30, NULL, 7, NULL),
                         (4, 'S', 40, 'xyz', NULL, NULL), (5, 'S', NULL, 'def', 1, NULL)";

fn verdict(result: &Value) -> &'static str {
    match (result["outcome"].as_str().unwrap(), result["severity"] == "warn") {
        ("Passed" | "Unasserted", _) => "pass",
        ("Failed", true) => "warn",
        ("Failed", false) => "fail",
        _ => "error",
    }
}

fn check(database: &Database, manifests: &str, flags: &[&str]) -> Finished {
    assay(&[&["check", "-", "-o", "json", "--url", &database.url], flags].concat(), manifests)
}

/// The worst verdict of each original, whose checks share a description or else a name.
fn verdicts(database: &Database, manifests: &str) -> BTreeMap<String, &'static str> {
    let (objects, mut worst) = (serde_saphyr::from_multiple::<Value>(manifests).unwrap(), BTreeMap::new());
    for result in check(database, manifests, &["--now", NOW]).results() {
        let name = result["name"].as_str().unwrap().trim_end_matches(|it: char| it.is_ascii_digit() || it == '-');
        let spec = &objects.iter().find(|it| it["metadata"]["name"] == result["name"]).unwrap()["spec"];
        let names = [spec["description"].as_str().unwrap_or_default(), name];
        let label = names.into_iter().find(|label| ["pass", "warn", "fail"].iter().any(|end| label.ends_with(end)));
        let own = worst
            .entry(label.map_or(format!("{} {}", result["rule"], result["subject"]), String::from))
            .or_insert("pass");
        *own = ["error", "fail", "warn", "pass"]
            .into_iter()
            .find(|level| [*own, verdict(&result)].contains(level))
            .unwrap();
    }
    worst
}

#[test]
fn each_format_keeps_its_meaning_and_lists_what_it_cannot() {
    let (database, mut listed) = (Database::sqlite().with(TABLES), String::new());
    for (file, judged) in
        [("sodacl.yml", 19), ("soda-contract.yml", 8), ("schema.yml", 16), ("suite.json", 8), ("odcs.yaml", 9)]
    {
        let imported = assay(&["import", &format!("tests/data/import/{file}"), "--table", "t"], "");
        let found = verdicts(&database, &imported.stdout);
        for (name, verdict) in &found {
            let wanted = if name.contains("foreign_key") {
                "fail"
            } else if name.ends_with('"') {
                "pass"
            } else {
                &name[name.len() - 4..]
            };
            assert_eq!(*verdict, wanted, "{name} of {file}:\n{}", imported.stdout);
        }
        assert_eq!((imported.exit, found.len()), (1, judged), "{}", imported.printed());
        listed += &imported.stderr;
    }
    insta::assert_snapshot!(listed);
}

#[test]
fn what_is_misplaced_or_undecided_is_listed_and_odd_names_stay_columns() {
    let model = |rest: &str| format!("models:\n- name: t\n  {rest}");
    let tests = |list: &str| model(&format!("columns: [{{name: order, tests: {list}}}]"));
    for (text, cause) in [
        ("dataset: a/b/t\nchecks: [{row_count: null, threshold: {must_be: 5}}]".into(), "not indented"),
        ("checks for t: row_count > 0".into(), "must be a list"),
        (tests("[{not_null: null, config: {severity: warn}}]"), "not indented"),
        (tests("[{not_null: {severity: \"{{ var('x') }}\"}}]"), "has no value here"),
        (tests("[{unique: {column_name: a+b}}]"), "one plain column"),
        (model("constraints: [{type: check}]"), "constraint on t"),
        (model("config: {enabled: false}\n  tests: [{unique: {column_name: a}}]"), "not always enabled"),
        (
            "sources: [{name: s, loaded_at_field: at, freshness: {warn_after: {count: 1, period: day}},
               tables: [{name: t, config: {enabled: false}}]}]"
                .into(),
            "not always enabled",
        ),
        ("profile: p\ndata_tests: {+severity: warn}".into(), "were not applied"),
    ] {
        let imported = assay(&["import", "-"], text);
        assert_mentions(&imported.stderr, &["<stdin>:", cause, "Carried over 0"]);
    }
    let database = Database::postgres().with("CREATE TABLE t AS SELECT '1'::text AS \"order\"");
    let list = "[{dbt_utils.at_least_one: {where: 1 = 1 -- all}}, {accepted_values: {values: [1, 2]}}]";
    assert_eq!(check(&database, &assay(&["import", "-"], tests(list)).succeeded(), &[]).exit, 0);
}

#[test]
fn the_payloads_of_both_apis() {
    let payload = json!({
        "description": "Old.", "rule": "beforeDateTime", "fields": ["at"], "container_id": 145, "coverage": 1, "filter": null,
        "properties": {"datetime": "1999-01-01T00:00:00Z"}, "tags": ["migration"], "additional_metadata": {"jira": "DATA-1"},
        "anomaly_message_field": null, "template_id": null, "status": "Active", "owner_id": 7, "default_anomaly_assignee_id": 12,
    });
    assert_mentions(&assay(&["import", "-"], payload.to_string()).stderr, &["<stdin>:1", "--table 145=NAME"]);
    let fragment = r#""objectValidations": [
{ "type": "freshness",
"params": { "column": "at", "threshold": 24, "unit": "hours" }, "enabled": true, "severity": "error" },
{ "type": "foreign_key", "enabled": true, "params": { "constraintName": ["undeclared"] } },
{ "type": "unique_key", "enabled": false }
]"#;
    let imported =
        assay(&["import", "-", "--table", "t", "--warehouse", "shop"], format!("{payload}\n---\n{fragment}"));
    insta::assert_snapshot!(imported.printed());
}

#[test]
fn the_benchmarks_suites_give_their_known_verdicts() {
    let database = Database::postgres();
    let psql =
        |file| run("psql", &["-XAtq", "-f", &format!("scripts/bench/{file}.sql"), &database.url], "").succeeded();
    let (_, expected) = (psql("dataset"), psql("expected"));
    for (suite, carried) in [("soda3/checks.yml", 30), ("soda4/contract.yml", 30), ("dbt/models/sources.yml", 13)] {
        let imported = assay(&["import", &format!("scripts/bench/suites/{suite}")], "");
        let results = check(&database, &imported.stdout, &[]).results();
        for result in &results {
            let line = format!("{}|{}|", result["name"].as_str().unwrap().replace('-', "_"), verdict(result));
            assert!(expected.lines().any(|known| known.starts_with(&line)), "{suite}: {result}");
        }
        assert_eq!((results.len(), imported.stderr.lines().count()), (carried, 31 - carried), "{}", imported.stderr);
    }
}

#[test]
fn a_folder_is_written_for_kustomize_and_never_overwritten() {
    let folder = tempfile::TempDir::new().unwrap();
    let (out, suite) = (folder.path().to_str().unwrap(), repository("scripts/bench/suites/soda3/checks.yml"));
    let import = || assay(&["import", suite.to_str().unwrap(), "--out", out], "");
    import().succeeded();
    assert_mentions(
        &assay(&["validate", "-"], run("kubectl", &["kustomize", out], "").succeeded()).succeeded(),
        &["30 resources"],
    );
    assert_mentions(&import().stderr, &["not empty"]);
}

proptest! {
    #![proptest_config(seeded(3))]

    /// Of 7 rows, 2 are missing: 28.57%, once it is rounded.
    #[test]
    fn a_threshold_passes_what_soda_passes(limits in prop::collection::vec((0..6_usize, 0..8_usize, any::<bool>(), any::<bool>()), 60)) {
        let database = Database::sqlite().with("CREATE TABLE t (a int); INSERT INTO t VALUES (1), (1), (1), (1), (1), (NULL), (NULL)");
        let (mut checks, mut wanted) = (String::from("checks for t:\n"), Vec::new());
        for (index, (operator, limit, is_percent, is_alarm)) in limits.into_iter().enumerate() {
            let (operator, metric) = (["<", "<=", "=", "!=", ">=", ">"][operator], if is_percent { "missing_percent" } else { "missing_count" });
            let (found, limit) = if is_percent { (28.57, [0.0, 28.0, 28.56, 28.57, 28.571, 28.58, 29.0, 100.0][limit]) } else { (2.0, limit as f64 / 2.0) };
            let holds = operator.contains('<') && found < limit || operator.contains('>') && found > limit || match operator {
                "!=" => found != limit,
                _ => operator.contains('=') && found == limit,
            };
            checks += &match is_alarm {
                true => format!("- {metric}(a): {{name: c{index}, fail: when {operator} {limit}}}\n"),
                false => format!("- {metric}(a) {operator} {limit}: {{name: c{index}}}\n"),
            };
            wanted.push(if holds != is_alarm { "pass" } else { "fail" });
        }
        let manifests = assay(&["import", "-"], checks.clone()).succeeded();
        for ((result, wanted), line) in check(&database, &manifests, &[]).results().iter().zip(wanted).zip(checks.lines().skip(1)) {
            prop_assert_eq!(verdict(result), wanted, "{}", line);
        }
    }
}

#[test]
fn a_second_primary_key_of_a_table_is_listed() {
    let table =
        |name| format!("- {{name: {name}, physicalName: t, properties: [{{name: {name}, primaryKey: true}}]}}\n");
    let contract = format!("apiVersion: v3.1.0\nkind: DataContract\nschema:\n{}{}", table("a"), table("b"));
    let imported = assay(&["import", "-"], contract);
    assert_mentions(&imported.stderr, &["another primary key", "Carried over 1"]);
    assert_eq!(crate::init::keys(&imported.stdout), ["t(a)"]);
}
