//! Makes passages and their features with one embedder.

use std::collections::VecDeque;
use std::sync::OnceLock;

use bailiwick_index::{Features, PassageFeatures};
use bailiwick_model::{Digest, Error, Id, Limits, Place, Result};
use bailiwick_rank::{Codec, Query};
use bailiwick_seal::Hasher;
use bailiwick_store::Part;
use bailiwick_text::embed::{EmbedError, Embedder, MAX_DIMENSIONS};
use bailiwick_text::{analyse, split};
use foldhash::HashMap;
use serde_bytes::ByteBuf;

use super::allowance::Allowance;
use super::places::{self, Placed};
use super::{Generation, Layout, Recipe, Text};
use crate::spread::spread;
use crate::tenant::Passage;

pub struct Pipeline {
    pub recipe: Recipe,
    pub embedder: Embedder,
    codec: OnceLock<Codec>,
}

/// One record's text, to be made into passages.
pub struct Prepare<'a> {
    pub text: &'a Text,
    pub context: Option<&'a str>,
    pub salt: Id,
    /// Passages whose text is unchanged keep their ids from here, and their vectors if it has any.
    pub before: Features,
}

#[derive(Default)]
pub struct Prepared {
    pub features: Features,
    pub passages: Vec<Passage>,
}

/// The codes of the texts that one request has had embedded, so that planning it again costs no embedding.
#[derive(Default)]
pub struct Embedded(HashMap<Digest, Vec<ByteBuf>>);

pub fn embedder_error(error: EmbedError) -> Error {
    Error::unavailable(error)
}

impl Pipeline {
    pub fn new(embedder: Embedder, max_tokens: Option<usize>) -> Self {
        let recipe = Recipe {
            embedder: embedder.fingerprint(),
            chunker: max_tokens
                .map_or(split::VERSION.into(), |tokens| format!("{}/{tokens}", split::VERSION)),
            analyser: analyse::VERSION.into(),
            codes: bailiwick_rank::CODE_VERSION.to_string(),
        };
        Self { recipe, embedder, codec: OnceLock::new() }
    }

    /// The layout of a tenant whose first content this pipeline makes.
    pub fn first_layout(&self) -> Result<Layout> {
        let dimensions = self.codec()?.map(Codec::dimensions);
        Ok(Layout {
            recipe: self.recipe.clone(),
            dimensions,
            generation: Generation::FIRST,
            other_side: None,
            paused_until: None,
        })
    }

    /// Pins the length of vectors to that of a tenant's stored ones, sparing a call to find it out.
    pub fn adopt(&self, layout: &Layout) -> Result<()> {
        match layout.dimensions {
            Some(stored) if self.codec.get_or_init(|| Codec::new(stored)).dimensions() != stored => {
                Err(Error::unavailable(
                    "the embedder's vectors no longer have the length of the stored ones; set its model and reindex",
                ))
            }
            _ => Ok(()),
        }
    }

    /// `None` for an embedder without vectors.
    fn codec(&self) -> Result<Option<&Codec>> {
        if let Some(codec) = self.codec.get() {
            return Ok(Some(codec));
        }
        let dimensions = match self.embedder.dimensions() {
            Some(dimensions) => dimensions,
            None if self.embedder.embeds() => {
                self.embedder.embed_query("length").map_err(embedder_error)?.len()
            }
            None => return Ok(None),
        };
        Ok(Some(self.codec.get_or_init(|| Codec::new(dimensions))))
    }

    fn codec_for_supplied(&self) -> Result<&Codec> {
        self.codec()?
            .ok_or_else(|| Error::invalid("this server's embedder is `none`, so it takes no vectors"))
    }

    fn codec_for(&self, vector: &[f32]) -> Result<&Codec> {
        if vector.len() > MAX_DIMENSIONS {
            let size = vector.len();
            return Err(Error::too_large(format!("{size} dimensions is over the limit of {MAX_DIMENSIONS}")));
        }
        self.codec_for_supplied()
    }

    pub fn query_for_vector(&self, vector: &[f32]) -> Result<Query> {
        self.codec_for(vector)?.query(vector).map_err(Error::invalid)
    }

    pub fn query_for_text(&self, text: &str) -> Result<Query> {
        let vector = self.embedder.embed_query(text).map_err(embedder_error)?;
        self.codec_for_supplied()?.query(&vector).map_err(unusable)
    }

    /// Makes each record's passages. `locate` names the field of a record's chunk, for a refusal.
    pub fn prepare(
        &self,
        records: Vec<Prepare>,
        embedded: &mut Embedded,
        most_chunks: usize,
        locate: impl Fn(usize, usize) -> String + Sync,
    ) -> Result<Vec<Prepared>> {
        // Everything that can be refused is, before the embedder is put to work.
        let allowance = Allowance::new(most_chunks);
        let analyse = |(at, record)| self.analyse(record, &allowance, |chunk| locate(at, chunk));
        let mut prepared = spread(records.into_iter().enumerate().collect(), analyse)?;
        if !self.embedder.embeds() {
            return Ok(prepared);
        }
        let lacking = prepared.iter_mut().flat_map(|one| one.passages.iter().zip(&mut one.features.passages));
        let lacking: Vec<_> = lacking
            .filter(|(_, features)| features.codes.is_empty())
            .map(|(passage, features)| {
                (
                    Hasher::default().add(&self.recipe.embedder).add(&passage.text).finish(),
                    &passage.text,
                    features,
                )
            })
            .collect();
        let mut new: Vec<_> = lacking
            .iter()
            .filter(|(hash, ..)| !embedded.0.contains_key(hash))
            .map(|(hash, text, _)| (*hash, text.as_str()))
            .collect();
        new.sort_unstable_by_key(|(hash, _)| *hash);
        new.dedup_by_key(|(hash, _)| *hash);
        // In batches, so that only the compact codes of a long document are held at once.
        for batch in new.chunks(2048) {
            let texts: Vec<_> = batch.iter().map(|(_, text)| *text).collect();
            let vectors = self.embedder.embed_passages(&texts).map_err(embedder_error)?;
            let codec = self.codec_for_supplied()?;
            for ((hash, _), windows) in batch.iter().zip(vectors) {
                let codes =
                    windows.iter().map(|window| codec.encode(window).map(ByteBuf::from).map_err(unusable));
                embedded.0.insert(*hash, codes.collect::<Result<_>>()?);
            }
        }
        for (hash, _, features) in lacking {
            features.codes = embedded
                .0
                .get(&hash)
                .cloned()
                .ok_or_else(|| Error::internal("a passage was not embedded"))?;
        }
        Ok(prepared)
    }

    /// Splits and analyses one record, and gives its passages the vectors that need no embedder.
    fn analyse(
        &self,
        Prepare { text, context, salt, before }: Prepare,
        allowance: &Allowance,
        locate: impl Fn(usize) -> String,
    ) -> Result<Prepared> {
        let pieces: Vec<_> = match text {
            Text::Chunks(chunks) => {
                let unplaced = |text| Placed { text, heading: None, place: Place::default() };
                chunks.iter().map(|chunk| (unplaced(&chunk.text), chunk.vector.as_deref())).collect()
            }
            Text::Whole(text) => {
                let pieces = places::pieces(text, &self.embedder, allowance.enough_to_exceed())
                    .map_err(embedder_error)?;
                pieces.into_iter().map(|piece| (piece, None)).collect()
            }
        };
        allowance.spend(context, pieces.iter().map(|(piece, _)| piece))?;
        Limits::check("chunks", pieces.len(), Part::MAX_PASSAGES, "chunks")?;
        let mut earlier = HashMap::<Digest, VecDeque<PassageFeatures>>::default();
        before
            .passages
            .into_iter()
            .for_each(|passage| earlier.entry(passage.text_hash()).or_default().push_back(passage));

        let mut prepared = Prepared::default();
        for (at, (Placed { text, heading, place }, vector)) in pieces.into_iter().enumerate() {
            let text_hash = Hasher::salted(salt).add(text).finish();
            let same = earlier.get_mut(&text_hash).and_then(VecDeque::pop_front);
            let around = [context, place.attachment.as_deref(), place.sheet.as_deref(), heading.as_deref()];
            let terms = match around {
                [None, None, None, None] => analyse::document(text),
                _ => analyse::document(
                    &around.into_iter().flatten().chain([text]).collect::<Vec<_>>().join("\n"),
                ),
            };
            let id = same.as_ref().map_or_else(rand::random, |same| same.id);
            let mut features = PassageFeatures::new(id, text_hash, terms.length, &terms.counts);
            features.supplied = vector.is_some();
            features.codes = match vector {
                Some(vector) => {
                    let code =
                        self.codec_for(vector).and_then(|codec| codec.encode(vector).map_err(Error::invalid));
                    vec![code.map_err(|error| error.at(locate(at)))?.into()]
                }
                None => same.filter(|same| !same.supplied).map(|same| same.codes).unwrap_or_default(),
            };
            prepared.features.passages.push(features);
            prepared.passages.push(Passage { id, heading, place, text: text.into() });
        }
        Ok(prepared)
    }
}

fn unusable(error: bailiwick_rank::VectorError) -> Error {
    Error::unavailable(format!("the embedder gave an unusable vector ({error})"))
}
