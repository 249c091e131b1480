use bailiwick_text::estimate_tokens;

use crate::support::real_tokens;

const PROSE: &str = "Employees who have worked here for a year may take twelve weeks of paid leave. Ask your \
    manager first, then send the form to the people team at least a month before the leave begins.";

#[test]
fn errs_high() {
    let mut rng = fastrand::Rng::with_seed(1);
    let base64: String = (0..90).map(|_| rng.alphanumeric()).collect();
    let hex: String = (0..64).map(|_| rng.digit(16)).collect();
    for text in [
        PROSE,
        &base64,
        &hex,
        "Immunohistochemistry showed overexpression of phosphorylated tyrosine kinase in hepatocytes.",
        "fn main() { let xs: Vec<u8> = std::fs::read(\"/tmp/a.bin\")?; println!(\"{xs:?}\"); }",
        "| 2024-01-31 | 1,204.50 | INV-2024-001 |",
        "Сотрудники могут взять двенадцать недель отпуска.",
        "员工可以休十二周带薪假。東京タワーに行きました。",
        "직원은 십이 주의 유급 휴가를 받을 수 있습니다.",
        "يمكن للموظفين أخذ إجازة مدفوعة",
    ] {
        assert!(
            estimate_tokens(text) >= real_tokens(text),
            "{} < {}: {text}",
            estimate_tokens(text),
            real_tokens(text)
        );
    }
    // The local model has no emoji; byte-level tokenizers spend two or three tokens on each.
    assert!(estimate_tokens("🎉🚀") >= 6);
}

#[test]
fn stays_close_for_prose() {
    assert!(estimate_tokens(PROSE) * 2 <= real_tokens(PROSE) * 3);
    assert_eq!(estimate_tokens(""), 0);
}
