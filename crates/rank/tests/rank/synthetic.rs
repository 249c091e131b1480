//! Seeded vectors and passages, shared by the tests and the benchmark.

use fastrand::Rng;

/// Vectors scattered around centres.
pub struct Cloud {
    centres: Vec<Vec<f32>>,
    /// The range of the typical cosine between two vectors of one centre.
    cosine: (f32, f32),
}

impl Cloud {
    pub fn gaussian(dimensions: usize) -> Self {
        Self { centres: vec![vec![0.0; dimensions]], cosine: (0.0, 0.0) }
    }

    /// All pairs at a cosine of 0.7 to 0.9, as many embedding models give.
    pub fn anisotropic(rng: &mut Rng, dimensions: usize) -> Self {
        Self { centres: vec![normal(rng, dimensions)], cosine: (0.7, 0.9) }
    }

    pub fn clusters(rng: &mut Rng, dimensions: usize, count: usize, cosine: f32) -> Self {
        Self { centres: (0..count).map(|_| normal(rng, dimensions)).collect(), cosine: (cosine, cosine) }
    }

    pub fn sample(&self, rng: &mut Rng, count: usize) -> Vec<Vec<f32>> {
        let one = |_| {
            let centre = &self.centres[rng.usize(..self.centres.len())];
            let cosine = self.cosine.0 + rng.f32() * (self.cosine.1 - self.cosine.0);
            let (near, away) = (cosine.sqrt(), (1.0 - cosine).sqrt());
            centre
                .iter()
                .zip(normal(rng, centre.len()))
                .map(|(centre, noise)| centre * near + noise * away)
                .collect()
        };
        (0..count).map(one).collect()
    }
}

fn normal(rng: &mut Rng, dimensions: usize) -> Vec<f32> {
    let one = |_| (-2.0 * (1.0 - rng.f32()).ln()).sqrt() * (std::f32::consts::TAU * rng.f32()).cos();
    (0..dimensions).map(one).collect()
}

pub fn cosine(a: &[f32], b: &[f32]) -> f64 {
    let (mut ab, mut aa, mut bb) = (0.0, 0.0, 0.0);
    for (&a, &b) in a.iter().zip(b) {
        let (a, b) = (f64::from(a), f64::from(b));
        (ab, aa, bb) = (ab + a * b, aa + a * a, bb + b * b);
    }
    ab / (aa * bb).sqrt()
}

/// Words whose frequencies follow Zipf's law.
pub fn words(rng: &mut Rng, vocabulary: u32, count: usize) -> Vec<u64> {
    (0..count).map(|_| f64::from(vocabulary).powf(rng.f64()) as u64).collect()
}
