//! The two scans that profile a table: one sums up each column, and one lists the values of those that have few.

use std::collections::BTreeMap;

use bigdecimal::{BigDecimal, ToPrimitive};

use super::render::{Renderer, join};
use super::{Dialect, Row};
use crate::rules::{Amount, Column, ColumnType, Table, TimeKind};

/// Items for each column.
const WIDTH: usize = 4;
/// Bounds the rows of one listing.
const MAX_COMBINATIONS: i64 = 50_000;

pub struct Profiling<'a> {
    renderer: Renderer<'a>,
    columns: Vec<&'a Column>,
}

#[derive(Clone, Debug)]
pub struct Summary {
    pub column: Column,
    /// How many rows have a value.
    pub present: i64,
    /// Counted only for what could be a key or a list.
    pub distinct: Option<i64>,
    /// The least and the greatest number, length of text, or time in microseconds.
    pub span: Option<(BigDecimal, BigDecimal)>,
    /// Each with its rows, if they were listed.
    pub values: BTreeMap<String, i64>,
}

impl<'a> Profiling<'a> {
    pub fn new(table: &'a Table, dialect: &'a dyn Dialect) -> Self {
        Self { renderer: Renderer { dialect, table: &table.id }, columns: table.own_columns().collect() }
    }

    /// One, unless the table is wider than a statement may be.
    pub fn summaries(&self) -> Vec<String> {
        let dialect = self.renderer.dialect;
        let statement = |columns: &[&Column]| {
            let items = columns.iter().flat_map(|column| self.items(column)).chain(["count(*)".into()]);
            format!("SELECT {} FROM {}", join(items, ", ", |item| dialect.selected(&item)), self.renderer.table())
        };
        self.columns.chunks((dialect.max_select_items() - 1) / WIDTH).map(statement).collect()
    }

    /// From one row for each statement: the count of rows, and the summaries.
    pub fn read(&self, mut answers: Vec<Row>) -> (i64, Vec<Summary>) {
        let number = |cell: &Option<String>| match Amount::read(cell.as_ref()?)?? {
            Amount::Exactly(number) => Some(number),
            _ => None,
        };
        let count = |cell: &Option<String>| number(cell)?.to_i64();
        let rows = answers.iter_mut().filter_map(|row| count(&row.pop()?)).min().unwrap_or_default();
        let summary = |(column, cells): (&&Column, &[Option<String>])| Summary {
            column: (*column).clone(),
            present: count(&cells[0]).unwrap_or_default(),
            distinct: count(&cells[1]),
            span: number(&cells[2]).zip(number(&cells[3])),
            values: BTreeMap::new(),
        };
        (rows, self.columns.iter().zip(answers.concat().chunks_exact(WIDTH)).map(summary).collect())
    }

    /// Takes as many of `wanted` as one statement can list, and gives that.
    pub fn listing<'s>(&self, wanted: &mut Vec<&'s mut Summary>, rows: i64) -> (String, Vec<&'s mut Summary>) {
        let mut combinations = 1_i64;
        let fits = |summary: &&&mut Summary| {
            combinations = combinations.saturating_mul(summary.distinct.unwrap_or_default() + 1);
            combinations.min(rows) <= MAX_COMBINATIONS
        };
        let count = wanted.iter().take(100).take_while(fits).count().max(1).min(wanted.len());
        let (taken, dialect) = (Vec::from_iter(wanted.drain(..count)), self.renderer.dialect);
        let key = |summary: &&mut Summary| self.renderer.key(&summary.column);
        let shown = join(&taken, ", ", |summary| dialect.selected(&dialect.of_key(&key(summary), &summary.column)));
        (
            format!(
                "SELECT {}, {shown} FROM {} GROUP BY {}",
                dialect.selected("count(*)"),
                self.renderer.table(),
                join(&taken, ", ", key)
            ),
            taken,
        )
    }

    pub fn read_listing(listed: &mut [&mut Summary], answer: Vec<Row>) {
        for mut cells in answer.into_iter().map(IntoIterator::into_iter) {
            let rows: i64 = cells.next().flatten().and_then(|count| count.parse().ok()).unwrap_or_default();
            for (summary, value) in listed.iter_mut().zip(cells).filter_map(|(summary, cell)| Some((summary, cell?))) {
                *summary.values.entry(value).or_default() += rows;
            }
        }
    }

    fn items(&self, column: &Column) -> [String; WIDTH] {
        let (renderer, dialect, value) = (self.renderer, self.renderer.dialect, self.renderer.column(column));
        let may_be_a_key = matches!(column.kind, ColumnType::Integer | ColumnType::Text | ColumnType::Enum)
            || column.declared == "uuid";
        let distinct = if may_be_a_key { format!("count(DISTINCT {})", renderer.key(column)) } else { "NULL".into() };
        let [least, greatest] = ["min", "max"].map(|function| match column.meant_kind() {
            ColumnType::Text => format!("{function}({})", dialect.length(&renderer.text(column))),
            ColumnType::Time(kind) => {
                let kind = if dialect.times_are_text() { TimeKind::Instant } else { kind };
                dialect.epoch_micros(&format!("{function}({})", dialect.time(&value, kind)), kind)
            }
            kind if kind.is_number() => format!("{function}({})", renderer.printable(column)),
            _ => "NULL".into(),
        });
        [format!("count({value})"), distinct, least, greatest]
    }
}
