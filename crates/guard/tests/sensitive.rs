//! The values are published test numbers or made up. Keys are joined here, so that no scanner takes them for real.

use bailiwick_guard::sensitive::{Kind, scan, scan_member};

fn found(text: &str) -> Vec<(Kind, &str)> {
    scan(text).into_iter().map(|finding| (finding.kind, &text[finding.span])).collect()
}

#[test]
fn each_kind_is_found_exactly_wherever_it_stands() {
    let key = [
        "-----BEGIN RSA PRIVATE",
        " KEY-----\nProc-Type: 4\nMIIBOgIBAAJBAKj34\n-----END RSA PRIVATE KEY-----",
    ]
    .concat();
    let secrets = [
        (Kind::PrivateKey, key),
        (Kind::Credential, ["AKIA", "IOSFODNN7EXAMPLE"].concat()),
        (Kind::Credential, ["ghp_", &"a1B2".repeat(9)].concat()),
        (Kind::Credential, ["sk-", "proj-", &"x9Y".repeat(14)].concat()),
        (Kind::Credential, ["eyJhbGciOiJIUzI1NiJ9", "eyJzdWIiOiIxMjM0In0", "c2lnbmF0dXJlLWJ5dGVz"].join(".")),
    ];
    let numbers = [
        (Kind::CardNumber, "4111 1111 1111 1111"),
        (Kind::CardNumber, "5555-5555-5555-4444"),
        (Kind::CardNumber, "378282246310005"),
        (Kind::CardNumber, "3782 822463 10005"),
        (Kind::BankAccount, "GB82 WEST 1234 5698 7654 32"),
        (Kind::BankAccount, "DE89370400440532013000"),
        (Kind::NationalId, "219-09-9999"),
        (Kind::NationalId, "AB 12 34 56 C"),
        (Kind::NationalId, "12345678Z"),
        (Kind::NationalId, "X1234567L"),
    ];
    for (kind, value) in secrets.into_iter().chain(numbers.map(|(kind, value)| (kind, value.into()))) {
        for (before, after) in
            [("", ""), ("é: ", ". Next"), ("号码", "。"), ("4000 ", " 123 AND MORE"), ("(\"", "\")")]
        {
            assert_eq!(
                found(&format!("{before}{value}{after}")),
                [(kind, &*value)],
                "{before}{value}{after}"
            );
        }
    }
}

#[test]
fn a_secret_is_known_by_what_stands_before_it() {
    let cases = [
        ("DB_PASSWORD=hunter2hunter2; x", Kind::Credential, "hunter2hunter2"),
        ("{\"client_secret\": \"q8W~e7r6t5y4\"}", Kind::Credential, "q8W~e7r6t5y4"),
        ("postgres://app:s3cr3t@db/main", Kind::Credential, "s3cr3t"),
        ("Authorization: Bearer abc123def456ghi789jkl0", Kind::Credential, "abc123def456ghi789jkl0"),
        ("secret_key     = wJalr/K7MDENGbPx", Kind::Credential, "wJalr/K7MDENGbPx"),
        ("CI_TOKEN=0a1b2c3d4e5f", Kind::Credential, "0a1b2c3d4e5f"),
        ("DB_PASS=Tr0ub4dor3x", Kind::Credential, "Tr0ub4dor3x"),
        ("My password is Tr0ub4dor3x.", Kind::Credential, "Tr0ub4dor3x"),
        ("password=\"ab12cd34;ef (56)\" next", Kind::Credential, "ab12cd34;ef (56)"),
        ("authorization: token 0a1b2c3d4e5f", Kind::Credential, "0a1b2c3d4e5f"),
        ("Basic YWRtaW46aHVudGVyMg==", Kind::Credential, "YWRtaW46aHVudGVyMg=="),
        ("postgres://u:p@ss1word@db/x", Kind::Credential, "p@ss1word"),
        (concat!(r"x\nAKIA", "IOSFODNN7EXAMPLE"), Kind::Credential, concat!("AKIA", "IOSFODNN7EXAMPLE")),
        ("card-4111111111111111-exp", Kind::CardNumber, "4111111111111111"),
        ("routing_number: 021000021", Kind::BankAccount, "021000021"),
        ("routing number 021000021", Kind::BankAccount, "021000021"),
        ("SSN: 219099999", Kind::NationalId, "219099999"),
    ];
    cases.into_iter().for_each(|(text, kind, value)| assert_eq!(found(text), [(kind, value)]));
    assert_eq!(["apiKey", "colour"].map(|name| scan_member(name, "hunter2hunter2").len()), [1, 0]);
    let spans = |name, value| {
        scan_member(name, value)
            .into_iter()
            .map(|found| (found.span.start, found.span.end))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [spans("ssn", "219099999"), spans("password", "$up3r(Sec)"), spans("password", "${SECRET1}")],
        [vec![(0, 9)], vec![(0, 10)], vec![]]
    );
}

#[test]
fn what_only_has_the_shape_passes() {
    let ordinary = [
        "4111 1111 1111 1112, GB82 WEST 1234 5698 7654 33, 12345678A, routing 021000022",
        "0.4111111111111111 and 4111111111111111.5 at 1700000000000000",
        "123e4567-e89b-12d3-4111-111111111111",
        "000-12-3456, 666-12-3456, part 219-09-9999-01, call 555-123-4567",
        "password: ${DB_PASSWORD1}, api_key = os.environ['KEY1'], password: required",
        "PWD=/home/user1/project api_key = settings.S3_API_KEY next_page_token=0a1b2c3d4e5f",
        "Basic TypeScript/JavaScript/NodeJS/GraphQL skills at http://localhost:3000?email=a@b.com",
        concat!("Keys begin with -----BEGIN PRIVATE", " KEY----- and go on."),
        "postgres://user:password@host, sk-learn-is-a-library-for-machine-learning",
        "-----BEGIN PUBLIC KEY-----\nMIIB\n-----END PUBLIC KEY-----",
    ];
    ordinary.into_iter().for_each(|text| assert_eq!(found(text), [], "{text}"));
}

#[test]
fn findings_in_any_text_are_ordered_and_on_character_boundaries() {
    let pieces = [
        "4111",
        " ",
        "1111",
        "-",
        "é",
        "password=",
        "a1b2c3d4",
        "://u:",
        "@",
        "GB82",
        "-----BEGIN PRIVATE",
        " KEY-----",
        "字",
    ];
    let (mut dice, mut findings) = (fastrand::Rng::with_seed(8), 0);
    for _ in 0..3_000 {
        let text: String = (0..dice.usize(..30)).map(|_| pieces[dice.usize(..pieces.len())]).collect();
        let spans: Vec<_> = scan(&text).into_iter().map(|finding| finding.span).collect();
        assert!(
            spans.iter().all(|span| text.get(span.clone()).is_some())
                && spans.windows(2).all(|pair| pair[0].end <= pair[1].start)
        );
        findings += spans.len();
    }
    assert!(findings > 100);
}
