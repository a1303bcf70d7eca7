//! Sorts measures into the fewest passes over the table.

use std::collections::{HashMap, HashSet};

use super::quick::{self, QuickScan, SLICE_PAGES, Search};
use super::render::among_of;
use super::shortcuts::Bitmaps;
use super::source::Family;
use super::{Plan, Statement};
use crate::rules::{Comparison, Condition, Measure, Readings};

/// Each slice is planned for every file.
const MAX_SLICED_FILES: usize = 128;

/// Reading a table costs about as much as taking this many measures of its rows.
const SCAN_IN_MEASURES: usize = 6;

pub enum Pass<'a> {
    Plain(Statement<'a>),
    Quick(QuickScan<'a>),
}

impl Pass<'_> {
    /// For people. Of a scan in slices, the first statement.
    pub fn sql(&self) -> String {
        let mut statements = match self {
            Self::Plain(statement) => {
                let screening = statement.screening().map(|sql| format!("{sql};\n-- Only if that gives a row:\n"));
                return screening.unwrap_or_default() + &statement.sql();
            }
            Self::Quick(scan) => scan.statements(),
        };
        match (statements.next().unwrap_or_default(), statements.count()) {
            (only, 0) => only,
            (first, more) => format!("-- This, and {more} more like it for the later pages, make one scan.\n{first}"),
        }
    }
}

impl Plan<'_> {
    /// What takes the measures that `readings` lacks.
    pub fn passes(&self, readings: &Readings) -> Vec<Pass<'_>> {
        let mut seen = HashSet::new();
        let measures = self.asked.iter().flatten().flat_map(|asked| &asked.question.measures);
        let measures: Vec<_> = measures.filter(|measure| !readings.has(measure) && seen.insert(*measure)).collect();
        let (scanned, mut plain): (Vec<_>, Vec<_>) =
            measures.into_iter().partition(|measure| self.joins_a_scan(measure));

        let mut passes = Vec::new();
        if scanned.iter().all(|measure| self.is_in_an_index(measure)) {
            passes
                .extend(scanned.iter().map(|measure| Pass::Plain(Statement::new(self.renderer, vec![measure], None))));
        } else if let Some(shortcuts) = self.renderer.dialect.shortcuts() {
            for (measures, search) in self.scans(scanned) {
                let has_shortcut = |measure: &&Measure| {
                    self.renderer.family(measure) != Family::Rows
                        || search != Search::RowByRow && quick::is_search(measure)
                };
                for measures in measures.chunks(self.renderer.dialect.max_select_items()).map(<[_]>::to_vec) {
                    passes.push(match measures.iter().any(has_shortcut) {
                        true => Pass::Quick(QuickScan { renderer: self.renderer, shortcuts, measures, search }),
                        false => Pass::Plain(Statement::new(self.renderer, measures, None)),
                    });
                }
            }
        } else {
            plain.splice(..0, scanned);
        }
        passes.extend(self.statements(plain).into_iter().map(Pass::Plain));
        passes
    }

    /// How many of `passes` to run at once. More would end no sooner, and take the processor from the longest.
    pub fn worth_at_once(&self, passes: &[Pass]) -> usize {
        let costs = passes.iter().map(|pass| match pass {
            Pass::Plain(statement) if self.renderer.dialect.is_serial() => SCAN_IN_MEASURES + statement.width(),
            _ => 1,
        });
        costs.clone().max().map_or(1, |longest| costs.sum::<usize>().div_ceil(longest))
    }

    /// One statement for each family and grouping, split only at the engine's limit.
    pub fn statements<'p>(&'p self, measures: Vec<&'p Measure>) -> Vec<Statement<'p>> {
        let (mut places, mut families): (_, Vec<Vec<_>>) = (HashMap::new(), Vec::new());
        for measure in measures {
            let place = *places.entry((measure.grouping(), self.renderer.family(measure))).or_insert(families.len());
            families.resize_with(families.len().max(place + 1), Vec::new);
            families[place].push(measure);
        }
        let statement = |measures: &[&'p Measure]| {
            let is_key =
                matches!(measures, [Measure::Repeats { .. } | Measure::Orphans(_)]) && self.setting.samples > 0;
            let samplers = self.asked.iter().flatten().filter_map(|asked| asked.sampler.as_ref());
            let sampler =
                is_key.then(|| samplers.clone().find(|sampler| sampler.failing.measure == *measures[0])).flatten();
            Statement::new(self.renderer, measures.into(), sampler.map(|sampler| (sampler, self.setting.samples)))
        };
        let room = |family: &[&Measure]| {
            self.renderer.dialect.max_select_items() - family[0].grouping().map_or(0, |grouping| grouping.columns.len())
        };
        families.iter().flat_map(|family| family.chunks(room(family))).map(statement).collect()
    }

    /// A bitmap reads all of the parent, where a join could use its index for the few keys of a smaller table.
    pub(super) fn suits_a_bitmap(&self, measure: &Measure) -> bool {
        let Measure::Orphans(lookup) = measure else { return false };
        let parent = self.tables.find(&lookup.parent).filter(|parent| !parent.pages.is_empty());
        let own: u64 = self.tables.checked.pages.iter().sum();
        Bitmaps::can_hold(lookup)
            && parent.is_some_and(|parent| parent.pages.iter().sum::<u64>() <= own.max(SLICE_PAGES / 8))
    }

    fn joins_a_scan(&self, measure: &Measure) -> bool {
        let has_shortcut = || matches!(measure, Measure::Repeats { .. }) || self.suits_a_bitmap(measure);
        measure.grouping().is_none()
            && (self.renderer.family(measure) == Family::Rows
                || self.renderer.dialect.shortcuts().is_some() && has_shortcut())
    }

    /// The latest time, or the count in a window, of an indexed column.
    fn is_in_an_index(&self, measure: &Measure) -> bool {
        let bounds = match among_of(measure) {
            Condition::All(parts) => &parts[..],
            only => std::slice::from_ref(only),
        };
        let is_indexed = |bound: &Condition| matches!(bound, Condition::Time { column, .. } if self.tables.checked.indexed.contains(&column.name));
        let has_start =
            |bound: &Condition| matches!(bound, Condition::Time { is: Comparison::Greater | Comparison::AtLeast, .. });
        let is_narrow = matches!(measure, Measure::Latest { .. })
            || matches!(measure, Measure::Count(_)) && bounds.iter().any(has_start);
        is_narrow && bounds.iter().all(is_indexed)
    }

    /// One scan of a small table. A large one gets a second for what would keep the first from running in parallel.
    fn scans<'p>(&'p self, measures: Vec<&'p Measure>) -> Vec<(Vec<&'p Measure>, Search<'p>)> {
        let files = &self.tables.checked.pages[..];
        let pages: u64 = files.iter().sum();
        // A table that seems empty may have its rows elsewhere.
        if (1..=SLICE_PAGES).contains(&pages) {
            return vec![(measures, Search::InBulk)];
        }
        let is_sliced =
            pages > 0 && files.len() <= MAX_SLICED_FILES && measures.iter().any(|measure| quick::is_search(measure));
        let (first, mut second): (Vec<_>, Vec<_>) = measures.into_iter().partition(|measure| match measure {
            Measure::Count(_) | Measure::Latest { .. } => true,
            Measure::Repeats { .. } | Measure::Distinct(..) => false,
            _ => !is_sliced,
        });
        // Only counting rows is not worth a scan.
        if first == [&Measure::ALL_ROWS] {
            second.extend(first);
            return vec![(second, Search::RowByRow)];
        }
        vec![(second, Search::RowByRow), (first, if is_sliced { Search::InSlices(files) } else { Search::RowByRow })]
    }
}
