//! The reference memory server's file, through the tools that stand in for that server's.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use bailiwick_mcp::{CallToolResult, Entity, KnowledgeGraph, Relation, ToolSet};
use bailiwick_model::json::{self, Object};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Report, Row};
use crate::args::Options;
use crate::batches::sift;
use crate::client::{Client, Local};

const BATCH: usize = 2_000;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line {
    Entity(Entity),
    Relation(Relation),
}

/// The smallest things that a graph holds or lacks, in the order in which they must be written.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Fact {
    Entity { name: String, entity_type: String },
    Observation { name: String, text: String },
    Relation(Relation),
}

impl Fact {
    /// The tool that stores it, the argument that lists such facts, and its item in that list.
    fn request(&self) -> (&'static str, &'static str, Value) {
        match self {
            Self::Entity { name, entity_type } => (
                "create_entities",
                "entities",
                json!({"name": name, "entityType": entity_type, "observations": []}),
            ),
            Self::Observation { name, text } => {
                ("add_observations", "observations", json!({"entityName": name, "contents": [text]}))
            }
            Self::Relation(relation) => ("create_relations", "relations", json!(relation)),
        }
    }
}

fn facts(Entity { name, entity_type, observations }: Entity) -> Vec<Fact> {
    let said = observations.into_iter().map(|text| Fact::Observation { name: name.clone(), text });
    [Fact::Entity { name: name.clone(), entity_type }].into_iter().chain(said).collect()
}

pub fn import(options: &Options, rows: Vec<Row>, report: &mut Report) -> Result<()> {
    let client = Client::connect(options, Local::Member)?.with_embedder()?;
    let (mut wanted, mut seen) = (Vec::new(), HashSet::new());
    for (at, row) in rows {
        let found = match json::from_value(row) {
            Ok(Line::Entity(entity)) => facts(entity),
            Ok(Line::Relation(relation)) => vec![Fact::Relation(relation)],
            Err(error) => {
                report.lose(&at, error);
                continue;
            }
        };
        wanted.extend(
            found.into_iter().filter(|fact| seen.insert(fact.clone())).map(|fact| (at.clone(), fact)),
        );
    }
    let before = stored(&client)?;
    report.unchanged = wanted.extract_if(.., |(_, fact)| before.contains(fact)).count();
    if report.dry_run {
        report.imported = wanted.len();
        return Ok(());
    }
    let mut refusals = Vec::new();
    for tool in ["create_entities", "add_observations", "create_relations"] {
        let own: Vec<_> =
            wanted.iter().map(|(_, fact)| fact).filter(|fact| fact.request().0 == tool).collect();
        for batch in own.chunks(BATCH) {
            refusals.extend(
                sift(batch, &mut |some| send(&client, some))?.into_iter().map(|(fact, why)| (*fact, why)),
            );
        }
    }
    // What counts is what can be read back.
    let after = stored(&client)?;
    for (at, fact) in &wanted {
        match refusals.iter().find(|(refused, _)| *refused == fact) {
            _ if after.contains(fact) => report.imported += 1,
            Some((_, why)) => report.lose(at, why),
            None => report.lose(at, "an entity of this name has another type, which stays"),
        }
    }
    Ok(())
}

fn stored(client: &Client) -> Result<HashSet<Fact>> {
    let result = crate::mcp::call(client, ToolSet::KnowledgeGraph, "read_graph", Object::new())?;
    if let Some(refusal) = refusal(&result) {
        bail!("{refusal}");
    }
    let KnowledgeGraph { entities, relations } =
        json::from_value(result.structured_content.context("the server sent no graph")?)?;
    Ok(entities.into_iter().flat_map(facts).chain(relations.into_iter().map(Fact::Relation)).collect())
}

/// A batch that is refused may be stored in part. What was stored is skipped when it comes again.
fn send(client: &Client, batch: &[&Fact]) -> Result<Result<(), String>> {
    let Some((tool, list, _)) = batch.first().map(|fact| fact.request()) else { return Ok(Ok(())) };
    let arguments = Object::from_iter([(list.into(), batch.iter().map(|fact| fact.request().2).collect())]);
    Ok(refusal(&crate::mcp::call(client, ToolSet::KnowledgeGraph, tool, arguments)?).map_or(Ok(()), Err))
}

fn refusal(result: &CallToolResult) -> Option<String> {
    let texts = result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str()));
    (result.is_error == Some(true)).then(|| texts.collect())
}
