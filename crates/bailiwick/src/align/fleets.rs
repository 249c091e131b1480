//! The alignment job. It holds an aligner's token and nothing else, so it reads a snapshot and writes proposals.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use bailiwick_align::{Edge, Graph, Node, Proposal};
use bailiwick_model::api::{
    FiledProposals, FleetGraph, FleetSnapshot, NewProposal, NewProposals, TakeSnapshot,
};
use bailiwick_model::{Code, Evidence, Fraction, LinkStatus, Name, RecordId, Role};

use crate::args::Options;
use crate::batches::{refusable, sift};
use crate::client::{Client, Local, Method, code_of};
use crate::output::{answer, count, printable};

const BATCH: usize = 500;

pub fn run(options: &Options, fleets: [Name; 2], threshold: f32, every: Option<Duration>) -> Result<()> {
    let client = Client::connect(options, Local::With(Role::Aligner))?;
    loop {
        match (once(&client, &fleets, threshold), every) {
            (Ok(filed), _) => answer(options, &filed, |filed| {
                format!("Proposed {} for review.", count(filed.proposals.len(), "link"))
            })?,
            // A server that is away may be back by the next run; a wrong token or fleet will not be.
            (Err(error), Some(_))
                if !matches!(
                    code_of(&error),
                    Some(Code::Invalid | Code::Unauthenticated | Code::Forbidden)
                ) =>
            {
                eprintln!("warning: {}", printable(&format!("{error:#}")));
            }
            (Err(error), _) => return Err(error),
        }
        let Some(pause) = every else { return Ok(()) };
        std::thread::sleep(pause);
    }
}

fn once(client: &Client, fleets: &[Name; 2], threshold: f32) -> Result<FiledProposals> {
    let FleetSnapshot { graphs, proposed } =
        client.send(Method::POST, "/v1/snapshots", &TakeSnapshot { fleets: fleets.clone() })?;
    let places = graphs.each_ref().map(|graph| {
        (0..).zip(&graph.memories).map(|(at, memory)| (memory.id, at)).collect::<HashMap<_, usize>>()
    });
    let (mut settings, mut pending) =
        (bailiwick_align::Options { threshold, ..Default::default() }, HashSet::new());
    for earlier in proposed {
        let Some(pair) = places[0].get(&earlier.from).copied().zip(places[1].get(&earlier.to).copied())
        else {
            continue;
        };
        match earlier.status {
            LinkStatus::Pending => _ = pending.insert(pair),
            LinkStatus::Approved => settings.approved.push(pair),
            LinkStatus::Rejected | LinkStatus::Revoked => settings.rejected.push(pair),
        }
    }
    let dimensions =
        graphs.iter().flat_map(|graph| &graph.memories).map(|memory| memory.vector.len()).max().unwrap_or(0);
    let (a, b) = (graph(&graphs[0], &places[0], dimensions)?, graph(&graphs[1], &places[1], dimensions)?);
    let found = super::solve(&a, &b, &settings)?;
    let new = found.iter().filter(|proposal| !pending.contains(&(proposal.a, proposal.b)));
    let new = new.map(|proposal| request(proposal, &graphs)).collect::<Result<Vec<_>>>()?;
    let mut filed = FiledProposals { proposals: Vec::new() };
    for batch in new.chunks(BATCH) {
        // A pair is dropped if one of its memories has gone since the snapshot.
        sift(batch, &mut |some| {
            let answer = client.send(Method::POST, "/v1/proposals", &NewProposals { proposals: some.into() });
            let answer = refusable::<FiledProposals>(&[Code::NotFound], answer)?;
            Ok(answer.map(|answer| filed.proposals.extend(answer.proposals)))
        })?;
    }
    Ok(filed)
}

fn graph(fleet: &FleetGraph, places: &HashMap<RecordId, usize>, dimensions: usize) -> Result<Graph> {
    let widened = |bytes: &[i8]| {
        bytes.iter().copied().map(f32::from).chain(std::iter::repeat(0.0)).take(dimensions).collect()
    };
    let vectors: Vec<Vec<f32>> = fleet.memories.iter().map(|memory| widened(&memory.vector)).collect();
    let nodes =
        fleet.memories.iter().zip(&vectors).map(|(memory, vector)| Node { text: &memory.text, vector });
    let edges = fleet.edges.iter().filter_map(|edge| {
        Some(Edge { from: *places.get(&edge.from)?, relation: &edge.relation, to: *places.get(&edge.to)? })
    });
    Ok(Graph::new(&nodes.collect::<Vec<_>>(), &edges.collect::<Vec<_>>())?)
}

fn request(proposal: &Proposal, [a, b]: &[FleetGraph; 2]) -> Result<NewProposal> {
    let ids = |&(in_a, in_b): &(usize, usize)| [a.memories[in_a].id, b.memories[in_b].id];
    let [from, to] = ids(&(proposal.a, proposal.b)).map(|id| id.to_string());
    let matching_neighbors =
        proposal.matching_neighbours.iter().take(Evidence::MOST_NEIGHBORS).map(ids).collect();
    let evidence = Evidence { text_similarity: Some(proposal.text_similarity), matching_neighbors };
    Ok(NewProposal {
        from,
        to,
        score: Fraction::try_from(f64::from(proposal.score.clamp(0.0, 1.0)))?,
        evidence,
    })
}
