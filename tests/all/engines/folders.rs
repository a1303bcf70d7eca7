//! Folders of CSV, JSON Lines and Parquet as a warehouse.

use std::process::{Command, Stdio};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray};
use serde_json::json;

use crate::support::database::{Database, check_at};
use crate::support::manifests::{list, rule, warehouse};
use crate::support::mirror::{Engine, write_parquet};
use crate::support::{ASSAY, Background, Finished, assert_mentions, eventually, provided, run};

const CLEAN: &str = "id,price,day,at,code,note\n1,1234.5,2027-01-31,2027-01-01T10:00:00Z,007,\"a, \"\"b\"\"\"\n\
    2,0.5,2027-02-13,2027-01-01T12:00:00+02:00,12,\"\"\n9007199254740993,-3,2027-03-03,,12,\n";
const ANSWERS: [(&str, &str); 7] = [
    ("rule: sum, fields: [ID], properties: {value: 0}", "Failed 9007199254740996"),
    ("rule: sum, fields: [price], filter: id < 3, properties: {value: 1235}", "Passed 1235"),
    ("rule: beforeDateTime, fields: [day], properties: {datetime: '2027-02-13'}", "Failed 2/3"),
    ("rule: distinctCount, fields: [at], properties: {value: 1}", "Passed 1"),
    ("rule: minLength, fields: [code], properties: {value: 3}", "Failed 2/3"),
    ("rule: notNull, fields: [note]", "Failed 1/3"),
    (
        r#"rule: expectedValues, fields: [note], filter: '"Day" IS NOT NULL', properties: {list: ['a, "b"']}"#,
        "Failed 1/3",
    ),
];

type Files<'a> = [(&'a str, &'a [u8])];

fn folder(files: &Files) -> Database {
    let database = Database::mirrored(Engine::Files);
    for (name, content) in files {
        let path = database.mirror().folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    database
}

fn parquet(database: &Database, name: &str, columns: Vec<(&str, ArrayRef)>) {
    write_parquet(&database.mirror().folder.path().join(name), &RecordBatch::try_from_iter(columns).unwrap());
}

#[test]
fn a_file_as_people_save_it_reads_as_the_clean_one() {
    let wide = Vec::from_iter(format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes));
    let forms: [(&str, &[u8]); 5] = [
        ("t.csv", CLEAN.as_bytes()),
        ("T.CSV", &wide),
        ("t.csv", b"Orders, January\r\n\r\n ID ,Price,DAY,At,Code,\"Note\",,\r\n1,\"1,234.50\",1/31/2027,2027-01-01 10:00,007,\"a, \"\"b\"\"\",,\r\n\
            ,,,,,,,\r\n2, .5 ,2/13/2027,2027-01-01 11:00+01,12,\"\",,\r\n9007199254740993,-3,3/3/2027,,12,,,\r\n"),
        ("t.txt", b"sep=;\nid;price;day;at;code;note\n1;1.234,5;31.01.2027;1 Jan 2027 10:00;007;\"a, \"\"b\"\"\"\n\
            2;0,5;13.02.2027;1 Jan 2027 10:00 AM;12;\"\"\n9007199254740993;-3;03.03.2027;;12;\n"),
        ("t.jsonl", br#"{"id": 1, "price": 1234.5, "day": "2027-01-31", "at": "2027-01-01T10:00:00Z", "code": "007", "note": "a, \"b\""}
            {"ID": 2, "price": 0.5, "day": "2027-02-13", "at": "2027-01-01T05:00:00-05:00", "code": "12", "note": ""}

            {"id": 9007199254740993, "price": -3, "day": "2027-03-03", "at": null, "code": 12}"#),
    ];
    for text in ["\"a\",\"b\"\n\"1\",\"\"\n\"2\",\"x\"\n", "a, b\n1, \n2, x\n"] {
        let answers = [
            ("rule: notNull, fields: [b]", "Failed 1/2"),
            ("rule: maxLength, fields: [b], properties: {value: 1}", "Passed 0/2"),
        ];
        folder(&[("t.csv", text.as_bytes())]).assert_gives(&[], &answers);
    }
    for form in forms {
        folder(&[form]).assert_gives(&[], &ANSWERS);
    }
}

#[test]
fn a_doubtful_file_is_refused_with_its_cause() {
    let count = [rule("c", "rule: volumetric, properties: {min: 1}")];
    let cases: [(&Files, &str); 24] = [
        (&[("t.csv", b"id,amount\n1,5\nTotal,5\n")], "looks like a total"),
        (&[("t.csv", b"name,city,\nAnn,Rome,walrus\nBob,Oslo,\n")], "line 2 has 3 cells"),
        (&[("t.csv", b"name\nWalrus, John\nDoe, Jane\n")], "line 1 or the next"),
        (&[("t.csv", b"Report,2026\nid,amount\n1,5\n2,6\n")], "line 1 or the next"),
        (&[("t.csv", b"mail\nwalrus\n\nb\n")], "line 3 is empty"),
        (&[("t.csv", b"id,day\n1,13/01/2027\n2,01/14/2027\n")], "day first in some rows"),
        (&[("t.csv", b"id,amount\n1,5\n2,NA\n")], "null=NA"),
        (&[("t.csv", b"")], "no header"),
        (&[("t.csv", b"1,walrus\n2,b\n")], "no header"),
        (&[("t.csv", b"id,ID\n1,2\n")], "twice"),
        (&[("t.csv", b"id,a\n1,2\n3,4,walrus\n5,6\n")], "t.csv: line 3 has 3 cells"),
        (&[("t.csv", b"id,a\n1,\"walrus\n2,b\n")], "line 2 has a quote"),
        (&[("t.csv", b"id,a\n1,b\n2,caf\xe9\n")], "not UTF-8"),
        (&[("t.csv", b"id,day\n1,01/02/2027\n")], "dateOrder"),
        (&[("t.csv", b"id;price\n1;1.234\n")], "decimalMark"),
        (&[("t.jsonl", b"{\"a\": 1}\n[\"walrus\"]\n")], "line 2 is not one JSON object"),
        (&[("t.parquet", b"PAR1 walrus PAR1")], "as Parquet"),
        (&[("t.csv", b"a\n1\n"), ("t/part.csv", b"a\n1\n")], "keep one"),
        (&[("t/1.csv", b"a\n1\n"), ("t/2.csv", b"b\n1\n")], "not those of t/1.csv"),
        (&[("t/1.parquet", b"PAR1"), ("t/_delta_log/0.json", b"{}")], "Delta"),
        (&[("t/1.parquet", b"PAR1"), ("_delta_log/0.json", b"{}")], "Delta"),
        (&[("t/1.parquet", b"PAR1"), ("metadata/v1.metadata.json", b"{}")], "Iceberg"),
        (&[("t/a=1/1.csv", b"b\n1\n"), ("t/a=walrus/1.jsonl", b"{}")], "t/a=*/1.jsonl (file 2"),
        (&[("t/a=walrus/1.parquet", b"PAR1 PAR1")], "as Parquet"),
    ];
    for (files, cause) in cases {
        let finished = folder(files).check(&count);
        assert_mentions(&finished.message("c"), &[cause]);
        assert!(finished.exit == 3 && !finished.printed().contains("walrus"), "{}", finished.printed());
    }
    let settled = folder(&[("t.csv", b"day;price;zip\n01/02/2027;1.234;12345\n")]);
    let checks = [rule(
        "c",
        "rule: maxLength, fields: [zip], filter: day = '2027-02-01' AND price = 1234, properties: {value: 5}",
    )];
    assert_eq!(
        check_at(&format!("{}?dateOrder=dmy&decimalMark=comma&text=ZIP", settled.url), &checks, &[]).brief("c"),
        "Passed 0/1"
    );
}

#[test]
fn a_stray_value_is_named_by_its_line() {
    let database = folder(&[
        ("t/1.csv", b"qty,day,n\n1,2027-01-01,2027-01-01\n2,walrus,1\n"),
        ("t/2.csv", b"Title\n\nqty,day,n\n3,2027-01-03,2\n12 walrus,,3\n5 kg,,4\n"),
        ("p.jsonl", b"{\"id\": 1}\n"),
        ("u/mail=a/0.csv", b"n\n1\n"),
        ("u/mail=walrus/0.csv", b"n\n1\nmany\n"),
    ]);
    let cases = [
        ("rule: positive, fields: [qty]", "line 5 of t/2.csv"),
        ("rule: positive, fields: ['n']", "line 2 of t/1.csv"),
        ("rule: notFuture, fields: [day]", "line 3 of t/1.csv"),
        ("rule: expectedValues, fields: [qty], properties: {list: [1]}", "line 5 of t/2.csv"),
        ("rule: existsIn, fields: [qty], properties: {refTable: p, fieldName: id}", "line 5 of t/2.csv"),
        ("table: u, rule: positive, fields: ['n']", "line 3 of u/mail=*/0.csv (file 2 in the order of names)"),
    ];
    for (spec, place) in cases {
        let finished = database.check(&[rule("c", spec)]);
        assert_mentions(&finished.message("c"), &["of type text", &format!("; see {place}")]);
        assert!(finished.exit == 3 && !finished.printed().contains("walrus"), "{}", finished.printed());
    }
}

#[test]
fn a_code_in_a_folders_name_stays_text() {
    let database = folder(&[]);
    for place in ["zip=01234/shop=7", "zip=1234/shop=12"] {
        parquet(&database, &format!("t/{place}/0.parquet"), vec![("n", Arc::new(Int32Array::from(vec![1])))]);
    }
    database.assert_gives(
        &[],
        &[("rule: unique, fields: [zip]", "Passed 0/2"), ("rule: positive, fields: [shop]", "Passed 0/2")],
    );
    let short = [rule("c", "rule: maxLength, fields: [shop], properties: {value: 1}")];
    assert_eq!(check_at(&format!("{}?text=shop", database.url), &short, &[]).brief("c"), "Failed 1/2");
}

#[test]
fn folders_names_have_the_same_types_over_parquet_and_csv() {
    let places = [
        "rate=1.5/live=true/at=2027-01-01 10%3A00%3A00/city=La%20Paz",
        "rate=10.25/live=false/at=2027-01-01 11%3A30%3A00/city=Oslo",
        "rate=__HIVE_DEFAULT_PARTITION__/live=true/at=__HIVE_DEFAULT_PARTITION__/city=__HIVE_DEFAULT_PARTITION__",
    ];
    let names = places.map(|place| format!("t/{place}/0.csv"));
    let (of_csv, of_parquet) = (folder(&names.each_ref().map(|name| (&**name, &b"n\n1\n"[..]))), folder(&[]));
    for place in places {
        parquet(&of_parquet, &format!("t/{place}/0.parquet"), vec![("n", Arc::new(Int32Array::from(vec![1])))]);
    }
    for database in [of_csv, of_parquet] {
        database.assert_gives(
            &[],
            &[
                ("rule: sum, fields: [rate], properties: {value: 11.75}", "Passed 11.75"),
                ("rule: notNull, fields: [rate], filter: live", "Failed 1/2"),
                ("rule: beforeDateTime, fields: [at], properties: {datetime: '2027-01-01T11:00:00Z'}", "Failed 1/3"),
                ("rule: expectedValues, fields: [city], properties: {list: [La Paz]}", "Failed 1/3"),
            ],
        );
    }
}

#[test]
fn numbers_that_a_stray_value_made_text_are_not_ordered_as_text() {
    let database =
        folder(&[("t.csv", b"id,kg,most,name,zip,fee\n1,9,10,a,01234,$9\n2,1000,10,b,98765,-\n3,12 kg,-,9,12345,-\n")]);
    let greatest = "rule: aggregate, properties: {expression: max(kg), max: 100}";
    let finished = database.assert_gives(
        &[],
        &[
            (greatest, "Error"),
            ("rule: notNull, fields: [id], filter: \"zip < '50000'\"", "Passed 0/2"),
            ("rule: notNull, fields: [id], filter: \"fee < '$10'\"", "Error"),
            ("rule: greaterThanField, fields: [kg], filter: id = 1, properties: {fieldName: most}", "Error"),
            ("rule: notNull, fields: [id], filter: \"(kg) > '100'\"", "Error"),
            ("rule: notNull, fields: [id], filter: \"kg = '9' AND length(kg) < 2 AND name < 'b'\"", "Passed 0/1"),
        ],
    );
    assert_mentions(&finished.message("c0"), &["line 4 of t.csv", "text=kg"]);
    assert_eq!(check_at(&format!("{}?text=kg", database.url), &[rule("c", greatest)], &[]).brief("c"), "Passed 9");
}

#[test]
fn a_missing_header_or_a_word_for_null_is_not_passed_over() {
    let count = [rule("c", "rule: volumetric, properties: {min: 1}")];
    for (content, cause) in [
        ("A1,x,5\nA2,y,6\n", "no header"),
        ("Ann,2024\nBob,2025\n", "no header"),
        ("id,v\n1,NULL\n2,None\n3,a\n", "null=NULL"),
    ] {
        assert_mentions(&folder(&[("t.csv", content.as_bytes())]).check(&count).message("c"), &[cause]);
    }
    for content in ["land,2019,2025\nNA,1,2\n", "id,1,2,3\n7,4,5,6\n"] {
        assert_eq!(folder(&[("t.csv", content.as_bytes())]).check(&count).brief("c"), "Passed 1");
    }
}

#[test]
fn files_may_store_one_type_in_several_ways() {
    let stored = |values: &[&str], kind: &str| {
        arrow_cast::cast(&StringArray::from(values.to_vec()), &kind.parse().unwrap()).unwrap()
    };
    let database = folder(&[]);
    let ways = [
        ["Int32", "Utf8", "Timestamp(ns, \"+02:00\")"],
        ["Int64", "Dictionary(Int8, LargeUtf8)", "Timestamp(µs, \"UTC\")"],
    ];
    for (index, [number, text, time]) in ways.into_iter().enumerate() {
        let columns = vec![
            ("n", stored(&["7"], number)),
            ("s", stored(&["a"], text)),
            ("at", stored(&["2027-01-01T10:00:00Z"], time)),
        ];
        parquet(&database, &format!("t/{index}.parquet"), columns);
    }
    for (name, column, kind) in
        [("u/a", "id", "Int32"), ("u/b", "id", "Utf8"), ("v/a", "id", "Int32"), ("v/b", "ID", "Int32")]
    {
        parquet(&database, &format!("{name}.parquet"), vec![(column, stored(&["7"], kind))]);
    }
    let finished = database.assert_gives(
        &[],
        &[
            ("table: u, rule: notNull, fields: [id]", "Error"),
            ("table: v, rule: notNull, fields: [id]", "Error"),
            ("rule: unique, fields: ['n', s, at]", "Failed 2/2"),
        ],
    );
    assert_mentions(&finished.message("c0"), &["u/a.parquet has \"id\" of type Int32, but u/b.parquet"]);
    assert_mentions(&finished.message("c1"), &["v/b.parquet has \"ID\""]);
}

#[test]
fn a_uuid_in_parquet_is_listed_and_grouped_as_it_is_written() {
    const ID: &str = "6ccd780c-baba-1026-9564-5b8c656024db";
    let ids = [ID.parse().unwrap(), uuid::Uuid::max()].map(uuid::Uuid::into_bytes);
    let database = folder(&[]);
    let packed = arrow_array::FixedSizeBinaryArray::try_from_iter(ids.iter()).unwrap();
    let bytes = arrow_array::BinaryArray::from_iter_values(ids);
    parquet(&database, "t.parquet", vec![("id", Arc::new(packed)), ("raw", Arc::new(bytes))]);
    let finished = database.assert_gives(
        &[],
        &[
            (
                &format!("rule: forbiddenValues, fields: [id], properties: {{list: [{}]}}", ID.to_uppercase()),
                "Failed 1/2",
            ),
            ("rule: forbiddenValues, fields: [id], properties: {list: [banana]}", "Error"),
            ("rule: volumetric, groupBy: [id, raw], properties: {max: 1}", "Passed"),
            ("rule: unique, fields: [id]", "Passed 0/2"),
            (&format!("rule: unique, fields: [id], filter: id = '{ID}'"), "Passed 0/1"),
        ],
    );
    assert_eq!(finished.result("c0")["samples"][0]["row"]["id"], ID);
}

#[test]
fn a_damaged_file_shows_no_partitions_value() {
    let name = "t/patient=walrus/0.parquet";
    let whole = folder(&[]);
    parquet(&whole, name, vec![("n", Arc::new(Int64Array::from_iter_values(0..100)))]);
    let whole = std::fs::read(whole.mirror().folder.path().join(name)).unwrap();
    let mut garbled = whole.clone();
    garbled[4..40].fill(0xff);
    for content in [&b"junk"[..], &whole[..whole.len() - 9], &whole[whole.len() - 20..], &garbled] {
        let found = check_at(&folder(&[(name, content)]).url, &[rule("c", "rule: positive, fields: ['n']")], &[]);
        assert_eq!(found.brief("c"), "Error");
        assert!(found.message("c").contains("Parquet") && !found.printed().contains("walrus"), "{}", found.printed());
    }
}

#[test]
fn codes_stay_text_and_a_comma_in_a_name_is_no_separator() {
    let database = folder(&[
        ("t.csv", b"ip,code,long,gap\n192.168.100.200,1E5,9007199254740993,NA\n10.100.100.101,2E3,9007199254740992,1\n10.100.100.102,3E3,1e3,2\n"),
        ("u.csv", b"name;amount, EUR\nA;1,5\nC;2,5\n"),
    ]);
    for (spec, wanted) in [
        ("rule: expectedValues, fields: [ip], properties: {list: ['192.168.100.200']}", "Failed 2/3"),
        ("rule: maxLength, fields: [code], properties: {value: 3}", "Passed 0/3"),
        ("rule: unique, fields: [long]", "Passed 0/3"),
        ("rule: sum, fields: [gap], properties: {value: 3}", "Passed 3"),
        ("table: u, rule: sum, fields: ['amount, eur'], properties: {value: 4}", "Passed 4"),
    ] {
        assert_eq!(
            check_at(&format!("{}?null=NA", database.url), &[rule("c", spec)], &[]).brief("c"),
            wanted,
            "{spec}"
        );
    }
}

#[test]
fn a_folder_is_one_table_with_its_partitions() {
    let database = folder(&[
        ("t/_SUCCESS", b""),
        ("t/_temporary/0.parquet", b"junk"),
        ("c/site=a/0.csv", b"n\n1\n"),
        ("c/site=b/0.csv", b"N\n2.5\n"),
    ]);
    parquet(&database, "t/day=2027-01-01/0.parquet", vec![("N", Arc::new(Int32Array::from(vec![i32::MAX])))]);
    parquet(
        &database,
        "t/day=2027-01-02/0.parquet",
        vec![("N", Arc::new(Int32Array::from(vec![1]))), ("f", Arc::new(Float64Array::from(vec![-f64::NAN])))],
    );
    database.assert_gives(
        &[],
        &[
            ("rule: beforeDateTime, fields: [day], properties: {datetime: '2027-01-02'}", "Failed 1/2"),
            ("rule: satisfiesExpression, properties: {expression: n + n > 0}", "Passed 0/2"),
            ("rule: maxValue, fields: [f], properties: {value: 1}", "Failed 1/2"),
            ("table: c, rule: sum, fields: ['n'], filter: site = 'b', properties: {value: 2.5}", "Passed 2.5"),
        ],
    );
}

#[test]
fn whole_numbers_of_every_width_and_sign_repeat_exactly() {
    let database = folder(&[]);
    let ids = [
        Some(i64::MIN),
        Some(-33),
        Some(-1),
        Some(-1),
        Some(0),
        Some(31),
        Some(32),
        Some(i64::MAX),
        Some(i64::MAX),
        None,
    ];
    let unsigned = arrow_array::UInt64Array::from_iter((0..10).map(|index| u64::MAX - index.max(1)));
    let narrow = arrow_array::Int8Array::from_iter((0..10).map(|index| index.max(2) * 7 - 32));
    parquet(
        &database,
        "t.parquet",
        vec![("a", Arc::new(Int64Array::from(ids.to_vec()))), ("b", Arc::new(unsigned)), ("c", Arc::new(narrow))],
    );
    database.assert_gives(
        &[],
        &[
            ("rule: unique, fields: [a]", "Failed 4/10"),
            ("rule: unique, fields: [a], filter: a < 40", "Failed 2/7"),
            ("rule: unique, fields: [b]", "Failed 2/10"),
            ("rule: unique, fields: [c]", "Failed 3/10"),
        ],
    );
}

#[test]
fn sql_reaches_nothing_outside_the_folder() {
    let database = folder(&[("inside/t.csv", b"a\n1\n"), ("secret.csv", b"a\n1\n")]);
    let outside = format!("{}/secret.csv", database.mirror().folder.path().display());
    let places = [
        format!("'{outside}'"),
        format!("\"file://{outside}\""),
        "\"../secret\"".into(),
        format!("read_csv('{outside}')"),
        "secret".into(),
    ];
    for (place, wanted) in places.iter().map(|place| (&**place, "Error")).chain([("t", "Passed 0/1")]) {
        let check = rule(
            "c",
            &format!("rule: notNull, fields: [a], filter: {}", json!(format!("a IN (SELECT a FROM {place})"))),
        );
        assert_eq!(check_at(&format!("{}/inside", database.url), &[check], &[]).brief("c"), wanted, "{place}");
    }
    let copy = crate::support::mirror::query(&database.url, &format!("COPY (SELECT 2) TO '{outside}'"));
    assert!(copy.is_err() && std::fs::read(outside).unwrap() == b"a\n1\n");
}

#[test]
fn what_outgrows_its_memory_goes_to_disk_and_a_timeout_ends_it() {
    let database = folder(&[]);
    for (name, ids) in [("t.parquet", 0..400_000), ("p.parquet", 1..400_000)] {
        parquet(&database, name, vec![("id", Arc::new(Int64Array::from_iter_values(ids.map(|id| id << 20))))]);
    }
    let checks = [
        rule("unique", "rule: unique, fields: [id]"),
        rule("found", "rule: existsIn, fields: [id], properties: {refTable: p, fieldName: id}"),
    ];
    let check = |scratch: &str| -> Finished {
        let mut command = assert_cmd::Command::new(ASSAY);
        command
            .env("ASSAY_MEMORY_LIMIT", "12000000")
            .env("TMPDIR", scratch)
            .write_stdin(list(&[&checks[..], &[warehouse(json!({"maxConnections": 1}))]].concat()));
        command.args(["check", "-", "-o", "json", "--url", &database.url]).output().unwrap().into()
    };
    let finished = check("/tmp");
    assert_eq!(
        [finished.brief("unique"), finished.brief("found")],
        ["Passed 0/400000", "Failed 1/400000"],
        "{}",
        finished.printed()
    );
    assert_eq!(check("/dev/null").brief("unique"), "Error", "it needed the disk");

    let endless =
        rule("c", "rule: notNull, fields: [id], filter: '(SELECT count(*) FROM t a, t b WHERE a.id + b.id = 1) = 0'");
    assert_mentions(&database.check(&[warehouse(json!({"timeout": "2s"})), endless]).message("c"), &["timeout of 2s"]);
}

#[test]
fn an_s3_bucket_reads_as_a_folder_does() {
    let database = folder(&[
        ("lake/exports/t.csv", CLEAN.as_bytes()),
        ("lake/exports/j/0.jsonl", b"{\"id\": 1}\n"),
        ("lake/other.csv", b"a\n1\n"),
    ]);
    parquet(&database, "lake/exports/p.parquet", vec![("id", Arc::new(Int64Array::from(vec![1, 2])))]);
    let (ca, address) = (provided("ASSAY_TEST_CA"), format!("{}:19000", provided("CLUSTER_NODE_IP")));
    let home = tempfile::TempDir::new().unwrap();
    std::fs::create_dir_all(home.path().join("data/lake")).unwrap();
    for (own, theirs) in [("server.crt", "public.crt"), ("server.key", "private.key")] {
        std::fs::copy(ca.replace("ca.crt", own), home.path().join(theirs)).unwrap();
    }
    let mut server = Command::new("minio");
    server.args(["server", "--quiet", "--address", &address, "--certs-dir", ".", "data"]).current_dir(home.path());
    server.envs([("MINIO_ROOT_USER", "ida"), ("MINIO_ROOT_PASSWORD", "throwaway/s3cret"), ("MINIO_BROWSER", "off")]);
    let _server = Background(server.env("MINIO_UPDATE", "off").stdout(Stdio::null()).spawn().unwrap());
    for name in ["exports/t.csv", "exports/j/0.jsonl", "exports/p.parquet", "other.csv"] {
        let file = format!("{}/lake/{name}", database.mirror().folder.path().display());
        let signing = [
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            "ida:throwaway/s3cret",
            "-Hx-amz-content-sha256: UNSIGNED-PAYLOAD",
        ];
        let upload = [
            "--silent",
            "--show-error",
            "--fail-with-body",
            "--cacert",
            &ca,
            "-T",
            &file,
            &format!("https://{address}/lake/{name}"),
        ];
        eventually(|| {
            let finished = run("curl", &[&signing[..], &upload].concat(), "");
            (finished.exit == 0).then_some(()).ok_or(finished.printed())
        });
    }
    let url = format!("s3://ida:throwaway%2Fs3cret@lake/exports?endpoint=https://{address}&sslrootcert={ca}");
    let checks = [("p", "p"), ("j", "j"), ("other", "other")].map(|(name, table)| {
        rule(name, &format!("rule: existsIn, fields: [id], properties: {{refTable: {table}, fieldName: id}}"))
    });
    let finished = check_at(&url, &checks, &[]);
    assert_eq!(
        ["p", "j", "other"].map(|name| finished.brief(name)),
        ["Failed 1/3", "Failed 2/3", "Error"],
        "{}",
        finished.printed()
    );
    for (url, cause) in [
        (url.replace("s3cret", "walrus"), "Signature"),
        (url.replace("@lake", "@pond"), "NoSuchBucket"),
        (url.split('&').next().unwrap().into(), "certificate"),
    ] {
        let finished = check_at(&url, &checks[..1], &[]);
        assert_mentions(&finished.message("p"), &["cannot connect", cause]);
        assert!(!finished.printed().contains("walrus") && !finished.printed().contains("s3cret"));
    }
}
