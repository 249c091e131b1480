//! Which relations of one graph stand for which of the other, judged by the edges that a plan lines up.

use foldhash::HashMap;

use crate::plan::{NEGLIGIBLE, Plan, Square, Surroundings};

#[derive(Default)]
pub struct Relations {
    together: HashMap<[u32; 2], f32>,
    totals: [HashMap<u32, f32>; 2],
}

impl Relations {
    pub fn learn(plan: &Plan, around: &Surroundings) -> Self {
        let mut relations = Self::default();
        for pair in plan.pairs.iter().filter(|pair| pair.mass >= NEGLIGIBLE) {
            around.squares(pair.ends, |square| {
                let (roles, mass) = (square.links.map(|link| link.role), pair.mass * square.mass);
                *relations.together.entry(roles).or_default() += mass;
                for (totals, role) in relations.totals.iter_mut().zip(roles) {
                    *totals.entry(role).or_default() += mass;
                }
            });
        }
        relations
    }

    /// From 0 to 1: how regularly the square's two relations go together. The square's own part in the counts,
    /// through a pair of `pair_mass`, is left out, or a wrong pair would vouch for itself.
    pub fn agreement(&self, square: &Square, pair_mass: f32) -> f32 {
        let roles = square.links.map(|link| link.role);
        let own = if pair_mass >= NEGLIGIBLE { pair_mass * square.mass } else { 0.0 };
        let others = |count: Option<&f32>| count.map_or(0.0, |count| (count - own).max(0.0));
        let [a, b] = [0, 1].map(|side| 1.0 + others(self.totals[side].get(&roles[side])));
        others(self.together.get(&roles)) / (a * b).sqrt()
    }
}
