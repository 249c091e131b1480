//! Exporting the graph that a caller sees. It goes out in pieces, each a read of its own with its own audit
//! event, so memory stays small and a revocation holds even in the middle.

use bailiwick_audit::Action;
use bailiwick_index::{Among, Narrowing};
use bailiwick_model::api::{ExportGraph, GraphFormat, RecordView};
use bailiwick_model::{Error, Kind, Payload, RecordId, Result};
use bailiwick_policy::Lens;
use bailiwick_store::{Find, Position};
use foldhash::HashSet;
use serde_json::json;

use super::notation::{self, Element};
use crate::call::Call;
use crate::tenant::Reader;
use crate::{Caller, Service};

const PIECE_RECORDS: usize = 1_000;
/// A piece ends early once it holds this much.
const PIECE_BYTES: usize = 4 << 20;

/// An export under way.
pub struct GraphExport {
    request: ExportGraph,
    started: bool,
    ended: bool,
    /// The caller's tenant, then the global corpus.
    corpus: usize,
    after: Position,
    /// For GraphML, which must have no edge whose end came into sight only after its turn.
    nodes: HashSet<RecordId>,
}

impl GraphExport {
    pub fn new(request: ExportGraph) -> Self {
        Self { request, started: false, ended: false, corpus: 0, after: 0, nodes: HashSet::default() }
    }

    fn kinds(&self) -> Vec<Kind> {
        match self.request.format {
            GraphFormat::Graphml => vec![Kind::Memory, Kind::Edge],
            GraphFormat::Neo4jNodes => vec![Kind::Memory],
            GraphFormat::Neo4jRelationships => vec![Kind::Edge],
        }
    }

    /// An edge is younger than its ends, so they have had their turn.
    fn takes(&mut self, record: &RecordView) -> bool {
        match record.from.zip(record.to) {
            _ if self.request.format != GraphFormat::Graphml => true,
            Some((from, to)) => self.nodes.contains(&from) && self.nodes.contains(&to),
            None => self.nodes.insert(record.id),
        }
    }
}

impl Service {
    /// The next piece, or `None` after the last.
    pub fn export_graph(&self, caller: &Caller, export: &mut GraphExport) -> Result<Option<String>> {
        if export.ended {
            return Ok(None);
        }
        self.call(caller, Action::ExportGraph, |call| {
            // A slow reader must not outlast its token.
            caller.credential.check_time(call.now)?;
            let ExportGraph { format, verbatim } = export.request;
            if verbatim && format == GraphFormat::Graphml {
                return Err(Error::invalid("applies only to CSV").at("verbatim"));
            }
            let started = std::mem::replace(&mut export.started, true);
            let mut piece = if started { String::new() } else { notation::head(format) };
            let narrowing = Narrowing { kinds: Some(export.kinds()), ..Narrowing::default() };
            while let Some((tenant, head)) = call.corpora()?.into_iter().nth(export.corpus) {
                let listed = call.see(&tenant, head, Lens::Read, |seen, _| {
                    seen.list(Among::Visible, &narrowing, export.after, PIECE_RECORDS)
                })?;
                let reader = call.reader(&tenant)?;
                for position in listed.iter().map(|listed| listed.position) {
                    if piece.len() >= PIECE_BYTES {
                        return Ok(Some(piece));
                    }
                    export.after = position;
                    let Some(stored) = reader.record(Find::Position(position))? else { continue };
                    let record = match stored.record.kind {
                        Kind::Memory => call.present_node(&reader, stored)?,
                        _ => call.present(&reader, stored, false)?,
                    };
                    if let Some(record) = record.filter(|record| export.takes(record)) {
                        let claims = call.claims_on(&reader, record.id)?;
                        notation::write(&Element { record, claims }, export.request, &mut piece);
                    }
                }
                if listed.len() == PIECE_RECORDS {
                    return Ok(Some(piece));
                }
                (export.corpus, export.after) = (export.corpus + 1, 0);
            }
            export.ended = true;
            Ok(Some(piece + notation::tail(format)))
        })
    }
}

impl Call<'_> {
    /// The claims on a record that the caller can read and that are not retracted, whenever they hold.
    fn claims_on(&mut self, reader: &Reader, id: RecordId) -> Result<Vec<String>> {
        let mut claims = Vec::new();
        for listed in self.see_beside(reader, Lens::Read, |seen| seen.claims(id, None))? {
            let stored = reader.record(Find::Position(listed.position))?;
            let standing = stored.filter(|stored| {
                super::claim_of(&stored.record).is_some_and(|claim| claim.retracted_at.is_none())
            });
            let Some(stored) = standing else { continue };
            let Some(view) = self.present(reader, stored, false)? else { continue };
            if let Some(Payload::Assertion(claim)) = view.payload.as_deref() {
                let claim = json!({
                    "id": view.id, "predicate": claim.predicate, "value": claim.value, "confidence": claim.confidence,
                    "valid_from": claim.valid_from, "valid_to": claim.valid_to, "written_by": view.provenance.written_by,
                });
                claims.push(claim.to_string());
            }
        }
        Ok(claims)
    }
}
