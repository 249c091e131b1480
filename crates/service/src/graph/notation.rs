//! GraphML and Neo4j's CSV. Whatever a writer chose stays text in both, and in a spreadsheet.

use std::borrow::Cow;

use bailiwick_model::Payload;
use bailiwick_model::api::{ExportGraph, GraphFormat, RecordView};
use bailiwick_model::json::Object;
use serde_json::Value;

/// A memory or an edge, with the claims on it.
pub struct Element {
    pub record: RecordView,
    /// Each as JSON, which can take a fortieth of what it would parsed.
    pub claims: Vec<String>,
}

/// The name, what Neo4j's header adds to it, and the value.
type Property = (&'static str, &'static str, fn(&Element) -> Option<Cow<'_, str>>);

const OF_NODES: &[Property] = &[
    ("text", "", |one| lent(&one.record.text)),
    ("type", "", |one| lent(&one.record.description.r#type)),
    ("session", "", |one| lent(&one.record.description.session)),
    ("speaker", "", |one| lent(&one.record.description.speaker)),
    ("occurred_at", ":datetime", |one| {
        one.record.description.occurred_at.map(|time| time.to_string().into())
    }),
    ("fields", "", |one| object(&one.record.description.fields)),
];

const OF_EDGES: &[Property] = &[("relation", "", |one| relation(one).map(Into::into))];

const OF_BOTH: &[Property] = &[
    ("key", "", |one| lent(&one.record.key)),
    ("dataset", "", |one| Some(Cow::Borrowed(&one.record.dataset))),
    ("metadata", "", |one| object(one.record.description.metadata.as_ref()?)),
    ("assertions", "", |one| (!one.claims.is_empty()).then(|| format!("[{}]", one.claims.join(",")).into())),
    ("written_by", "", |one| Some(Cow::Borrowed(&one.record.provenance.written_by))),
    ("created_at", ":datetime", |one| Some(one.record.provenance.created_at.to_string().into())),
];

fn lent(text: &Option<String>) -> Option<Cow<'_, str>> {
    text.as_deref().map(Into::into)
}

fn object(object: &Object) -> Option<Cow<'static, str>> {
    (!object.is_empty()).then(|| Value::Object(object.clone()).to_string().into())
}

fn relation(element: &Element) -> Option<&str> {
    match element.record.payload.as_deref()? {
        Payload::Edge { relation } => Some(relation),
        _ => None,
    }
}

fn properties(own: &'static [Property]) -> impl Iterator<Item = &'static Property> {
    own.iter().chain(OF_BOTH)
}

pub fn head(format: GraphFormat) -> String {
    let columns = |own| properties(own).map(|(name, kind, _)| format!(",{name}{kind}")).collect::<String>();
    let keys = |of: &str, own| {
        let key = |(name, ..): &Property| {
            format!("<key id=\"{of}.{name}\" for=\"{of}\" attr.name=\"{name}\" attr.type=\"string\"/>\n")
        };
        properties(own).map(key).collect::<String>()
    };
    match format {
        GraphFormat::Neo4jNodes => format!("id:ID,:LABEL{}\n", columns(OF_NODES)),
        GraphFormat::Neo4jRelationships => format!("id,:START_ID,:END_ID,:TYPE{}\n", columns(OF_EDGES)),
        GraphFormat::Graphml => format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<graphml xmlns=\"http://graphml.graphdrawing.org/xmlns\">\n\
             {}{}<graph edgedefault=\"directed\">\n",
            keys("node", OF_NODES),
            keys("edge", OF_EDGES)
        ),
    }
}

pub fn tail(format: GraphFormat) -> &'static str {
    if format == GraphFormat::Graphml { "</graph>\n</graphml>\n" } else { "" }
}

pub fn write(element: &Element, request: ExportGraph, out: &mut String) {
    match request.format {
        GraphFormat::Graphml => write_xml(element, out),
        _ => write_row(element, request.verbatim, out),
    }
}

fn write_xml(element: &Element, out: &mut String) {
    let RecordView { id, from, to, .. } = element.record;
    let (tag, own, ends) = match from.zip(to) {
        Some((from, to)) => ("edge", OF_EDGES, format!(" source=\"{from}\" target=\"{to}\"")),
        None => ("node", OF_NODES, String::new()),
    };
    out.push_str(&format!("<{tag} id=\"{id}\"{ends}>"));
    for (name, text) in properties(own).filter_map(|(name, _, value)| Some((name, value(element)?))) {
        out.extend(["<data key=\"", tag, ".", name, "\">"]);
        for character in text.chars().map(legal) {
            match character {
                '&' => out.push_str("&amp;"),
                '<' => out.push_str("&lt;"),
                '>' => out.push_str("&gt;"),
                // A parser would turn a literal one into a line feed.
                '\r' => out.push_str("&#13;"),
                other => out.push(other),
            }
        }
        out.push_str("</data>");
    }
    out.extend(["</", tag, ">\n"]);
}

fn write_row(element: &Element, verbatim: bool, out: &mut String) {
    let RecordView { id, from, to, description, .. } = &element.record;
    let (own, ids, name) = match from.zip(*to) {
        Some((from, to)) => {
            (OF_EDGES, format!("{id},{from},{to}"), token(relation(element).unwrap_or_default()))
        }
        None => {
            let kind =
                description.r#type.as_deref().map(str::trim).filter(|kind| !["", "Memory"].contains(kind));
            (OF_NODES, id.to_string(), kind.map_or("Memory".into(), |kind| format!("Memory;{}", token(kind))))
        }
    };
    out.push_str(&ids);
    for cell in [Some(name.into())].into_iter().chain(properties(own).map(|(.., value)| value(element))) {
        out.push(',');
        // Neo4j sets no property for a cell without quotes or text.
        cell.into_iter().for_each(|text| write_csv_cell(&text, verbatim, out));
    }
    out.push('\n');
}

/// Unless `verbatim`, a spreadsheet reads it as text, whatever it holds.
pub fn write_csv_cell(text: &str, verbatim: bool, out: &mut String) {
    out.push('"');
    out.extend((!verbatim && needs_apostrophe(text)).then_some('\''));
    for character in text.chars().map(legal) {
        out.extend((character == '"').then_some('"'));
        out.push(character);
    }
    out.push('"');
}

/// Also a cell that starts with one, so that taking one off every such cell gives back the text.
fn needs_apostrophe(text: &str) -> bool {
    text.starts_with(['\'', '\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

/// A label or a relationship's type. `;` would split a label in two, and a backtick ends a name in Cypher.
fn token(name: &str) -> String {
    name.replace(|character: char| character.is_control() || matches!(character, ';' | '`'), "_")
}

/// XML 1.0 cannot hold these at all, and readers of CSV take some of them for the end of the file.
fn legal(character: char) -> char {
    match character {
        '\t' | '\n' | '\r' => character,
        ..'\u{20}' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ => character,
    }
}
