//! BERT in the shape of MiniLM-L6: its tokenizer, and a forward pass with 8-bit or 32-bit weights.
//!
//! The tokens of a batch are laid end to end with no padding, each is quantised on a scale of its own, and
//! every sum has one fixed order. So a sequence's result does not depend on its batch. A pass uses one thread.

mod attention;
mod kernel;
mod linear;
mod math;
mod matrix;
mod network;
mod tokenizer;
mod weights;

pub use network::{BLOCK, CrossEncoder, Encoder};
pub use tokenizer::{Sequence, Token, Tokenizer};

/// The length of a token's state.
pub const WIDTH: usize = 384;
const MAX_TOKENS: usize = 512;
