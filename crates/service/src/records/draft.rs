//! A document or memory to write, in one form for both, checked against the limits.

use bailiwick_model::api::{Chunk, NewAccess, NewDocument, NewMemory};
use bailiwick_model::json::{Object, object_depth};
use bailiwick_model::{Details, Error, Kind, Limits, Name, Principal, Result, Time};

use crate::content::Text;

pub struct Draft {
    pub kind: Kind,
    pub key: Option<String>,
    pub dataset: Name,
    pub text: Text,
    pub details: Details,
    // Each of these stays as it was if the write omits it.
    pub access: Option<NewAccess>,
    pub about: Option<Vec<Principal>>,
    pub expires_at: Option<Option<Time>>,
}

impl Draft {
    pub fn document(new: NewDocument, limits: &Limits) -> Result<Self> {
        let text = match (new.text, new.chunks) {
            (Some(text), None) => has_words(&text).map(|()| Text::Whole(text))?,
            (None, Some(chunks)) if chunks.is_empty() => {
                return Err(Error::invalid("must not be empty").at("chunks"));
            }
            (None, Some(chunks)) => {
                for (at, chunk) in chunks.iter().enumerate() {
                    check_chunk(chunk, limits).map_err(|error| error.at(format!("chunks[{at}]")))?;
                }
                Text::Chunks(chunks)
            }
            _ => return Err(Error::invalid("give either text or chunks").at("text")),
        };
        let (title, uri, revision, metadata) =
            (new.title, new.uri, new.revision, new.metadata.unwrap_or_default());
        Self {
            kind: Kind::Document,
            key: Some(new.key),
            dataset: new.dataset.unwrap_or(Name::DEFAULT),
            text,
            details: Details { title, uri, revision, metadata, ..Details::default() },
            access: new.access,
            about: None,
            expires_at: new.expires_at,
        }
        .checked(limits)
    }

    pub fn memory(new: NewMemory, limits: &Limits) -> Result<Self> {
        let chunk = Chunk { text: new.text, vector: new.vector };
        check_chunk(&chunk, limits)?;
        let details = Details {
            r#type: new.r#type,
            session: new.session,
            speaker: new.speaker,
            occurred_at: new.occurred_at,
            metadata: new.metadata.unwrap_or_default(),
            fields: new.fields.unwrap_or_default(),
            ..Details::default()
        };
        Self {
            kind: Kind::Memory,
            key: new.key,
            dataset: new.dataset.unwrap_or(Name::DEFAULT),
            text: Text::Chunks(vec![chunk]),
            details,
            access: new.access,
            about: new.about.map(Option::unwrap_or_default),
            expires_at: new.expires_at,
        }
        .checked(limits)
    }

    /// The field that holds a chunk's vector.
    pub fn vector_field(&self, chunk: usize) -> String {
        match self.kind {
            Kind::Document => format!("chunks[{chunk}].vector"),
            _ => "vector".into(),
        }
    }

    fn checked(self, limits: &Limits) -> Result<Self> {
        if self.key.as_deref() == Some("") {
            return Err(Error::invalid("must not be empty").at("key"));
        }
        let Details { title, uri, revision, r#type, session, speaker, metadata, fields, .. } = &self.details;
        let short = [
            ("key", &self.key),
            ("title", title),
            ("uri", uri),
            ("revision", revision),
            ("type", r#type),
            ("session", session),
            ("speaker", speaker),
        ];
        for (field, text) in short {
            Limits::check(field, text.as_ref().map_or(0, String::len), limits.key_bytes, "bytes")?;
        }
        check_object("metadata", metadata, limits)?;
        check_object("fields", fields, limits)?;
        self.access.as_ref().map_or(Ok(()), |access| check_access(access, limits))?;
        let about = self.about.as_deref().unwrap_or_default();
        Limits::check("about", about.len(), limits.principals, "principals")?;
        match about.iter().find(|principal| principal.as_user().is_none()) {
            Some(other) => Err(Error::invalid(format!("{other:?} is not a user; write user:ID")).at("about")),
            None => Ok(self),
        }
    }
}

fn has_words(text: &str) -> Result<()> {
    if text.trim_start().is_empty() { Err(Error::invalid("must not be empty").at("text")) } else { Ok(()) }
}

fn check_chunk(chunk: &Chunk, limits: &Limits) -> Result<()> {
    has_words(&chunk.text)?;
    Limits::check("text", chunk.text.len(), limits.memory_text_bytes, "bytes")
}

fn check_object(field: &str, object: &Object, limits: &Limits) -> Result<()> {
    if object.is_empty() {
        return Ok(());
    }
    Limits::check(field, object_depth(object), limits.nesting, "levels")?;
    Limits::check(
        field,
        serde_json::to_vec(object).map_err(Error::internal)?.len(),
        limits.metadata_bytes,
        "bytes",
    )
}

pub fn check_access(access: &NewAccess, limits: &Limits) -> Result<()> {
    let labels = access.labels.as_ref().map_or(0, Vec::len);
    Limits::check(
        "access",
        access.readers.len() + access.deny.len() + access.shares.len() + labels,
        limits.principals,
        "principals",
    )
}
