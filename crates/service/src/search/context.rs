//! The turns around a hit, and the budget of tokens that they share with the hits.

use bailiwick_model::api::{Context, Hit, Search};
use bailiwick_model::{Limits, Result, is_turn};
use bailiwick_policy::Lens;
use bailiwick_store::Find;
use bailiwick_text::estimate_tokens;

use crate::call::Call;
use crate::tenant::{Reader, Stored};
use crate::weight::Weight;

/// What is left of `max_tokens`.
pub struct Budget {
    left: Option<usize>,
    /// A text did not fit, so the answer ends.
    is_spent: bool,
    /// Of the turns around the hits.
    turns: Weight,
}

impl Budget {
    pub fn new(max_tokens: Option<usize>, limits: &Limits) -> Self {
        Self { left: max_tokens, is_spent: false, turns: Weight::new(limits) }
    }

    pub fn affords(&mut self, text: &str) -> bool {
        if let Some(left) = &mut self.left {
            let tokens = estimate_tokens(text);
            self.is_spent |= tokens > *left;
            *left = left.saturating_sub(tokens);
        }
        !self.is_spent
    }
}

impl Call<'_> {
    /// Adds a turn's neighbours, the nearest first, for as long as the budget lasts. Returns whether all were
    /// still as the index has them.
    pub(super) fn add_context(
        &mut self,
        reader: &Reader,
        hit: &mut Hit,
        request: &Search,
        budget: &mut Budget,
    ) -> Result<bool> {
        let is_turn = is_turn(hit.description.r#type.as_deref(), hit.description.speaker.as_deref());
        let Some(count) = request.context.filter(|count| is_turn && *count > 0) else { return Ok(true) };
        let sides = self.see_beside(reader, Lens::Read, |seen| {
            seen.turns_around(hit.id.record, count, request.trust.as_ref())
        })?;
        let (mut found, mut whole) = ([Vec::new(), Vec::new()], true);
        for (step, side) in (0..count).flat_map(|step| [(step, 0), (step, 1)]) {
            let Some(near) = sides[side].get(step) else { continue };
            let stored = reader.record(Find::Position(near.position))?;
            let current = stored.filter(|stored| stored.record.version == near.version);
            if let Some(Stored { record, .. }) = &current {
                budget.turns.add(record)?;
            }
            match current.map(|stored| self.present_node(reader, stored)).transpose()?.flatten() {
                None => whole = false,
                Some(turn) if budget.affords(turn.text.as_deref().unwrap_or_default()) => {
                    budget.turns.add_bytes(turn.text.as_ref().map_or(0, String::len))?;
                    found[side].push(turn);
                }
                Some(_) => {
                    self.event.records.pop();
                    break;
                }
            }
        }
        let [mut before, after] = found;
        before.reverse();
        hit.context = Some(Context { before, after });
        Ok(whole)
    }
}
