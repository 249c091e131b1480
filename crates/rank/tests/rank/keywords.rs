use bailiwick_rank::{Bm25, Corpus, Keywords, Mask, Scored, Totals};
use fastrand::Rng;
use std::iter::empty;

use crate::synthetic::words;
use crate::{Mixed, best_with_ties};

/// Its words.
type Passage = Vec<u64>;

fn passages(rng: &mut Rng, vocabulary: u32, count: usize) -> Vec<Passage> {
    let one = |_| {
        let length = if rng.u8(..50) == 0 { rng.usize(..200) } else { rng.usize(..20) };
        words(rng, vocabulary, length)
    };
    (0..count).map(one).collect()
}

fn index<'a>(passages: impl IntoIterator<Item = &'a Passage>) -> Keywords {
    let mut keywords = Keywords::default();
    for (row, words) in (0..).zip(passages) {
        let pushed =
            keywords.push(words.len() as u32, &words.iter().map(|&word| (word, 1)).collect::<Vec<_>>());
        assert_eq!(pushed, row);
    }
    keywords
}

fn corpus<'a>(keywords: &'a Keywords, visible: &'a Mask) -> Corpus<'a> {
    Corpus { keywords, visible, totals: keywords.totals(visible), eligible: visible }
}

/// BM25 as the textbook has it.
fn naive(visible: &[&Vec<u64>], query: &[u64]) -> impl Fn(&[u64]) -> f64 + use<> {
    let documents = visible.len() as f64;
    let average = visible.iter().map(|words| words.len()).sum::<usize>() as f64 / documents;
    let idf = |&term: &u64| {
        let holders = visible.iter().filter(|words| words.contains(&term)).count() as f64;
        (term, (1.0 + (documents - holders + 0.5) / (holders + 0.5)).ln())
    };
    let idfs: Vec<_> = query.iter().map(idf).collect();
    move |words| {
        let share = |&(term, idf): &(u64, f64)| {
            let count = words.iter().filter(|&&word| word == term).count() as f64;
            idf * count * 2.2 / (count + 1.2 * (0.25 + 0.75 * words.len() as f64 / average))
        };
        idfs.iter().map(share).sum()
    }
}

#[test]
fn agrees_with_the_textbook_across_two_filtered_corpora() {
    let mut rng = Rng::with_seed(7);
    for count in [3, 60, 4000] {
        let texts = [passages(&mut rng, 3000, count), passages(&mut rng, 500, count / 3)];
        let indexes = texts.each_ref().map(index);
        for _ in 0..40 {
            let share = rng.f32();
            let visible =
                [0, 1].map(|_| (0..count as u32 + 70).filter(|_| rng.f32() < share).collect::<Mask>());
            let eligible = [visible[0].iter().filter(|_| rng.bool()).collect(), visible[1].clone()];
            let corpora =
                [0, 1].map(|at| Corpus { eligible: &eligible[at], ..corpus(&indexes[at], &visible[at]) });
            let text = |at: usize, row: u32| texts[at].get(row as usize);
            let seen: Vec<_> =
                (0..2).flat_map(|at| visible[at].iter().filter_map(move |row| text(at, row))).collect();
            let size = rng.usize(1..12);
            let query = words(&mut rng, 3000, size);
            let (bm25, model) = (Bm25::new(&query, &corpora), naive(&seen, &query));
            for at in 0..2 {
                for row in 0..count as u32 + 1 {
                    let words = text(at, row).filter(|words| visible[at].contains(row) && !words.is_empty());
                    let expected = words.map_or(0.0, |words| model(words));
                    assert!((f64::from(bm25.score(at, row, empty())) - expected).abs() <= expected * 1e-5);
                }
                let scores =
                    eligible[at].iter().map(|row| Scored { row, score: bm25.score(at, row, empty()) });
                let matches: Vec<_> = scores.filter(|hit| hit.score > 0.0).collect();
                for k in [1, 3, 10, 100, usize::MAX] {
                    assert_eq!(bm25.best(at, k), best_with_ties(matches.clone(), k));
                }
            }
        }
    }
}

#[test]
fn hidden_rows_and_row_order_change_nothing() {
    let mut rng = Rng::with_seed(8);
    for count in [20, 700, 6000] {
        let shown = passages(&mut rng, 5000, count);
        // Other frequencies and lengths, so that lists change form and bounds move.
        let hidden = [passages(&mut rng, 40, 3000), passages(&mut rng, 90_000, 9000)].concat();
        let worlds = [0, 11_000, hidden.len()].map(|skip| {
            let mixed = Mixed::new(&mut rng, &shown, &hidden[skip..]);
            (index(mixed.rows.iter().copied()), mixed)
        });
        for size in (1..10).cycle().take(150).chain([300, 10_000]) {
            let mut query = words(&mut rng, 5000, size);
            for k in [1, 10, 200] {
                let [a, b, alone] = worlds.each_ref().map(|(keywords, mixed)| {
                    rng.shuffle(&mut query);
                    mixed.canonical(&Bm25::new(&query, &[corpus(keywords, &mixed.visible)]).best(0, k))
                });
                assert_eq!(a, alone);
                assert_eq!(b, alone);
            }
        }
    }
}

#[test]
fn a_term_that_comes_and_goes_stays_findable_and_small() {
    let rows = || (0..100).chain(400_000..400_010);
    let (mut keywords, holders) = (Keywords::default(), rows().collect::<Mask>());
    let mut blanks = Keywords::default();
    for row in 0..400_010 {
        keywords.push(9, &[(1, if holders.contains(row) { row as u16 % 7 + 1 } else { 0 })]);
        blanks.push(9, &[]);
    }
    assert!(keywords.heap_bytes() - blanks.heap_bytes() < 2000);
    let visible = (0..400_010).collect();
    let hits = Bm25::new(&[1], &[corpus(&keywords, &visible)]).best(0, 1000);
    assert_eq!(hits.iter().map(|hit| hit.row).collect::<Mask>(), holders);
    assert!(hits.is_sorted_by_key(|hit| 6 - hit.row as u16 % 7));
}

#[test]
fn retain_equals_building_afresh() {
    let mut rng = Rng::with_seed(9);
    let all = passages(&mut rng, 20_000, 4000);
    let keep: Mask = (0..4100).filter(|_| rng.u8(..4) == 0).collect();
    let (mut keywords, fresh) = (index(&all), index(keep.iter().filter_map(|row| all.get(row as usize))));
    keywords.retain(&keep);
    assert_eq!((keywords.len(), keywords.heap_bytes()), (fresh.len(), fresh.heap_bytes()));
    assert!((0..4000).all(|row| keywords.length_of(row) == fresh.length_of(row)));
    let visible = (0..4000).collect();
    for _ in 0..100 {
        let query = words(&mut rng, 20_000, 6);
        let best = |keywords| Bm25::new(&query, &[corpus(keywords, &visible)]).best(0, 20);
        assert_eq!(best(&keywords), best(&fresh));
    }
}

#[test]
fn an_empty_row_is_a_document_too() {
    let keywords = index(&[vec![1, 2, 2], vec![]]);
    assert_eq!(keywords.totals(&(0..99).collect()), Totals { documents: 2, length: 3 });
    assert_eq!([0, 1, 2].map(|row| keywords.length_of(row)), [Some(3), Some(0), None]);
}

#[test]
fn odd_input_gives_positive_scores_or_nothing() {
    let visible = (0..9).collect();
    for length in [0, u32::MAX] {
        let mut keywords = Keywords::default();
        (0..4).for_each(|_| _ = keywords.push(length, &[(1, u16::MAX), (1, 1), (2, 0)]));
        let honest = corpus(&keywords, &visible);
        for corpus in [honest, Corpus { totals: Totals::default(), ..honest }] {
            let bm25 = Bm25::new(&[1], &[corpus]);
            assert_eq!(
                bm25.best(0, 1).iter().filter(|hit| hit.score > 0.0 && hit.score.is_finite()).count(),
                4
            );
            assert_eq!((bm25.best(0, 0), bm25.best(1, 1), bm25.score(1, 0, empty())), (vec![], vec![], 0.0));
            assert_eq!(Bm25::new(&[2], &[corpus]).best(0, 1), []);
            assert_eq!(Bm25::new(&[], &[corpus]).best(0, 1), []);
        }
    }
}

/// The second term's bound equals the k-th score here, except that the two are rounded differently.
#[test]
fn rounding_never_prunes_a_tie() {
    let visible = (0..6).collect();
    for length in 4..200 {
        let mut keywords = Keywords::default();
        for posting in [(1, 4), (1, 3), (1, 3), (2, 3), (2, 3), (2, 3)] {
            keywords.push(length, &[posting]);
        }
        let totals = Totals { documents: 10, length: 777 };
        assert_eq!(
            Bm25::new(&[1, 2], &[Corpus { totals, ..corpus(&keywords, &visible) }]).best(0, 2).len(),
            6
        );
    }
}
