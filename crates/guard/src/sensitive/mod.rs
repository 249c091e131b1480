//! Finds credentials, private keys, card and bank numbers and national ids in text.
//!
//! It catches what is copied by accident or by a misled model. Whoever means to smuggle a secret can encode it.

mod checks;

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Credential,
    PrivateKey,
    CardNumber,
    BankAccount,
    NationalId,
}

impl Kind {
    pub const ALL: [Self; 5] =
        [Self::Credential, Self::PrivateKey, Self::CardNumber, Self::BankAccount, Self::NationalId];

    /// A stable identifier, for policies and the API.
    pub fn name(self) -> &'static str {
        match self {
            Self::Credential => "credential",
            Self::PrivateKey => "private_key",
            Self::CardNumber => "card_number",
            Self::BankAccount => "bank_account",
            Self::NationalId => "national_id",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: Kind,
    /// Bytes of the text, on character boundaries.
    pub span: Range<usize>,
}

/// What is found is the pattern's group, or with none its whole match. The check says how much of that, from
/// its start, is real.
struct Detector(Kind, &'static str, fn(&[u8]) -> Option<usize>);

/// The names under which a secret is written down.
macro_rules! secret_names {
    () => {
        r"(?:pass(?:word|wd|phrase)|pwd|secret(?:[_-]?(?:access[_-]?)?key)?|(?:api|access|account|private|master)[_-]?key|(?:auth|access|api|refresh|session)[_-]?token|\btoken|(?-i:_TOKEN)|_pass)"
    };
}

const DETECTORS: [Detector; 21] = [
    // A key whose end was cut off is still a key.
    Detector(
        Kind::PrivateKey,
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:[\x00-\x2c\x2e-\xff]|-[\x00-\x2c\x2e-\xff])*(?:-----END [A-Z0-9 ]{0,40}-----)?",
        checks::key_block,
    ),
    Detector(Kind::PrivateKey, r"PuTTY-User-Key-File-[0-9]:(?s:.)*?Private-MAC: [0-9a-f]+", checks::whole),
    Detector(
        Kind::Credential,
        concat!(
            // In a logged string, the line break before a key ends in a letter.
            r"(?:\b|\\[nrt])((?:AKIA|ASIA)[A-Z0-9]{16}\b|gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,}|glpat-[\w-]{20,}",
            r"|xox[abeprs]-[\w-]{10,}|[rs]k_(?:live|test)_[A-Za-z0-9]{16,}|AIza[\w-]{35}|npm_[A-Za-z0-9]{36}",
            r"|hf_[A-Za-z]{30,}|pypi-[\w-]{50,}|SG\.[\w-]{22}\.[\w-]{43}|bwk_[\w-]+\.[\w-]+\.[\w-]{43}",
            r"|whsec_[A-Za-z0-9+/]{24,}|ya29\.[\w.-]{30,}|hooks\.slack\.com/services/[\w/]{30,}",
            r"|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,})"
        ),
        checks::whole,
    ),
    Detector(Kind::Credential, r"\bsk-[\w-]{32,}", checks::random_looking),
    Detector(Kind::Credential, r"\bBearer ([\w.~+/-]{20,}=*)", checks::random_looking),
    Detector(Kind::Credential, r"\bBasic ([A-Za-z0-9+/]{8,}=*)", checks::basic_login),
    Detector(
        Kind::Credential,
        r#"(?i:authorization["']?: ?["']?(?:bearer|token)) ([\w.~+/-]{8,}=*)"#,
        checks::random_looking,
    ),
    Detector(Kind::Credential, r"[?&]sig=([\w%+/]{40,})", checks::random_looking),
    Detector(Kind::Credential, r#"://[^\s:/@"']*:([^\s/"']{3,})@"#, checks::url_password),
    Detector(
        Kind::Credential,
        concat!(r"(?i:", secret_names!(), r#")["']?[ \t]*[:=][ \t]*["']?([!#-&(-+\--:<-\[\]-~]{8,})"#),
        checks::password,
    ),
    Detector(
        Kind::Credential,
        concat!(r"(?i:", secret_names!(), r#")["']?[ \t]*[:=][ \t]*"((?:[^"\\\n]|\\.){6,})""#),
        checks::literal,
    ),
    Detector(
        Kind::Credential,
        concat!(r"(?i:", secret_names!(), r#")["']?[ \t]*[:=][ \t]*'([^'\n]{6,})'"#),
        checks::literal,
    ),
    Detector(Kind::Credential, r"(?i:<password>)([^<\n]{6,})<", checks::literal),
    Detector(Kind::Credential, r"(?i:password is) ([!-~]{7,}\w)", checks::password),
    Detector(Kind::CardNumber, r"\b[2-6][0-9]{3}(?:[ -]?[0-9]){9,15}\b", checks::card),
    Detector(Kind::BankAccount, r"\b[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]){11,30}", checks::iban),
    Detector(Kind::BankAccount, r"(?i:routing|\baba\b)[^0-9\n]{0,20}([0-9]{9})\b", checks::routing_number),
    Detector(Kind::NationalId, r"\b[0-9]{3}-[0-9]{2}-[0-9]{4}\b", checks::social_security),
    Detector(
        Kind::NationalId,
        r"(?i:(?:\b|_)ssn(?:\b|_)|social[ _]?security)[^0-9\n]{0,20}([0-9]{3} ?[0-9]{2} ?[0-9]{4})\b",
        checks::social_security,
    ),
    Detector(
        Kind::NationalId,
        r"\b[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z] ?[0-9]{2} ?[0-9]{2} ?[0-9]{2} ?[A-D]\b",
        checks::national_insurance,
    ),
    Detector(Kind::NationalId, r"\b(?:[0-9]{8}|[XYZ][0-9]{7})-?[A-Z]\b", checks::spanish_id),
];

struct Compiled {
    /// One pass says which of the patterns occur at all, which in most text is none.
    any: RegexSet,
    each: Vec<Regex>,
    secret_name: Regex,
    /// The names that some patterns look for before a value.
    telling_name: Regex,
}

#[allow(clippy::expect_used, reason = "the patterns are constants, and every test compiles them")]
static COMPILED: LazyLock<Compiled> = LazyLock::new(|| {
    let (patterns, compile) =
        (DETECTORS.map(|detector| detector.1), |pattern| RegexBuilder::new(pattern).unicode(false).build());
    let compiled = || {
        Ok::<_, regex::Error>(Compiled {
            any: RegexSetBuilder::new(patterns).unicode(false).build()?,
            each: patterns.into_iter().map(compile).collect::<Result<_, _>>()?,
            secret_name: compile(concat!("(?i)", secret_names!(), "$"))?,
            telling_name: compile("(?i)ssn|social|routing|aba|authorization")?,
        })
    };
    compiled().expect("a detector's pattern is malformed")
});

/// Every finding, in order and without overlaps. Takes time linear in the text's length.
pub fn scan(text: &str) -> Vec<Finding> {
    let (bytes, mut findings) = (text.as_bytes(), Vec::new());
    // It spares a short text an allocation, but would have a long one read twice.
    if bytes.len() < 4096 && !COMPILED.any.is_match(bytes) {
        return findings;
    }
    for at in COMPILED.any.matches(bytes) {
        let (Detector(kind, _, check), pattern, mut from) = (&DETECTORS[at], &COMPILED.each[at], 0);
        while let Some(groups) = pattern.captures_at(bytes, from) {
            let found = groups.get(1).unwrap_or_else(|| groups.get_match());
            let is_numeric = matches!(kind, Kind::CardNumber | Kind::NationalId);
            let length = check(found.as_bytes())
                .filter(|length| !is_numeric || checks::stands_alone(bytes, found.start(), *length));
            findings.extend(
                length.map(|length| Finding { kind: *kind, span: found.start()..found.start() + length }),
            );
            // A number that failed its check may overlap one that passes.
            from = match (length, kind) {
                (Some(length), _) => found.start() + length,
                (None, Kind::CardNumber | Kind::BankAccount) => found.start() + 1,
                (None, _) => found.end(),
            };
        }
    }
    merged(findings, text)
}

/// As [`scan`], for the value of a member of an object, whose name may say that it is a secret.
pub fn scan_member(name: &str, value: &str) -> Vec<Finding> {
    if value.len() >= 6
        && COMPILED.secret_name.is_match(name.as_bytes())
        && checks::literal(value.as_bytes()).is_some()
    {
        return vec![Finding { kind: Kind::Credential, span: 0..value.len() }];
    }
    if name.len() > 64 || !COMPILED.telling_name.is_match(name.as_bytes()) {
        return scan(value);
    }
    let (start, found) = (name.len() + 2, scan(&format!("{name}: {value}")));
    let within = |Finding { kind, span }| {
        (span.end > start).then(|| Finding { kind, span: span.start.saturating_sub(start)..span.end - start })
    };
    found.into_iter().filter_map(within).collect()
}

fn merged(mut findings: Vec<Finding>, text: &str) -> Vec<Finding> {
    for Finding { span, .. } in &mut findings {
        *span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
    }
    findings.sort_by_key(|finding| (finding.span.start, finding.kind));
    findings.dedup_by(|later, earlier| {
        let overlaps = later.span.start < earlier.span.end;
        if overlaps {
            earlier.span.end = earlier.span.end.max(later.span.end);
        }
        overlaps
    });
    findings
}
