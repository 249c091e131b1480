//! The extraction job. Each run takes one window of turns, so that a long conversation holds up no other.

use std::time::Duration;

use bailiwick_audit::{Action, Touch};
use bailiwick_inference::{Comparison, Extractor};
use bailiwick_jobs::Lease;
use bailiwick_model::{
    Code, Error, Extraction, ExtractionStatus, Name, Payload, RecordId, RequestId, Result, Tally, Time,
};
use bailiwick_store::{Expect, Find};
use bailiwick_token::Verified;
use foldhash::HashSet;

use super::extraction;
use super::findings::{self, Finding, normal};
use super::window::{Next, Window};
use crate::background::Extract;
use crate::identity::Errand;
use crate::tenant::{Stored, Tenant};
use crate::{Caller, Service};

pub const PIPELINE: Name = Name::literal("extraction");

/// For one window. With the runner's back-off, they span about five minutes.
const ATTEMPTS: u32 = 7;
/// For a job that cannot even note its failures.
const LAST_RUN: u32 = 24;
/// The writer's claims are not used for longer, even for turns that are still quarantined.
const LONGEST: Duration = Duration::from_secs(7 * 24 * 3600);
const FIRST_WAIT: Duration = Duration::from_secs(15);

impl Service {
    pub(crate) fn extract(&self, extractor: &Extractor, lease: &mut Lease<Extract>) -> Result<()> {
        if lease.failures() >= LAST_RUN {
            return Ok(());
        }
        let (Extract { place, conversation }, now) = (lease.work().clone(), self.now());
        let Some(tenant) = self.tenant_at(&place)? else { return Ok(()) };
        let found = tenant.reader()?.record(Find::Id(conversation))?;
        let Some(stored) = found.filter(|stored| !stored.record.has_expired(now)) else { return Ok(()) };
        let mut state = extraction(&stored.record)?.clone();
        let Some(mandate) = &state.mandate else { return Ok(()) };
        let caller = Caller {
            credential: Verified::from_mandate(mandate, &tenant.key, conversation)?,
            request_id: place.request_id,
            pipeline: PIPELINE,
            grace_ends: bailiwick_model::Time::NEVER,
            errand: Some(Errand { task: stored.record.origin.hands.first().and_then(|hand| hand.task) }),
        };

        lease.extend(2 * extractor.timeout)?;
        let mut outcome = Ok(());
        if now < state.since + LONGEST {
            outcome = self.advance(extractor, &caller, &stored, &mut state);
        } else {
            state.failed.append(&mut state.pending);
            state.error = Some("turns were still quarantined, or not yet read, after seven days".into());
        }
        if state.pending.is_empty() {
            state.status =
                if state.failed.is_empty() { ExtractionStatus::Done } else { ExtractionStatus::Failed };
        }
        if state.is_running() {
            lease.again_in(wait(&state, now));
        } else {
            state.mandate = None;
        }
        self.note_progress(&tenant, stored, state, place.request_id)?;
        outcome
    }

    /// Moves `state` on by one window. An error is one that is worth another attempt.
    fn advance(
        &self,
        extractor: &Extractor,
        caller: &Caller,
        stored: &Stored,
        state: &mut Extraction,
    ) -> Result<()> {
        let (mut turns, bytes) = (None, extractor.window_bytes);
        let next = self.call(caller, Action::Extract, |call| call.next_window(stored, &state.pending, bytes));
        let outcome = next.and_then(|Next { window, skipped }| {
            state.tally.turns_skipped += take(&mut state.pending, skipped).len();
            state.status =
                if window.is_some() { ExtractionStatus::Pending } else { ExtractionStatus::Waiting };
            let Some(window) = window else { return Ok(()) };
            turns = Some(window.ids().collect());
            self.extract_window(extractor, caller, &window, &mut state.tally)?;
            state.tally.turns_read += take(&mut state.pending, window.ids()).len();
            Ok(())
        });
        let Err(error) = outcome else {
            state.attempts = 0;
            state.error.take_if(|_| state.failed.is_empty());
            return Ok(());
        };
        (state.attempts, state.error) = (state.attempts + 1, Some(error.message.clone()));
        match error.code {
            Code::Unauthenticated | Code::Forbidden => state.status = ExtractionStatus::Stopped,
            _ if state.attempts >= ATTEMPTS => {
                let given_up: Vec<_> = turns.unwrap_or_else(|| state.pending.clone());
                state.failed.extend(take(&mut state.pending, given_up));
                state.attempts = 0;
                tracing::warn!(conversation = %stored.record.id, %error, "extraction gave up on some turns");
            }
            // The next run sees what became of the turns.
            Code::Conflict => {}
            _ => return Err(error),
        }
        Ok(())
    }

    /// Each step derives the writer's scope again, and none holds a snapshot while the model thinks.
    fn extract_window(
        &self,
        extractor: &Extractor,
        caller: &Caller,
        window: &Window,
        tally: &mut Tally,
    ) -> Result<()> {
        let said = window.said();
        let (facts, mut memories, edges) = findings::sort_out(extractor.extract(&said)?, &said);
        let (entities, found) = (memories.len(), facts.len());
        memories.extend(self.unknown_facts(extractor, caller, window, facts)?);
        let write = |findings: &[Finding], tally: &mut Tally| match findings {
            [] => Ok(Vec::new()),
            _ => self.call(caller, Action::Write, |call| call.write_findings(window, findings, tally)),
        };
        let ids = write(&memories, tally)?;
        tally.duplicates += entities + found - memories.len();
        let find = |name: &str| {
            let name = normal(name);
            *ids.get(memories[..entities].iter().position(|entity| entity.identity() == name)?)?
        };
        write(&findings::join(edges, find), tally).map(drop)
    }

    /// The facts that repeat no known one, each with the one that it replaces.
    fn unknown_facts(
        &self,
        extractor: &Extractor,
        caller: &Caller,
        window: &Window,
        mut facts: Vec<Finding>,
    ) -> Result<Vec<Finding>> {
        if facts.is_empty() {
            return Ok(facts);
        }
        let mut known = self.call(caller, Action::Extract, |call| call.known_facts(window, &facts))?;
        // A known fact that was just said again word for word is not out of date.
        known.retain(|known| {
            let text = normal(&known.text);
            facts.extract_if(.., |fact| fact.identity() == text).count() == 0
        });
        let new: Vec<_> = facts.iter().map(|fact| &*fact.text).collect();
        let comparisons =
            extractor.compare(&new, &known.iter().map(|known| &*known.text).collect::<Vec<_>>())?;
        let compared = facts.into_iter().zip(comparisons).filter_map(|(fact, comparison)| match comparison {
            Some(Comparison::Same(_)) => None,
            Some(Comparison::Replaces(at)) => {
                let old = known.get(at).filter(|old| old.is_earlier);
                Some(Finding { replaces: old.map(|old| (old.id, old.version)), ..fact })
            }
            None => Some(fact),
        });
        Ok(compared.collect())
    }

    /// In the server's own name, since the writer's may have just stopped working.
    fn note_progress(
        &self,
        tenant: &Tenant,
        stored: Stored,
        state: Extraction,
        request: RequestId,
    ) -> Result<()> {
        let Stored { mut record, stamp, .. } = stored;
        if *extraction(&record)? == state {
            return Ok(());
        }
        record.details.payload = Some(Box::new(Payload::Conversation(state)));
        let mut event = self.own_event(tenant, Action::Extract, request)?;
        event.records.push(Touch::asked(record.id));
        // If the record was erased or started over meanwhile, that stands.
        match tenant.commit(vec![Expect::Record(record.id, stamp)], vec![tenant.put(&record, None)?], &event)
        {
            Err(Error { code: Code::Unauthenticated, .. }) | Ok(_) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

/// Looks at quarantined turns less often the longer they have waited.
fn wait(state: &Extraction, now: Time) -> Duration {
    let age = Duration::from_secs((now.seconds() - state.since.seconds()).try_into().unwrap_or(0));
    if state.status == ExtractionStatus::Waiting { FIRST_WAIT.max(age / 8) } else { Duration::ZERO }
}

fn take(pending: &mut Vec<RecordId>, ids: impl IntoIterator<Item = RecordId>) -> Vec<RecordId> {
    let ids: HashSet<_> = ids.into_iter().collect();
    pending.extract_if(.., |id| ids.contains(id)).collect()
}
