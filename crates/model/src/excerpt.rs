//! Showing only the start of a text.

/// At most so many characters, and then an ellipsis if there were more.
pub fn clipped(text: &str, characters: usize) -> String {
    let cut = text.char_indices().nth(characters);
    cut.map_or_else(|| text.into(), |(end, _)| format!("{}…", text[..end].trim_end()))
}
