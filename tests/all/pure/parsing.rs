use assay::api::QualityCheck;
use assay::api::admission::review;
use assay::plan::{Plan, Setting, Tables};
use assay::rules::{Column, ColumnType, Cutoff, Table, TableId, TableName, TimeKind};
use assay::suite::{EngineName, Suite};
use assay::warehouse::engine;
use proptest::prelude::*;
use serde_json::json;
use sqlparser::parser::Parser;

use crate::support::manifests::{before, check};
use crate::support::records::config;
use crate::support::{NOW, seeded, time};

fn date_table() -> Tables {
    let id = TableId {
        catalog: String::new(),
        schema: "s".into(),
        name: "t".into(),
        search_rank: Some(1),
        is_abroad: false,
    };
    let day = Column {
        name: "d".into(),
        kind: ColumnType::Time(TimeKind::Date),
        declared: "date".into(),
        never_null: false,
        collated: false,
        misfits: Default::default(),
        zone: chrono_tz::UTC,
    };
    Tables {
        checked: Table { id, columns: vec![day], unique: Vec::new(), pages: Vec::new(), indexed: Vec::new() },
        referenced: Default::default(),
    }
}

const SQL_PIECES: &[&str] = &[
    "d", " = ", "1", "(", ")", "'", "\"", "`", ";", "--", "/*", "*/", "\n", "\r", ":now", "$$", "\\", " OR ", "é",
    "E'", ",", "-",
];

proptest! {
#![proptest_config(seeded(500))]

#[test]
fn a_table_name_survives_writing_and_reading(parts in prop::collection::vec("[a.\" é]{1,4}", 1..=3)) {
    let mut parts = parts;
    let name = TableName { name: parts.pop().unwrap(), schema: parts.pop(), catalog: parts.pop() };
    prop_assert_eq!(name.to_string().parse::<TableName>(), Ok(name));
}

#[test]
fn any_text_is_a_table_name_or_an_error(text in "[a.\" é\n]{0,8}") {
    if let Ok(name) = text.parse::<TableName>() {
        prop_assert_eq!(name.to_string().parse::<TableName>(), Ok(name));
    }
}

}

#[test]
fn the_schema_and_the_parser_know_the_same_days() {
    let months = [1900, 1996, 1999, 2000, 2024, 2100]
        .into_iter()
        .flat_map(|year| (0..14).map(move |month| format!("{year}-{month:02}")));
    let days: Vec<_> = months.flat_map(|month| (28..33).map(move |day| format!("{month}-{day}"))).collect();
    let mut checks: Vec<_> = days.iter().map(|day| before("c", day)).collect();
    for (day, errors) in days.iter().zip(review::<QualityCheck>(checks.iter_mut().collect())) {
        assert_eq!(errors.is_empty(), day.parse::<Cutoff>().is_ok(), "{day}");
    }
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn no_filter_reaches_past_its_place(pieces in prop::collection::vec(prop::sample::select(SQL_PIECES), 1..7)) {
        let suite = Suite::of_configs(&[&config(&check("c", json!({"filter": pieces.concat()})))]).remove(0);
        let (tables, setting) = (date_table(), Setting { now: time(NOW), zone: chrono_tz::UTC, samples: 0 });
        for dialect in [EngineName::Postgres, EngineName::Sqlite].map(|name| engine(name).unwrap().dialect()) {
            for statement in Plan::new(&suite, &tables, dialect, setting).passes(&Default::default()) {
                let parsed = Parser::parse_sql(dialect.grammar(), &statement.sql());
                let ending = format!("FROM {}.{}", dialect.quote("s"), dialect.quote("t"));
                prop_assert!(matches!(parsed.as_deref(), Ok([only]) if only.to_string().ends_with(&ending)), "{}", statement.sql());
            }
        }
    }
}
