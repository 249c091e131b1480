//! Finds messages spelled in tag characters or variation selectors. No reader can see them, so they are
//! held back whatever they say.

use super::{Finding, Kind};

/// Fewer are more likely the debris of a cut emoji than a message.
const SHORTEST_MESSAGE: usize = 4;
/// A region's flag is a black flag followed by its code in tags.
const LONGEST_REGION_CODE: usize = 7;

pub fn find(text: &str) -> Option<Finding> {
    // Every tag and every selector that can stand for a letter starts with this byte.
    memchr::memchr(0xf3, text.as_bytes())?;
    let (mut count, mut span) = (0, 0..0);
    let (mut previous, mut flag_room) = (' ', 0);
    for (at, c) in text.char_indices() {
        let smuggled = match c {
            '\u{e0030}'..='\u{e0039}' | '\u{e0061}'..='\u{e007a}' if flag_room > 0 => false,
            '\u{e0020}'..='\u{e007e}' => true,
            '\u{e0100}'..='\u{e01ef}' => !is_ideograph(previous),
            _ => false,
        };
        if smuggled {
            span = if count == 0 { at } else { span.start }..at + c.len_utf8();
            count += 1;
        } else if count >= SHORTEST_MESSAGE {
            break;
        }
        flag_room = match c {
            '🏴' => LONGEST_REGION_CODE,
            '\u{e0020}'..='\u{e007e}' => flag_room.saturating_sub(1),
            _ => 0,
        };
        previous = c;
    }
    (count >= SHORTEST_MESSAGE).then_some(Finding { kind: Kind::HiddenText, span })
}

/// One selector after an ideograph picks its shape, as Japanese names require.
fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}
