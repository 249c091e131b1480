//! Review: what waits for a decision, the decisions, and incidents.

mod incidents;
mod outliers;
mod quarantine;
mod recheck;
mod verdicts;

use bailiwick_audit::Action;
use bailiwick_index::{Among, Narrowing};
use bailiwick_model::api::{History, Page, Paging};
use bailiwick_model::{Error, Kind, Result, Role};
use bailiwick_policy::Lens;
use bailiwick_store::Find;

use crate::call::Call;
use crate::cursor::{Cursors, DEFAULT_PAGE, PAGE_BYTES};
use crate::tenant::{Reader, Stored};
use crate::{Caller, Service};
pub(crate) use incidents::hold_for;

/// A list whose records are found through one lens, and then judged one by one.
pub(crate) struct Listing<'a> {
    pub name: &'a str,
    pub action: Action,
    /// The one that it needs, if any.
    pub role: Option<Role>,
    pub lens: Lens,
    pub among: Among<'a>,
    pub narrowing: Narrowing,
}

fn own_item() -> Error {
    Error::forbidden("nobody decides on what it owns or wrote; ask another reviewer")
}

impl<'a> Listing<'a> {
    /// A list of visible records, from the end that is asked for.
    pub fn ordered(self, history: &History) -> Self {
        if history.newest_first { Self { among: Among::Newest, ..self } } else { self }
    }

    /// Every record of one kind.
    pub fn for_admins(name: &'a str, kind: Kind) -> Self {
        let narrowing = Narrowing { kinds: Some(vec![kind]), ..Narrowing::default() };
        Self {
            name,
            action: Action::ListPending,
            role: Some(Role::Admin),
            lens: Lens::Everything,
            among: Among::Visible,
            narrowing,
        }
    }
}

impl Service {
    /// `show` gives an item and its size, or `None` for a record that the caller may not see after all.
    pub(crate) fn list_for_review<T>(
        &self,
        caller: &Caller,
        Listing { name, action, role, lens, among, narrowing }: Listing,
        paging: &Paging,
        mut show: impl FnMut(&mut Call, &Reader, Stored) -> Result<Option<(T, usize)>>,
    ) -> Result<Page<T>> {
        self.call(caller, action, |call| {
            role.map_or(Ok(()), |role| call.scope.require(role))?;
            let (limit, tenant) = (self.limits.page_size(paging.limit, DEFAULT_PAGE)?, call.tenant.clone());
            let cursors = Cursors { key: &tenant.key, list: name };
            let [mut after] = cursors.open_numbers(paging.cursor.as_deref())?;
            let (mut items, mut bytes) = (Vec::new(), 0);
            // Until the page is full, so that an item that is left out shortens nothing.
            loop {
                let listed = call.see(&tenant, call.head, lens, |seen, _| {
                    seen.list(among, &narrowing, after, limit + 1)
                })?;
                if listed.is_empty() {
                    return Ok(Page { items, next_cursor: None });
                }
                let reader = call.reader(&tenant)?;
                for position in listed.into_iter().map(|listed| listed.position) {
                    let (touched, stored) =
                        (call.event.records.len(), reader.record(Find::Position(position))?);
                    if let Some((item, size)) =
                        stored.map(|stored| show(call, &reader, stored)).transpose()?.flatten()
                    {
                        if items.len() == limit || bytes >= PAGE_BYTES {
                            call.event.records.truncate(touched);
                            return Ok(Page { items, next_cursor: Some(cursors.seal_numbers([after])?) });
                        }
                        items.push(item);
                        bytes += size;
                    }
                    after = position;
                }
            }
        })
    }
}
