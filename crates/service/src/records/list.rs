//! Listing records, oldest first, from the caller's tenant and the global corpus together.

use std::collections::VecDeque;

use bailiwick_audit::Action;
use bailiwick_index::{Listed, Narrowing};
use bailiwick_model::api::{ListRecords, Page, RecordView};
use bailiwick_model::{Filter, Kind, Result, Role, json};
use bailiwick_store::{Find, Head, Position};

use crate::call::Call;
use crate::cursor::{Cursors, DEFAULT_PAGE};
use crate::tenant::Tenant;
use crate::{Caller, Service};

/// A page ends early once it holds this much text.
const PAGE_BYTES: usize = 32 << 20;

impl Service {
    pub fn list(&self, caller: &Caller, kind: Kind, request: ListRecords) -> Result<Page<RecordView>> {
        self.call(caller, Action::List, |call| {
            let limit = self.limits.page_size(request.limit, DEFAULT_PAGE)?;
            let filter = request
                .filter
                .map(|text| json::from_slice(text.as_bytes()).map_err(|error| error.at("filter")))
                .transpose()?;
            let narrowing = Narrowing {
                kinds: Some(vec![kind]),
                datasets: request.dataset.map(|dataset| vec![dataset]),
                key: request.key,
                key_prefix: request.key_prefix,
                session: request.session,
                filter: filter.map(|filter| Filter::parse(&filter, &self.limits)).transpose()?,
                ..Narrowing::default()
            };
            let (key, list) = (call.tenant.key.clone(), kind.to_string());
            let cursors = Cursors { key: &key, list: &list };
            // One position for each corpus.
            let mut after = [0; 2];
            if let Some(cursor) = &request.cursor {
                after
                    .iter_mut()
                    .zip(cursors.open(cursor)?.as_chunks().0)
                    .for_each(|(after, bytes)| *after = Position::from_le_bytes(*bytes));
            }

            let corpora = call.corpora()?;
            let each = corpora
                .iter()
                .zip(after)
                .map(|((tenant, head), after)| call.listed(tenant, *head, &narrowing, after, limit + 1));
            let mut waiting = each.collect::<Result<Vec<_>>>()?;
            let readers =
                corpora.iter().map(|(tenant, _)| call.reader(tenant)).collect::<Result<Vec<_>>>()?;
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
                let Some(view) = call.present(&readers[at], stored, request.text != Some(false))? else {
                    continue;
                };
                bytes += view
                    .text
                    .iter()
                    .chain(view.chunks.iter().flatten().map(|chunk| &chunk.text))
                    .map(String::len)
                    .sum::<usize>();
                items.push(view);
                if bytes >= PAGE_BYTES {
                    break;
                }
            }
            let more = waiting.iter().any(|rest| !rest.is_empty());
            Ok(Page {
                items,
                next_cursor: more
                    .then(|| cursors.seal(after.map(Position::to_le_bytes).concat()))
                    .transpose()?,
            })
        })
    }
}

impl Call<'_> {
    fn listed(
        &mut self,
        tenant: &Tenant,
        head: Head,
        narrowing: &Narrowing,
        after: Position,
        limit: usize,
    ) -> Result<VecDeque<Listed>> {
        let index = &tenant.index(head, &self.service.tenants)?.index;
        let (readable, cached) = index.view(self.scope.read_rule(tenant.id), self.now);
        self.event.cached = Some(cached && self.event.cached != Some(false));
        // Metadata and sessions are content, so a curator cannot narrow by them among records that it cannot read.
        let curates = self.scope.holds(Role::Curator)
            && tenant.id == self.tenant.id
            && narrowing.filter.is_none()
            && narrowing.session.is_none();
        let managed = curates.then(|| index.view(self.scope.curate_rule(), self.now).0);
        let views: Vec<_> = std::iter::once(&*readable).chain(managed.as_deref()).collect();
        Ok(index.list(&views, narrowing, after, limit).into())
    }
}
