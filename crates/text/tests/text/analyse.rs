use bailiwick_text::analyse::{VERSION, document, query};

use crate::support::awkward_text;

/// How many of the query's terms the text has.
fn matched(asked: &str, text: &str) -> usize {
    let terms = document(text).counts;
    query(asked).iter().filter(|hash| terms.iter().any(|(term, _)| term == *hash)).count()
}

#[test]
fn spellings_of_one_word_give_the_same_terms() {
    for (a, b) in [
        ("Running policies", "runs policy"),
        ("CAFÉ naïve", "cafe\u{301} naive"),
        ("Straße STRAẞE", "strasse"),
        ("Łódź Ørsted İstanbul", "lodz orsted istanbul"),
        ("ΟΔΌΣ Москва", "οδος москва"),
        ("ＩＮＶ－２０２４ ﬁle", "inv-2024 file"),
        ("ｶﾞｲﾄﾞ", "ガイド"),
        ("\u{1112}\u{1161}\u{11ab}", "한"),
        ("Ann's ANN’S dogs' she'll", "ann dog"),
        ("co\u{ad}operate Acme™", "cooperate acme"),
        ("كِتَاب أحمد ٢٠٢٤", "كتاب احمد 2024"),
        ("שָׁלוֹם", "שלום"),
        ("left\0right", "left right"),
    ] {
        assert!(!query(a).is_empty());
        assert_eq!(query(a), query(b), "{a}");
    }
}

#[test]
fn finds_words_in_every_script() {
    for (asked, text, other) in [
        ("北京", "我们明天去北京开会", "我们明天去上海开会"),
        ("猫", "我的猫很可爱", "我的狗很可爱"),
        ("猫在哪里", "黑猫睡着了", "黑狗睡着了"),
        ("タワー", "東京タワーに行きました", "タクシーで行きました"),
        ("の", "私の本", "私は本"),
        ("iphone", "新しいiPhoneを買った", "新しい本を買った"),
        ("서울", "서울에서 회의가 있습니다", "부산에서 회의가 있습니다"),
        ("회의를", "회의가 있습니다", "약속이 있습니다"),
        ("책", "공책이 많다", "물을 마신다"),
        ("책을", "책이 많다", "물을 마신다"),
        ("ข้าว", "ฉันชอบกินข้าวผัด", "ฉันชอบกินขนม"),
        ("كتاب", "قرأت الكتاب أمس", "قرأت الجريدة أمس"),
        ("ספר", "קראתי את הספר", "קראתי את העיתון"),
        ("किताब", "यह किताब है", "यह कातिब है"),
        ("🎉", "shipped🎉🎉", "shipped 🚀"),
    ] {
        assert!(matched(asked, text) > 0, "{asked} in {text}");
        assert_eq!(matched(asked, other), 0, "{asked} in {other}");
    }
    assert!(matched("京都", "京都に行く") > matched("京都", "都の北京"));
}

#[test]
fn identifiers_match_best_whole_and_also_by_their_parts() {
    for (asked, whole, near) in [
        ("INV-2024-001", "Paid inv-2024-001.", "INV-2024-002 and 001"),
        ("INV-2024-001", "see files/INV-2024-001.pdf", "inv 2024 001"),
        ("snake_case", "x.snake_case()", "a snake in a case"),
        ("ann.lee@example.com", "<mailto:Ann.Lee@example.com>", "ann.lee@example.org, bo@example.com"),
        ("example.com", "ann@example.com's inbox", "com example"),
        ("O'Brien", "O’Brien's desk", "brien o"),
        ("C++", "written in C++.", "written in C."),
    ] {
        assert_eq!(matched(asked, whole), query(asked).len(), "{whole}");
        assert!((1..query(asked).len()).contains(&matched(asked, near)), "{near}");
    }
    assert_eq!(matched("2024 cases", "INV-2024-001 snake_case"), 2);
}

#[test]
fn stop_words_count_only_when_there_is_nothing_else() {
    assert_eq!(query("What is the policy on leave, and why isn't it?"), query("policy leave"));
    assert_eq!(matched("to be or not to be", "To be, or not to be: that is the question"), 4);
    assert!(matched("it", "Ask IT") > 0);
    assert!(matched("IT", "Ask IT") > matched("IT", "Ask it"));
    assert!(matched("IT budget", "The IT budget") > matched("IT budget", "Budget for it"));
    assert_eq!(query("WHO SIGNED IT"), query("signed"));
    assert_eq!(matched("ons", "on"), 0);
}

#[test]
fn counts_and_length() {
    let terms = document("The cat and the cats");
    assert_eq!(terms.length, 2);
    assert!(terms.counts.contains(&(query("cat")[0], 2)));
    assert_eq!(document("to be").length, 1);
    assert_eq!(document(" \0 ?"), Default::default());
    let many = document(&"cat ".repeat(70_000));
    assert_eq!((many.length, many.counts[0].1), (70_000, u16::MAX));
}

#[test]
fn any_text_has_every_term_of_itself_as_a_query() {
    let mut rng = fastrand::Rng::with_seed(1);
    // More words than the stem cache has slots, which only documents use.
    let words: String = (0..200_000).map(|_| if rng.u8(..6) == 0 { ' ' } else { rng.lowercase() }).collect();
    let any_chars: String = (0..20_000).map(|_| rng.char(..'\u{20000}')).collect();
    for text in (0..300).map(|seed| awkward_text(seed, 20)).chain([words, any_chars]) {
        let terms = document(&text).counts;
        assert!(terms.is_sorted_by(|a, b| a.0 < b.0));
        for hash in query(&text) {
            assert!(terms.binary_search_by_key(&hash, |term| term.0).is_ok(), "{text:?}");
        }
    }
}

/// Stored terms outlive the build that made them. If this fails, change `VERSION` along with the numbers.
/// A toolchain with a newer Unicode can cause that too, since lower-casing comes from `std`.
#[test]
fn terms_change_only_with_the_version() {
    let sample = "The generously running organisations' skies weren't Ann's: IT paid INV-2024-001 to \
        a.b@example.com in C#. Straße ＡＢ Œuvre 東京タワー 서울에서 น้ำแข็ง والكتاب הַסֵּפֶר किताब 🎉";
    let digest = |text: &str| {
        let terms = document(text);
        let mix = |sum: u64, &(hash, count): &(u64, u16)| sum.rotate_left(5) ^ hash ^ u64::from(count);
        terms.counts.iter().fold(u64::from(terms.length), mix)
    };
    let every_char: String = (' '..'\u{20000}').flat_map(|c| [c, ' ']).collect();
    assert_eq!(
        (VERSION, query("running")[0], digest(sample), digest(&every_char)),
        ("terms-1", 12665166011633661006, 7339978869023718728, 6654820619473388665)
    );
}
