//! The fuzzer's properties on a fixed sample of mangled seeds. `fuzz/` runs them guided by coverage.

mod properties;

use fastrand::Rng;

/// Splits JSON and SCIM's filters into their parts, so that many a mutant is still well formed.
fn tokens(seed: &str) -> Vec<&str> {
    let is_break = |c: char| "{}[](),:\" .".contains(c);
    let parts =
        seed.split_inclusive(is_break).map(|part| part.split_at(part.trim_end_matches(is_break).len()));
    parts.flat_map(|(word, mark)| [word, mark]).filter(|token| !token.is_empty()).collect()
}

/// Gives `property` mutants of the seed, and sees to it that some are understood and some refused.
fn mangle(seed: &str, property: fn(&[u8]) -> bool) {
    let odd = ["-0.0", "1e308", "18446744073709551615", "null", "[]", "{}", "\\u0000", "\\ud800", "é", " "];
    let (tokens, mut dice, mut understood, rounds) = (tokens(seed), Rng::with_seed(1), 0, 3_000);
    assert!(property(seed.as_bytes()));
    for _ in 0..rounds {
        let mut mutant = tokens.clone();
        for _ in 0..dice.usize(1..3) {
            let (at, from) = (dice.usize(..mutant.len()), dice.usize(..tokens.len()));
            match dice.u8(..5) {
                0 => _ = mutant.remove(at),
                1 => mutant[at] = tokens[from],
                2 => mutant[at] = dice.choice(odd).unwrap(),
                3 => mutant.insert(at, dice.choice(odd).unwrap()),
                _ => _ = mutant.splice(at..at, tokens[from..].iter().take(dice.usize(1..12)).copied()),
            }
        }
        understood += usize::from(property(mutant.concat().as_bytes()));
    }
    assert!((1..rounds).contains(&understood), "{understood}");
}

#[test]
fn a_mangled_filter_is_refused_or_keeps_the_laws_of_logic() {
    mangle(include_str!("../../../../fuzz/seeds/filter/seed.json"), properties::filter);
}

#[test]
fn mangled_scim_is_refused_or_gives_a_resource_that_can_be_found() {
    mangle(include_str!("../../../../fuzz/seeds/scim/seed.json"), properties::scim);
}

#[test]
fn a_mangled_receipt_verifies_only_if_it_says_the_same() {
    mangle(properties::RECEIPT, properties::receipt);
    let twice = properties::RECEIPT.replace(r#""kept": {"#, r#""kept": {"case-7": [], "#);
    assert!(!properties::receipt(twice.as_bytes()));
}
