//! Times analysis and splitting on a text file of a megabyte or more:
//! `cargo run --release -p bailiwick-text --example timing FILE`.

use std::{env, error::Error, fs, hint::black_box, time::Instant};

use bailiwick_text::{
    analyse,
    embed::{Embedder, EmbedderOptions, EmbedderSpec},
    split::split,
};

const QUERY: &str = "How many weeks of parental leave do I get?";

fn main() -> Result<(), Box<dyn Error>> {
    let prose = fs::read_to_string(env::args().nth(1).ok_or("name a text file")?)?;
    let local = Embedder::new(EmbedderSpec::Local, EmbedderOptions::default())?;
    let none = Embedder::new(EmbedderSpec::None, EmbedderOptions::default())?;
    timed("load the model", || local.warm_up())?;

    let megabytes = |unit: &str, count: usize| unit.repeat((count * 1_000_000).div_ceil(unit.len()));
    for (name, text) in [
        ("prose", megabytes(&prose, 20)),
        ("one line", megabytes(&prose.replace('\n', " "), 5)),
        ("no whitespace", megabytes(&prose.replace(char::is_whitespace, ""), 5)),
        ("one word", megabytes("x", 5)),
        ("Chinese", megabytes("我们明天去北京开会", 5)),
        ("nested Markdown", megabytes("> - [*", 5)),
        ("headings", megabytes("# a\n## b\n", 5)),
    ] {
        let name = format!("{name}, {:.1} MB", text.len() as f64 / 1e6);
        timed(&format!("split for local: {name}"), || split(&text, &local))?;
        timed(&format!("split for none: {name}"), || split(&text, &none))?;
    }

    let passages: Vec<&str> = split(&prose, &local)?.into_iter().map(|piece| &prose[piece.range]).collect();
    let many = || passages.iter().cycle().take(100_000);
    let size = many().map(|text| text.len()).sum::<usize>() / 1_000_000;
    timed(&format!("analyse 100,000 passages, {size} MB"), || {
        many().for_each(|text| drop(black_box(analyse::document(text))));
    });
    timed("analyse 1,000 queries", || (0..1000).for_each(|_| drop(black_box(analyse::query(QUERY)))));
    Ok(())
}

fn timed<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let result = work();
    println!("{:>9.1} ms  {name}", started.elapsed().as_secs_f64() * 1e3);
    result
}
