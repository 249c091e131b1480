//! The Western code pages of the old Mac and of DOS, in which Excel still saves. The detector knows neither.

use std::borrow::Cow;

use encoding_rs::{Encoding, MACINTOSH};

/// Code page 850 from byte 128 on. It has the accented small letters where 437 has them.
const DOS: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜø£Ø×ƒáíóúñÑªº¿®¬½¼¡«»░▒▓│┤ÁÂÀ©╣║╗╝¢¥┐\
                   └┴┬├─┼ãÃ╚╔╩╦╠═╬¤ðÐÊËÈıÍÎÏ┘┌█▄¦Ì▀ÓßÔÒõÕµþÞÚÛÙýÝ¯´\u{ad}±‗¾¶§÷¸°¨·¹³²■\u{a0}";

/// The text by the detector's guess, unless that puts oddities into words and one of the older code pages puts none.
pub fn or_older<'a>(bytes: &'a [u8], guess: &'static Encoding) -> Cow<'a, str> {
    let (guessed, used, _) = guess.decode(bytes);
    if !used.is_single_byte() || oddities(&guessed) == 0 {
        return guessed;
    }
    let upper = Vec::from_iter(DOS.chars());
    let dos = |byte: &u8| byte.checked_sub(128).map_or(char::from(*byte), |at| upper[usize::from(at)]);
    let older = [MACINTOSH.decode(bytes).0, bytes.iter().map(dos).collect()];
    // A text whose oddity is a slip has more of its other characters spoilt than it gains.
    let is_mostly_odd = oddities(&guessed) * 4 >= bytes.iter().filter(|byte| !byte.is_ascii()).count();
    older.into_iter().find(|text| is_mostly_odd && oddities(text) == 0).unwrap_or(guessed)
}

/// How often a small ASCII letter is followed by what follows none in a word: a capital, a control character, a line
/// of a box, or a sign that opens a quotation.
fn oddities(text: &str) -> usize {
    let is_odd =
        |c: char| c.is_uppercase() || c.is_control() || matches!(c, '‚' | '„' | '\u{2500}'..='\u{259f}');
    let pairs = text.chars().zip(text.chars().skip(1));
    pairs.filter(|(before, c)| before.is_ascii_lowercase() && !c.is_ascii() && is_odd(*c)).count()
}

#[cfg(test)]
mod tests {
    use crate::decode;

    #[test]
    fn mac_and_dos_text_keeps_its_accents_and_so_does_windows_text() {
        assert_eq!(super::DOS.chars().count(), 128);
        let text =
            "Le café de Zürich est fermé en février, après la fête. Grüße aus München, schöne Mädchen.";
        let dos = |c: char| super::DOS.chars().position(|one| one == c).map_or(c as u8, |at| at as u8 + 128);
        assert_eq!(decode(&Vec::from_iter(text.chars().map(dos))), text);
        assert_eq!(decode(&encoding_rs::MACINTOSH.encode(text).0), text);
        for text in [text, "It’s “fine”—the Acme™ café’s 20° room… costs 5€."] {
            assert_eq!(decode(&encoding_rs::WINDOWS_1252.encode(text).0), text);
        }
    }
}
