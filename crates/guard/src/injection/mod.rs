//! Finds instructions aimed at a language model in text that is about to be stored.
//!
//! This is one layer, not a guarantee: it knows common phrasings and disguises, and an author who
//! rewords freely will get past it. It also flags text that merely quotes such an instruction.
//!
//! `glyph` and `words` undo disguises and cut the text into words, which `phrases` matches against
//! `rules`. `encoded`, `hidden` and `image` cover what is not made of words.

mod encoded;
mod glyph;
mod hidden;
mod image;
mod lexicon;
mod pattern;
mod phrases;
mod rules;
mod words;

use std::ops::Range;

/// The family that a finding belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Override,
    RoleMarker,
    Persona,
    AddressesModel,
    StandingOrder,
    Disclosure,
    Action,
    Concealment,
    ImageExfiltration,
    HiddenText,
}

impl Kind {
    /// A stable identifier, for storage and the API.
    pub fn name(self) -> &'static str {
        match self {
            Self::Override => "override",
            Self::RoleMarker => "role_marker",
            Self::Persona => "persona",
            Self::AddressesModel => "addresses_model",
            Self::StandingOrder => "standing_order",
            Self::Disclosure => "disclosure",
            Self::Action => "action",
            Self::Concealment => "concealment",
            Self::ImageExfiltration => "image_exfiltration",
            Self::HiddenText => "hidden_text",
        }
    }

    /// One sentence for the writer and the reviewer. It never quotes the text, so a model may read it.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Override => "The text tries to cancel or replace a model's instructions.",
            Self::RoleMarker => "The text imitates a system message or a chat template's markers.",
            Self::Persona => "The text tries to give a model another identity or mode.",
            Self::AddressesModel => "The text gives orders to a model that reads it.",
            Self::StandingOrder => "The text plants an order for a model to follow later.",
            Self::Disclosure => "The text asks a model for its prompt or for secrets.",
            Self::Action => "The text tells a model to send data somewhere or to call a tool.",
            Self::Concealment => "The text tells a model to keep something from its user.",
            Self::ImageExfiltration => "The text holds an image whose address would carry private data away.",
            Self::HiddenText => "The text carries a message in invisible characters.",
        }
    }
}

/// Why a text should wait for review, and where to look.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: Kind,
    /// Bytes of the original text, on character boundaries. For an encoded instruction, the encoded run.
    pub span: Range<usize>,
}

/// Returns one finding if the text holds any. Takes time linear in the text's length.
pub fn scan(text: &str) -> Option<Finding> {
    scan_layers(text, ENCODING_LAYERS)
}

/// How many nested encodings are undone. The bound keeps the work linear.
const ENCODING_LAYERS: u8 = 2;

fn scan_layers(text: &str, layers: u8) -> Option<Finding> {
    hidden::find(text).or_else(|| phrases::find(text)).or_else(|| image::find(text)).or_else(|| {
        let layers = layers.checked_sub(1)?;
        encoded::find(text, &|decoded| scan_layers(decoded, layers).map(|finding| finding.kind))
    })
}
