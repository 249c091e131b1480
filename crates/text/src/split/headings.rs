//! Finds Markdown headings in one pass over the lines.
//!
//! Only top-level headings divide a document, so lists and quotes need no parsing and their depth costs nothing.

use std::ops::Range;

/// Every piece repeats its path, so a title is cut to this.
const MAX_TITLE_BYTES: usize = 256;
/// Any further ones are plain text. Each takes 20 times the memory of the shortest heading.
const MAX_HEADINGS: usize = 1 << 20;

pub(super) struct Heading<'a> {
    /// Whole lines, with the underline if there is one.
    pub range: Range<usize>,
    level: usize,
    title: &'a str,
}

pub(super) fn find(text: &str) -> Vec<Heading<'_>> {
    let mut headings = Vec::new();
    let mut fence: Option<(char, usize)> = None;
    // The previous line, if it began a paragraph: an underline would make it a heading.
    let mut candidate: Option<(usize, &str)> = None;
    let mut in_paragraph = false;
    let mut end = preamble_length(text);
    for raw in text[end..].split_inclusive('\n') {
        if headings.len() == MAX_HEADINGS {
            break;
        }
        // A byte order mark stays with the first line.
        let start = if end == BOM.len() && text.starts_with(BOM) { 0 } else { end };
        end += raw.len();
        let line = raw.trim();
        let (above, continues) = (candidate.take(), std::mem::take(&mut in_paragraph));
        let Some(mark) = line.chars().next() else { continue };
        let after = line.trim_start_matches(mark);
        let run = line.len() - after.len();
        let indented = raw.starts_with("    ") || raw.starts_with('\t');
        if let Some((open, length)) = fence {
            if mark == open && run >= length && after.is_empty() {
                fence = None;
            }
        } else if run >= 3 && (mark == '~' || (mark == '`' && !after.contains('`'))) {
            fence = Some((mark, run));
        } else if indented {
            in_paragraph = continues;
        } else if mark == '#' && run <= 6 && (after.is_empty() || after.starts_with([' ', '\t'])) {
            headings.push(Heading { range: start..end, level: run, title: without_closing_marks(after) });
        } else if matches!(mark, '=' | '-') && after.is_empty() {
            if let Some((start, title)) = above.filter(|_| run >= 2) {
                headings.push(Heading { range: start..end, level: if mark == '=' { 1 } else { 2 }, title });
            }
        } else {
            in_paragraph = true;
            let is_item =
                matches!(mark, '>' | '|') || (matches!(mark, '-' | '*' | '+') && after.starts_with(' '));
            candidate = (!continues && !is_item).then_some((start, line));
        }
    }
    headings
}

const BOM: &str = "\u{feff}";

/// Skips a byte order mark and YAML front matter, whose comments and closing line look like headings.
fn preamble_length(text: &str) -> usize {
    let start = if text.starts_with(BOM) { BOM.len() } else { 0 };
    let mut lines = text[start..].split_inclusive('\n').peekable();
    let Some(first) = lines.next().filter(|line| line.trim_end() == "---") else { return start };
    if !lines.peek().is_some_and(|line| line.contains(':')) {
        return start;
    }
    let mut end = start + first.len();
    for line in lines {
        end += line.len();
        if line.trim_end() == "---" {
            return end;
        }
    }
    start
}

fn without_closing_marks(title: &str) -> &str {
    let open = title.trim_end_matches('#');
    if open.ends_with([' ', '\t']) { open.trim() } else { title.trim() }
}

/// The headings in force as a reader moves forward through the text.
pub(super) struct Outline<'a> {
    ahead: &'a [Heading<'a>],
    open: Vec<&'a Heading<'a>>,
}

impl<'a> Outline<'a> {
    pub fn new(headings: &'a [Heading<'a>]) -> Self {
        Self { ahead: headings, open: Vec::new() }
    }

    pub fn path_at(&mut self, offset: usize) -> Option<String> {
        while let Some((next, rest)) = self.ahead.split_first().filter(|(next, _)| next.range.start < offset)
        {
            self.open.retain(|heading| heading.level < next.level);
            self.open.push(next);
            self.ahead = rest;
        }
        let titles: Vec<&str> = (self.open.iter())
            .map(|heading| &heading.title[..heading.title.floor_char_boundary(MAX_TITLE_BYTES)])
            .filter(|title| !title.is_empty())
            .collect();
        (!titles.is_empty()).then(|| titles.join(" > "))
    }
}
