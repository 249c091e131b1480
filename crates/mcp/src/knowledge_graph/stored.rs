//! The knowledge graph as records, all keyed, so that calls made at the same time neither lose nor repeat anything.
//!
//! A name is a memory that holds nothing else, so whichever call writes it last undoes no other. An entity is a name
//! with a type. That, each observation and a relation to itself are memories derived from the name. Any other relation
//! is an edge between two names, which need not be entities yet.

use std::collections::{HashMap, HashSet};

use bailiwick_model::api::{IfMatch, ListRecords, NewEdge, NewEdges, NewMemories, NewMemory, RecordView};
use bailiwick_model::{Code, Error, Kind, Name, Payload, RecordId, Result};
use bailiwick_seal::Hasher;

use super::{Entity, KnowledgeGraph, Relation};
use crate::tool::Session;

const DATASET: Name = Name::literal("knowledge-graph");
const ENTITY: &str = "entity";
const OBSERVATION: &str = "observation";
const RELATION: &str = "relation";
const ENTITY_TYPE: &str = "entity_type";

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key(String);

impl Key {
    fn new(kind: &str, parts: &[&str]) -> Self {
        let mut hasher = Hasher::default();
        parts.iter().for_each(|part| _ = hasher.add(part));
        Self(format!("{kind}/{}", hasher.finish()))
    }

    pub fn entity(name: &str) -> Self {
        Self::new(ENTITY, &[name])
    }

    fn entity_type(name: &str) -> Self {
        Self::new(ENTITY_TYPE, &[name])
    }

    pub fn observation(name: &str, observation: &str) -> Self {
        Self::new(OBSERVATION, &[name, observation])
    }

    pub fn relation(Relation { from, to, relation_type }: &Relation) -> Self {
        Self::new(RELATION, &[from, to, relation_type])
    }
}

pub struct Stored<'a> {
    session: &'a Session<'a>,
    /// As they were when it was loaded, in the order in which they were last written.
    records: Vec<RecordView>,
    ids: HashMap<Key, RecordId>,
    /// Why some of what was written is quarantined.
    held: Vec<String>,
}

impl<'a> Stored<'a> {
    pub fn load(session: &'a Session<'a>) -> Result<Self> {
        let (me, mut records) = (session.service.me(session.caller)?, Vec::new());
        let is_own = |record: &RecordView| {
            record.access.is_some() && !record.provenance.managed && record.fleet == me.fleet
        };
        for kind in [Kind::Memory, Kind::Edge] {
            let mut request = ListRecords {
                dataset: Some(DATASET),
                limit: Some(session.service.limits().hits),
                ..Default::default()
            };
            loop {
                let page = session.service.list(session.caller, kind, request.clone())?;
                records.extend(page.items.into_iter().filter(is_own));
                request.cursor = page.next_cursor;
                if request.cursor.is_none() {
                    break;
                }
            }
        }
        records.sort_by_key(|record| record.provenance.modified_at);
        let ids = records.iter().filter_map(|record| Some((Key(record.key.clone()?), record.id))).collect();
        Ok(Self { session, records, ids, held: Vec::new() })
    }

    pub fn has(&self, key: &Key) -> bool {
        self.ids.contains_key(key)
    }

    pub fn has_entity(&self, name: &str) -> bool {
        self.has(&Key::entity_type(name))
    }

    pub fn graph(&self) -> KnowledgeGraph {
        let of_type = |wanted| {
            self.records.iter().filter(move |record| record.description.r#type.as_deref() == Some(wanted))
        };
        let names: HashMap<_, _> =
            of_type(ENTITY).filter_map(|record| Some((record.id, record.text.as_ref()?))).collect();
        // What a derived memory says of which name.
        let said = |record: &'_ RecordView| {
            let name = *names.get(&record.description.derived_from.first()?.record)?;
            Some((name, record.text.as_ref()?.strip_prefix(&format!("{name}: "))?.to_owned()))
        };
        let mut observations = HashMap::<&String, Vec<_>>::new();
        of_type(OBSERVATION)
            .filter_map(said)
            .for_each(|(name, text)| observations.entry(name).or_default().push(text));
        let entity = |(name, entity_type): (&String, String)| Entity {
            name: name.clone(),
            entity_type,
            observations: observations.remove(name).unwrap_or_default(),
        };
        let relation = |record: &RecordView| match record.payload.as_deref() {
            Some(Payload::Edge { relation }) => {
                let [from, to] = [record.from, record.to].map(|end| Some((*names.get(&end?)?).clone()));
                Some(Relation { from: from?, to: to?, relation_type: relation.clone() })
            }
            _ if record.description.r#type.as_deref() == Some(RELATION) => {
                said(record).map(|(name, relation_type)| Relation {
                    from: name.clone(),
                    to: name.clone(),
                    relation_type,
                })
            }
            _ => None,
        };
        KnowledgeGraph {
            entities: of_type(ENTITY_TYPE).filter_map(said).map(entity).collect(),
            relations: self.records.iter().filter_map(relation).collect(),
        }
    }

    /// With their observations.
    pub fn put_entities(&mut self, entities: &[Entity]) -> Result<()> {
        self.put_names(entities.iter().map(|entity| &entity.name))?;
        let types = entities.iter().filter_map(|Entity { name, entity_type, .. }| {
            self.saying(name, entity_type, Key::entity_type(name), ENTITY_TYPE)
        });
        self.put_memories(types.collect())?;
        self.put_observations(
            entities.iter().flat_map(|entity| entity.observations.iter().map(|one| (&entity.name, one))),
        )
    }

    pub fn put_observations<'n>(
        &mut self,
        observations: impl Iterator<Item = (&'n String, &'n String)>,
    ) -> Result<()> {
        let memories = observations
            .filter(|(name, _)| self.has_entity(name))
            .filter_map(|(name, text)| self.saying(name, text, Key::observation(name, text), OBSERVATION));
        self.put_memories(memories.collect())
    }

    pub fn put_relations(&mut self, relations: &[Relation]) -> Result<()> {
        if relations.iter().any(|relation| relation.relation_type.trim().is_empty()) {
            return Err(Error::invalid("must not be empty").at("relationType"));
        }
        self.put_names(relations.iter().flat_map(|relation| [&relation.from, &relation.to]))?;
        let (loops, between): (Vec<_>, Vec<_>) =
            relations.iter().partition(|relation| relation.from == relation.to);
        let loops = loops
            .into_iter()
            .filter_map(|one| self.saying(&one.from, &one.relation_type, Key::relation(one), RELATION));
        self.put_memories(loops.collect())?;
        let edge = |one: &Relation| {
            let [from, to] =
                [&one.from, &one.to].map(|name| self.ids.get(&Key::entity(name)).map(RecordId::to_string));
            let (key, relation) = (Some(Key::relation(one).0), one.relation_type.clone());
            Some(NewEdge {
                from: from?,
                to: to?,
                relation,
                key,
                dataset: Some(DATASET),
                ..Default::default()
            })
        };
        let edges: Vec<_> = between.into_iter().filter_map(edge).collect();
        if !edges.is_empty() {
            let written = self.session.service.write_edges(self.session.caller, NewEdges { edges })?;
            self.held.extend(written.edges.into_iter().filter_map(|edge| edge.reason));
        }
        Ok(())
    }

    /// What is not there is ignored, also if another call has just deleted it.
    pub fn delete(&self, keys: impl Iterator<Item = Key>) -> Result<()> {
        for id in keys.filter_map(|key| self.ids.get(&key)) {
            match self.session.service.delete(self.session.caller, None, &id.to_string(), &IfMatch::default())
            {
                Err(error) if error.code != Code::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// The reference server's answers have no place to say that something was held, so it is an error.
    pub fn report_held(&self) -> Result<()> {
        let Some(reason) = self.held.first() else { return Ok(()) };
        Err(Error::invalid(format!(
            "{} of these wait for a person's review, and nothing that rests on them was stored; the rest was. {reason}",
            self.held.len()
        )))
    }

    fn put_names<'n>(&mut self, names: impl Iterator<Item = &'n String>) -> Result<()> {
        let missing = names.filter(|name| !self.has(&Key::entity(name)));
        self.put_memories(missing.map(|name| new_memory(Key::entity(name), ENTITY, name.clone())).collect())
    }

    fn saying(&self, name: &str, text: &str, key: Key, r#type: &str) -> Option<NewMemory> {
        let derived_from = Some(Some(vec![self.ids.get(&Key::entity(name))?.to_string()]));
        Some(NewMemory { derived_from, ..new_memory(key, r#type, format!("{name}: {text}")) })
    }

    fn put_memories(&mut self, mut memories: Vec<NewMemory>) -> Result<()> {
        let mut keys = HashSet::new();
        memories.retain(|memory| keys.insert(memory.key.clone()));
        if memories.iter().any(|memory| memory.text.trim().is_empty()) {
            return Err(Error::invalid("an entity's name must not be empty"));
        }
        for batch in memories.chunks(self.session.service.limits().batch_items.max(1)) {
            for memory in self
                .session
                .service
                .write_memories(self.session.caller, NewMemories { memories: batch.into() })?
                .memories
            {
                match memory.reason {
                    Some(reason) => self.held.push(reason),
                    None => self.ids.extend(memory.key.map(|key| (Key(key), memory.id))),
                }
            }
        }
        Ok(())
    }
}

fn new_memory(Key(key): Key, r#type: &str, text: String) -> NewMemory {
    NewMemory {
        text,
        key: Some(key),
        r#type: Some(r#type.into()),
        dataset: Some(DATASET),
        ..Default::default()
    }
}
