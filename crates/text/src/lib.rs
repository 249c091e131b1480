//! Splits, analyses and embeds text
