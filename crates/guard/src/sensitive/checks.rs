//! Tells real numbers and secrets from what merely has their shape. Each check gives the length that is real.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// For each length of IBAN, the countries that use it.
const IBAN_LENGTHS: [(usize, &str); 16] = [
    (15, "NO"),
    (16, "BE"),
    (18, "DK FI FO GL NL"),
    (19, "MK SI"),
    (20, "AT BA EE KZ LT LU XK"),
    (21, "CH HR LI LV"),
    (22, "BG BH CR DE GB GE IE ME RS VA"),
    (23, "AE GI IL IQ TL"),
    (24, "AD CZ ES MD PK RO SA SE SK TN VG"),
    (25, "PT ST"),
    (26, "IS TR"),
    (27, "FR GR IT MC MR SM"),
    (28, "AL AZ BY CY DO GT HU LB PL SV"),
    (29, "BR EG PS QA UA"),
    (30, "JO KW MU"),
    (31, "MT SC"),
];

pub fn whole(found: &[u8]) -> Option<usize> {
    Some(found.len())
}

fn holds(found: &[u8], is_real: bool) -> Option<usize> {
    is_real.then_some(found.len())
}

/// Words joined by hyphens have no digits among them.
pub fn random_looking(found: &[u8]) -> Option<usize> {
    let has = |test: fn(&u8) -> bool| found.iter().any(test);
    holds(
        found,
        has(u8::is_ascii_alphabetic)
            && (has(u8::is_ascii_digit)
                || found
                    .windows(2)
                    .filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
                    .count()
                    > 3),
    )
}

pub fn not_a_placeholder(found: &[u8]) -> Option<usize> {
    let is_slot = matches!(found.first(), Some(b'$' | b'<' | b'{' | b'[' | b'%' | b'*'));
    holds(
        found,
        !is_slot
            && ![&b"password"[..], b"pass", b"secret", b"xxx"]
                .iter()
                .any(|word| found.eq_ignore_ascii_case(word)),
    )
}

/// A value with letters and digits, and not code that fetches one.
pub fn password(found: &[u8]) -> Option<usize> {
    let is_code = found.contains(&b'(') || found.contains(&b'[');
    not_a_placeholder(found).and(random_looking(found)).filter(|_| !is_code && !is_reference(found))
}

/// A value whose ends are known, so that it may hold anything, if only it is more than words.
pub fn literal(found: &[u8]) -> Option<usize> {
    let is_slot = match found {
        [b'$', b'{' | b'(', ..]
        | [b'<', .., b'>']
        | [b'{', .., b'}']
        | [b'[', .., b']']
        | [b'%', .., b'%' | b's'] => true,
        [b'$', name @ ..] => !name.iter().any(u8::is_ascii_lowercase),
        _ => found.iter().all(|byte| b"*xX".contains(byte)),
    };
    let is_odd = |byte: &u8| byte.is_ascii_digit() || b"!#$%&*+=@^~;".contains(byte);
    holds(
        found,
        !is_slot && !is_reference(found) && (found.iter().any(is_odd) || random_looking(found).is_some()),
    )
}

/// Says where a secret is kept.
fn is_reference(found: &[u8]) -> bool {
    let starts = ["~/", "./", "settings.", "config.", "self.", "os.", "process.", "env."];
    starts.iter().any(|start| found.starts_with(start.as_bytes()))
        || (found.starts_with(b"/") && !found.iter().any(u8::is_ascii_uppercase))
}

/// Not a port, with an address in the query after it.
pub fn url_password(found: &[u8]) -> Option<usize> {
    let port = found.iter().take_while(|byte| byte.is_ascii_digit()).count();
    not_a_placeholder(found).filter(|_| port == 0 || !matches!(found.get(port), Some(b'?' | b'#')))
}

pub fn basic_login(found: &[u8]) -> Option<usize> {
    let login = STANDARD.decode(found).ok()?;
    holds(found, login.contains(&b':') && str::from_utf8(&login).is_ok())
}

/// More than a mention of the line that starts one.
pub fn key_block(found: &[u8]) -> Option<usize> {
    let mut runs = found.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte));
    holds(found, runs.any(|run| run == b"END" || (run.len() >= 16 && run.iter().any(u8::is_ascii_uppercase))))
}

/// Whether a number is not the middle of a longer one, such as a decimal fraction or a UUID.
pub fn stands_alone(text: &[u8], start: usize, length: usize) -> bool {
    fn continues<'a>(mut outwards: impl Iterator<Item = &'a u8>) -> bool {
        let joint = outwards.next();
        let word: Vec<_> = outwards.take(12).take_while(|byte| byte.is_ascii_alphanumeric()).collect();
        match (joint, word.first()) {
            (Some(b'.'), Some(first)) => first.is_ascii_digit(),
            (Some(b'-'), Some(_)) => word.into_iter().all(u8::is_ascii_hexdigit),
            _ => false,
        }
    }
    !continues(text[..start].iter().rev()) && !continues(text[start + length..].iter())
}

fn digits(found: &[u8]) -> Vec<u32> {
    found.iter().filter_map(|byte| char::from(*byte).to_digit(10)).collect()
}

fn number(digits: &[u32]) -> u32 {
    digits.iter().fold(0, |number, digit| number * 10 + digit)
}

/// The longest run of whole groups that is a card's number, since its code or date may follow it.
pub fn card(found: &[u8]) -> Option<usize> {
    let ends = (1..=found.len()).rev().filter(|&end| {
        found[end - 1].is_ascii_digit() && found.get(end).is_none_or(|next| !next.is_ascii_digit())
    });
    ends.into_iter().find(|&end| {
        let groups: Vec<_> = found[..end].split(|byte| !byte.is_ascii_digit()).map(<[u8]>::len).collect();
        let is_grouped =
            matches!(groups[..], [_] | [4, 4, 4, 4] | [4, 4, 4, 4, 3] | [4, 6, 4 | 5] | [4, 4, 4, 1..=3]);
        let digits = digits(&found[..end]);
        is_grouped && is_issued(&digits) && passes_luhn(&digits)
    })
}

/// By the first four digits and the length, for the large card networks.
fn is_issued(digits: &[u32]) -> bool {
    matches!(
        (digits.get(..4).map(number), digits.len()),
        (Some(4000..=4999), 13 | 16 | 19)
            | (Some(5100..=5599 | 2221..=2720), 16)
            | (Some(3400..=3499 | 3700..=3799), 15)
            | (Some(3000..=3059 | 3600..=3699 | 3800..=3999), 14 | 16)
            | (Some(3528..=3589 | 6011 | 6200..=6299 | 6440..=6599), 16..=19)
    )
}

fn passes_luhn(digits: &[u32]) -> bool {
    let weigh =
        |(at, digit): (usize, &u32)| if at % 2 == 0 { *digit } else { digit * 2 / 10 + digit * 2 % 10 };
    digits.iter().rev().enumerate().map(weigh).sum::<u32>() % 10 == 0
}

pub fn iban(found: &[u8]) -> Option<usize> {
    let country = found.get(..2)?;
    let (length, _) = IBAN_LENGTHS
        .iter()
        .find(|(_, countries)| countries.split(' ').any(|one| one.as_bytes() == country))?;
    let places: Vec<_> = (0..found.len()).filter(|&at| found[at] != b' ').take(*length).collect();
    let values =
        places.iter().cycle().skip(4).take(*length).filter_map(|&at| char::from(found[at]).to_digit(36));
    let remainder = values.fold(0, |rest, value| (rest * if value < 10 { 10 } else { 100 } + value) % 97);
    places.last().filter(|_| places.len() == *length && remainder == 1).map(|last| last + 1)
}

pub fn routing_number(found: &[u8]) -> Option<usize> {
    let sum: u32 =
        digits(found).iter().zip([3, 7, 1].iter().cycle()).map(|(digit, weight)| digit * weight).sum();
    holds(found, sum > 0 && sum.is_multiple_of(10))
}

/// It has no checksum, but some ranges were never issued.
pub fn social_security(found: &[u8]) -> Option<usize> {
    let digits = digits(found);
    let (area, group, serial) =
        (number(digits.get(..3)?), number(digits.get(3..5)?), number(digits.get(5..)?));
    holds(found, !matches!(area, 0 | 666 | 900..) && group != 0 && serial != 0)
}

pub fn national_insurance(found: &[u8]) -> Option<usize> {
    holds(
        found,
        ![b"BG", b"GB", b"KN", b"NK", b"NT", b"TN", b"ZZ"].iter().any(|unused| found.starts_with(*unused)),
    )
}

/// A DNI, or an NIE, whose first letter stands for a digit.
pub fn spanish_id(found: &[u8]) -> Option<usize> {
    let lead = b"XYZ".iter().position(|letter| found.first() == Some(letter)).unwrap_or(0) as u32;
    let whole = lead * 10_000_000 + number(&digits(found));
    holds(found, found.last() == b"TRWAGMYFPDXBNJZSQVHLCKE".get(whole as usize % 23))
}
