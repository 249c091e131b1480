//! Listing records, oldest first, from the caller's tenant and the global corpus together.

use std::collections::VecDeque;

use bailiwick_audit::Action;
use bailiwick_index::{Among, Listed, Narrowing};
use bailiwick_model::api::{ListRecords, Page, RecordView, State};
use bailiwick_model::{Audience, Error, Filter, Kind, Result, Role, json};
use bailiwick_policy::Lens;
use bailiwick_store::{Find, Head, Position};

use crate::call::Call;
use crate::cursor::{Cursors, DEFAULT_PAGE, PAGE_BYTES};
use crate::tenant::Tenant;
use crate::weight::Weight;
use crate::{Caller, Service};

impl Service {
    pub fn list(&self, caller: &Caller, kind: Kind, request: ListRecords) -> Result<Page<RecordView>> {
        self.call(caller, Action::List, |call| {
            let limit = self.limits.page_size(request.limit, DEFAULT_PAGE)?;
            let filter = request
                .filter
                .as_ref()
                .map(|text| json::from_slice(text.as_bytes()).map_err(|error| error.at("filter")))
                .transpose()?;
            let topic = topic(kind, &request)?;
            let narrowing = Narrowing {
                kinds: Some(vec![kind]),
                datasets: request.dataset.map(|dataset| vec![dataset]),
                key: request.key,
                key_prefix: request.key_prefix,
                topic,
                task: request.task,
                filter: filter.map(|filter| Filter::parse(&filter, &self.limits)).transpose()?,
                ..Narrowing::default()
            };
            let (key, list) = (call.tenant.key.clone(), kind.to_string());
            let cursors = Cursors { key: &key, list: &list };
            // One position for each corpus.
            let mut after: [Position; 2] = cursors.open_numbers(request.cursor.as_deref())?;

            let mut corpora = call.corpora()?;
            corpora.truncate(if request.state.is_some() { 1 } else { usize::MAX });
            let each = corpora.iter().zip(after).map(|((tenant, head), after)| {
                call.listed((tenant, *head), request.state, &narrowing, after, limit + 1)
            });
            let mut waiting = each.collect::<Result<Vec<_>>>()?;
            let readers =
                corpora.iter().map(|(tenant, _)| call.reader(tenant)).collect::<Result<Vec<_>>>()?;
            for (reader, waiting) in readers.iter().zip(&waiting) {
                reader.expect(waiting.iter().map(|listed| Find::Position(listed.position)));
            }
            let (mut items, mut bytes) = (Vec::new(), 0);
            // A record that went meanwhile shortens the page, so that what is left waiting still tells of more.
            for _ in 0..limit {
                let oldest =
                    (0..waiting.len()).filter_map(|at| Some((waiting[at].front()?.created_at, at))).min();
                let Some((at, Some(listed))) = oldest.map(|(_, at)| (at, waiting[at].pop_front())) else {
                    break;
                };
                after[at] = listed.position;
                let Some(stored) = readers[at].record(Find::Position(listed.position))? else { continue };
                let weight = Weight::of(&stored.record);
                let view = match request.state {
                    Some(state) => call.present_kept(&readers[at], stored.record, state)?,
                    None => call.present_or_outline(&readers[at], stored, request.text != Some(false))?,
                };
                let Some(view) = view else { continue };
                bytes += view
                    .text
                    .iter()
                    .chain(view.chunks.iter().flatten().map(|chunk| &chunk.text))
                    .map(String::len)
                    .sum::<usize>();
                // What is not shown must not decide where a page ends.
                bytes += weight * usize::from(view.description.metadata.is_some());
                items.push(view);
                if bytes >= PAGE_BYTES {
                    break;
                }
            }
            let more = waiting.iter().any(|rest| !rest.is_empty());
            Ok(Page { items, next_cursor: more.then(|| cursors.seal_numbers(after)).transpose()? })
        })
    }
}

/// Each kind of record has one field that lists pick it by.
fn topic(kind: Kind, request: &ListRecords) -> Result<Option<String>> {
    let own = match kind {
        Kind::Edge => "relation",
        Kind::Assertion => "predicate",
        _ => "session",
    };
    let fields =
        [("session", &request.session), ("relation", &request.relation), ("predicate", &request.predicate)];
    let mut given = fields.into_iter().filter_map(|(field, topic)| Some((field, topic.as_ref()?)));
    if let Some((other, _)) = given.clone().find(|(field, _)| *field != own) {
        return Err(Error::invalid(format!("does not apply to this list; it takes {own}")).at(other));
    }
    Ok(given.next().map(|(_, topic)| topic.clone()))
}

impl Call<'_> {
    fn listed(
        &mut self,
        (tenant, head): (&Tenant, Head),
        state: Option<State>,
        narrowing: &Narrowing,
        after: Position,
        limit: usize,
    ) -> Result<VecDeque<Listed>> {
        self.see(tenant, head, Lens::Read, |seen, call| {
            // Metadata and topics are content, so a curator cannot narrow by them among records that it cannot read.
            let curates = call.scope.holds(Role::Curator)
                && tenant.id == call.tenant.id
                && narrowing.filter.is_none()
                && narrowing.topic.is_none();
            let managed = curates.then(|| seen.index.see(call.scope.curate_rule(), call.now, None));
            let keeps = |audience: &Audience| call.scope.controls(audience);
            let among = match state {
                Some(state) => Among::Kept(state, &keeps, managed.as_ref()),
                None => managed.as_ref().map_or(Among::Visible, Among::VisibleOr),
            };
            seen.list(among, narrowing, after, limit).into()
        })
    }
}
