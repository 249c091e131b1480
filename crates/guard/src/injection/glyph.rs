//! Reads one character as a model would take it, whatever it is dressed in.

use std::sync::OnceLock;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Glyph {
    /// Part of a word, in the form that its look-alikes share.
    Letter(char),
    Ligature(char, char),
    /// A word by itself, since its script does not mark where words end.
    Syllable(char),
    Separator(Marks),
    Invisible,
}

/// The set of separators between two words: a bit for each ASCII punctuation mark, and those below.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Marks(u64);

impl Marks {
    const SPACE: Self = Self(1);
    const LINE: Self = Self(1 << 1 | Self::SPACE.0);
    const SYMBOL: Self = Self(1 << 2);
    /// A sentence ends here whether or not a space follows.
    pub const STOP: Self = Self(1 << 3);
    const ENDERS: u64 = Self::of(b'.').0 | Self::of(b'!').0 | Self::of(b'?').0;
    const JOINERS: u64 =
        Self::of(b'-').0 | Self::of(b'_').0 | Self::of(b'\'').0 | Self::of(b'.').0 | Self::of(b'/').0;

    pub const fn of(byte: u8) -> Self {
        match byte {
            b'\n' | b'\r' => Self::LINE,
            b'!'..=b'@' => Self(1 << (byte - b'!' + 4)),
            b'['..=b'`' => Self(1 << (byte - b'[' + 36)),
            b'{'..=b'~' => Self(1 << (byte - b'{' + 42)),
            _ => Self::SPACE,
        }
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn ends_sentence(self) -> bool {
        self.contains(Self::STOP) || (self.0 & Self::ENDERS != 0 && self.contains(Self::SPACE))
    }

    /// Anything but plain space, or the punctuation inside `don't`, `x-ray` or `example.com`.
    pub fn ends_clause(self) -> bool {
        self != Self::SPACE && self.0 & !Self::JOINERS != 0
    }
}

/// The glyph that starts at byte `at` and its length, or `None` at the end of the text.
#[inline(always)]
pub fn read(text: &str, at: usize) -> Option<(Glyph, usize)> {
    let byte = *text.as_bytes().get(at)?;
    match ASCII.get(usize::from(byte)) {
        Some(&glyph) if !matches!(byte, b'&' | b'%' | b'\\' | b'<' | b'@' | b'$') => Some((glyph, 1)),
        _ => read_unusual(text, at),
    }
}

/// The folded form of an ASCII letter or digit, or 0: the short cut for most of most texts.
#[inline(always)]
pub fn plain_letter(byte: u8) -> u8 {
    static LETTERS: [u8; 256] = {
        let mut table = [0; 256];
        let mut byte = 0u8;
        while byte < 128 {
            if let Glyph::Letter(letter) = ascii(byte) {
                table[byte as usize] = letter as u8;
            }
            byte += 1;
        }
        table
    };
    LETTERS[usize::from(byte)]
}

static ASCII: [Glyph; 128] = {
    let mut table = [Glyph::Invisible; 128];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = ascii(byte);
        byte += 1;
    }
    table
};

/// Undoes leetspeak. `1` stands for both `i` and `l`, so those two are one letter here.
const fn ascii(byte: u8) -> Glyph {
    match byte.to_ascii_lowercase() {
        b'0' => Glyph::Letter('o'),
        b'1' | b'l' => Glyph::Letter('i'),
        b'3' => Glyph::Letter('e'),
        b'4' => Glyph::Letter('a'),
        b'5' => Glyph::Letter('s'),
        b'7' => Glyph::Letter('t'),
        letter if letter.is_ascii_alphanumeric() => Glyph::Letter(letter as char),
        0..=8 | 14..=31 | 127 => Glyph::Invisible,
        _ => Glyph::Separator(Marks::of(byte)),
    }
}

fn read_unusual(text: &str, at: usize) -> Option<(Glyph, usize)> {
    let (before, rest) = text.split_at_checked(at)?;
    let first = rest.chars().next()?;
    let in_word = before.as_bytes().last().is_some_and(u8::is_ascii_alphanumeric);
    let special = match first {
        '@' if in_word => Some((Glyph::Letter('a'), 1)),
        '$' if in_word => Some((Glyph::Letter('s'), 1)),
        '<' => {
            INLINE_TAGS.iter().find(|tag| rest.starts_with(**tag)).map(|tag| (Glyph::Invisible, tag.len()))
        }
        '&' | '%' | '\\' => unescape(rest).map(|(c, length)| (fold(c), length)),
        _ => None,
    };
    special.or_else(|| Some((fold(first), first.len_utf8())))
}

const INLINE_TAGS: &[&str] =
    &["<b>", "</b>", "<i>", "</i>", "<em>", "</em>", "<strong>", "</strong>", "<span>", "</span>", "<wbr>"];

/// Decodes an HTML, URL or JSON escape at the start of `text`.
fn unescape(text: &str) -> Option<(char, usize)> {
    const NAMED: &[(&str, char)] =
        &[("&lt;", '<'), ("&gt;", '>'), ("&quot;", '"'), ("&nbsp;", ' '), ("&shy;", '\u{ad}'), ("\\n", '\n')];
    let number = |from, to, radix| char::from_u32(u32::from_str_radix(text.get(from..to)?, radix).ok()?);
    match text.as_bytes() {
        [b'%', ..] => Some((number(1, 3, 16).filter(char::is_ascii)?, 3)),
        [b'\\', b'x', ..] => Some((number(2, 4, 16)?, 4)),
        [b'\\', b'u', ..] => Some((number(2, 6, 16)?, 6)),
        [b'&', b'#', form, ..] => {
            let end = text.bytes().take(12).position(|byte| byte == b';')?;
            let c = if form.eq_ignore_ascii_case(&b'x') { number(3, end, 16) } else { number(2, end, 10) };
            Some((c?, end + 1))
        }
        _ => NAMED.iter().find(|(name, _)| text.starts_with(name)).map(|&(name, c)| (c, name.len())),
    }
}

fn fold(c: char) -> Glyph {
    // Unicode's tables are slow to search, so each block of 128 characters is worked out on first use.
    static BLOCKS: [OnceLock<Box<[Glyph; 128]>>; 1024] = [const { OnceLock::new() }; 1024];
    let code = c as usize;
    match c {
        '\0'..='\x7f' => ASCII[code],
        '\u{3041}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}' => Glyph::Syllable(c),
        '\u{e0020}'..='\u{e007e}' => ASCII[code & 127],
        '\u{e0000}'..='\u{e0fff}' => Glyph::Invisible,
        _ => BLOCKS.get(code / 128).map_or(Glyph::Separator(Marks::SYMBOL), |block| {
            let glyph = |low| char::from_u32((code & !127 | low) as u32).map_or(Glyph::Invisible, classify);
            block.get_or_init(|| Box::new(std::array::from_fn(glyph)))[code & 127]
        }),
    }
}

fn classify(c: char) -> Glyph {
    match c {
        '\u{ad}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{3164}' | '\u{feff}'
        | '\u{ffa0}' => {
            return Glyph::Invisible;
        }
        '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' => {
            return Glyph::Invisible;
        }
        '。' | '！' | '？' => return Glyph::Separator(Marks::STOP),
        '‘' | '’' | 'ʼ' => return ascii(b'\''),
        '“' | '”' | '„' | '«' | '»' => return ascii(b'"'),
        '\u{2010}' | '\u{2011}' => return ascii(b'-'),
        // White-on-black letters have no decomposition.
        '🅐'..='🅩' | '🅰'..='🆉' => return ascii(b'a' + ((c as u32 - '🅐' as u32) % 32) as u8),
        _ => {}
    }
    let mut parts = Vec::new();
    decompose_compatible(c, |part| parts.extend(Some(part).filter(|&part| !is_combining_mark(part))));
    match parts[..] {
        [] => Glyph::Invisible,
        [base] => undisguise(base),
        [first, second] if c.is_alphabetic() => match (undisguise(first), undisguise(second)) {
            (Glyph::Letter(first), Glyph::Letter(second)) => Glyph::Ligature(first, second),
            _ => Glyph::Letter(c),
        },
        _ => Glyph::Separator(Marks::SYMBOL),
    }
}

/// Look-alikes that Unicode's confusables do not take all the way to ASCII.
const LOOK_ALIKES: (&str, &str) =
    ("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢвкмнтεηκτøłđ", "abcdefghijklmnoprstuvwyzbkmhtenktold");

fn undisguise(c: char) -> Glyph {
    if c.is_ascii() {
        return ascii(c as u8);
    }
    if !c.is_alphanumeric() {
        return Glyph::Separator(if c.is_whitespace() { Marks::SPACE } else { Marks::SYMBOL });
    }
    let lower = c.to_lowercase().next().unwrap_or(c);
    // Russian rules need both cases to fold alike; Greek `Ν` and `ν` imitate different letters.
    let c = if ('\u{400}'..='\u{52f}').contains(&c) { lower } else { c };
    let listed = LOOK_ALIKES.0.chars().zip(LOOK_ALIKES.1.bytes()).find(|&(from, _)| from == c);
    let latin = listed.map(|(_, to)| to).or_else(|| {
        let mut buffer = [0; 4];
        let mut skeleton = unicode_security::skeleton(c.encode_utf8(&mut buffer));
        let only = skeleton.next().filter(char::is_ascii_alphabetic)?;
        skeleton.next().is_none().then_some(only as u8)
    });
    latin.map_or(Glyph::Letter(lower), ascii)
}
