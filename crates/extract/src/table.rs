//! Tables, written so that a row still says what its values are when a chunk holds nothing else.

use std::collections::HashSet;

use crate::writer::{Writer, one_line};

/// A longer cell is prose, and not worth repeating in other rows.
pub const LONGEST_NAME: usize = 120;
/// How far down a title and its notes may push the header.
const MOST_TITLE_ROWS: usize = 10;

#[derive(Clone, Copy)]
pub enum Header {
    /// The source says how many rows name the columns.
    Rows(usize),
    /// A sheet, or a file of records, which nearly always has one.
    Likely,
    /// A table in a text, where two columns are more often names beside their values.
    Possible,
}

/// Writes each row below the header as `Name: value | Name: value`.
pub fn write(out: &mut Writer, rows: Vec<Vec<String>>, header: Header) {
    let tidy = |row: Vec<String>| row.iter().map(|cell| one_line(cell)).collect::<Vec<_>>();
    let rows: Vec<_> = rows.into_iter().map(tidy).filter(|row| filled(row).next().is_some()).collect();
    let naming = match header {
        Header::Rows(1) if rows.len() > 2 && is_grouped(&rows[0], &rows[1]) => 0..2,
        Header::Rows(count) if count < rows.len() => 0..count,
        Header::Rows(_) | Header::Likely => find_header(&rows, 2).map_or(0..0, |at| at..at + 1),
        Header::Possible if is_list_of_figures(&rows) => 0..1,
        Header::Possible => find_header(&rows, 3).map_or(0..0, |at| at..at + 1),
    };
    let names = names(&rows[naming.clone()]);
    for (at, row) in rows.iter().enumerate() {
        let mut cells: Vec<String> = filled(row)
            .map(|(column, cell)| match names.get(column) {
                Some(name) if at >= naming.end && !name.is_empty() => format!("{name}: {cell}"),
                _ => cell.to_owned(),
            })
            .collect();
        if naming.contains(&at) {
            cells.dedup();
        }
        out.paragraph(&cells.join(" | "));
    }
}

fn filled(row: &[String]) -> impl Iterator<Item = (usize, &str)> {
    row.iter().map(String::as_str).enumerate().filter(|(_, cell)| !cell.is_empty())
}

fn is_name(cell: &str) -> bool {
    let is_year = cell.len() == 4 && cell.parse().is_ok_and(|year: u16| (1900..2200).contains(&year));
    cell.contains(char::is_alphabetic) || is_year || cell == "#" || cell == "%"
}

/// Whether two names head a column of anything and one of numbers, which names beside their values seldom do.
fn is_list_of_figures(rows: &[Vec<String>]) -> bool {
    let is_figure = |row: &Vec<String>| row.len() == 2 && !is_name(&row[1]);
    rows.len() > 2
        && filled(&rows[0]).count() == 2
        && rows[1..].iter().all(is_figure)
        && is_header(&rows[0], &rows[1])
}

/// Whether a row names groups of columns, and the next one the columns in them.
fn is_grouped(first: &[String], next: &[String]) -> bool {
    first.windows(2).any(|pair| !pair[0].is_empty() && pair[0] == pair[1])
        && filled(next).all(|(_, cell)| is_name(cell))
}

fn is_date(cell: &str) -> bool {
    let parts: Vec<_> = cell.split(['-', '/', '.']).collect();
    let are_numbers =
        parts.iter().all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()));
    are_numbers && (parts.len() == 3 || (parts.len() == 2 && !cell.contains('.')))
}

/// Whether a row reads as the names of the columns, given the row below it.
pub fn is_header(row: &[String], below: &[String]) -> bool {
    let cells: Vec<_> = filled(row).map(|(_, cell)| cell).collect();
    // A sheet may have dates across its top, or anything at all beside a blank corner.
    let names = |(column, cell)| {
        is_name(cell) || (is_date(cell) && !below.get(column).is_some_and(|cell: &String| is_date(cell)))
    };
    let corner_is_blank =
        row.first().is_some_and(String::is_empty) && below.first().is_some_and(|cell| !cell.is_empty());
    // A survey's question is long, but much longer than its answer.
    let is_short = |(column, cell): (usize, &str)| {
        let is_answered = below.get(column).is_some_and(|answer| answer.len() * 4 < cell.len());
        cell.chars().count() <= LONGEST_NAME || is_answered
    };
    (filled(row).all(names) || corner_is_blank)
        && cells.iter().collect::<HashSet<_>>().len() * 2 > cells.len()
        && filled(row).all(is_short)
}

/// The first row below any titles and notes, if it reads as names.
pub fn find_header(rows: &[Vec<String>], least_width: usize) -> Option<usize> {
    let widths: Vec<_> = rows.iter().map(|row| filled(row).count()).collect();
    let mut sorted = widths.clone();
    sorted.sort_unstable();
    let usual = *sorted.get(sorted.len() / 2)?;
    let is_title = |at: usize| {
        let (row, below) = (&rows[at], &rows[at + 1]);
        let is_above_header = widths[at] < widths[at + 1]
            && (!is_header(row, below)
                || rows.get(at + 2).is_some_and(|next| is_header(below, next) && !is_header(next, below)));
        widths[at] < least_width || widths[at] * 2 <= usual || is_above_header
    };
    let at = (0..rows.len() - 1).take(MOST_TITLE_ROWS).find(|at| !is_title(*at))?;
    is_header(&rows[at], &rows[at + 1]).then_some(at)
}

/// Each column's name: what the header's rows say of it, from the top.
fn names(header: &[Vec<String>]) -> Vec<String> {
    let name = |column: usize| {
        let cells = header.iter().filter_map(|row| row.get(column)).filter(|cell| !cell.is_empty());
        let mut parts: Vec<_> = cells.map(|cell| cell.trim_end_matches(':')).collect();
        parts.dedup();
        parts.join(" ").chars().take(LONGEST_NAME).collect()
    };
    (0..header.iter().map(Vec::len).max().unwrap_or(0)).map(name).collect()
}
