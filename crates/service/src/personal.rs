//! What people ask about themselves: which memories are theirs, and why they can read a record.

use bailiwick_audit::{Action, Touch};
use bailiwick_index::{Among, Narrowing};
use bailiwick_model::api::{Bond, ListOwn, Page, RecordView};
use bailiwick_model::{Error, HitId, Limits, Privilege, Result, TenantId};
use bailiwick_policy::answer::{AskReasons, Reason, Reasons};
use bailiwick_policy::{Decision, Lens};
use bailiwick_store::Find;

use crate::call::Call;
use crate::review::Listing;
use crate::tenant::{Reader, Stored};
use crate::weight::Weight;
use crate::{Caller, Service};

impl Service {
    /// The memories that the caller owns, or that are about it, as far as it may read them. Newest first.
    pub fn own_memories(&self, caller: &Caller, request: &ListOwn) -> Result<Page<RecordView>> {
        let selves = self.standing(caller)?.selves().to_vec();
        let listing = Listing {
            name: "own",
            action: Action::List,
            role: None,
            lens: Lens::Read,
            among: Among::Personal(request.bond, &selves),
            narrowing: Narrowing::default(),
        };
        self.list_for_review(caller, listing, &request.paging(), |call, reader, stored| {
            let people = match request.bond {
                Bond::Owned => stored.record.audience.access.owner.as_slice(),
                Bond::About => &stored.record.details.about[..],
            };
            if !people.iter().any(|person| call.scope.selves().contains(person)) {
                return Ok(None);
            }
            let weight = Weight::of(&stored.record);
            let view = call.present_node(reader, stored)?;
            let size = weight + view.iter().flat_map(|view| &view.text).map(String::len).sum::<usize>();
            Ok(view.map(|view| (view, size)))
        })
    }

    /// Why the caller can read each of some records. Those that it cannot read are left out, as missing ones are.
    pub fn reasons(&self, caller: &Caller, AskReasons { records }: &AskReasons) -> Result<Reasons> {
        self.call(caller, Action::Explain, |call| {
            Limits::check("records", records.len(), self.limits.hits, "ids")?;
            let corpora = call.corpora()?;
            let readers =
                corpora.iter().map(|(tenant, _)| call.reader(tenant)).collect::<Result<Vec<_>>>()?;
            let mut reasons = Vec::new();
            for id in records.iter().filter_map(|id| id.parse::<HitId>().ok()) {
                call.event.records.push(Touch::asked(id.record));
                for reader in &readers {
                    let Some(stored) = reader.record(Find::Id(id.record))? else { continue };
                    reasons.extend(call.reason(reader, &stored)?);
                }
            }
            // So that asking about ids at random counts as probing.
            if reasons.is_empty() && !records.is_empty() {
                return Err(Error::no_such_record());
            }
            Ok(Reasons { reasons })
        })
    }
}

impl Call<'_> {
    /// Of the record's access it shows only what admits the caller, which is all among the caller's own principals.
    fn reason(&self, reader: &Reader, Stored { record, .. }: &Stored) -> Result<Option<Reason>> {
        let (home, sources) = (reader.tenant.id, self.sources(reader, record, Lens::Read)?);
        let about = (self.scope.claims(), &*self.tenant.directory());
        let (decision, verdicts) =
            self.scope.explain(about, (home, record), sources, Privilege::Read, self.now);
        let (Decision::Allow(clause), true) = (decision, record.kind.is_knowledge()) else { return Ok(None) };
        let deciding = verdicts.into_iter().find(|verdict| !verdict.wall && verdict.clause == clause);
        let holds = |right: &Privilege| {
            home == self.tenant.id && self.scope.may(*right, &record.audience, self.now).is_ok()
        };
        Ok(Some(Reason {
            id: record.id,
            kind: record.kind,
            global: home == TenantId::GLOBAL,
            clause,
            matched: deciding.map(|verdict| verdict.matched).unwrap_or_default(),
            rights: [Privilege::Write, Privilege::Share, Privilege::Delete]
                .into_iter()
                .filter(holds)
                .collect(),
        }))
    }
}
