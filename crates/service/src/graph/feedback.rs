//! Votes on hits. Each is a private record that rests on its hit, so it goes when the hit or the voter does.

use bailiwick_audit::Action;
use bailiwick_index::{MOST_VOTES, weight};
use bailiwick_model::api::{Votes, Weight, Weights};
use bailiwick_model::{Details, Error, Kind, Limits, Payload, Record, Result, Source};
use bailiwick_policy::Clause;
use foldhash::HashSet;

use crate::records::Gathering;
use crate::{Caller, Service};

impl Service {
    pub fn give_feedback(&self, caller: &Caller, Votes { feedback }: &Votes) -> Result<Weights> {
        self.call(caller, Action::Feedback, |call| {
            Limits::check("feedback", feedback.len(), self.limits.batch_items, "items")?;
            let (tenant, mut seen) = (call.tenant.clone(), HashSet::default());
            if let Some(at) = feedback.iter().position(|vote| !seen.insert(&vote.id)) {
                return Err(Error::invalid("comes twice in this batch").at(format!("feedback[{at}].id")));
            }
            call.write(|call| {
                let reader = call.reader(&tenant)?;
                let (mut gathering, hand, mut weights) =
                    (Gathering::new(&reader), call.hand(&reader)?, Vec::new());
                for (at, vote) in feedback.iter().enumerate() {
                    let locate = |error: Error| error.at(format!("feedback[{at}].id"));
                    let (hit, cited) = gathering.cite(call, &vote.id).map_err(locate)?;
                    if cited.record.kind != Kind::Memory && hit.chunk.is_none() {
                        return Err(locate(Error::invalid("must be the id of a hit: a chunk or a memory")));
                    }
                    let source = Source { global: cited.global, ..Source::anchor(hit.record) };
                    let (audience, key) =
                        (call.scope.personal(cited.record.audience.dataset.clone()), hit.to_string());
                    let old = gathering
                        .by_key(call, Kind::Feedback, &audience.dataset, &key)?
                        .map(|old| old.stored.record);
                    let before = match old.as_ref().and_then(|old| old.details.payload.as_deref()) {
                        Some(Payload::Feedback { votes, .. }) => *votes,
                        _ => 0,
                    };
                    let votes = before
                        .saturating_add(if vote.useful { 1 } else { -1 })
                        .clamp(-MOST_VOTES, MOST_VOTES);
                    let details = Details {
                        payload: Some(Box::new(Payload::Feedback { hit, votes })),
                        ..Details::default()
                    };
                    let record = match old {
                        Some(old) => Record { details, ..call.next_version(&old, old.audience.clone()) },
                        None => {
                            let new = call.new_record(Kind::Feedback, audience, details, hand.clone());
                            Record { key: Some(key), sources: vec![source], ..new }
                        }
                    };
                    call.touch(&record, Clause::Owner).hash = None;
                    gathering.plan.ops.push(tenant.put(&record, None)?);
                    weights.push(Weight { id: hit, weight: weight(votes) });
                }
                Ok(gathering.plan.answering(Weights { feedback: weights }))
            })
        })
    }
}
