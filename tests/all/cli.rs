//! The command line, as users call it.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;
use tempfile::TempDir;

use crate::support::database::Database;
use crate::support::manifests::{before, check, list, validations, warehouse};
use crate::support::{ASSAY, NOW, assay, assert_mentions, eventually, refusals, repository, run};

const SHOP: [&str; 6] = ["check", "examples/shop", "--url", "sqlite:examples/shop/shop.db", "--now", NOW];

fn shop(flags: &[&str]) -> String {
    let finished = assay(&[&SHOP, flags].concat(), "");
    assert_eq!(finished.stderr, "");
    format!("{}exit {}", finished.stdout, finished.exit)
}

fn one_old_row() -> Database {
    Database::sqlite().with("CREATE TABLE t (d date); INSERT INTO t VALUES ('2019-01-01')")
}

#[test]
fn the_example_in_each_form() {
    insta::assert_snapshot!("table", shop(&["--samples", "2"]));
    insta::assert_snapshot!("json", shop(&["--output", "json"]));
    insta::assert_snapshot!("junit", shop(&["--output", "junit"]));
    insta::assert_snapshot!("dry_run", shop(&["--dry-run"]));
}

#[test]
fn the_sample_database_is_its_sql_on_either_engine() {
    for database in Database::each(&fs::read_to_string(repository("examples/shop/shop.sql")).unwrap()) {
        let loaded = assay(&["check", "examples/shop", "--url", &database.url, "--now", NOW, "--samples", "2"], "");
        assert_eq!(format!("{}exit {}", loaded.stdout, loaded.exit), shop(&["--samples", "2"]));
    }
}

#[test]
fn progress_is_drawn_on_a_terminal() {
    let command = format!("stty cols 120; TERM=xterm {ASSAY} {}", SHOP.join(" "));
    assert_mentions(
        &run("script", &["--quiet", "--command", &command, "/dev/null"], "").stdout,
        &["/2 tables", "7 checks"],
    );
}

#[test]
fn committed_crds_are_current() {
    let fresh = TempDir::new().unwrap();
    assay(&["crds", "--out", fresh.path().to_str().unwrap()], "").succeeded();
    for folder in ["crds", "charts/assay/files"] {
        let difference = run("diff", &["--recursive", folder, fresh.path().to_str().unwrap()], "");
        assert_eq!(difference.exit, 0, "{folder} is stale; run scripts/generate\n{}", difference.printed());
    }
    assert_eq!(
        assay(&["crds"], "").succeeded().matches("kind: CustomResourceDefinition").count(),
        assay::api::crds().len()
    );
}

#[test]
fn the_schema_for_editors_is_current_and_finds_slips() {
    let schema = assay(&["crds", "--json-schema"], "").succeeded();
    assert!(
        schema == fs::read_to_string(repository("schemas/assay.json")).unwrap(),
        "schemas/ is stale; run scripts/generate"
    );
    let editor = jsonschema::draft7::new(&serde_json::from_str(&schema).unwrap()).unwrap();
    for manifest in refusals::accepted().into_iter().chain([json!({"apiVersion": "v1", "kind": "Secret"})]) {
        editor.validate(&manifest).unwrap();
    }
    for slip in [json!({"filtr": ""}), json!({"severity": "fatal"}), json!({"rule": "notNul"}), json!({"coverage": 2})]
    {
        assert!(!editor.is_valid(&check("c", slip.clone())), "{slip}");
    }
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert_mentions(&assay(&["completions", shell], "").succeeded(), &["validate", "dry-run"]);
    }
}

#[test]
fn validate_refuses_what_a_schema_can() {
    for (word, manifest) in refusals::refused() {
        let finished = assay(&["validate", "-"], manifest.to_string());
        assert_eq!(finished.exit, 2, "{manifest}");
        assert_mentions(&finished.stderr, &["<stdin>:1:", word]);
        assert!(!finished.stderr.contains("hunter2"));
    }
    for manifest in refusals::accepted() {
        assay(&["validate", "-"], manifest.to_string()).succeeded();
    }
}

#[test]
fn validate_refuses_what_only_the_operator_can() {
    for (spec, cause) in [
        ("rule: minValue, fields: [a], properties: {value: lots}", "value: must be a number"),
        ("rule: minValue, fields: [a], properties: {value: '1e999999999'}", "too large"),
        ("rule: minValue, fields: [a], properties: {value: 123456789012345678901234567890.5}", "in quotes"),
        ("rule: between, fields: [a], properties: {min: 2, max: 1}", "above max"),
        ("rule: expectedValues, fields: [a], properties: {list: [a, null]}", "list[1]"),
        ("rule: dataDiff, properties: {refTable: a.b.c.d}", "three parts"),
        ("rule: volumetric, groupBy: [a], properties: {min: 0, measure: Deviation}", "per group"),
    ] {
        assert_mentions(
            &assay(&["validate", "-"], crate::support::manifests::rule("c", spec).to_string()).stderr,
            &[cause],
        );
    }
}

#[test]
fn validate_names_the_line_of_every_problem() {
    let finished = assay(&["validate", "tests/data/mistakes.yaml"], "");
    assert_eq!(finished.exit, 2);
    insta::assert_snapshot!(finished.stderr);
}

#[test]
fn manifests_in_the_docs_are_valid() {
    let pages =
        fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path()).chain([repository("README.md")]);
    let texts: Vec<_> = pages
        .filter(|page| page.extension().is_some_and(|ending| ending == "md"))
        .map(|page| fs::read_to_string(page).unwrap())
        .collect();
    let blocks: Vec<_> =
        texts.iter().flat_map(|text| text.split("```")).filter_map(|block| block.strip_prefix("yaml\n")).collect();
    let manifests: Vec<_> = blocks.into_iter().filter(|block| block.contains("apiVersion: assay.dev")).collect();
    assert!(manifests.len() >= 4);
    for manifest in manifests {
        assay(&["validate", "-"], manifest).succeeded();
    }
}

#[test]
fn files_read_alike_however_they_are_saved() {
    let database = one_old_row();
    let clean = serde_saphyr::to_string(&check("c", json!({}))).unwrap();
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let tabbed = serde_json::to_string_pretty(&check("c", json!({}))).unwrap().replace("  ", "\t");
    let others = "---\n# empty\n---\napiVersion: v1\nkind: ConfigMap\n---\n[just, a, list]\n---\nkind: Warehouse\napiVersion: other.io/v1\n---\n";
    let forms = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        utf16,
        tabbed.into_bytes(),
        format!("{others}{clean}---\n").into_bytes(),
        format!("[{}]", check("c", json!({}))).into_bytes(),
    ];
    for form in forms {
        assert_eq!(assay(&["check", "-", "--url", &database.url, "-o", "json"], form).brief("c"), "Passed 0/1");
    }
}

#[test]
fn folders_are_searched_and_each_file_is_read_once() {
    let folder = TempDir::new().unwrap();
    for (path, name) in [("a.yaml", "a"), ("deep/er/b.YML", "b"), ("c.json", "c"), (".git/d.yaml", "d"), ("e.txt", "e")]
    {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, check(name, json!({})).to_string()).unwrap();
    }
    let root = folder.path().to_str().unwrap();
    assert_eq!(assay(&["validate", root, &format!("{root}/a.yaml")], "").succeeded(), "3 resources, no problems\n");
}

#[test]
fn unusable_input_is_exit_2_with_its_cause() {
    let sound = check("c", json!({})).to_string();
    let bomb = (1..12).fold("a0: &a0 [x]\n".to_owned(), |text, level| {
        format!("{text}a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9))
    });
    let cases: [(Vec<u8>, &str); 9] = [
        ("".into(), "found no"),
        (warehouse(json!({})).to_string().into(), "found no"),
        ("a: 1\nb: 2\na: 3\n".into(), "<stdin>:3:1"),
        ("a: [1\nb".into(), "<stdin>:"),
        (vec![b'a', b':', b' ', 0xff, 0x00], "<stdin>:"),
        ("[".repeat(100_000).into(), "<stdin>:"),
        (bomb.into(), "<stdin>:"),
        (format!("{sound}\n---\n{sound}").into(), "already has an object"),
        (vec![b' '; 65 << 20], "limit of 64 MiB"),
    ];
    for (input, cause) in cases {
        let finished = assay(&["check", "-", "--url", "sqlite:unused"], input);
        assert_eq!((finished.exit, &*finished.stdout), (2, ""), "{}", finished.stderr);
        assert_mentions(&finished.stderr, &[cause]);
    }
    assert_mentions(&assay(&["check", "no/such/path"], "").stderr, &["no/such/path", "No such file"]);
}

#[test]
fn a_signal_ends_the_wait_for_manifests() {
    let mut command = Command::new(ASSAY);
    let mut child = command.args(["check", "-", "--url", "sqlite:unused"]).stdin(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so the command is reading by now.
    let mut input = child.stdin.take().unwrap();
    input.write_all(&vec![b' '; 1 << 20]).unwrap();
    run("kill", &[&child.id().to_string()], "").succeeded();
    assert!(!eventually(|| child.try_wait().unwrap().ok_or("it still waits".to_owned())).success());
}

#[test]
fn each_warehouse_gets_its_own_url() {
    let (old, new) = (one_old_row(), one_old_row().with("UPDATE t SET d = '2021-01-01'"));
    let manifests = list(&[check("a", json!({})), check("b", json!({"warehouse": "other"}))]);
    let with = |urls: &[&str]| assay(&[&["check", "-", "-o", "json"], urls].concat(), manifests.clone());

    let finished = with(&["--url", &format!("db={}", old.url), "--url", &format!("other={}", new.url)]);
    assert_eq!([finished.brief("a"), finished.brief("b")], ["Passed 0/1", "Failed 1/1"]);
    for (urls, cause) in [
        (&["--url", "sqlite:a"][..], "db, other"),
        (&["--url", "db=sqlite:a"], "\"other\" is not among the manifests"),
        (&["--url", "db=sqlite:a", "--url", "db=sqlite:b"], "twice"),
        (&["--url", "db=sqlite:a", "--url", "other=oracle://me:hunter2@host"], "must start with"),
    ] {
        let finished = with(urls);
        assert_eq!(finished.exit, 2);
        assert_mentions(&finished.stderr, &[cause]);
        assert!(!finished.stderr.contains("hunter2"));
    }
}

#[test]
fn a_warehouse_with_no_namespace_serves_checks_that_name_one() {
    let mut namespaced = before("c", "2019-01-01T00:00:00Z");
    namespaced["metadata"]["namespace"] = "shop".into();
    // Only in Tokyo does that day start before the cutoff.
    assert_eq!(
        one_old_row().check(&[warehouse(json!({"timeZone": "Asia/Tokyo"})), namespaced]).brief("c"),
        "Passed 0/1"
    );
}

#[test]
fn the_exit_code_is_that_of_the_worst_result() {
    let database = one_old_row();
    let failing = |severity| check(severity, json!({"properties": {"datetime": "2000-01-01"}, "severity": severity}));
    let broken = validations("v", json!({"primaryKey": ["nope"]}));
    let exits = [
        vec![check("draft", json!({"state": "Draft", "table": "gone"}))],
        vec![failing("warn")],
        vec![failing("error")],
        vec![failing("error"), broken],
    ];
    assert_eq!(exits.map(|manifests| database.check(&manifests).exit), [0, 0, 1, 3]);
}

#[test]
fn row_values_stay_text_in_each_form() {
    let database = Database::sqlite().with(
        "CREATE TABLE t (d date, note text); INSERT INTO t VALUES ('2021-01-01', '</x>' || char(27) || '[2J' || x'ff')",
    );
    for form in ["table", "junit"] {
        let manifest = check("c", json!({"sampleColumns": ["note"]})).to_string();
        let printed = assay(&["check", "-", "--url", &database.url, "--samples", "1", "-o", form], manifest).stdout;
        assert_mentions(&printed, &["\\u{1b}[2J", if form == "junit" { "&lt;/x&gt;" } else { "</x>" }]);
    }
}
