//! The parts that pages are made of. `maud` escapes whatever is not already markup, and nothing here makes markup
//! of a string.

mod charts;
mod form;
mod frame;
mod parts;
mod text;
mod wording;

pub use bailiwick_model::clipped;
pub use charts::{bar, columns, span};
pub use form::{Form, hidden, options, unsaved};
pub use frame::{Frame, document};
pub use parts::{Tone, badge, card, counts, empty, facts, notice, record_link, table};
pub use text::{
    capitalised, code, is_invisible, marked, name, names, number, percent, plural, prose, value, when, words,
};
pub use wording::{access, clause, matched, why};
