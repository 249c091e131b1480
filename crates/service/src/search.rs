//! Search: scope, visible rows, rank only those, load the winners, check the rule again, audit, answer.

mod context;
mod rerank;

use std::sync::Arc;

use bailiwick_audit::Action;
use bailiwick_index::{Narrowing, Ranked, Target, Wording};
use bailiwick_model::api::{Hit, HitKind, Hits, Mode, Search};
use bailiwick_model::{Error, Filter, HitId, Kind, Limits, Result, TenantId};
use bailiwick_policy::Lens;
use bailiwick_rank::Query;
use bailiwick_seal::Hasher;
use bailiwick_store::{Head, Part};
use bailiwick_text::analyse;
use context::Budget;
use rerank::Reranking;
pub(crate) use rerank::reranker;

use crate::call::{Call, busy};
use crate::content::{Generation, Pipeline};
use crate::records::{describe, provenance};
use crate::tenant::{Reader, SealedPart, Stored, Tenant};
use crate::weight::Weight;
use crate::{Caller, Service};

const DEFAULT_HITS: usize = 10;
/// A search whose winners change under it runs again; the last time, it answers without those.
const ATTEMPTS: usize = 4;

/// A caller's feedback reorders at least this many of the best passages.
const WEIGHED: usize = 50;

/// One tenant to search, with the query in its vector space.
struct Corpus {
    tenant: Arc<Tenant>,
    head: Head,
    generation: Option<Generation>,
    vector: Option<Arc<Query>>,
}

impl Service {
    pub fn search(&self, caller: &Caller, request: &Search) -> Result<Hits> {
        let mut queries = Queries { request, made: Vec::new() };
        self.call_presuming(caller, Action::Search, |call| {
            let limit = self.limits.page_size(request.limit, DEFAULT_HITS)?;
            let around = request.context.unwrap_or(0).saturating_mul(limit);
            Limits::check("context", around, self.limits.hits, "turns on each side (context times limit)")?;
            let narrowing = narrowing(request, &self.limits)?;
            for attempt in 1..=ATTEMPTS {
                let (mode, corpora) = call.corpora_for(&mut queries)?;
                let query = request.query.as_deref().filter(|_| mode != Mode::Vector);
                let wording = query.map(|query| Wording::new(query, analyse::query));
                let reranking = Reranking::asked(self, request, limit)?;
                let depth = reranking.as_ref().map_or(limit, Reranking::depth);
                if let Some(mut ranked) = call.rank(&corpora, wording.as_ref(), &narrowing, depth)? {
                    let intact = reranking.map_or(Ok(true), |by| call.rerank(&corpora, &mut ranked, &by))?;
                    ranked.retain(|one| request.min_score.is_none_or(|floor| one.score >= floor));
                    let (hits, whole) = call.load(&corpora, &ranked, request)?;
                    if (intact && whole) || attempt == ATTEMPTS {
                        let expand = |expand| call.expand(&hits, expand, request.trust.as_ref());
                        let related = request.expand.as_ref().map(expand).transpose()?;
                        return Ok(Hits { hits, mode, related });
                    }
                }
                call.event.records.clear();
                call.refresh()?;
            }
            Err(busy())
        })
    }
}

fn narrowing(request: &Search, limits: &Limits) -> Result<Narrowing> {
    Limits::check("query", request.query.as_ref().map_or(0, String::len), limits.query_bytes, "bytes")?;
    if request.query.as_ref().is_some_and(|query| query.trim().is_empty()) {
        return Err(Error::invalid("must not be empty").at("query"));
    }
    if request.max_tokens == Some(0) {
        return Err(Error::invalid("must be at least 1").at("max_tokens"));
    }
    let mut datasets = request.datasets.clone();
    datasets.iter_mut().for_each(|datasets| datasets.sort_unstable());
    let wanted = |kinds: &Vec<HitKind>| {
        [Kind::Document, Kind::Memory]
            .into_iter()
            .filter(|kind| kinds.contains(&HitKind::of(*kind)))
            .collect()
    };
    Ok(Narrowing {
        kinds: request.kinds.as_ref().map(wanted),
        datasets,
        topic: request.session.clone(),
        trust: request.trust.clone(),
        filter: request.filter.as_ref().map(|filter| Filter::parse(filter, limits)).transpose()?,
        since: request.since,
        until: request.until,
        ..Narrowing::default()
    })
}

/// The mode that a request asks for, or else all that it and the embedder allow.
fn mode(request: &Search, pipeline: &Pipeline) -> Result<Mode> {
    let has_words = request.query.is_some();
    let has_vector = request.vector.is_some() || (has_words && pipeline.embedder.embeds());
    match (request.mode, has_words, has_vector) {
        (None | Some(Mode::Hybrid), true, true) => Ok(Mode::Hybrid),
        (None | Some(Mode::Keyword), true, _) => Ok(Mode::Keyword),
        (None | Some(Mode::Vector), _, true) => Ok(Mode::Vector),
        (None | Some(Mode::Vector), false, _) => {
            Err(Error::invalid("give a query, a vector or both").at("query"))
        }
        (Some(_), false, _) => Err(Error::invalid("is needed in this mode").at("query")),
        (Some(_), true, _) => {
            Err(Error::invalid("is needed in this mode, since this server embeds no text").at("vector"))
        }
    }
}

/// The request's vector, made once for each embedder. There are two only while a reindex is under way.
struct Queries<'a> {
    request: &'a Search,
    made: Vec<(Arc<Pipeline>, Arc<Query>)>,
}

impl Queries<'_> {
    fn of(&mut self, pipeline: &Arc<Pipeline>, home: &Pipeline) -> Result<Option<Arc<Query>>> {
        if let Some((_, query)) = self.made.iter().find(|(made_by, _)| Arc::ptr_eq(made_by, pipeline)) {
            return Ok(Some(query.clone()));
        }
        let query = Arc::new(match (&self.request.vector, &self.request.query) {
            (Some(vector), _) if pipeline.recipe.embedder == home.recipe.embedder => {
                pipeline.query_for_vector(vector).map_err(|error| error.at("vector"))?
            }
            (_, Some(text)) if pipeline.embedder.embeds() => pipeline.query_for_text(text)?,
            _ => return Ok(None),
        });
        self.made.push((pipeline.clone(), query.clone()));
        Ok(Some(query))
    }
}

impl Call<'_> {
    /// Embeds the query before any index is locked.
    fn corpora_for(&self, queries: &mut Queries) -> Result<(Mode, Vec<Corpus>)> {
        let mut found = Vec::with_capacity(2);
        for (tenant, head) in self.corpora()? {
            let layout = tenant.layout().map(|(layout, _)| layout);
            let corpus = Corpus {
                tenant,
                head,
                generation: layout.as_ref().map(|layout| layout.generation),
                vector: None,
            };
            found.push((corpus, self.service.pipelines.of(layout.as_deref())?));
        }
        let home = found[0].1.clone();
        let mode = mode(queries.request, &home)?;
        let with_vector = |(corpus, pipeline): (Corpus, Arc<Pipeline>)| {
            // A vector that will not be used is still checked.
            let needed = mode != Mode::Keyword || queries.request.vector.is_some();
            let vector = if needed { queries.of(&pipeline, &home)? } else { None };
            Ok(Corpus { vector: vector.filter(|_| mode != Mode::Keyword), ..corpus })
        };
        Ok((mode, found.into_iter().map(with_vector).collect::<Result<_>>()?))
    }

    /// `None` if a reindex has switched a corpus to another embedder since the query was embedded.
    fn rank(
        &mut self,
        corpora: &[Corpus],
        wording: Option<&Wording>,
        narrowing: &Narrowing,
        limit: usize,
    ) -> Result<Option<Vec<Ranked>>> {
        let locked = corpora.iter().map(|corpus| corpus.tenant.index(corpus.head, &self.service.tenants));
        let locked = locked.collect::<Result<Vec<_>>>()?;
        if locked.iter().zip(corpora).any(|(indexed, corpus)| indexed.generation != corpus.generation) {
            return Ok(None);
        }
        let scope = self.scope.clone();
        let global =
            locked.get(1).map(|global| global.index.see(scope.read_rule(TenantId::GLOBAL), self.now, None));
        let home = locked[0].index.see(scope.read_rule(self.tenant.id), self.now, global.as_ref());
        self.note_cache(home.cached && global.as_ref().is_none_or(|global| global.cached));
        let seen = std::iter::once(&home).chain(&global);
        let targets: Vec<_> = seen
            .zip(corpora)
            .map(|(seen, corpus)| Target { seen, vector: corpus.vector.as_deref() })
            .collect();
        if !home.has_votes(scope.selves()) {
            return Ok(Some(bailiwick_index::search(&targets, wording, narrowing, limit)));
        }
        let mut ranked = bailiwick_index::search(&targets, wording, narrowing, limit.max(WEIGHED));
        for one in &mut ranked {
            one.score += one.score.abs() * (home.weight(scope.selves(), one.id) - 1.0);
        }
        ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
        ranked.truncate(limit);
        Ok(Some(ranked))
    }

    /// The winners from the store, and whether all were still as they had been ranked.
    fn load(&mut self, corpora: &[Corpus], ranked: &[Ranked], request: &Search) -> Result<(Vec<Hit>, bool)> {
        let mut sources = Vec::with_capacity(corpora.len());
        for (target, corpus) in corpora.iter().enumerate() {
            let side = corpus.generation.unwrap_or(Generation::FIRST).side();
            let winners = ranked.iter().filter(|one| one.target == target);
            let wanted = Vec::from_iter(winners.map(|one| (one.position, Part::Passage(side, one.ordinal))));
            let reader = match self.is_presuming() {
                true => Some(self.confirming_reader(&corpus.tenant, &wanted)?),
                false => (!wanted.is_empty()).then(|| self.reader(&corpus.tenant)).transpose()?,
            };
            let records = reader.as_ref().map_or(Ok(Vec::new()), |reader| {
                reader.records_with_parts(&wanted, &mut Weight::new(&self.service.limits))
            })?;
            sources.push((reader, records.into_iter()));
        }
        let (mut hits, mut whole, mut budget) =
            (Vec::with_capacity(ranked.len()), true, Budget::new(request.max_tokens));
        for one in ranked {
            let (reader, records) = &mut sources[one.target];
            let hit = match (reader.as_ref(), records.next().flatten()) {
                (Some(reader), Some(found))
                    if Some(reader.layout()?.generation) == corpora[one.target].generation =>
                {
                    self.hit(reader, found, one)?
                }
                _ => None,
            };
            let Some((reader, mut hit)) = reader.as_ref().zip(hit) else {
                whole = false;
                continue;
            };
            if !budget.affords(&hit.text) {
                self.event.records.pop();
                break;
            }
            whole &= self.add_context(reader, &mut hit, request, &mut budget)?;
            hits.push(hit);
        }
        Ok((hits, whole))
    }

    /// The index is only a guide: what leaves has passed the rule as a sealed record from the store.
    fn hit(
        &mut self,
        reader: &Reader,
        (stored, part): (Stored, SealedPart),
        ranked: &Ranked,
    ) -> Result<Option<Hit>> {
        let sources = self.sources(reader, &stored.record, Lens::Read)?;
        let current = Some(stored.record).filter(|record| record.content.digest == ranked.content);
        let Some(readable) =
            current.and_then(|record| self.scope.admit(reader.tenant.id, record, sources, self.now))
        else {
            return Ok(None);
        };
        let clause = readable.clause();
        let (mut record, withheld, _) = readable.into_parts();
        let passage = reader.open_passage(&record, part)?;
        let is_chunk = record.kind == Kind::Document;
        let id = HitId { record: record.id, chunk: is_chunk.then_some(passage.id) };
        let (service, touch) = (self.service, self.touch(&record, clause));
        touch.received = true;
        if is_chunk {
            let _timed = service.trails.stopwatch();
            (touch.id, touch.hash) = (id, Some(Hasher::salted(record.salt).add(&passage.text).finish()));
        }
        Ok(Some(Hit {
            id,
            kind: HitKind::of(record.kind),
            document_id: is_chunk.then_some(record.id),
            chunk: is_chunk.then_some(ranked.ordinal),
            heading: passage.heading,
            place: passage.place,
            text: passage.text,
            score: ranked.score,
            provenance: provenance(&record, reader.home()),
            description: describe(&mut record, withheld),
            key: record.key,
            dataset: record.audience.dataset,
            context: None,
        }))
    }
}
