//! Speed, recall and memory of both rankers on one thread.
//!
//! `cargo run --release -p bailiwick-rank --example speed -- [CASE] [FOLDER]`
//!
//! CASE picks the cases whose name contains it. FOLDER adds the cases `real vectors` and `real keywords`,
//! from `base.npy` and `queries.npy` (`f32`, 384 columns), `passages.jsonl` and `queries.jsonl`.

#[path = "../tests/rank/synthetic.rs"]
#[expect(dead_code, reason = "shared with the tests")]
mod synthetic;

use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use bailiwick_rank::{Bm25, Codec, Corpus, Keywords, Mask, Vectors};
use fastrand::Rng;
use synthetic::{Cloud, words};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const ROWS: usize = 100_000;
const SHARES: [f64; 4] = [0.005, 0.05, 0.4, 0.95];
/// How many queries are checked against an exact search, which is slow.
const CHECKED: usize = 200;

fn main() -> Result {
    let mut arguments = std::env::args().skip(1);
    let (case, folder) = (arguments.next().unwrap_or_default(), arguments.next());
    let wanted = |name: &str| name.contains(&case).then(|| println!("{name}")).is_some();
    let rng = &mut Rng::with_seed(1);
    for (name, cloud) in [
        ("384 topics", Cloud::clusters(rng, 384, 2000, 0.4)),
        ("384 gaussian", Cloud::gaussian(384)),
        ("384 anisotropic", Cloud::anisotropic(rng, 384)),
        ("384 one cluster at 0.8", Cloud::clusters(rng, 384, 1, 0.8)),
        ("384 clusters at 0.95", Cloud::clusters(rng, 384, 1000, 0.95)),
        ("384 clusters at 0.99", Cloud::clusters(rng, 384, 1000, 0.99)),
        ("1536 topics", Cloud::clusters(rng, 1536, 2000, 0.4)),
        ("1536 gaussian", Cloud::gaussian(1536)),
        ("narrow 2", Cloud::gaussian(2)),
        ("narrow 8", Cloud::gaussian(8)),
        ("narrow 64", Cloud::gaussian(64)),
        ("narrow 100", Cloud::gaussian(100)),
    ] {
        if wanted(name) {
            vectors(&cloud.sample(rng, ROWS), &cloud.sample(rng, CHECKED))?;
        }
    }
    if wanted("zipf keywords") {
        let mut texts = |count| (0..count).map(|at| words(rng, 100_000, 8 + at % 15)).collect::<Vec<_>>();
        keywords(&texts(ROWS), &texts(1000));
    }
    if let Some(folder) = folder.as_deref().map(Path::new) {
        if wanted("real vectors") {
            vectors(&read_vectors(&folder.join("base.npy"))?, &read_vectors(&folder.join("queries.npy"))?)?;
        }
        if wanted("real keywords") {
            let hasher = RandomState::new();
            let read = |name| read_words(&folder.join(name), &hasher);
            keywords(&read("passages.jsonl")?, &read("queries.jsonl")?);
        }
    }
    Ok(())
}

fn vectors(base: &[Vec<f32>], queries: &[Vec<f32>]) -> Result {
    let codec = Codec::new(base.first().ok_or("no vectors")?.len());
    let mut vectors = Vectors::new(&codec);
    let start = Instant::now();
    for vector in base {
        vectors.push(&codec.encode(vector)?)?;
    }
    let (each, bytes) = (start.elapsed() / base.len() as u32, vectors.heap_bytes() / base.len());
    let (encode, prepare) =
        (time(queries, |vector| codec.encode(vector)), time(queries, |vector| codec.query(vector)));
    println!("  {}: {bytes} bytes and {each:?} a row; encode {encode}; query {prepare}", vectors.kernel());

    let exact = exact_scores(base, &queries[..CHECKED.min(queries.len())]);
    let queries =
        queries.iter().map(|query| codec.query(query)).collect::<std::result::Result<Vec<_>, _>>()?;
    for share in SHARES {
        let visible = documents(base.len(), share);
        let mut found = 0;
        for (query, exact) in queries.iter().zip(&exact) {
            let mut scores: Vec<f32> = visible.iter().map(|row| exact[row as usize]).collect();
            let tenth = *scores.select_nth_unstable_by(9, |a, b| b.total_cmp(a)).1;
            let hits = vectors.nearest(query, &visible, 10, 10);
            // Cosines that `f32` arithmetic cannot tell apart count as equal.
            found += hits
                .iter()
                .take(10)
                .filter(|hit| exact[hit.row as usize] >= tenth - 2e-7 * tenth.abs())
                .count();
        }
        let [ten, fifty] = [10, 50].map(|k| {
            time(&queries[..queries.len().min(300)], |query| vectors.nearest(query, &visible, k, k))
        });
        let recall = found as f64 / (exact.len() * 10) as f64;
        println!("  {:4.1}% visible: recall@10 {recall:.3}; k=10 {ten}; k=50 {fifty}", share * 100.0);
    }
    Ok(())
}

/// For each query, what orders the rows as their cosines do.
fn exact_scores(base: &[Vec<f32>], queries: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let dot = |a: &[f32], b: &[f32]| {
        let mut sums = [0.0; 16];
        for (a, b) in a.chunks_exact(16).zip(b.chunks_exact(16)) {
            (0..16).for_each(|lane| sums[lane] += a[lane] * b[lane]);
        }
        let rest = a.iter().zip(b).skip(a.len() / 16 * 16).map(|(a, b)| a * b);
        sums.into_iter().chain(rest).sum::<f32>()
    };
    let mut scores = vec![Vec::new(); queries.len()];
    for vector in base {
        let length = dot(vector, vector).sqrt();
        scores.iter_mut().zip(queries).for_each(|(scores, query)| scores.push(dot(query, vector) / length));
    }
    scores
}

fn keywords(passages: &[Vec<u64>], queries: &[Vec<u64>]) {
    let mut keywords = Keywords::default();
    let start = Instant::now();
    for words in passages {
        keywords.push(words.len() as u32, &words.iter().map(|&word| (word, 1)).collect::<Vec<_>>());
    }
    println!("  {:.1} MB, built in {:?}", keywords.heap_bytes() as f64 / 1e6, start.elapsed());
    let short: Vec<_> = queries.iter().map(|words| &words[..words.len().min(8)]).collect();
    let long: Vec<u64> = passages.iter().flatten().copied().step_by(7).take(10_000).collect();
    for share in SHARES {
        let visible = &documents(passages.len(), share);
        let corpora =
            [Corpus { keywords: &keywords, visible, totals: keywords.totals(visible), eligible: visible }];
        let [ten, fifty] = [10, 50].map(|k| time(&short, |terms| Bm25::new(terms, &corpora).best(0, k)));
        let long = time(&[&long], |terms| Bm25::new(terms, &corpora).best(0, 10));
        println!("  {:4.1}% visible: k=10 {ten}; k=50 {fifty}; 10,000 terms {long}", share * 100.0);
    }
}

/// A random share of five-row documents.
fn documents(rows: usize, share: f64) -> Mask {
    let mut rng = Rng::with_seed(2);
    (0..rows as u32 / 5).filter(|_| rng.f64() < share).flat_map(|at| at * 5..at * 5 + 5).collect()
}

/// The median and 99th percentile over the inputs, each at its best of three passes to shed noise.
fn time<T, R>(inputs: &[T], run: impl Fn(&T) -> R) -> String {
    let mut times = vec![f64::MAX; inputs.len()];
    for _ in 0..3 {
        for (input, time) in inputs.iter().zip(&mut times) {
            let start = Instant::now();
            black_box(run(black_box(input)));
            *time = time.min(start.elapsed().as_secs_f64() * 1e6);
        }
    }
    times.sort_by(f64::total_cmp);
    format!("{:.1} / {:.1} us", times[times.len() / 2], times[times.len() * 99 / 100])
}

fn read_vectors(path: &Path) -> Result<Vec<Vec<f32>>> {
    let bytes = std::fs::read(path)?;
    let header = bytes.get(8..10).ok_or("not an .npy file")?;
    let data = bytes.get(10 + usize::from(u16::from_le_bytes([header[0], header[1]]))..).ok_or("no data")?;
    Ok(data
        .as_chunks()
        .0
        .chunks_exact(384)
        .map(|row| row.iter().copied().map(f32::from_le_bytes).collect())
        .collect())
}

/// The words of each line's last field, `text`, with stop words left in.
fn read_words(path: &Path, hasher: &RandomState) -> Result<Vec<Vec<u64>>> {
    let words = |line: &str| {
        let text = line.split_once("\"text\":").map_or("", |(_, text)| text);
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.map(|word| hasher.hash_one(word)).collect()
    };
    Ok(std::fs::read_to_string(path)?.to_lowercase().lines().map(words).collect())
}
