//! Reading all that a batch rests on from one snapshot: the records that it replaces, and its sources.

use bailiwick_audit::Touch;
use bailiwick_index::Features;
use bailiwick_model::{Details, Error, Hand, HitId, Kind, Privilege, Record, RecordId, Result, Source};
use bailiwick_policy::{Lens, Sources};
use bailiwick_store::{Expect, Find, Op};
use foldhash::{HashMap, HashSet};

use super::draft::Draft;
use crate::call::{Call, Plan};
use crate::tenant::{Reader, StampedLayout, Stored};

/// A draft, with what it replaces and what it will rest on.
pub struct Item<'a> {
    pub draft: &'a Draft,
    pub old: Option<Old>,
    pub sources: Vec<Source>,
    /// Its place in the request, such as `memories[2]`.
    pub field: Option<String>,
}

impl Item<'_> {
    pub fn locate(&self, error: Error) -> Error {
        self.field.iter().fold(error, Error::at)
    }

    pub fn old_record(&self) -> Option<&Record> {
        self.old.as_ref().map(|old| &old.stored.record)
    }
}

pub struct Old {
    pub stored: Stored,
    pub features: Features,
    pub sources: Sources,
    /// Its held replacement.
    pub successor: Option<Record>,
}

/// A record that the caller can read. Its details are left out, since a batch can cite thousands.
pub struct Cited {
    pub record: Record,
    pub global: bool,
    chunks: HashSet<u64>,
}

/// A batch, with all that was read for it.
pub struct Gathered<'a> {
    pub items: Vec<Item<'a>>,
    pub hand: Hand,
    pub layout: Option<StampedLayout>,
    pub plan: Plan<()>,
}

pub struct Gathering<'a> {
    reader: &'a Reader<'a>,
    /// What must still be so when the batch commits.
    pub plan: Plan<()>,
    cited: HashMap<RecordId, Option<Cited>>,
}

impl<'a> Gathering<'a> {
    pub fn new(reader: &'a Reader<'a>) -> Self {
        Self { reader, plan: Plan::nothing(()), cited: HashMap::default() }
    }

    /// Tells the store which keys will be looked up.
    pub fn expect(&self, call: &Call, drafts: &[Draft]) {
        let slots = drafts
            .iter()
            .filter_map(|draft| Some(call.key_slots(draft.kind, &draft.dataset, draft.key.as_ref()?)));
        self.reader.expect(slots.flatten().map(Find::Key));
    }

    /// The record that has a draft's key. One that has expired, or whose source was deleted, is deleted now
    /// and leaves nothing to inherit.
    pub fn by_key(
        &mut self,
        call: &Call,
        kind: Kind,
        dataset: &bailiwick_model::Name,
        key: &str,
    ) -> Result<Option<Old>> {
        for slot in call.key_slots(kind, dataset, key) {
            let Some(stored) = self.reader.by_key(slot)? else {
                self.plan.expect.push(Expect::KeyIsFree(slot));
                continue;
            };
            let old = self.old(call, stored)?;
            if !old.stored.record.has_expired(call.now) && old.sources != Sources::Gone {
                return Ok(Some(old));
            }
            self.plan.ops.push(Op::Delete(old.stored.record.id));
        }
        Ok(None)
    }

    pub fn old(&mut self, call: &Call, stored: Stored) -> Result<Old> {
        self.plan.expect.push(Expect::Record(stored.record.id, stored.stamp));
        Ok(Old {
            features: self.reader.features(&stored)?,
            sources: call.sources(self.reader, &stored.record, Lens::Read)?,
            successor: self.reader.successor(&stored.record)?.map(|successor| successor.record),
            stored,
        })
    }

    pub fn item<'d>(
        &mut self,
        call: &mut Call,
        draft: &'d Draft,
        old: Option<Old>,
        field: Option<String>,
    ) -> Result<Item<'d>> {
        let item = Item { draft, old, sources: Vec::new(), field };
        let sources = self.sources(call, draft, item.old_record()).map_err(|error| item.locate(error))?;
        Ok(Item { sources, ..item })
    }

    /// Whether each of these sources was looked up, and the caller can read it.
    pub fn has_read(&self, sources: &[Source]) -> bool {
        sources.iter().all(|source| self.cited.get(&source.id.record).is_some_and(Option::is_some))
    }

    pub fn finish<'d>(mut self, call: &Call, items: Vec<Item<'d>>) -> Result<Gathered<'d>> {
        self.refuse_cycles(call, &items)?;
        Ok(Gathered {
            items,
            hand: call.hand(self.reader)?,
            layout: self.reader.layout.clone(),
            plan: self.plan,
        })
    }

    /// Refuses a batch after which a record would rest on itself. Only a rewrite can close a ring.
    fn refuse_cycles(&mut self, call: &Call, items: &[Item]) -> Result<()> {
        let rewired = items.iter().filter_map(|item| {
            let old = item.old_record()?;
            let before: HashSet<_> = old.sources.iter().map(|source| source.id.record).collect();
            let adds = item.sources.iter().any(|source| !before.contains(&source.id.record));
            adds.then_some((old.id, item.sources.as_slice()))
        });
        let rewired: HashMap<_, _> = rewired.collect();
        if rewired.is_empty() {
            return Ok(());
        }
        if let Some(id) = self.reader.index(&call.service.tenants)?.index.cycle(&rewired) {
            let error = Error::invalid("would make the record derive from itself").at("derived_from");
            let item = items.iter().find(|item| item.old_record().is_some_and(|old| old.id == id));
            return Err(item.into_iter().fold(error, |error, item| item.locate(error)));
        }
        // Any other write might close the ring.
        self.plan.expect.push(Expect::Sequence(self.reader.head.sequence));
        Ok(())
    }

    fn sources(&mut self, call: &mut Call, draft: &Draft, old: Option<&Record>) -> Result<Vec<Source>> {
        let mut sources = Vec::new();
        for (field, id) in &draft.anchors {
            sources.push(self.anchor(call, field, id).map_err(|error| error.at(field))?);
        }
        if old.is_some_and(|old| !old.anchors().eq(sources.iter().map(|source| source.id.record))) {
            return Err(
                Error::invalid("belongs to an edge between other memories; delete that first").at("key")
            );
        }
        let before = old.into_iter().flat_map(Record::derived_from);
        let Some(ids) = &draft.derived_from else {
            for source in before {
                sources.push(if draft.reaffirms { self.reaffirmed(call, *source)? } else { *source });
            }
            return Ok(distinct(sources));
        };
        for (at, id) in ids.iter().enumerate() {
            let source = self.cite(call, id).and_then(|(id, cited)| match cited.record.kind.has_text() {
                true => Ok(cited.source(id)),
                false => Err(Error::invalid("must be a document, a chunk or a memory")),
            });
            sources.push(source.map_err(|error| error.at(format!("derived_from[{at}]")))?);
        }
        // Dropping a source lifts its protection, as dropping a deny would.
        let kept: HashSet<_> = sources.iter().map(|source| source.id.record).collect();
        if old.is_some_and(|old| !call.scope.controls(&old.audience))
            && !before.into_iter().all(|source| kept.contains(&source.id.record))
        {
            return Err(
                Error::forbidden("only the record's owner or curator may drop a source").at("derived_from")
            );
        }
        Ok(distinct(sources))
    }

    fn anchor(&mut self, call: &mut Call, field: &str, id: &str) -> Result<Source> {
        let (id, Cited { record, global, .. }) = self.cite(call, id)?;
        let privilege = match (field, record.kind) {
            _ if *global => return Err(Error::forbidden("only the operator adds to the global corpus")),
            ("from", Kind::Memory) => Privilege::Append,
            ("to", Kind::Memory) => Privilege::AppendTo,
            ("on", Kind::Memory | Kind::Edge) => return Ok(Source::anchor(id.record)),
            ("on", _) => return Err(Error::invalid("must be a memory or an edge")),
            _ => return Err(Error::invalid("must be a memory")),
        };
        call.scope.may_attach(privilege, &record.audience, call.now).map(|()| Source::anchor(id.record))
    }

    /// A source as it reads now. A chunk that was reworded gives way to its whole document.
    fn reaffirmed(&mut self, call: &Call, source: Source) -> Result<Source> {
        Ok(self.load(call, source.id.record)?.map_or(source, |cited| {
            cited.source(if cited.has(source.id) { source.id } else { source.id.record.into() })
        }))
    }

    /// The readable record or chunk that an id in a body names. A hidden one is answered as a missing one.
    pub fn cite(&mut self, call: &mut Call, id: &str) -> Result<(HitId, &Cited)> {
        let id: HitId = id.parse().map_err(|_| Error::no_such_record())?;
        let cited = self.load(call, id.record)?.filter(|cited| cited.has(id));
        cited.map(|cited| (id, cited)).ok_or_else(|| {
            call.event.records.push(Touch::asked(id));
            Error::no_such_record()
        })
    }

    fn load(&mut self, call: &Call, id: RecordId) -> Result<Option<&Cited>> {
        if !self.cited.contains_key(&id) {
            let mut cited = None;
            if let Some(stored) = self.reader.record(Find::Id(id))? {
                self.plan.expect.push(Expect::Record(id, stored.stamp));
                cited = readable(call, self.reader, stored)?;
            } else if let Some((global, _)) = call.corpora()?.get(1) {
                let reader = global.reader()?;
                if let Some(stored) = reader.record(Find::Id(id))? {
                    cited = readable(call, &reader, stored)?;
                }
            }
            self.cited.insert(id, cited);
        }
        Ok(self.cited.get(&id).and_then(Option::as_ref))
    }
}

fn readable(call: &Call, reader: &Reader, stored: Stored) -> Result<Option<Cited>> {
    let (tenant, sources) = (reader.tenant.id, call.sources(reader, &stored.record, Lens::Read)?);
    if !stored.record.kind.is_knowledge()
        || !call.scope.may_read(tenant, &stored.record, sources, call.now).allows()
    {
        return Ok(None);
    }
    let passages =
        if stored.record.kind == Kind::Document { reader.features(&stored)?.passages } else { Vec::new() };
    let chunks = passages.iter().map(|passage| passage.id).collect();
    let record = Record { details: Details::default(), ..stored.record };
    Ok(Some(Cited { record, global: tenant != call.tenant.id, chunks }))
}

impl Cited {
    fn has(&self, id: HitId) -> bool {
        id.chunk.is_none_or(|chunk| self.chunks.contains(&chunk))
    }

    fn source(&self, id: HitId) -> Source {
        Source { id, text: id.chunk.is_none().then_some(self.record.content.version), global: self.global }
    }
}

fn distinct(mut sources: Vec<Source>) -> Vec<Source> {
    let mut seen = HashSet::default();
    sources.retain(|source| source.is_anchor() || seen.insert(source.id));
    sources
}
