use bailiwick_rank::{Codec, Mask, Scored, Vectors};
use fastrand::Rng;

use crate::synthetic::{Cloud, cosine};
use crate::{Mixed, best_with_ties};

fn encode(codec: &Codec, vectors: &[Vec<f32>]) -> Vec<Vec<u8>> {
    vectors.iter().map(|vector| codec.encode(vector).unwrap()).collect()
}

fn index<'a>(codec: &Codec, codes: impl IntoIterator<Item = &'a Vec<u8>>) -> Vectors {
    let mut vectors = Vectors::new(codec);
    for (row, code) in (0..).zip(codes) {
        assert_eq!(vectors.push(code), Ok(row));
    }
    vectors
}

fn first(rows: u32) -> Mask {
    (0..rows).collect()
}

#[test]
fn hidden_rows_and_row_order_change_nothing() {
    let mut rng = Rng::with_seed(3);
    for (dimensions, count) in
        [(2, 900), (48, 3000), (100, 64), (100, 65), (100, 2048), (128, 5000), (384, 2049)]
    {
        let codec = Codec::new(dimensions);
        let clouds = [Cloud::gaussian(dimensions), Cloud::clusters(&mut rng, dimensions, 4, 0.9)];
        for cloud in clouds {
            let queries = cloud.sample(&mut rng, 40);
            let mut shown = encode(&codec, &cloud.sample(&mut rng, count - count / 10));
            shown.extend_from_within(..count / 10);
            // The queries themselves are hidden rows, and would win every search.
            let hidden = encode(&codec, &[cloud.sample(&mut rng, 3000), queries.clone()].concat());
            let worlds = [0, 2800, hidden.len()].map(|skip| {
                let mixed = Mixed::new(&mut rng, &shown, &hidden[skip..]);
                (index(&codec, mixed.rows.iter().copied()), mixed)
            });
            for query in &queries {
                let query = codec.query(query).unwrap();
                for (k, sure) in [(1, 1), (10, 10), (100, 100), (50, 10)] {
                    let [a, b, alone] = worlds.each_ref().map(|(vectors, mixed)| {
                        let hits = vectors.nearest(&query, &mixed.visible, k, sure);
                        assert!(hits.len() >= k.min(count));
                        assert!(hits.iter().all(|hit| [hit.score] == *vectors.scores(&query, &[hit.row])));
                        mixed.canonical(&hits)
                    });
                    assert_eq!(a, alone, "{dimensions} dimensions, {count} rows");
                    assert_eq!(b, alone, "{dimensions} dimensions, {count} rows");
                }
            }
        }
    }
}

#[test]
fn a_table_that_several_threads_count_gives_what_its_visible_rows_give_alone() {
    let (mut rng, codec, cloud) = (Rng::with_seed(7), Codec::new(16), Cloud::gaussian(16));
    let (shown, hidden) = (encode(&codec, &cloud.sample(&mut rng, 6000)), encode(&codec, &[vec![1.0; 16]]));
    // Runs of 3 are counted row by row, and runs of 300 by their blocks.
    let runs = (0..800_000).step_by(800).flat_map(|row| row..row + if row % 80_000 == 0 { 300 } else { 3 });
    let visible: Mask = runs.collect();
    let (rows, mut next) = (Vec::from_iter(visible.iter()), shown.iter());
    let codes = (0..800_000).map(|row| if visible.contains(row) { next.next().unwrap() } else { &hidden[0] });
    let (large, alone) = (index(&codec, codes), index(&codec, &shown[..rows.len()]));
    for query in cloud.sample(&mut rng, 30).into_iter().chain([vec![1.0; 16]]) {
        let query = codec.query(&query).unwrap();
        let mut expected = alone.nearest(&query, &first(6000), 10, 10);
        expected.iter_mut().for_each(|hit| hit.row = rows[hit.row as usize]);
        assert_eq!(large.nearest(&query, &visible, 10, 10), expected);
    }
}

#[test]
fn recall_holds_on_awkward_data() {
    let mut rng = Rng::with_seed(4);
    for (name, dimensions, cloud) in [
        ("gaussian", 384, Cloud::gaussian(384)),
        ("wide", 1536, Cloud::gaussian(1536)),
        ("anisotropic", 384, Cloud::anisotropic(&mut rng, 384)),
        ("clusters", 384, Cloud::clusters(&mut rng, 384, 40, 0.95)),
        ("plane", 2, Cloud::gaussian(2)),
        ("small", 8, Cloud::gaussian(8)),
        ("widest exact", 64, Cloud::gaussian(64)),
        ("narrowest rounded", 65, Cloud::gaussian(65)),
    ] {
        let codec = Codec::new(dimensions);
        let all = cloud.sample(&mut rng, 3000);
        let vectors = index(&codec, &encode(&codec, &all));
        let mut found = [0; 2];
        for query in cloud.sample(&mut rng, 100) {
            let exact =
                (0..).zip(&all).map(|(row, vector)| Scored { row, score: cosine(&query, vector) as f32 });
            let truth = best_with_ties(exact.collect(), 10);
            for (found, k) in found.iter_mut().zip([10, 50]) {
                let hits = vectors.nearest(&codec.query(&query).unwrap(), &first(3000), k, 10);
                *found +=
                    hits[..10].iter().filter(|hit| truth.iter().any(|wanted| wanted.row == hit.row)).count();
            }
        }
        assert!(found.iter().all(|found| *found >= 980), "{name}: {found:?} of 1000");
    }
}

#[test]
fn every_tie_with_the_last_hit_is_returned() {
    let mut rng = Rng::with_seed(5);
    for dimensions in [1, 30, 200] {
        let codec = Codec::new(dimensions);
        let vector = Cloud::gaussian(dimensions).sample(&mut rng, 1).remove(0);
        let opposite = vector.iter().map(|value| -value).collect();
        let codes = encode(&codec, &[vector.clone(), opposite]);
        let vectors = index(&codec, codes.iter().cycle().take(6000));
        let count = |k| vectors.nearest(&codec.query(&vector).unwrap(), &first(6000), k, k).len();
        assert_eq!([0, 1, 3000, 3001, usize::MAX].map(count), [0, 3000, 3000, 6000, 6000]);
        // The search goes all the way down when only the farthest rows are visible.
        let farthest: Mask = (0..3000).map(|pair| pair * 2 + 1).chain([0]).collect();
        assert_eq!(vectors.nearest(&codec.query(&vector).unwrap(), &farthest, 2, 2).len(), 3001);
    }
}

#[test]
fn retain_equals_building_afresh() {
    let mut rng = Rng::with_seed(6);
    for dimensions in [20, 100] {
        let (codec, cloud) = (Codec::new(dimensions), Cloud::gaussian(dimensions));
        let codes = encode(&codec, &cloud.sample(&mut rng, 5000));
        let keep: Mask = (0..6000).filter(|row| !(900..3200).contains(row) && rng.bool()).collect();
        let mut vectors = index(&codec, &codes);
        let before = vectors.heap_bytes();
        vectors.retain(&keep);
        let fresh = index(&codec, keep.iter().filter_map(|row| codes.get(row as usize)));
        assert_eq!(vectors.len(), fresh.len());
        assert!(vectors.heap_bytes() < before / 2);
        for query in cloud.sample(&mut rng, 50) {
            let query = codec.query(&query).unwrap();
            assert_eq!(
                vectors.nearest(&query, &first(5000), 10, 10),
                fresh.nearest(&query, &first(5000), 10, 10)
            );
        }
        vectors.retain(&Mask::new());
        assert_eq!((vectors.heap_bytes(), vectors.push(&codes[0])), (0, Ok(0)));
    }
}

#[test]
fn a_missing_row_or_a_foreign_query_matches_nothing() {
    let codec = Codec::new(100);
    let vectors = index(&codec, &encode(&codec, &[vec![1.0; 100]]));
    let (own, foreign) = (codec.query(&[1.0; 100]).unwrap(), Codec::new(99).query(&[1.0; 99]).unwrap());
    assert_eq!((vectors.scores(&own, &[0, 1]), vectors.scores(&foreign, &[0])), (vec![], vec![]));
    assert_eq!(vectors.nearest(&foreign, &first(1), 1, 1), []);
    assert_eq!(vectors.nearest(&own, &Mask::new(), 1, 1), []);
    assert_eq!(Vectors::new(&codec).nearest(&own, &first(500), 1, 1), []);
}

#[test]
fn memory_follows_the_rows() {
    let codec = Codec::new(384);
    let code = codec.encode(&[1.0; 384]).unwrap();
    let bytes = |rows| index(&codec, std::iter::repeat_n(&code, rows)).heap_bytes();
    assert!(bytes(1) < 2_500);
    assert!(bytes(30) < 30 * 650);
    assert!(bytes(66_000) < 66_000 * 610);
}
