//! CSV and its kin, with whichever separator they have.

use std::collections::BTreeMap;

use crate::Refusal;
use crate::table::{self, Header};
use crate::writer::Writer;

/// Where two fit equally, the later is the less likely to be part of a value.
const SEPARATORS: [u8; 4] = *b",|;\t";
/// For a file of one column.
const NO_SEPARATOR: u8 = 0x1f;
const SAMPLE_ROWS: usize = 200;

pub fn write(out: &mut Writer, text: &str) -> Result<(), Refusal> {
    // Excel reads a first line such as `sep=;`.
    let declared = text.split_once('\n').and_then(|(first, rest)| match first.trim_matches('"').as_bytes() {
        [b's', b'e', b'p', b'=', separator] => Some((*separator, rest)),
        _ => None,
    });
    let (separator, text) = declared.unwrap_or_else(|| (guess_separator(text), text));
    let text = with_sound_quotes(text, char::from(separator));
    let rows = records(&text, separator).map(|row| row.map(|row| row.iter().map(str::to_owned).collect()));
    table::write(out, rows.collect::<Result<_, _>>().map_err(Refusal::damaged)?, Header::Likely);
    Ok(())
}

fn guess_separator(text: &str) -> u8 {
    let best = SEPARATORS.into_iter().max_by_key(|separator| agreement(text, *separator)).unwrap_or(b',');
    if matches!(best, b',' | b';') && is_one_column(text, best) { NO_SEPARATOR } else { best }
}

/// A first line of one field names the only column, unless it is the title of a table. Such a table has a header, and
/// no space after each separator as a sentence has.
fn is_one_column(text: &str, separator: u8) -> bool {
    let rows = records(text, separator).take(SAMPLE_ROWS).flatten();
    let rows: Vec<Vec<String>> = rows.map(|row| row.iter().map(str::to_owned).collect()).collect();
    let is_prose = || rows.iter().flat_map(|row| row.iter().skip(1)).all(|cell| cell.starts_with(' '));
    rows.first().is_some_and(|first| first.len() == 1)
        && (is_prose() || table::find_header(&rows, 2).is_none())
}

/// The reader lets a quote that is never closed swallow the rows below it, and misses one that follows a space.
fn with_sound_quotes(mut text: &str, separator: char) -> String {
    let (mut sound, ends) = (String::with_capacity(text.len()), [separator, '\n']);
    while !text.is_empty() {
        let field = if separator == ' ' { text } else { text.trim_start_matches(' ') };
        let closed = quoted_length(field).filter(|length| {
            let after = &field[*length..];
            after.starts_with(ends)
                || after.trim_start_matches(' ').chars().next().is_none_or(|c| ends.contains(&c))
        });
        let from = closed.unwrap_or(0);
        let (value, rest) = field.split_at(field[from..].find(ends).map_or(field.len(), |end| from + end));
        if closed.is_none() && value.starts_with('"') {
            sound.extend(["\"", &value.replace('"', "\"\""), "\""]);
        } else {
            sound.push_str(value);
        }
        let mut rest = rest.chars();
        sound.extend(rest.next());
        text = rest.as_str();
    }
    sound
}

/// From a field's opening quote to the first that is not doubled.
fn quoted_length(field: &str) -> Option<usize> {
    let mut rest = field.strip_prefix('"')?;
    loop {
        rest = rest.split_once('"')?.1;
        let Some(after) = rest.strip_prefix('"') else { return Some(field.len() - rest.len()) };
        rest = after;
    }
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = csv::Result<csv::StringRecord>> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes()).into_records()
}

/// The most rows that a separator splits into one and the same number of fields.
fn agreement(text: &str, separator: u8) -> usize {
    let mut widths = BTreeMap::<usize, usize>::new();
    for row in records(text, separator).take(SAMPLE_ROWS).flatten().filter(|row| row.len() > 1) {
        *widths.entry(row.len()).or_default() += 1;
    }
    widths.into_values().max().unwrap_or(0)
}
