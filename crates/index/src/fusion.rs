//! Joins a passage's keyword and vector scores into one, from 0 to 1.
//!
//! Each score is scaled to the range that it has among the candidates, and the two are averaged. Unlike fusion
//! by rank, this keeps how far ahead a match is, so an exact identifier beats a vague likeness.

/// How many of the best by each score become candidates, at least.
const DEPTH: usize = 50;
/// How many of those by vector are searched for. The others seldom win, and are the best that the search meets.
const SURE: usize = 20;

/// Both, for a number of hits. They stay as they are up to `DEPTH`, so that a short answer begins a longer one.
pub fn depths(limit: usize) -> (usize, usize) {
    if limit <= DEPTH { (DEPTH, SURE) } else { (limit, limit) }
}

/// Cosines that all lie closer together than this say little, and are not stretched to look decisive.
const LEAST_COSINE_RANGE: f32 = 0.1;

/// The ranges of the candidates' scores.
pub struct Scale {
    best_keyword: f32,
    best_cosine: f32,
    cosine_range: f32,
}

impl Scale {
    pub fn new(keywords: impl Iterator<Item = f32>, cosines: impl Iterator<Item = f32>) -> Self {
        let (least, best_cosine) =
            cosines.fold((1.0_f32, -1.0_f32), |(least, best), cosine| (least.min(cosine), best.max(cosine)));
        Self {
            best_keyword: keywords.fold(f32::MIN_POSITIVE, f32::max),
            best_cosine,
            cosine_range: (best_cosine - least).max(LEAST_COSINE_RANGE),
        }
    }

    /// `reliance`, from 0 to 1, is how much of the likeness counts.
    pub fn fuse(&self, keyword: Option<f32>, cosine: Option<f32>, reliance: f32) -> f32 {
        let likeness = |cosine: f32| (1.0 - (self.best_cosine - cosine) / self.cosine_range).clamp(0.0, 1.0);
        (keyword.unwrap_or(0.0) / self.best_keyword + reliance * cosine.map_or(0.0, likeness)) / 2.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fuse(pairs: &[(f32, Option<f32>)]) -> Vec<f32> {
        let scale = Scale::new(pairs.iter().map(|pair| pair.0), pairs.iter().filter_map(|pair| pair.1));
        pairs.iter().map(|&(keyword, cosine)| scale.fuse(Some(keyword), cosine, 1.0)).collect()
    }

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
