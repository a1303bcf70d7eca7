//! The audit columns, and the entries that a row gets in them.

use serde_json::json;

use super::{ScratchDialect, WriteDialect, fill_scratch, number};
use crate::api::{LoadTotals, Severity};
use crate::plan::render::{Renderer, join};
use crate::plan::sampling::Sampler;
use crate::plan::{Plan, text_literal};
use crate::rules::{
    AUDIT_ERRORS, AUDIT_TIME, Column, ColumnType, Measure, Readings, Rule, Table, TimeKind, Unanswerable,
};

/// A table's audit columns, as they are or will be.
pub struct AuditColumns {
    pub errors: Column,
    pub validated_at: Column,
    /// The statements that add those that are missing.
    pub additions: Vec<String>,
}

impl AuditColumns {
    pub fn of(table: &Table, dialect: &dyn WriteDialect) -> Result<Self, Unanswerable> {
        let (mut additions, [errors_type, time_type]) = (Vec::new(), dialect.audit_types());
        let mut find_or_add = |name: &str, declared: &str, kind| {
            if table.has_column(name) {
                return table.column(name).cloned();
            }
            // Unquoted, so that `select peakAuditErrors` works in the engine's own casing.
            additions.push(dialect.add_column(&Renderer { dialect, table: &table.id }.table(), name, declared));
            Ok(Column {
                name: dialect.folded(name),
                kind,
                declared: declared.into(),
                never_null: false,
                collated: false,
                misfits: Default::default(),
                zone: chrono_tz::UTC,
            })
        };
        let holds_text = errors_type.starts_with("varchar");
        let errors =
            find_or_add(AUDIT_ERRORS, errors_type, if holds_text { ColumnType::Text } else { ColumnType::Json })?;
        let validated_at = find_or_add(AUDIT_TIME, time_type, ColumnType::Time(TimeKind::Instant))?;
        Ok(Self { errors, validated_at, additions })
    }

    pub fn exist(&self) -> bool {
        self.additions.is_empty()
    }

    /// The statements that give `failed` the columns of `table`, whose audit columns these are, and its own audit
    /// columns. It has no columns if it does not exist yet.
    pub fn shape_failed_rows(
        &self,
        table: &Table,
        failed: &Table,
        dialect: &dyn WriteDialect,
    ) -> Result<(Vec<String>, Self), Unanswerable> {
        let renderer = Renderer { dialect, table: &failed.id };
        let own = table.columns.iter().filter(|column| ![&self.errors, &self.validated_at].contains(column));
        let mut statements = Vec::new();
        if failed.columns.is_empty() {
            let (columns, model) =
                (join(own, ", ", |column| renderer.column(column)), renderer.about(&table.id).table());
            statements.push(format!(
                "CREATE TABLE IF NOT EXISTS {} AS SELECT {columns} FROM {model} LIMIT 0",
                renderer.table()
            ));
        } else {
            let missing = own.filter(|column| failed.columns.iter().all(|known| known.name != column.name));
            statements.extend(
                missing.map(|column| dialect.add_column(&renderer.table(), &renderer.column(column), &column.declared)),
            );
        }
        let audit = Self::of(failed, dialect)?;
        statements.extend_from_slice(&audit.additions);
        Ok((statements, audit))
    }
}

/// A foreign key that is being checked.
pub struct Key<'a> {
    /// Its check's place in the Suite.
    pub check: usize,
    pub constraint: &'a str,
    pub severity: Severity,
    pub sampler: &'a Sampler,
    pub entry: String,
}

impl Key<'_> {
    pub fn measure(&self) -> &Measure {
        &self.sampler.failing.measure
    }
}

/// The codes of the entries that Assay writes.
pub const CODES: [&str; 2] = ["DI_E_23F01", "DI_W_23F01"];

pub struct Audit<'a, D: ?Sized = dyn ScratchDialect + 'a> {
    pub dialect: &'a D,
    pub keys: Vec<Key<'a>>,
    /// Declared constraints that are not among `keys`. Their entries stay.
    pub unchecked: Vec<&'a str>,
}

impl<'a, D: WriteDialect + ?Sized> Audit<'a, D> {
    pub fn new(plan: &'a Plan, dialect: &'a D, is_checked: impl Fn(&Measure) -> bool) -> Self {
        let key = |(index, check): (usize, &'a crate::suite::Check)| {
            let Rule::ForeignKey(rule) = &check.rule else { return None };
            let sampler =
                plan.asked[index].as_ref().ok()?.sampler.as_ref().filter(|it| is_checked(&it.failing.measure))?;
            let entry = json!({
                "errorCode": check.code(),
                "errorDetails": format!("the row has {}", sampler.failing.fault),
                "severity": check.severity,
                "constraintName": rule.constraint,
            });
            Some(Key {
                check: index,
                constraint: &rule.constraint,
                severity: check.severity,
                sampler,
                entry: entry.to_string(),
            })
        };
        let keys: Vec<_> = plan.suite.checks.iter().enumerate().filter_map(key).collect();
        let declared = plan.suite.flagging.iter().flatten().map(String::as_str);
        Self {
            unchecked: declared.filter(|name| keys.iter().all(|key| key.constraint != *name)).collect(),
            dialect,
            keys,
        }
    }

    /// `counts` are of the flagged rows, the routed ones, and the orphans of each key.
    pub fn load_totals(&self, rows: i64, counts: &[Option<String>]) -> (LoadTotals, Readings) {
        let (mut readings, flagged, routed) = (Readings::default(), number(counts, 0), number(counts, 1));
        readings.insert_count(&Measure::ALL_ROWS, rows);
        for (n, key) in self.keys.iter().enumerate() {
            readings.insert_count(key.measure(), number(counts, 2 + n));
        }
        (LoadTotals { rows, inserted: rows - routed, flagged, routed }, readings)
    }

    /// An audit column's value as JSON text, or NULL if it says nothing.
    pub fn as_earlier(&self, value: &str) -> String {
        format!("nullif(nullif(trim({}), ''), 'null')", self.dialect.as_text(value))
    }
}

impl Audit<'_> {
    /// From `assay_found (identity..., earlier, violated)`, in which `violated` is a key's number or NULL, makes
    /// `assay_marks`. That has each row whose entries are to be written: its identity, its `errors` as JSON text, and
    /// as 0 or 1 whether it is an `orphan` at all, an `orphan_N` of key N, and has `cleared_N`.
    pub fn mark(&self, identity: &str) -> Vec<String> {
        let Self { dialect, keys, unchecked } = self;
        let numbered = || keys.iter().enumerate();
        let field = |name| format!("coalesce({}, '')", dialect.entry_field("earlier", name));
        let (entries, constraint) = (dialect.entries("earlier"), field("constraintName"));
        let of_foreign_key = format!("{} IN ({})", field("errorCode"), join(CODES, ", ", text_literal));
        let replaced = match &unchecked[..] {
            [] => of_foreign_key.clone(),
            names => {
                format!("{of_foreign_key} AND {constraint} NOT IN ({})", join(names, ", ", |name| text_literal(name)))
            }
        };
        let had = |test: &str| format!("earlier IS NOT NULL AND EXISTS (SELECT 1 FROM {entries} WHERE {test})");

        let violations =
            join(numbered(), "", |(n, _)| format!(", max(CASE WHEN violated = {n} THEN 1 ELSE 0 END) AS orphan_{n}"));
        let rows = format!(
            "SELECT {identity}, max(earlier) AS earlier, CASE WHEN count(violated) > 0 THEN 1 ELSE 0 END AS orphan{violations}
             FROM assay_found GROUP BY {identity}"
        );
        let kept =
            format!("coalesce((SELECT {} FROM {entries} WHERE NOT ({replaced})), '')", dialect.entry_list("earlier"));
        let added = join(numbered(), "", |(n, key)| {
            format!(" || CASE WHEN orphan_{n} = 1 THEN {} ELSE '' END", text_literal(&format!(",{}", key.entry)))
        });
        let outcomes = join(numbered(), "", |(n, key)| {
            let was_flagged = had(&format!("{of_foreign_key} AND {constraint} = {}", text_literal(key.constraint)));
            format!(", orphan_{n}, CASE WHEN orphan_{n} = 0 AND {was_flagged} THEN 1 ELSE 0 END AS cleared_{n}")
        });
        let marks = format!(
            "SELECT {identity}, nullif('[' || substr({kept}{added}, 2) || ']', '[]') AS errors, orphan{outcomes}
             FROM ({rows}) AS found WHERE orphan = 1 OR {}",
            had(&replaced)
        );
        fill_scratch(*dialect, "assay_marks", &marks)
    }
}
