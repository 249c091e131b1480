//! Resolving, re-scoring and retracting assertions.

use bailiwick_audit::Action;
use bailiwick_model::api::{
    IfMatch, NewConfidence, Page, Paging, RecordView, Resolution, Resolve, WeighedClaim,
};
use bailiwick_model::{Claim, Error, Kind, Limits, Payload, Record, Rescore, Result};
use bailiwick_policy::Lens;
use bailiwick_store::{Find, Position};
use foldhash::HashMap;

use super::strategy::{Rival, resolver};
use crate::call::Call;
use crate::cursor::{Cursors, DEFAULT_PAGE, PAGE_BYTES};
use crate::tenant::Reader;
use crate::weight::Weight;
use crate::{Caller, Service};

/// An assertion is stored whole, history and all, so its history has a limit.
const MOST_RESCORES: usize = 1_000;

pub fn claim_of(record: &Record) -> Option<&Claim> {
    match record.details.payload.as_deref()? {
        Payload::Assertion(claim) => Some(claim),
        _ => None,
    }
}

impl Service {
    /// `kind` is that of the record that the claims are about.
    pub fn resolve(&self, caller: &Caller, kind: Kind, id: &str, request: &Resolve) -> Result<Resolution> {
        self.call(caller, Action::Resolve, |call| {
            let limit = self.limits.page_size(request.limit, usize::MAX)?;
            let (id, key) = (call.asked_for(id)?, call.tenant.key.clone());
            let cursors = Cursors { key: &key, list: &format!("assertions/{id}") };
            let [skipped] = cursors.open_numbers(request.cursor.as_deref())?;
            let (tenant, listed) =
                call.see_from(kind, id, |seen| seen.claims(id, request.predicate.as_deref()))?;
            let reader = call.reader(&tenant)?;
            let mut rivals = call.rivals(&reader, listed.iter().map(|listed| listed.position), request)?;

            let (strategy, mut stronger) =
                (resolver(request.strategy.unwrap_or_default()), HashMap::default());
            rivals.sort_unstable_by(|(a, ..), (b, ..)| strategy.compare(b, a));
            let mut order = Vec::with_capacity(rivals.len());
            for (rival, predicate, position) in rivals {
                let rank: &mut usize = stronger.entry(predicate).or_default();
                order.push((*rank >= strategy.chooses(), (rival, position)));
                *rank += 1;
            }
            order.sort_by_key(|(overruled, _)| *overruled);
            let end = skipped + limit as u64;
            let next_cursor = (order.len() as u64 > end).then(|| cursors.seal_numbers([end])).transpose()?;
            let mut resolution = Resolution { items: Vec::new(), overruled: Vec::new(), next_cursor };
            let mut weight = Weight::new(&self.limits);
            for (overruled, (rival, position)) in order.into_iter().skip(skipped as usize).take(limit) {
                let Some(stored) = reader.record(Find::Position(position))? else { continue };
                weight.add(&stored.record)?;
                let list = if overruled { &mut resolution.overruled } else { &mut resolution.items };
                let weighed = |assertion| WeighedClaim { assertion, effective_confidence: rival.confidence };
                list.extend(call.present(&reader, stored, false)?.map(weighed));
            }
            Ok(resolution)
        })
    }

    /// Every assertion on a record that the caller can read, whenever it holds and even if retracted. Oldest first.
    pub fn claims(&self, caller: &Caller, kind: Kind, id: &str, paging: &Paging) -> Result<Page<RecordView>> {
        self.call(caller, Action::List, |call| {
            let limit = self.limits.page_size(paging.limit, DEFAULT_PAGE)?;
            let (id, key) = (call.asked_for(id)?, call.tenant.key.clone());
            let cursors = Cursors { key: &key, list: &format!("claims/{id}") };
            let [mut after] = cursors.open_numbers(paging.cursor.as_deref())?;
            let (tenant, mut listed) = call.see_from(kind, id, |seen| seen.claims(id, None))?;
            listed.retain(|one| one.position > after);
            let (reader, mut items, mut bytes) = (call.reader(&tenant)?, Vec::new(), 0);
            for one in listed.iter().take(limit) {
                after = one.position;
                let Some(stored) = reader.record(Find::Position(after))? else { continue };
                let weight = Weight::of(&stored.record);
                let Some(view) = call.present(&reader, stored, false)? else { continue };
                items.push(view);
                bytes += weight;
                if bytes >= PAGE_BYTES {
                    break;
                }
            }
            let more = listed.last().is_some_and(|last| last.position > after);
            let next_cursor = more.then(|| cursors.seal_numbers([after])).transpose()?;
            Ok(Page { items, next_cursor })
        })
    }

    pub fn rescore(
        &self,
        caller: &Caller,
        id: &str,
        new: &NewConfidence,
        versions: &IfMatch,
    ) -> Result<RecordView> {
        self.amend_claim(caller, id, versions, |call, claim| {
            if claim.retracted_at.is_some() {
                return Err(Error::conflict("the assertion is retracted; write a new one"));
            }
            // It would change which claim wins, with no reviewer seeing it.
            let pipeline = call.pipeline();
            if call.tenant.directory().settings().gate.distrusts(&pipeline) {
                return Err(Error::forbidden("an untrusted pipeline cannot re-score; write a new assertion"));
            }
            if claim.confidence != new.confidence {
                Limits::check("history", claim.history.len() + 1, MOST_RESCORES, "changes")?;
                let from = std::mem::replace(&mut claim.confidence, new.confidence);
                claim.history.push(Rescore {
                    from,
                    to: new.confidence,
                    by: call.scope.user().clone(),
                    at: call.now,
                });
            }
            Ok(())
        })
    }

    /// Takes an assertion out of every resolution. It can still be read, with its provenance.
    pub fn retract(&self, caller: &Caller, id: &str, versions: &IfMatch) -> Result<RecordView> {
        self.amend_claim(caller, id, versions, |call, claim| {
            claim.retracted_at.get_or_insert(call.now);
            Ok(())
        })
    }

    fn amend_claim(
        &self,
        caller: &Caller,
        id: &str,
        versions: &IfMatch,
        change: impl Fn(&Call, &mut Claim) -> Result<()>,
    ) -> Result<RecordView> {
        self.amend(caller, Kind::Assertion, id, versions, |call, record| {
            match record.details.payload.as_deref_mut() {
                Some(Payload::Assertion(claim)) => change(call, claim),
                _ => Err(Error::damaged("an assertion is stored without its claim")),
            }
        })
    }
}

/// Each with its predicate.
type Rivals = Vec<(Rival, String, Position)>;

impl Call<'_> {
    /// Those of some assertions that the caller can read and that hold at the time asked for.
    fn rivals(
        &self,
        reader: &Reader,
        positions: impl Iterator<Item = Position>,
        request: &Resolve,
    ) -> Result<Rivals> {
        let (mut rivals, as_of) = (Rivals::new(), request.as_of.unwrap_or(self.now));
        let reliability = reader.tenant.directory().settings().reliability;
        for position in positions {
            let Some(record) = reader.record(Find::Position(position))?.map(|stored| stored.record) else {
                continue;
            };
            let Some(claim) = claim_of(&record).filter(|claim| claim.holds_at(as_of)) else { continue };
            if self
                .scope
                .may_read(reader.tenant.id, &record, self.sources(reader, &record, Lens::Read)?, self.now)
                .allows()
            {
                let confidence = reliability
                    .weigh(claim.confidence, &record.origin.hands, |id| reader.tenant.directory().selves(id));
                let rival = Rival { id: record.id, valid_from: claim.valid_from, confidence };
                rivals.push((rival, claim.predicate.clone(), position));
            }
        }
        Ok(rivals)
    }
}
