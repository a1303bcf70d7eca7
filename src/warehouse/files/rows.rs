//! The rows of CSV and JSON Lines files, whose columns nobody has named beforehand.

use std::collections::HashMap;
use std::io::BufRead;

use crate::formats::csv::{HeadRow, Sheet};
use crate::formats::{FileError, json_lines};

const MAX_COLUMNS: usize = 10_000;
const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];

/// A value that is not NULL.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    /// It may be of any type. With the flag, 1.234 may be a thousand and more.
    Bare(&'a str, bool),
    /// A JSON string, which is text or a time.
    Quoted(&'a str),
}

/// The names that have been met, in lower case.
#[derive(Default)]
pub struct Columns {
    pub names: Vec<String>,
    places: HashMap<String, usize>,
}

/// Is given each row's line, and its values with the places of their columns.
pub type Take<'t> = dyn FnMut(i64, &[(usize, Cell)]) -> Result<(), FileError> + 't;

impl Columns {
    pub fn place(&mut self, name: &str) -> Result<usize, FileError> {
        if let Some(place) = self.places.get(name) {
            return Ok(*place);
        }
        let folded = name.to_lowercase();
        let place = self.names.iter().position(|known| *known == folded).unwrap_or(self.names.len());
        self.names.extend((place == self.names.len()).then_some(folded));
        self.places.insert(name.into(), place);
        if place < MAX_COLUMNS {
            Ok(place)
        } else {
            Err(FileError::Unfit(format!("there are more than {MAX_COLUMNS} columns")))
        }
    }

    /// Gives the places of the file's columns.
    pub fn read_csv(
        &mut self,
        text: impl BufRead,
        null: Option<&str>,
        take: &mut Take,
    ) -> Result<Vec<usize>, FileError> {
        let mut sheet =
            Sheet::open(text, find_header)?.ok_or_else(|| FileError::Unfit("it has no header line".into()))?;
        if sheet.header[0].starts_with(|first: char| first.is_ascii_digit())
            && !sheet.header[0].contains(char::is_alphabetic)
        {
            return Err(FileError::Unfit("it has no header line: its first row starts with a number".into()));
        }
        if has_a_value_for_a_name(&sheet.header, sheet.head.0.iter().find(|row| row.line > sheet.head.1)) {
            return Err(FileError::Unfit(
                "it may have no header line: its first row has a number; give each column a name".into(),
            ));
        }
        doubt(&sheet.head.0, sheet.head.1).map_or(Ok(()), |doubt| Err(FileError::Unfit(doubt)))?;
        sheet.header.truncate(extent(&sheet.header));
        let mut places = Vec::new();
        for (index, name) in sheet.header.iter_mut().enumerate() {
            // As over the index of a data frame.
            if name.is_empty() {
                *name = format!("column{}", index + 1);
            }
            places.push(self.place(name)?);
            if places[..index].contains(&places[index]) {
                return Err(FileError::Unfit(format!("the column \"{name}\" is given twice")));
            }
        }
        let point_may_group = sheet.point_may_group;
        let (mut next_line, mut total_line) = (sheet.head.1 + 1, None);
        sheet.quotes_may_be_null = true;
        while let Some((line, cells)) = sheet.next_row()? {
            let mut cells = cells.peekable();
            if places.len() == 1 && line > next_line {
                let doubt =
                    "is empty, which with one column may be a NULL or no row; add a column, or take the line out";
                return Err(FileError::Unfit(format!("line {next_line} {doubt}")));
            }
            let is_a_total =
                |cell: &str| TOTALS.iter().any(|word| cell.trim().trim_end_matches(':').eq_ignore_ascii_case(word));
            total_line = cells.peek().copied().flatten().is_some_and(is_a_total).then_some(line);
            next_line = line + 1 + cells.peek().copied().flatten().map_or(0, |cell| cell.matches('\n').count() as i64);
            take(
                line,
                &Vec::from_iter(places.iter().zip(cells).filter_map(|(place, cell)| {
                    Some((*place, Cell::Bare(cell.filter(|cell| Some(*cell) != null)?, point_may_group)))
                })),
            )?;
        }
        if let Some(line) = total_line.filter(|_| places.len() > 1) {
            return Err(FileError::Unfit(format!(
                "its last line, {line}, looks like a total and not a row; take it out"
            )));
        }
        places.sort_unstable();
        Ok(places)
    }

    pub fn read_json_lines(&mut self, text: impl BufRead, take: &mut Take) -> Result<(), FileError> {
        json_lines::read(text, |line, fields| {
            let mut values = Vec::new();
            for (name, json) in fields {
                let (place, json) = (self.place(&name)?, json.get());
                values.push((
                    place,
                    json,
                    json.starts_with('"').then(|| json_lines::unquoted(line, json)).transpose()?,
                ));
            }
            values.sort_unstable_by_key(|(place, ..)| *place);
            if let Some(pair) = values.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(FileError::Damaged(format!(
                    "line {line} gives the column \"{}\" twice",
                    self.names[pair[0].0]
                )));
            }
            let given = values.iter().filter(|(_, json, _)| *json != "null");
            take(
                line,
                &Vec::from_iter(given.map(|(place, json, text)| {
                    (*place, text.as_deref().map_or(Cell::Bare(json, false), Cell::Quoted))
                })),
            )
        })
    }
}

/// Columns may be numbered, or be named after years if they do not hold years.
fn has_a_value_for_a_name(header: &[String], next: Option<&HeadRow>) -> bool {
    let number = |cell: &String| cell.parse::<f64>().ok().filter(|_| !cell.contains(char::is_alphabetic));
    let is_a_year = |cell: &String| cell.parse::<u16>().is_ok_and(|number| (1800..2200).contains(&number));
    let numbers = Vec::from_iter(header.iter().filter_map(number));
    let are_numbered = numbers.len() > 1 && numbers.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
    let holds_years = || {
        header
            .iter()
            .zip(next.iter().flat_map(|row| &row.cells))
            .all(|(name, cell)| !is_a_year(name) || is_a_year(cell))
    };
    let are_years =
        header.iter().filter(|cell| is_a_year(cell)).count() == numbers.len() && !(next.is_some() && holds_years());
    !(numbers.is_empty() || are_numbered || are_years)
}

/// Up to the last cell that is filled.
fn extent(cells: &[String]) -> usize {
    cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

/// The header is the first row that is as wide as most rows, and mostly filled. A separator fits if it splits them.
fn find_header(rows: &[HeadRow]) -> Option<(i64, impl Ord + use<>)> {
    let alike = |width: usize| rows.iter().filter(move |row| row.cells.len() == width);
    let width = rows.iter().map(|row| row.cells.len()).max_by_key(|width| (alike(*width).count(), *width))?;
    let reach = alike(width).map(|row| extent(&row.cells)).max()?;
    let is_header = |row: &HeadRow| {
        let filled = row.cells.iter().filter(|cell| !cell.is_empty()).count();
        filled * 2 > reach && row.cells.len() == width || extent(&row.cells) >= reach && filled * 2 >= reach
    };
    let mut place = rows.iter().position(is_header)?;
    // A title may be as wide as the header. Then an empty line follows it, and after that a row of words.
    let is_words = |row: &HeadRow| row.cells.iter().take(reach).all(|cell| is_a_word(cell));
    if let [title, next, first, ..] = &rows[place..]
        && next.line > title.line + 1
        && first.line == next.line + 1
        && is_header(next)
        && is_words(next)
    {
        place += 1;
    }
    // A name may well hold a comma, and hardly a semicolon.
    let is_split = !rows[place].cells.iter().any(|cell| cell.contains([';', '\t']));
    Some((rows[place].line, (reach > 1, alike(width).count(), is_split, reach)))
}

fn is_a_word(cell: &str) -> bool {
    cell.starts_with(char::is_alphabetic)
}

/// Why another line could as well be the header.
fn doubt(head: &[HeadRow], line: i64) -> Option<String> {
    let (above, [header, below @ ..]) = head.split_at(head.iter().position(|row| row.line == line)?) else {
        return None;
    };
    let has_numbers = |rows: &[HeadRow]| {
        let is_a_number = |row: &HeadRow, place| {
            row.cells.get(place).is_some_and(|cell: &String| cell.starts_with(|it: char| it.is_ascii_digit()))
        };
        !rows.is_empty() && (0..header.cells.len()).any(|place| rows.iter().all(|row| is_a_number(row, place)))
    };
    let are_names =
        |cells: &[String]| cells.len() > 1 && cells[0] != cells[1] && cells.iter().all(|cell| is_a_word(cell));
    let is_bare = |row: &HeadRow| row.line + 1 == line && row.cells.len() == 1 && !row.cells[0].starts_with("sep=");
    let first = match (above.last(), below) {
        (Some(title), [_, ..])
            if is_bare(title) && below.iter().flat_map(|row| &row.cells).all(|cell| is_a_word(cell)) =>
        {
            title.line
        }
        (_, [next, rest @ ..]) if are_names(&next.cells) && rest.len() > 1 && has_numbers(rest) => line,
        _ => return None,
    };
    Some(format!("line {first} or the next may be the header; take a title out, or quote values that hold a separator"))
}
