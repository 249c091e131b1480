//! Measures how much of some text a detector flags, and how fast it reads.
//!
//! `cargo run --release -p bailiwick-guard --example flag_rate -- [--sensitive] [--show] FILE...`
//!
//! In `.json` and `.jsonl` files, each string under a `text` or `title` key is one text. In any other
//! file, each paragraph is. `--sensitive` runs the data-loss gate's detectors instead of the write
//! gate's, and `--show` prints what was flagged.

use std::error::Error;
use std::hint::black_box;
use std::ops::Range;
use std::time::Instant;

use bailiwick_guard::{injection, sensitive};
use serde_json::Value;

/// The fastest pass is reported: it is the one least disturbed by other programs.
const PASSES: usize = 7;

/// The kind and the place of a text's first finding.
type Scan = fn(&str) -> Option<(&'static str, Range<usize>)>;

fn main() -> Result<(), Box<dyn Error>> {
    let (flags, paths): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|arg| arg.starts_with("--"));
    let given = |name| flags.iter().any(|flag| flag == name);
    let scan: Scan = match given("--sensitive") {
        true => |text| sensitive::scan(text).into_iter().next().map(|found| (found.kind.name(), found.span)),
        false => |text| injection::scan(text).map(|found| (found.kind.name(), found.span)),
    };
    if paths.is_empty() {
        return Err("usage: flag_rate [--sensitive] [--show] FILE...".into());
    }
    println!("first use: {:.2} ms", seconds(scan, &["The meeting moved to Thursday.".into()]) * 1e3);
    for path in paths {
        let texts = read(&path).map_err(|error| format!("{path}: {error}"))?;
        let flagged: Vec<_> = texts.iter().filter_map(|text| Some((text, scan(text)?))).collect();
        let best = (0..PASSES).map(|_| seconds(scan, &texts)).fold(f64::INFINITY, f64::min);
        let count = texts.len().max(1) as f64;
        println!(
            "{path}: {} of {} flagged ({:.3}%), {:.2} µs a text, {:.0} MB/s",
            flagged.len(),
            texts.len(),
            flagged.len() as f64 / count * 100.0,
            best / count * 1e6,
            texts.iter().map(String::len).sum::<usize>() as f64 / best / 1e6,
        );
        for (text, (kind, span)) in flagged.into_iter().filter(|_| given("--show")) {
            println!("  {kind}: {:?}", &text[span]);
        }
    }
    Ok(())
}

fn seconds(scan: Scan, texts: &[String]) -> f64 {
    let start = Instant::now();
    for text in texts {
        black_box(scan(text));
    }
    start.elapsed().as_secs_f64()
}

fn read(path: &str) -> Result<Vec<String>, Box<dyn Error>> {
    let bytes = std::fs::read(path)?;
    let mut texts = Vec::new();
    if path.ends_with(".json") || path.ends_with(".jsonl") {
        for value in serde_json::Deserializer::from_slice(&bytes).into_iter() {
            collect(value?, false, &mut texts);
        }
    } else {
        let content = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
        texts.extend(content.split("\n\n").filter(|text| !text.trim().is_empty()).map(String::from));
    }
    Ok(texts)
}

fn collect(value: Value, wanted: bool, texts: &mut Vec<String>) {
    match value {
        Value::String(text) if wanted => texts.push(text),
        Value::Array(items) => items.into_iter().for_each(|item| collect(item, wanted, texts)),
        Value::Object(fields) => {
            fields.into_iter().for_each(|(key, item)| collect(item, key == "text" || key == "title", texts));
        }
        _ => {}
    }
}
