use bailiwick_rank::{BadCode, CODE_VERSION, Codec, VectorError, Vectors};
use fastrand::Rng;

use crate::synthetic::{Cloud, cosine};

/// Codes are stored. If this fails, stored vectors no longer match new queries: raise `CODE_VERSION`.
#[test]
fn codes_are_pinned() {
    let digests = [3, 64, 65, 384, 1024, 8192].map(|dimensions: i64| {
        let vector: Vec<f32> =
            (0..dimensions).map(|at| ((at * at * 31 + at * 7) % 201 - 100) as f32 / 7.0).collect();
        let code = Codec::new(dimensions as usize).encode(&vector).unwrap();
        let fnv = |hash: u32, &byte| (hash ^ u32::from(byte)).wrapping_mul(16_777_619);
        (code.len(), code.iter().fold(2_166_136_261, fnv))
    });
    assert_eq!(CODE_VERSION, 1);
    assert_eq!(digests.map(|(len, _)| len), [12, 256, 160, 480, 1280, 10240]);
    assert_eq!(
        digests.map(|(_, hash)| hash),
        [440413320, 1146482079, 940561619, 4006742397, 1801887763, 230176110]
    );
}

#[test]
fn bad_vectors_are_refused() {
    for dimensions in [2, 100] {
        let codec = Codec::new(dimensions);
        let ending_in = |last| [vec![0.0; dimensions - 1], vec![last]].concat();
        let wrong = |found| (vec![1.0; found], VectorError::WrongLength { expected: dimensions, found });
        for (vector, error) in [
            wrong(0),
            wrong(dimensions + 1),
            (ending_in(f32::NAN), VectorError::NotFinite),
            (ending_in(f32::NEG_INFINITY), VectorError::NotFinite),
            (ending_in(-0.0), VectorError::Zero),
        ] {
            assert_eq!(codec.encode(&vector), Err(error));
            assert_eq!(codec.query(&vector).err(), Some(error));
        }
    }
    assert!(Codec::new(0).encode(&[]).is_err());
    assert!(Codec::new(9000).encode(&[1.0; 9000]).is_err());
}

#[test]
fn bad_codes_are_refused() {
    for dimensions in [2, 100] {
        let codec = Codec::new(dimensions);
        let mut vectors = Vectors::new(&codec);
        let good = codec.encode(&vec![1.0; dimensions]).unwrap();
        for bad in [&[][..], &[&good[..], &[0]].concat(), &vec![0; good.len()]] {
            assert_eq!(vectors.push(bad), Err(BadCode));
        }
        assert_eq!(vectors.push(&good), Ok(0));
    }
    assert_eq!(Vectors::new(&Codec::new(1)).push(&f32::NAN.to_le_bytes()), Err(BadCode));
}

#[test]
fn length_does_not_matter_even_at_the_ends_of_f32() {
    for dimensions in [1, 5, 384] {
        let codec = Codec::new(dimensions);
        let encode = |size: f32| codec.encode(&[size, -size, 0.0].repeat(dimensions)[..dimensions]).unwrap();
        assert_eq!(encode(f32::MAX), encode(1.0));
        assert_eq!(encode(f32::from_bits(1)), encode(1.0));
    }
}

#[test]
fn scores_are_close_to_the_cosine() {
    let mut rng = Rng::with_seed(2);
    for dimensions in [1, 2, 3, 17, 64, 65, 100, 384, 960, 1536, 8191, 8192] {
        let codec = Codec::new(dimensions);
        let mut all = Cloud::gaussian(dimensions).sample(&mut rng, 12);
        // Vectors that a weak rotation would leave lopsided.
        all.push(vec![1.0; dimensions]);
        all.extend([0, dimensions - 1].map(|hot| (0..dimensions).map(|at| f32::from(at == hot)).collect()));
        let mut vectors = Vectors::new(&codec);
        all.iter().for_each(|vector| _ = vectors.push(&codec.encode(vector).unwrap()));
        let allowed = if dimensions <= 64 { 1e-6 } else { 0.008 / (dimensions as f64).sqrt() };
        for from in &all {
            let query = codec.query(from).unwrap();
            for (row, to) in (0..).zip(&all) {
                let score = f64::from(vectors.scores(&query, &[row])[0]);
                assert!((score - cosine(from, to)).abs() < allowed, "{dimensions}: {score}");
                assert!(score.abs() <= 1.0);
            }
        }
    }
}

#[test]
fn the_directions_of_codes_keep_the_cosines_between_their_vectors() {
    for dimensions in [3, 100, 384] {
        let codec = Codec::new(dimensions);
        let [a, b] =
            [0.3, 0.31].map(|pace| (1..=dimensions).map(|at| (at as f32 * pace).sin()).collect::<Vec<_>>());
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(x, y)| x * y).sum::<f32>();
        let [x, y] = [&a, &b].map(|vector| codec.direction(&codec.encode(vector).unwrap()).unwrap());
        assert!((dot(&x, &y) - dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt()).abs() < 0.002);
    }
}
