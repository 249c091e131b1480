//! The one thing that an aligner may write.

use bailiwick_audit::{Action, Touch};
use bailiwick_model::api::{FiledProposal, FiledProposals, NewProposal, NewProposals};
use bailiwick_model::{
    Audience, Details, Error, Evidence, Hand, Id, Kind, Limits, LinkStatus, Name, Payload, Proposal, Record,
    RecordId, Result, Role, Source,
};
use bailiwick_policy::Clause;
use bailiwick_store::{Expect, Op};
use foldhash::HashSet;

use super::Pair;
use crate::call::{Call, Plan};
use crate::tenant::{Reader, Stored};
use crate::{Caller, Service};

impl Service {
    pub fn propose(
        &self,
        caller: &Caller,
        NewProposals { proposals }: &NewProposals,
    ) -> Result<FiledProposals> {
        self.call(caller, Action::Propose, |call| {
            Limits::check("proposals", proposals.len(), self.limits.batch_items, "items")?;
            let tenant = call.tenant.clone();
            call.write(|call| {
                call.scope.require(Role::Aligner)?;
                call.refuse_read_only()?;
                let reader = call.reader(&tenant)?;
                let (mut plan, hand, mut keys) =
                    (Plan::nothing(Vec::new()), call.hand(&reader)?, HashSet::default());
                for (at, new) in proposals.iter().enumerate() {
                    let record = call.drafted(&reader, new, &hand, &mut plan).and_then(|record| {
                        match keys.insert(record.key.clone()) {
                            true => Ok(record),
                            false => Err(Error::invalid("this pair comes twice in the batch")),
                        }
                    });
                    let filed = call.file(
                        &reader,
                        record.map_err(|error| error.at(format!("proposals[{at}]")))?,
                        &mut plan,
                    )?;
                    plan.answer.push(filed);
                }
                let proposals = std::mem::take(&mut plan.answer);
                Ok(plan.answering(FiledProposals { proposals }))
            })
        })
    }
}

impl Call<'_> {
    fn drafted<T>(
        &mut self,
        reader: &Reader,
        new: &NewProposal,
        hand: &Hand,
        plan: &mut Plan<T>,
    ) -> Result<Record> {
        let neighbors = new.evidence.matching_neighbors.len();
        Limits::check("evidence.matching_neighbors", neighbors, Evidence::MOST_NEIGHBORS, "pairs")?;
        if new.evidence.text_similarity.is_some_and(|similarity| !(-1.001..=1.001).contains(&similarity)) {
            return Err(Error::invalid("must be from -1 to 1").at("evidence.text_similarity"));
        }
        let mut end = |field: &str, id: &str| {
            let id: RecordId = id.parse().map_err(|_| Error::no_such_record().at(field))?;
            let found = self.fleet_shared(reader, id)?.and_then(|stored| {
                Some((stored.stamp, stored.record.content.version, stored.record.audience.fleet?))
            });
            let Some((stamp, text, fleet)) = found else {
                self.event.records.push(Touch::asked(id));
                return Err(Error::no_such_record().at(field));
            };
            plan.expect.push(Expect::Record(id, stamp));
            Ok((id, text, fleet))
        };
        let ((from, from_text, from_fleet), (to, to_text, to_fleet)) =
            (end("from", &new.from)?, end("to", &new.to)?);
        if from_fleet == to_fleet {
            return Err(
                Error::invalid("is in the same fleet as `from`; within a fleet, write an edge").at("to")
            );
        }
        let proposal = Proposal {
            fleets: [from_fleet, to_fleet],
            aliases: [Id::random(), Id::random()],
            texts: [from_text, to_text],
            score: new.score,
            evidence: new.evidence.clone(),
            status: LinkStatus::Pending,
            decided_at: None,
        };
        let details =
            Details { payload: Some(Box::new(Payload::Proposal(Box::new(proposal)))), ..Details::default() };
        Ok(Record {
            key: Some(format!("{}/{}", from.min(to), from.max(to))),
            handed_over: false,
            sources: vec![Source::anchor(from), Source::anchor(to)],
            ..self.new_record(Kind::Proposal, Audience::of_nobody(), details, hand.clone())
        })
    }

    /// A pair that is pending, approved or rejected keeps the proposal that it has.
    fn file<T>(&mut self, reader: &Reader, record: Record, plan: &mut Plan<T>) -> Result<FiledProposal> {
        let slot = self.tenant.key_slot(
            Kind::Proposal,
            None,
            &Name::DEFAULT,
            None,
            record.key.as_deref().unwrap_or_default(),
        );
        match reader.by_key(slot)? {
            None => plan.expect.push(Expect::KeyIsFree(slot)),
            Some(Stored { record: earlier, stamp, .. }) => {
                let status = Pair::of(&earlier).map_or(LinkStatus::Revoked, |pair| pair.proposal.status);
                let is_outdated = Pair::of(&earlier).map_or(Ok(true), |pair| pair.is_outdated(reader))?;
                if status != LinkStatus::Revoked && !earlier.has_expired(self.now) && !is_outdated {
                    return Ok(FiledProposal { id: earlier.id, status });
                }
                plan.expect.push(Expect::Record(earlier.id, stamp));
                plan.ops.push(Op::Delete(earlier.id));
            }
        }
        self.touch(&record, Clause::Aligner).hash = None;
        plan.ops.push(self.tenant.put(&record, None)?);
        Ok(FiledProposal { id: record.id, status: LinkStatus::Pending })
    }
}
