use std::collections::BTreeSet;

use bailiwick_rank::Mask;
use fastrand::Rng;

#[test]
fn agrees_with_a_set() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..300 {
        let (mut mask, mut model) = (Mask::new(), BTreeSet::new());
        for _ in 0..20 {
            let end = rng.u32(1..400);
            let (row, range) = (rng.u32(..end), rng.u32(..end)..rng.u32(..end));
            let others: BTreeSet<u32> = (0..rng.usize(..200)).map(|_| rng.u32(..end)).collect();
            let other: Mask = others.iter().copied().collect();
            let common = || model.intersection(&others).copied().filter(|row| range.contains(row));
            assert!(mask.common(&other, range.clone()).eq(common()));
            assert!(mask.common(&other, range.clone()).rev().eq(Vec::from_iter(common()).into_iter().rev()));
            match rng.u8(..7) {
                0 => _ = (mask.insert(row), model.insert(row)),
                1 => _ = (mask.remove(row), model.remove(&row)),
                2 => _ = (mask.insert_range(range.clone()), model.extend(range)),
                3 => _ = (mask.remove_range(range.clone()), model.retain(|row| !range.contains(row))),
                4 => _ = (mask.union_with(&other), model.extend(others)),
                5 => _ = (mask.intersect_with(&other), model.retain(|row| others.contains(row))),
                _ => _ = (mask.difference_with(&other), model.retain(|row| !others.contains(row))),
            }
            assert!(mask.iter().eq(model.iter().copied()));
            assert_eq!(mask.is_empty(), model.is_empty());
            assert_eq!(mask.contains(row), model.contains(&row));
            assert_eq!(mask, model.iter().copied().collect(), "trailing zeros do not matter");
            assert_ne!(mask, model.iter().copied().chain([400]).collect());
        }
        assert!(!mask.contains(u32::MAX));
        mask.remove_range(0..u32::MAX);
        assert!(mask.is_empty());
    }
}
