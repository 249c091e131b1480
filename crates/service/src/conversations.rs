//! Conversations. Their turns are ordinary memories; a private record beside them follows the extraction, so
//! that whatever names the writer is erased with the writer.

mod extract;
mod findings;
mod reconcile;
mod turns;
mod window;

use std::time::Duration;

use bailiwick_audit::Action;
use bailiwick_model::api::{ConversationView, ExtractionView, NewConversation, Status, WrittenConversation};
use bailiwick_model::{Details, Error, Extraction, ExtractionStatus, Kind, Name, Payload, Record, Result};
use bailiwick_policy::{Clause, Sources};
use bailiwick_seal::Hasher;
use bailiwick_store::Find;

use crate::background::Extract;
use crate::call::{Call, Plan};
use crate::content::Embedded;
use crate::records::{Gathering, Written};
use crate::{Caller, Service};

/// How long the state of an extraction can be asked for.
const KEPT: Duration = Duration::from_secs(30 * 24 * 3600);

impl Service {
    pub fn write_conversation(&self, caller: &Caller, new: NewConversation) -> Result<WrittenConversation> {
        self.call(caller, Action::Write, |call| {
            let (dataset, count) = (new.dataset.clone().unwrap_or(Name::DEFAULT), new.messages.len());
            let extracts = self.extractor.is_some() && new.extract != Some(false);
            let (places, drafts) = turns::drafts(new, &call.tenant.key, &self.limits)?;
            let mut embedded = Embedded::default();
            let (written, conversation) = call.write(|call| {
                let field = |at: usize| Some(format!("messages[{}]", places[at]));
                let mut plan = call.plan_drafts(&drafts, field, &mut embedded)?;
                let conversation = call.plan_conversation(&dataset, extracts, &mut plan)?;
                let written = std::mem::take(&mut plan.answer);
                Ok(plan.answering((written, conversation)))
            })?;
            if extraction(&conversation)?.is_running() {
                let job = Extract { place: call.place(), conversation: conversation.id };
                self.extractions.enqueue(&conversation.id.to_string(), job)?;
            }
            let mut turns = vec![None; count];
            places.into_iter().zip(written).for_each(|(at, turn)| turns[at] = Some(turn.into()));
            Ok(WrittenConversation { turns, conversation: show(&conversation)? })
        })
    }

    /// For the writer alone.
    pub fn conversation(&self, caller: &Caller, id: &str) -> Result<ConversationView> {
        self.call(caller, Action::Read, |call| {
            let (id, tenant) = (call.asked_for(id)?, call.tenant.clone());
            let found = call.reader(&tenant)?.record(Find::Id(id))?.map(|stored| stored.record);
            let own = found.filter(|record| {
                record.kind == Kind::Conversation
                    && call.scope.controls(&record.audience)
                    && call.scope.may_read(tenant.id, record, Sources::Readable, call.now).allows()
            });
            let record = own.ok_or_else(Error::no_such_record)?;
            call.event.records.clear();
            call.touch(&record, Clause::Owner).hash = None;
            show(&record)
        })
    }
}

impl Call<'_> {
    /// Adds the conversation's record to the plan of its turns. The same turns give the same record again,
    /// and start over whatever was not extracted from them.
    fn plan_conversation(
        &mut self,
        dataset: &Name,
        extracts: bool,
        plan: &mut Plan<Vec<Written>>,
    ) -> Result<Record> {
        let (tenant, mut key) = (self.tenant.clone(), Hasher::default());
        let is_new = |turn: &&Written| match turn.status {
            Status::Stored => turn.record.content.recorded_at == self.now,
            status => status == Status::Quarantined,
        };
        // Rewording a turn makes all stale that was extracted along with it.
        let reworded = plan.answer.iter().filter(is_new).any(|turn| turn.record.content.version > 1);
        let pending = plan.answer.iter().filter(|turn| reworded || is_new(turn)).map(|turn| turn.record.id);
        let pending = pending.collect();
        for Written { record, .. } in &plan.answer {
            key.add(record.id.0).add(record.content.digest.0).add(record.quarantine.undecided.to_le_bytes());
        }
        let (key, reader) = (key.finish().to_string(), self.reader(&tenant)?);
        let mut gathering = Gathering::new(&reader);
        let old = gathering.by_key(self, Kind::Conversation, dataset, &key)?.map(|old| old.stored.record);
        plan.expect.append(&mut gathering.plan.expect);
        plan.ops.append(&mut gathering.plan.ops);

        let (mut record, mut state) = match old {
            None => {
                let (audience, hand) = (self.scope.personal(dataset.clone()), self.hand(&reader)?);
                let new = self.new_record(Kind::Conversation, audience, Details::default(), hand);
                (Record { key: Some(key), ..new }, Extraction { pending, ..Extraction::default() })
            }
            Some(old) => {
                let mut state = extraction(&old)?.clone();
                if reworded {
                    (state.pending, state.failed) = (pending, Vec::new());
                } else if !extracts || state.is_running() || state.status == ExtractionStatus::Done {
                    return Ok(old);
                }
                state.pending.splice(..0, std::mem::take(&mut state.failed));
                let mut record = self.next_version(&old, old.audience.clone());
                record.origin.hands = vec![self.hand(&reader)?];
                (record, Extraction { pending: state.pending, tally: state.tally, ..Extraction::default() })
            }
        };
        if extracts && state.pending.is_empty() {
            state.status = ExtractionStatus::Done;
        } else if extracts {
            state.status = ExtractionStatus::Pending;
            state.mandate = Some(self.caller.credential.to_mandate(&tenant.key, record.id)?);
        }
        (state.since, record.expires_at) = (self.now, Some(self.now + KEPT));
        record.details.payload = Some(Box::new(Payload::Conversation(state)));
        self.touch(&record, Clause::Owner).hash = None;
        plan.ops.push(tenant.put(&record, None)?);
        Ok(record)
    }
}

fn extraction(record: &Record) -> Result<&Extraction> {
    match record.details.payload.as_deref() {
        Some(Payload::Conversation(extraction)) => Ok(extraction),
        _ => Err(Error::damaged("a conversation has no state")),
    }
}

fn show(record: &Record) -> Result<ConversationView> {
    let state = extraction(record)?;
    let extraction = ExtractionView {
        status: state.status,
        error: state.error.clone(),
        attempts: state.attempts,
        turns_pending: state.pending.len(),
        turns_failed: state.failed.len(),
        tally: state.tally.clone(),
    };
    Ok(ConversationView { id: record.id, extraction })
}
