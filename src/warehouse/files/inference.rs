//! Finds the type of a column from all of its values.

use chrono_tz::Tz;
use datafusion::arrow::datatypes::{DataType, TimeUnit};

use super::rows::Cell;
use crate::formats::notation::{DateOrder, DecimalMark, Notation, Reader};
use crate::rules::{ColumnType, Misfits, TimeKind};

const MAX_DIGITS: usize = 38;
/// A float holds this many exactly.
const FLOAT_DIGITS: usize = 15;
/// What other programs write for NULL.
const STAND_INS: [&str; 8] = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "\\N"];
/// Those that hardly any text is. NA is also Namibia.
const SURE_STAND_INS: [&str; 2] = ["NULL", "\\N"];

/// The ways of reading a column that have fitted all of its values, the likeliest first.
pub struct Guesses {
    ways: Vec<Way>,
    has_values: bool,
    looks: Looks,
    has_blanks: bool,
    stand_in: Option<&'static str>,
    misfits: Misfits,
}

/// Whether texts seem to have another order than that of their characters.
#[derive(Default)]
struct Looks {
    /// By how many those that start as numbers and times do outnumber the words.
    lead: i64,
    first_width: usize,
    /// They are not all digits of one width, as postal codes are.
    is_uneven: bool,
}

impl Looks {
    fn see(&mut self, text: &str) {
        let Some(first) = text.chars().find(|it| it.is_alphanumeric()) else { return };
        self.lead += if first.is_ascii_digit() { 1 } else { -1 };
        if self.first_width == 0 {
            self.first_width = text.len();
        }
        self.is_uneven =
            self.is_uneven || text.len() != self.first_width || !text.bytes().all(|it| it.is_ascii_digit());
    }

    fn misleads(&self) -> bool {
        self.lead >= 0 && self.is_uneven
    }
}

pub struct Way {
    kind: ColumnType,
    notation: Notation,
    /// One for each value of [`Notation::point_may_group`].
    readers: [Reader; 2],
    whole_digits: usize,
    scale: usize,
    is_float: bool,
    has_long_integer: bool,
    has_clock: bool,
    has_offset: bool,
}

impl Guesses {
    pub fn new(given: Notation, zone: Tz) -> Self {
        let marks = [DecimalMark::Point, DecimalMark::Comma].map(|mark| Notation { decimal_mark: Some(mark), ..given });
        let orders = [DateOrder::Dmy, DateOrder::Mdy].map(|order| Notation { date_order: Some(order), ..given });
        let numbers = [given].into_iter().chain(marks.into_iter().filter(|_| given.decimal_mark.is_none()));
        let times = [given].into_iter().chain(orders.into_iter().filter(|_| given.date_order.is_none()));
        let ways = numbers.map(|notation| (ColumnType::Decimal, notation)).chain([(ColumnType::Boolean, given)]);
        let ways = ways.chain(times.map(|notation| (ColumnType::Time(TimeKind::Instant), notation)));
        Self {
            ways: ways.map(|(kind, notation)| Way::new(kind, notation, zone)).collect(),
            has_values: false,
            looks: Looks::default(),
            has_blanks: false,
            stand_in: None,
            misfits: Misfits::default(),
        }
    }

    pub fn see(&mut self, cell: Cell, place: impl Fn() -> String) {
        if let Cell::Bare(text, _) = cell
            && let Some(stand_in) = STAND_INS.iter().find(|known| **known == text)
        {
            self.stand_in = self.stand_in.filter(|word| SURE_STAND_INS.contains(word)).or(Some(stand_in));
        } else if is_blank(cell) {
            self.has_blanks = true;
        } else {
            let (Cell::Bare(text, _) | Cell::Quoted(text)) = cell;
            self.has_values = true;
            self.looks.see(text);
            let had_ways = !self.ways.is_empty();
            // With the year first, every order of day and month reads the same.
            let (is_iso, mut as_time) =
                (text.get(4..5) == Some("-") && text.as_bytes()[..4].iter().all(u8::is_ascii_digit), None);
            self.ways.retain_mut(|way| {
                let value = match way.kind {
                    ColumnType::Time(_) if is_iso => as_time.get_or_insert_with(|| way.read(cell)).clone(),
                    _ => way.read(cell),
                };
                let fits = value.is_some_and(|value| way.fits(text, &value));
                // Of the ways of one kind, the last to go has the last word.
                match way.kind {
                    ColumnType::Decimal if !fits => self.misfits.number = place(),
                    ColumnType::Time(_) if !fits => self.misfits.time = place(),
                    _ => {}
                }
                fits
            });
            if had_ways && self.ways.is_empty() {
                self.misfits.order = place();
            }
        }
    }

    pub fn misfits(&self) -> Misfits {
        let order = if self.looks.misleads() { self.misfits.order.clone() } else { String::new() };
        Misfits { order, ..self.misfits.clone() }
    }

    /// `None` for text. The error completes "its values ...".
    pub fn settle(mut self) -> Result<Option<Way>, String> {
        let is_guess = |way: &Way| way.notation.decimal_mark.is_some() || way.notation.date_order.is_some();
        match &self.ways[..] {
            [first, second, ..] if first.kind == second.kind && is_guess(first) => Err(match first.kind {
                ColumnType::Decimal => {
                    "may have a decimal mark or groups of thousands; add decimalMark=point or comma to the URL"
                }
                _ => "may have the day or the month first; add dateOrder=dmy or mdy to the URL",
            }
            .into()),
            [only] if matches!(only.kind, ColumnType::Time(_)) && only.notation.date_order.is_none() => {
                Err("have the day first in some rows and the month first in others".into())
            }
            [_, ..]
                if self.has_values
                    && let Some(stand_in) = self.stand_in =>
            {
                Err(format!(
                    "would be no text but for {stand_in}; add null={stand_in} to the URL, or name the column in text="
                ))
            }
            _ if let Some(stand_in) = self.stand_in.filter(|word| SURE_STAND_INS.contains(word)) => Err(format!(
                "include {stand_in}; add null={stand_in} to the URL, or if that is a text, name the column in text="
            )),
            _ if !self.has_values && self.stand_in.is_none() && !self.has_blanks => {
                Ok(Some(Way::new(ColumnType::Untyped, Notation::default(), Tz::UTC)))
            }
            [first, ..] if self.has_values && first.data_type().is_some() => Ok(Some(self.ways.swap_remove(0))),
            _ => Ok(None),
        }
    }
}

/// In any column but a text, this is NULL.
pub fn is_blank(cell: Cell) -> bool {
    matches!(cell, Cell::Bare(text, _) if text.trim().is_empty())
}

impl Way {
    fn new(kind: ColumnType, notation: Notation, zone: Tz) -> Self {
        let readers =
            [false, true].map(|point_may_group| Reader::new(kind, Notation { point_may_group, ..notation }, zone));
        Self {
            kind,
            notation,
            readers,
            whole_digits: 0,
            scale: 0,
            is_float: false,
            has_long_integer: false,
            has_clock: false,
            has_offset: false,
        }
    }

    /// The value in the standard notation.
    pub fn read<'a>(&mut self, cell: Cell<'a>) -> Option<std::borrow::Cow<'a, str>> {
        match cell {
            Cell::Bare(text, point_may_group) => self.readers[usize::from(point_may_group)].read(text).ok(),
            // Eight digits in quotes are more often a code than a date.
            Cell::Quoted(text) if matches!(self.kind, ColumnType::Time(_)) && text.len() != 8 => {
                self.readers[0].read(text).ok()
            }
            Cell::Quoted(_) => None,
        }
    }

    /// `value` is what it has read from `written`.
    fn fits(&mut self, written: &str, value: &str) -> bool {
        match self.kind {
            // Y and N are codes, as is 007.
            ColumnType::Boolean => ["true", "false"].iter().any(|word| written.trim().eq_ignore_ascii_case(word)),
            ColumnType::Decimal => {
                let (whole, fraction) = value.split_once('.').unwrap_or((value, ""));
                self.is_float |= value.contains(char::is_alphabetic);
                self.whole_digits = self.whole_digits.max(whole.trim_start_matches(['-', '+']).len());
                self.scale = self.scale.max(fraction.len());
                self.has_long_integer |= value.len() > FLOAT_DIGITS && value.bytes().all(|byte| byte.is_ascii_digit());
                let is_a_code = written.contains('E') && written.bytes().all(|byte| byte.is_ascii_alphanumeric());
                let is_an_address = written.parse::<std::net::Ipv4Addr>().is_ok();
                !(is_a_code || is_an_address || matches!(whole.as_bytes(), [b'0', b'0'..=b'9', ..] | [b'+', ..]))
            }
            _ => {
                let clock = value.get(10..).unwrap_or_default();
                self.has_clock |= !clock.is_empty();
                self.has_offset |= clock.contains(['Z', '+', '-']);
                value.starts_with(|first: char| first.is_ascii_digit())
            }
        }
    }

    /// A whole number of more digits than a decimal has is a code.
    pub fn data_type(&self) -> Option<DataType> {
        let digits = (self.whole_digits + self.scale).max(1);
        Some(match self.kind {
            ColumnType::Untyped => DataType::Null,
            ColumnType::Boolean => DataType::Boolean,
            ColumnType::Decimal if self.is_float && self.has_long_integer => return None,
            ColumnType::Decimal if self.is_float || digits > MAX_DIGITS && self.scale > 0 => DataType::Float64,
            ColumnType::Decimal if digits > MAX_DIGITS => return None,
            ColumnType::Decimal if self.scale == 0 && digits < 19 => DataType::Int64,
            ColumnType::Decimal => DataType::Decimal128(digits as u8, self.scale as i8),
            _ if self.has_clock => DataType::Timestamp(TimeUnit::Microsecond, self.has_offset.then(|| "UTC".into())),
            _ => DataType::Date32,
        })
    }
}
