//! What an aligner may read.

use bailiwick_audit::Action;
use bailiwick_index::{Among, Features, Narrowing};
use bailiwick_model::api::{BareMemory, Edge, FleetGraph, FleetSnapshot, Proposed, TakeSnapshot};
use bailiwick_model::directory::Fleet;
use bailiwick_model::{Error, Kind, Name, RecordId, Result, Role};
use bailiwick_policy::Lens;
use bailiwick_rank::Codec;
use bailiwick_store::Find;
use foldhash::HashSet;

use super::Pair;
use crate::call::Call;
use crate::tenant::{Reader, Stored};
use crate::{Caller, Service};

impl Service {
    pub fn snapshot(&self, caller: &Caller, TakeSnapshot { fleets }: &TakeSnapshot) -> Result<FleetSnapshot> {
        self.call(caller, Action::Snapshot, |call| {
            call.scope.require(Role::Aligner)?;
            if call.scope.fleet().is_some() {
                return Err(Error::forbidden("an aligner works across fleets, so its token must name none"));
            }
            let tenant = call.tenant.clone();
            if let Some(unknown) =
                fleets.iter().find(|fleet| tenant.directory().get::<Fleet>(fleet).is_none())
            {
                return Err(Error::invalid(format!("there is no fleet {unknown:?}")).at("fleets"));
            }
            if fleets[0] == fleets[1] {
                return Err(Error::invalid("must be two different fleets").at("fleets"));
            }
            let reader = call.reader(&tenant)?;
            let graphs = [call.graph_of(&reader, &fleets[0])?, call.graph_of(&reader, &fleets[1])?];
            let [first, second] = graphs
                .each_ref()
                .map(|graph| graph.memories.iter().map(|memory| memory.id).collect::<HashSet<_>>());
            let mut proposed = Vec::new();
            for position in call.positions(&reader, Lens::Everything, Kind::Proposal, None)? {
                let Some(Stored { record, .. }) = reader.record(Find::Position(position))? else { continue };
                let Some(pair @ Pair { proposal, ends: [one, other] }) = Pair::of(&record) else { continue };
                if pair.is_outdated(&reader)? {
                    continue;
                }
                let between = |[from, to]: &[RecordId; 2]| first.contains(from) && second.contains(to);
                let ends = [[one, other], [other, one]].into_iter().find(between);
                proposed.extend(ends.map(|[from, to]| Proposed { from, to, status: proposal.status }));
            }
            Ok(FleetSnapshot { graphs, proposed })
        })
    }
}

impl Call<'_> {
    fn positions(&self, reader: &Reader, lens: Lens, kind: Kind, fleet: Option<&Name>) -> Result<Vec<u64>> {
        let narrowing = Narrowing { kinds: Some(vec![kind]), fleet: fleet.cloned(), ..Narrowing::default() };
        let listed =
            self.see_beside(reader, lens, |seen| seen.list(Among::Visible, &narrowing, 0, usize::MAX))?;
        Ok(listed.into_iter().map(|listed| listed.position).collect())
    }

    fn graph_of(&mut self, reader: &Reader, fleet: &Name) -> Result<FleetGraph> {
        let (mut graph, mut nodes) = (
            FleetGraph { fleet: fleet.clone(), memories: Vec::new(), edges: Vec::new() },
            HashSet::default(),
        );
        let codec = reader.layout.as_ref().and_then(|(layout, _)| layout.dimensions).map(Codec::new);
        for kind in [Kind::Memory, Kind::Edge] {
            for position in self.positions(reader, Lens::Shared, kind, Some(fleet))? {
                let Some(stored) = reader.record(Find::Position(position))? else { continue };
                let (sources, features) =
                    (self.sources(reader, &stored.record, Lens::Shared)?, reader.features(&stored)?);
                let Some(readable) = self.scope.admit_for_alignment(stored.record, sources, self.now) else {
                    continue;
                };
                let (record, ends) = (readable.record(), readable.record().anchors().collect::<Vec<_>>());
                match (record.details.topic(), ends.as_slice()) {
                    (None, _) => {
                        let (text, vector) = (
                            reader.passage(position, record, 0)?.text,
                            direction(codec.as_ref(), &features)?,
                        );
                        nodes.insert(record.id);
                        graph.memories.push(BareMemory { id: record.id, text, vector });
                    }
                    (Some(relation), &[from, to]) if nodes.contains(&from) && nodes.contains(&to) => {
                        graph.edges.push(Edge { id: record.id, from, to, relation: relation.into() });
                    }
                    _ => continue,
                }
                self.touch(record, readable.clause()).received = true;
            }
        }
        Ok(graph)
    }
}

/// The sum of a memory's windows, scaled to bytes. It spares the aligner a model of its own.
fn direction(codec: Option<&Codec>, features: &Features) -> Result<Vec<i8>> {
    let (Some(codec), mut sum) = (codec, Vec::new()) else { return Ok(Vec::new()) };
    for code in features.passages.iter().flat_map(|passage| &passage.codes) {
        let unit = codec.direction(code).map_err(Error::damaged)?;
        sum.resize(unit.len(), 0.0);
        sum.iter_mut().zip(unit).for_each(|(total, value)| *total += value);
    }
    let largest = sum.iter().fold(f32::MIN_POSITIVE, |most, value: &f32| most.max(value.abs()));
    Ok(sum.into_iter().map(|value| (value / largest * f32::from(i8::MAX)).round() as i8).collect())
}
