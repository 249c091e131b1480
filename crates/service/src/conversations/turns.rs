//! From messages to drafts of turns, each with a key if the request tells enough to know it again.

use bailiwick_model::api::{MessageContent, NewConversation, NewMemory};
use bailiwick_model::{Error, Limits, Result, TURN};
use bailiwick_seal::Key;
use foldhash::{HashMap, HashSet};

use crate::records::Draft;

/// The drafts, and for each the place of its message.
pub fn drafts(new: NewConversation, key: &Key, limits: &Limits) -> Result<(Vec<usize>, Vec<Draft>)> {
    let count = new.messages.len();
    Limits::check("messages", count, limits.batch_items, "items")?;
    // Every turn gets a copy of these, so they count as often.
    let shared = serde_json::to_vec(&(&new.session, &new.access, &new.about, &new.metadata));
    let shared = shared.map_err(Error::internal)?.len().saturating_mul(count);
    Limits::check("messages", shared, limits.request_bytes, "bytes of session, access, about and metadata")?;
    if new.offset.is_some() && new.session.is_none() {
        return Err(Error::invalid("needs a session to count in").at("offset"));
    }
    let session = new.session.as_deref().unwrap_or_default();
    let (mut places, mut drafts) = (Vec::new(), Vec::new());
    let (mut keys, mut repeats) = (HashSet::default(), HashMap::<_, usize>::default());
    for (at, message) in new.messages.into_iter().enumerate() {
        let locate = |error: Error| error.at(format!("messages[{at}]"));
        let text = message.content.map(MessageContent::into_text).filter(|text| !text.trim().is_empty());
        let Some((role, text)) = message.role.speaker().zip(text) else { continue };
        let speaker = message.speaker.or(message.name).unwrap_or_else(|| role.into());
        let name = match (message.id, new.offset, message.occurred_at) {
            (Some(_), ..) if new.session.is_none() => {
                return Err(locate(Error::invalid("needs a session to be unique in").at("id")));
            }
            (Some(id), ..) => Some(format!("id:{id}")),
            (None, Some(offset), _) => Some(format!("at:{}", offset as usize + at)),
            (None, None, Some(time)) if new.session.is_some() => {
                let said =
                    key.hash(&["turn", session, &speaker, &time.to_string(), &text].map(str::as_bytes));
                let nth = repeats.entry(said).and_modify(|nth| *nth += 1).or_default();
                Some(format!("said:{said}:{nth}"))
            }
            _ => None,
        };
        if name.clone().is_some_and(|name| !keys.insert(name)) {
            return Err(locate(Error::invalid("comes twice in this conversation").at("id")));
        }
        let mut metadata = new.metadata.clone().unwrap_or_default();
        metadata.extend(message.metadata.unwrap_or_default());
        metadata.entry("role").or_insert(role.into());
        let about = [new.about.clone(), message.about].into_iter().flatten().reduce(|mut all, more| {
            all.extend(more);
            all.sort_unstable();
            all.dedup();
            all
        });
        let turn = NewMemory {
            text,
            key: name.map(|name| format!("turn:{}:{session}:{name}", session.len())),
            r#type: Some(TURN.into()),
            dataset: new.dataset.clone(),
            session: new.session.clone(),
            speaker: Some(speaker),
            occurred_at: message.occurred_at,
            metadata: Some(metadata),
            access: new.access.clone(),
            about: about.map(Some),
            expires_at: new.expires_at,
            ..NewMemory::default()
        };
        drafts.push(Draft::memory(turn, limits).map_err(locate)?);
        places.push(at);
    }
    if drafts.is_empty() {
        return Err(Error::invalid("needs text from a user, an assistant or a tool").at("messages"));
    }
    Ok((places, drafts))
}
