//! Joins a passage's keyword and vector scores into one, from 0 to 1.
//!
//! Each score is scaled to the range that it has among the candidates, and the two are averaged. Unlike fusion
//! by rank, this keeps how far ahead a match is, so an exact identifier beats a vague likeness.

/// How many of the best by each score become candidates, at least.
pub const DEPTH: usize = 50;

/// Cosines that all lie closer together than this say little, and are not stretched to look decisive.
const LEAST_COSINE_RANGE: f32 = 0.1;

/// A candidate's BM25 score, and its cosine if it has a vector.
pub type Pair = (f32, Option<f32>);

pub fn fuse(candidates: &[Pair]) -> Vec<f32> {
    let best_keyword = candidates.iter().map(|pair| pair.0).fold(f32::MIN_POSITIVE, f32::max);
    let cosines = || candidates.iter().filter_map(|pair| pair.1);
    let best_cosine = cosines().fold(-1.0, f32::max);
    let range = (best_cosine - cosines().fold(1.0, f32::min)).max(LEAST_COSINE_RANGE);
    let fused = |&(keyword, cosine): &Pair| {
        let likeness = cosine.map_or(0.0, |cosine| (1.0 - (best_cosine - cosine) / range).max(0.0));
        (keyword / best_keyword + likeness) / 2.0
    };
    candidates.iter().map(fused).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exact_keyword_match_beats_a_slightly_nearer_vector() {
        let scores = fuse(&[(6.0, Some(0.80)), (3.0, Some(0.81))]);
        assert!(scores[0] > scores[1], "{scores:?}");
    }

    #[test]
    fn with_no_keyword_match_the_order_is_that_of_the_vectors() {
        assert_eq!(
            fuse(&[(0.0, Some(0.25)), (0.0, Some(0.75)), (0.0, Some(0.5)), (0.0, None)]),
            [0.0, 0.5, 0.25, 0.0]
        );
    }
}
