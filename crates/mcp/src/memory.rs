//! Bailiwick's own tools. What they write is private to the caller: sharing is for people, since a model that was
//! misled could otherwise publish what it had read.

mod answers;

use std::sync::LazyLock;

use answers::{Data, Found, Item, Kept, Resolved, Surroundings};
use bailiwick_model::api::{
    Direction, IfMatch, Neighbors, NewAssertion, NewAssertions, NewEdge, NewEdges, NewMemories, NewMemory,
    Resolve, Strategy,
};
use bailiwick_model::json::Object;
use bailiwick_model::{Error, Fraction, HitId, Kind, Name, Result, Time, api};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::tool::{Call, Effect, Session, Tool};

pub static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
    vec![
        Tool::of::<Search>(),
        Tool::of::<Fetch>(),
        Tool::of::<Remember>(),
        Tool::of::<Forget>(),
        Tool::of::<Relate>(),
        Tool::of::<Neighbours>(),
        Tool::of::<Assert>(),
        Tool::of::<Claims>(),
    ]
});

/// A model's context is small, so long answers come in parts.
const FETCHED_CHARS: usize = 20_000;
const LISTED: usize = 50;

/// Searches the memories and documents that the user may read, by meaning and by keyword. Each result has an id and
/// names its source.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// A question, or a few words. Exact identifiers are found too.
    query: String,
    /// How many results; 10 by default.
    limit: Option<usize>,
    /// Only in these datasets.
    #[schemars(with = "Option<Vec<String>>")]
    datasets: Option<Vec<Name>>,
    /// Over metadata, such as {"year": {"$gte": 2024}, "team": "ops"}.
    filter: Option<Object>,
    /// Only what happened from this RFC 3339 time on.
    #[schemars(with = "Option<String>")]
    since: Option<Time>,
    /// Only what happened before this RFC 3339 time.
    #[schemars(with = "Option<String>")]
    until: Option<Time>,
    /// Stop before the results pass about this many tokens.
    max_tokens: Option<usize>,
}

impl Call for Search {
    const NAME: &'static str = "search";
    const EFFECT: Effect = Effect::Reads;
    type Answer = Data<Found>;

    fn run(self, Session { service, caller }: &Session) -> Result<Self::Answer> {
        let Self { query, limit, datasets, filter, since, until, max_tokens } = self;
        let request = api::Search {
            query: Some(query),
            limit,
            datasets,
            filter,
            since,
            until,
            max_tokens,
            ..Default::default()
        };
        Ok(Data::new(Found {
            results: service.search(caller, &request)?.hits.into_iter().map(Item::from).collect(),
        }))
    }
}

/// Reads a whole memory or document, given its id or that of a search result from it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Fetch {
    id: String,
    /// To read on in a long text: the next_offset of the part before.
    offset: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Fetched {
    #[serde(flatten)]
    item: Item,
    /// Present if the text goes on.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
}

impl Call for Fetch {
    const NAME: &'static str = "fetch";
    const EFFECT: Effect = Effect::Reads;
    type Answer = Data<Fetched>;

    fn run(self, Session { service, caller }: &Session) -> Result<Self::Answer> {
        let id = self.id.parse().map_or(self.id, |hit: HitId| hit.record.to_string());
        let (mut item, offset) = (Item::from(service.get(caller, None, &id)?), self.offset.unwrap_or(0));
        let mut rest = item.text.chars().skip(offset);
        let (part, goes_on) = (rest.by_ref().take(FETCHED_CHARS).collect(), rest.next().is_some());
        item.text = part;
        Ok(Data::new(Fetched { item, next_offset: goes_on.then(|| offset + FETCHED_CHARS) }))
    }
}

/// Stores one self-contained fact for later, private to the user. If it comes from search results, name them in
/// derived_from, so that it is hidden and deleted when they are.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Remember {
    text: String,
    /// A name of your choice. Remembering under the same key again replaces the memory, unless it has been shared.
    key: Option<String>,
    /// Such as fact, preference or entity.
    r#type: Option<String>,
    #[schemars(with = "Option<String>")]
    dataset: Option<Name>,
    /// Values that a search can filter by.
    metadata: Option<Object>,
    /// The ids of the results that it was taken from.
    derived_from: Option<Vec<String>>,
    /// An RFC 3339 time at which it is to be forgotten.
    #[schemars(with = "Option<String>")]
    expires_at: Option<Time>,
}

impl Call for Remember {
    const NAME: &'static str = "remember";
    const EFFECT: Effect = Effect::Adds;
    type Answer = Kept;

    fn run(self, Session { service, caller }: &Session) -> Result<Kept> {
        let Self { text, key, r#type, dataset, metadata, derived_from, expires_at } = self;
        let (derived_from, expires_at) = (derived_from.map(Some), expires_at.map(Some));
        let memory = NewMemory {
            text,
            key,
            r#type,
            dataset,
            metadata,
            derived_from,
            expires_at,
            ..Default::default()
        };
        let written = service.write_memories(caller, NewMemories { memories: vec![memory] });
        Kept::of(
            written.map(|all| all.memories.into_iter().map(|one| (one.id, one.status, one.reason)).next()),
        )
    }
}

/// Deletes one of the user's memories, relations or claims for good, with all that derives from it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Forget {
    id: String,
}

#[derive(Serialize, JsonSchema)]
struct Forgotten {
    id: String,
    deleted: bool,
}

impl Call for Forget {
    const NAME: &'static str = "forget";
    const EFFECT: Effect = Effect::Destroys;
    type Answer = Forgotten;

    fn run(self, Session { service, caller }: &Session) -> Result<Forgotten> {
        if let Ok(HitId { record, chunk: Some(_) }) = self.id.parse() {
            return Err(Error::invalid(format!(
                "is one passage of a document; the whole document is {record}"
            ))
            .at("id"));
        }
        let api::Deleted { id, deleted } = service.delete(caller, None, &self.id, &IfMatch::default())?;
        Ok(Forgotten { id, deleted })
    }
}

/// Links two memories with a directed relation, such as works_at.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Relate {
    /// A memory's id.
    from: String,
    /// Another memory's id.
    to: String,
    relation: String,
}

impl Call for Relate {
    const NAME: &'static str = "relate";
    const EFFECT: Effect = Effect::Adds;
    type Answer = Kept;

    fn run(self, Session { service, caller }: &Session) -> Result<Kept> {
        // Models repeat themselves, so the same link is one edge.
        let key = Some(format!(
            "link/{}",
            bailiwick_seal::Hasher::default().add(&self.from).add(&self.to).add(&self.relation).finish()
        ));
        let edge =
            NewEdge { from: self.from, to: self.to, relation: self.relation, key, ..Default::default() };
        let written = service.write_edges(caller, NewEdges { edges: vec![edge] });
        Kept::of(written.map(|all| all.edges.into_iter().map(|one| (one.id, one.status, one.reason)).next()))
    }
}

/// Lists the memories that are linked to one, nearest first, with the relations between them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Neighbours {
    /// A memory's id.
    id: String,
    /// How many links to follow, from 1 (the default) to 8.
    depth: Option<usize>,
    /// Only links of this relation.
    relation: Option<String>,
    /// out, in or both (the default).
    #[schemars(with = "Option<String>")]
    direction: Option<Direction>,
    /// To read on: the next_cursor of the answer before.
    cursor: Option<String>,
}

impl Call for Neighbours {
    const NAME: &'static str = "neighbours";
    const EFFECT: Effect = Effect::Reads;
    type Answer = Data<Surroundings>;

    fn run(self, Session { service, caller }: &Session) -> Result<Self::Answer> {
        let Self { id, depth, relation, direction, cursor } = self;
        let request = Neighbors { depth, relation, direction, cursor, limit: Some(LISTED), memories: None };
        service.neighbors(caller, &id, &request).map(|found| Data::new(found.into()))
    }
}

/// Records a claim about a memory that may change or be disputed, such as a person's city. Earlier claims stay.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Assert {
    /// The id of the memory that it is about.
    on: String,
    /// What is claimed, such as city.
    predicate: String,
    #[schemars(with = "String")]
    value: Value,
    /// From 0 to 1.
    #[schemars(with = "f64")]
    confidence: Fraction,
    /// The RFC 3339 time from which it holds; by default now.
    #[schemars(with = "Option<String>")]
    valid_from: Option<Time>,
    /// The RFC 3339 time at which it stops holding.
    #[schemars(with = "Option<String>")]
    valid_to: Option<Time>,
    /// The ids of the results that it was taken from.
    derived_from: Option<Vec<String>>,
}

impl Call for Assert {
    const NAME: &'static str = "assert";
    const EFFECT: Effect = Effect::Adds;
    type Answer = Kept;

    fn run(self, Session { service, caller }: &Session) -> Result<Kept> {
        let Self { on, predicate, value, confidence, valid_from, valid_to, derived_from } = self;
        let claim = NewAssertion {
            on,
            predicate,
            value,
            confidence,
            valid_from,
            valid_to,
            derived_from,
            dataset: None,
            access: None,
            about: None,
            expires_at: None,
        };
        let written = service.write_assertions(caller, NewAssertions { assertions: vec![claim] });
        Kept::of(
            written.map(|all| all.assertions.into_iter().map(|one| (one.id, one.status, one.reason)).next()),
        )
    }
}

/// Gives what is claimed about a memory: for each predicate the claim that stands, and those that it overrules.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Claims {
    /// A memory's id.
    id: String,
    predicate: Option<String>,
    /// latest (the default), highest_confidence, or confidence_weighted for all of them.
    #[schemars(with = "Option<String>")]
    strategy: Option<Strategy>,
    /// An RFC 3339 time, to ask what held then.
    #[schemars(with = "Option<String>")]
    as_of: Option<Time>,
    /// To read on: the next_cursor of the answer before.
    cursor: Option<String>,
}

impl Call for Claims {
    const NAME: &'static str = "claims";
    const EFFECT: Effect = Effect::Reads;
    type Answer = Data<Resolved>;

    fn run(self, Session { service, caller }: &Session) -> Result<Self::Answer> {
        let Self { id, predicate, strategy, as_of, cursor } = self;
        let request = Resolve { predicate, strategy, as_of, cursor, limit: Some(LISTED) };
        service.resolve(caller, Kind::Memory, &id, &request).map(|found| Data::new(found.into()))
    }
}
