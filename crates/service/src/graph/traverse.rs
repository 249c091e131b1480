//! Neighbours and paths. The index walks the edges; each memory then passes the rule again as a stored record.

use bailiwick_audit::{Action, Touch};
use bailiwick_index::{Place, Step, Walk};
use bailiwick_model::api::{Expand, Hit, HitKind, Neighborhood, Neighbors, ShortestPath, Subgraph, Trust};
use bailiwick_model::{Error, Kind, Limits, Result};
use bailiwick_policy::Lens;
use bailiwick_store::Find;

use crate::call::{Call, busy};
use crate::cursor::Cursors;
use crate::tenant::Tenant;
use crate::weight::Weight;
use crate::{Caller, Service};

const DEFAULT_EXPANSION: usize = 100;
/// A walk whose memories change under it is made again.
const ATTEMPTS: usize = 8;

impl Service {
    pub fn neighbors(&self, caller: &Caller, id: &str, request: &Neighbors) -> Result<Neighborhood> {
        self.call(caller, Action::Traverse, |call| {
            let limit = self.limits.page_size(request.limit, usize::MAX)?;
            let walk = Walk {
                depth: hops(request.depth, 1, &self.limits)?,
                relation: request.relation.as_deref(),
                direction: request.direction.unwrap_or_default(),
                trust: None,
            };
            let (id, key) = (call.asked_for(id)?, call.tenant.key.clone());
            let cursors = Cursors { key: &key, list: &format!("neighbors/{id}") };
            let after: Place = cursors.open_numbers(request.cursor.as_deref())?.into();
            call.until_whole(|call| {
                let (tenant, mut steps) = call.see_from(Kind::Memory, id, |seen| match request.cursor {
                    None => seen.around(&[id], &walk, limit + 1),
                    Some(_) => seen.further(id, &walk, after, limit + 1),
                })?;
                let more = steps.len() > limit;
                steps.truncate(limit);
                let next_cursor = steps
                    .last()
                    .filter(|_| more)
                    .map(|last| cursors.seal_numbers(last.place.into()))
                    .transpose()?;
                let mut graph = Subgraph::default();
                let whole = call.add_steps(&mut graph, &tenant, steps, request.memories != Some(false))?;
                Ok(whole.then_some(Neighborhood { graph, next_cursor }))
            })
        })
    }

    /// The memories after the first, and the edges, in order. Both are empty if there is no path.
    pub fn shortest_path(&self, caller: &Caller, id: &str, request: &ShortestPath) -> Result<Subgraph> {
        self.call(caller, Action::Traverse, |call| {
            let walk = Walk {
                depth: hops(request.depth, self.limits.hops, &self.limits)?,
                relation: request.relation.as_deref(),
                direction: request.direction.unwrap_or_default(),
                trust: None,
            };
            let (from, to) = (call.asked_for(id)?, call.asked_for(&request.to)?);
            call.until_whole(|call| {
                call.see_from(Kind::Memory, to, |_| ())?;
                let (tenant, steps) = call.see_from(Kind::Memory, from, |seen| seen.path(from, to, &walk))?;
                let mut graph = Subgraph::default();
                Ok(call.add_steps(&mut graph, &tenant, steps.unwrap_or_default(), true)?.then_some(graph))
            })
        })
    }
}

fn hops(asked: Option<usize>, default: usize, limits: &Limits) -> Result<usize> {
    match asked.unwrap_or(default) {
        0 => Err(Error::invalid("must be at least 1").at("depth")),
        depth => Limits::check("depth", depth, limits.hops, "hops").map(|()| depth),
    }
}

impl Call<'_> {
    /// What lies around the memories among some hits.
    pub fn expand(&mut self, hits: &[Hit], expand: &Expand, trust: Option<&Trust>) -> Result<Subgraph> {
        let limits = &self.service.limits;
        let within = |error: Error| error.at("expand");
        let limit = limits.page_size(expand.limit, DEFAULT_EXPANSION).map_err(within)?;
        let walk = Walk {
            depth: hops(expand.depth, 1, limits).map_err(within)?,
            relation: expand.relation.as_deref(),
            direction: expand.direction.unwrap_or_default(),
            trust,
        };
        let starts: Vec<_> =
            hits.iter().filter(|hit| hit.kind == HitKind::Memory).map(|hit| hit.id.record).collect();
        self.until_whole(|call| {
            let mut graph = Subgraph::default();
            for (tenant, head) in call.corpora()? {
                let room = limit - graph.edges.len();
                let steps =
                    call.see(&tenant, head, Lens::Read, |seen, _| seen.around(&starts, &walk, room))?;
                if room > 0 && !call.add_steps(&mut graph, &tenant, steps, true)? {
                    return Ok(None);
                }
            }
            Ok(Some(graph))
        })
    }

    /// Runs a read again for as long as it finds that the store has moved on from the index.
    pub fn until_whole<T>(&mut self, mut read: impl FnMut(&mut Self) -> Result<Option<T>>) -> Result<T> {
        let asked = self.event.records.len();
        for _ in 0..ATTEMPTS {
            if let Some(answer) = read(self)? {
                return Ok(answer);
            }
            self.event.records.truncate(asked);
            self.refresh()?;
        }
        Err(busy())
    }

    /// Returns whether every edge and memory was still readable. Edges are not loaded again: the index was level
    /// with the store when the request began, and holds all that is shown of them.
    fn add_steps(
        &mut self,
        graph: &mut Subgraph,
        tenant: &Tenant,
        steps: Vec<Step>,
        with_memories: bool,
    ) -> Result<bool> {
        if steps.iter().any(|step| step.clause.is_none()) {
            return Ok(false);
        }
        let reached = steps.iter().filter_map(|step| step.reached).filter(|_| with_memories);
        let wanted: Vec<_> = reached.map(|listed| Find::Position(listed.position)).collect();
        if !wanted.is_empty() {
            let reader = self.reader(tenant)?;
            for found in reader.records_within(&wanted, &mut Weight::new(&self.service.limits))? {
                let view = found.map(|stored| self.present_node(&reader, stored)).transpose()?.flatten();
                let Some(view) = view else { return Ok(false) };
                graph.memories.push(view);
            }
        }
        self.event.records.reserve(steps.len());
        graph.edges.reserve(steps.len());
        for Step { edge, version, clause, .. } in steps {
            self.event.records.push(Touch {
                version: Some(version),
                clause,
                received: true,
                ..Touch::asked(edge.id)
            });
            graph.edges.push(edge);
        }
        Ok(true)
    }

    /// A memory with its text, but without the vector that it may have come with.
    pub fn present_node(
        &mut self,
        reader: &crate::tenant::Reader,
        stored: crate::tenant::Stored,
    ) -> Result<Option<bailiwick_model::api::RecordView>> {
        let sources = self.sources(reader, &stored.record, Lens::Read)?;
        let Some(readable) = self.scope.admit(reader.tenant.id, stored.record, sources, self.now) else {
            return Ok(None);
        };
        let text = reader.passage(stored.position, readable.record(), 0)?.text;
        let mut view = self.present_admitted(reader, stored.position, readable, false)?;
        view.text = Some(text);
        self.note_received();
        Ok(Some(view))
    }
}
