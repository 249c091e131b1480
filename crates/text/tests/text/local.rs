use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::Duration,
};

use bailiwick_bert::Tokenizer;
use bailiwick_text::embed::{EmbedderOptions, Reranker};

use crate::support::{LOCAL, MODEL_FOLDER, REFERENCE_TOKENIZER, awkward_text, dot, with_options};

#[test]
fn the_tokenizer_agrees_with_the_reference() {
    let ours = Tokenizer::from_json(&fs::read(MODEL_FOLDER.join("tokenizer.json")).unwrap()).unwrap();
    let pieces = REFERENCE_TOKENIZER
        .get_vocab(false)
        .into_keys()
        .filter(|piece| piece.len() > 14 || !piece.is_ascii());
    let letters = ('\0'..'\u{530}').chain('\u{2000}'..'\u{2065}').map(|c| format!("a{c}B"));
    let edges = [
        "a".repeat(100),
        "a".repeat(101),
        "x[MASK]y[mask][[CLS]".into(),
        "a\u{fffd}\u{e000}b \u{f900}a".into(),
    ];
    for text in (0..40).map(|seed| awkward_text(seed, 60)).chain(pieces).chain(letters).chain(edges) {
        let expected = REFERENCE_TOKENIZER.encode(text.as_str(), false).unwrap();
        let expected: Vec<_> =
            expected.get_ids().iter().zip(expected.get_offsets()).map(|(id, at)| (*id, at.0)).collect();
        let tokens =
            |most| ours.tokens(&text, most).iter().map(|token| (token.id, token.start)).collect::<Vec<_>>();
        assert_eq!(tokens(usize::MAX), expected, "{text:?}");
        assert_eq!(tokens(expected.len() / 2), expected[..expected.len() / 2], "{text:?}");
    }
}

/// The figures are ONNX Runtime's, for the same file with mean pooling.
#[test]
fn agrees_with_the_reference_runtime() {
    let options = EmbedderOptions { model: Some("all-MiniLM-L6-v2".into()), ..Default::default() };
    let exact = with_options("local", options);
    let long = "Each sentence is converted, and 17 penguins swim in Antarctica. ".repeat(15);
    let [vector, _] = ["This is an example sentence", &long].map(|text| {
        let [vector, quantised] = [&exact, &*LOCAL].map(|embedder| embedder.embed_query(text).unwrap());
        assert!(dot(&vector, &quantised) > 0.985 && vector != quantised);
        vector
    });
    assert_eq!(Some(vector.len()), LOCAL.dimensions());
    for (got, expected) in vector.iter().zip([0.067_657, 0.063_496, 0.048_713, 0.079_305]) {
        assert!((got - expected).abs() < 1e-5, "{got}");
    }
}

/// The figures are ONNX Runtime's.
#[test]
fn the_reranker_agrees_with_the_reference_and_takes_any_text() {
    let (reranker, long) = (Reranker::new(&EmbedderOptions::default()), "東京 🎉 \0 ".repeat(9_000));
    let texts = [
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
        "",
        "Berlin is well known for its museums.",
    ];
    let scores = reranker.score("How many people live in Berlin?", &texts).unwrap();
    assert!((scores[0] - 8.607).abs() < 0.01 && (scores[2] + 4.320).abs() < 0.01, "{scores:?}");
    assert_eq!(reranker.score("How many people live in Berlin?", &texts[2..]).unwrap(), scores[2..]);
    assert!(reranker.score(&long, &[&long]).unwrap()[0].is_finite());
}

#[test]
fn a_vector_does_not_depend_on_its_batch() {
    let long = "The quarterly report covers revenue and hiring. ".repeat(20);
    let texts = ["How do I reset my password?", &long, "東京 🎉 \0", " ", "cat"];
    let bits = |vector: &[f32]| vector.iter().map(|value| value.to_bits()).collect::<Vec<_>>();
    let batch = LOCAL.embed_passages(&texts).unwrap();
    assert_eq!(batch.len(), texts.len());
    for (text, windows) in texts.iter().zip(batch) {
        assert_eq!(windows.len(), 1);
        assert_eq!(bits(&windows[0]), bits(&LOCAL.embed_passages(&[text]).unwrap()[0][0]));
        assert_eq!(bits(&windows[0]), bits(&LOCAL.embed_query(text).unwrap()));
    }
}

#[test]
fn no_part_of_a_long_text_is_dropped() {
    // Past the 128 tokens at which the tokenizer's own file would cut.
    let ending = |word| LOCAL.embed_query(&("cat ".repeat(200) + word)).unwrap();
    assert_ne!(ending("penguin"), ending("invoice"));

    let text = format!("{}\n\nPenguins swim in Antarctica.", "cat ".repeat(252));
    let windows = LOCAL.embed_passages(&["cat", &text]).unwrap().remove(1);
    assert_eq!(windows.len(), 2);
    assert!(dot(&windows[1], &LOCAL.embed_query("birds of the south pole").unwrap()) > 0.3);
    let mean = LOCAL.embed_query(&text).unwrap();
    assert!((dot(&mean, &mean) - 1.0).abs() < 1e-5);
    assert!((dot(&mean, &windows[0]) - dot(&mean, &windows[1])).abs() < 1e-5);
}

#[test]
fn a_query_and_a_small_write_overtake_a_bulk_ingest() {
    LOCAL.warm_up().unwrap();
    let passage = "word ".repeat(250);
    let bulk = vec![passage.as_str(); 64 * thread::available_parallelism().unwrap().get()];
    let finished = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            LOCAL.embed_passages(&bulk).unwrap();
            finished.store(true, SeqCst);
        });
        thread::sleep(Duration::from_millis(50));
        LOCAL.embed_query("a question").unwrap();
        LOCAL.embed_passages(&["a memory"]).unwrap();
        assert!(!finished.load(SeqCst));
    });
}
