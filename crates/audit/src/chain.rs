//! Hash chains. Each link's hash covers the one before and is keyed, so that whoever can edit the files but
//! lacks the tenant's key cannot change, remove or reorder an event unseen.

use std::collections::HashMap;
use std::sync::Arc;

use bailiwick_model::{Digest, Error, Result};
use bailiwick_seal::Key;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Event;

/// The end of a chain; the default is that of an empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tip {
    pub number: u64,
    pub hash: Digest,
}

/// An event in its chain. Its JSON form is one line of the trail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    pub chain: String,
    /// Counts from 1.
    pub number: u64,
    pub hash: Digest,
    /// Kept as text, because the hash covers these exact bytes.
    pub event: Box<RawValue>,
}

impl Link {
    pub fn tip(&self) -> Tip {
        Tip { number: self.number, hash: self.hash }
    }

    pub fn event(&self) -> Result<Event> {
        serde_json::from_str(self.event.get()).map_err(Error::damaged)
    }
}

fn hash(key: &Key, chain: &str, previous: Tip, event: &RawValue) -> Digest {
    key.hash(&[
        b"audit",
        chain.as_bytes(),
        &previous.number.to_le_bytes(),
        &previous.hash.0,
        event.get().as_bytes(),
    ])
}

/// An event that waits for its place in a chain, which only the store knows.
pub struct Pending {
    key: Arc<Key>,
    event: Box<RawValue>,
}

impl Pending {
    pub fn new(key: Arc<Key>, event: &Event) -> Result<Self> {
        Ok(Self { key, event: serde_json::value::to_raw_value(event).map_err(Error::internal)? })
    }

    pub fn after(self, chain: &str, tip: Tip) -> Link {
        let hash = hash(&self.key, chain, tip, &self.event);
        Link { chain: chain.into(), number: tip.number + 1, hash, event: self.event }
    }
}

/// Checks links as they stream past. Chains may interleave, but each must come in order.
pub struct Verifier<'a> {
    key: &'a Key,
    tips: HashMap<String, Tip>,
}

impl<'a> Verifier<'a> {
    pub fn new(key: &'a Key) -> Self {
        Self { key, tips: HashMap::new() }
    }

    pub fn check(&mut self, link: &Link) -> Result<()> {
        let tip = self.tips.entry(link.chain.clone()).or_default();
        if link.number != tip.number + 1 || link.hash != hash(self.key, &link.chain, *tip, &link.event) {
            let (chain, number) = (&link.chain, tip.number + 1);
            return Err(Error::damaged(format!(
                "event {number} of the audit chain {chain:?} was changed, removed or moved"
            )));
        }
        *tip = link.tip();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use bailiwick_seal::Secret;

    use super::*;

    #[test]
    fn a_changed_removed_moved_or_foreign_event_shows() {
        let key = Arc::new(Key::new(&Secret::random()).unwrap());
        let raw = |text: String| RawValue::from_string(text).unwrap();
        let mut chain: Vec<Link> = Vec::new();
        for n in 0..4 {
            let tip = chain.last().map(Link::tip).unwrap_or_default();
            chain.push(Pending { key: key.clone(), event: raw(format!("[{n}]")) }.after("writes", tip));
        }
        let verifies = |key: &Key, edit: &dyn Fn(&mut Vec<Link>)| {
            let (mut links, mut verifier) = (chain.clone(), Verifier::new(key));
            edit(&mut links);
            links.iter().all(|link| verifier.check(link).is_ok())
        };
        assert!(verifies(&key, &|_| {}));
        assert!(!verifies(&key, &|links| links[1].event = raw("[9]".into())));
        assert!(!verifies(&key, &|links| _ = links.remove(0)));
        assert!(!verifies(&key, &|links| links.swap(1, 2)));
        assert!(!verifies(&key, &|links| links.iter_mut().for_each(|link| link.chain = "reads-0".into())));
        assert!(!verifies(&Key::new(&Secret::random()).unwrap(), &|_| {}));
    }
}
