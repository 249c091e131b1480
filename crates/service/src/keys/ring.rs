//! An install's own keys. The store has the secrets, and the ledger has the last word on which of them are retired.

use std::collections::{BTreeMap, BTreeSet};

use bailiwick_issuers::Checked;
use bailiwick_ledger::KeyFact;
use bailiwick_model::{Digest, Error, Result, TenantId, Time};
use bailiwick_seal::{Hasher, Key, PublicKey, Secret, Signer};
use bailiwick_store::Store;
use bailiwick_token::{BuiltInIssuer, Claims, not_valid};
use serde::{Deserialize, Serialize};

use crate::install::Install;

const SETTING: &str = "keys";
const PLACE: &[&[u8]] = &[SETTING.as_bytes()];

/// Each list has the key in use first. Its JSON form is part of the stored format.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Ring {
    /// All that the install has had, since a process may still have sealed something under an earlier one.
    pub masters: Vec<Secret>,
    pub tokens: Vec<Secret>,
    pub operator: Vec<Secret>,
    /// Signs receipts and the audit trail's checkpoints.
    pub evidence: Secret,
    former_evidence: Vec<PublicKey>,
}

impl Ring {
    /// The store's ring. One that has none gets one, under `first`.
    pub fn begin(store: &dyn Store, master: &Key, first: &Secret) -> Result<Self> {
        if store.setting(SETTING)?.is_none() {
            let ring = Self {
                masters: vec![first.clone()],
                tokens: vec![Secret::random()],
                operator: vec![Secret::random()],
                evidence: Secret::random(),
                former_evidence: Vec::new(),
            };
            store.swap_setting(SETTING, None, Some(&master.wrap_all(PLACE, &ring)?))?;
        }
        let ring = Self::open(master, &Self::stored(store)?)?;
        master.adopt(&ring.masters).map(|()| ring)
    }

    pub(super) fn stored(store: &dyn Store) -> Result<Vec<u8>> {
        store
            .setting(SETTING)?
            .ok_or_else(|| Error::damaged("the store has lost its keys; restore it from a backup"))
    }

    fn open(master: &Key, stored: &[u8]) -> Result<Self> {
        let ring = master.unwrap_all::<Self>(PLACE, stored).ok();
        ring.filter(|ring| [&ring.masters, &ring.tokens, &ring.operator].iter().all(|keys| !keys.is_empty()))
            .ok_or_else(|| {
                Error::damaged(
                    "the master key is not the one that this data was sealed with, or last rotated to",
                )
            })
    }

    pub fn master(&self) -> &Secret {
        &self.masters[0]
    }

    /// The first master key. It stays the ledger's, so that any backup can read what was removed after it.
    pub fn ledger_key(&self) -> &Secret {
        &self.masters[self.masters.len() - 1]
    }

    /// Replaces each key in use that is retired, and drops those that have no grace.
    fn heed(&mut self, facts: &Facts) -> Result<()> {
        for keys in [&mut self.tokens, &mut self.operator] {
            let in_use = keys.first().filter(|key| !facts.is_retired(key)).cloned();
            keys.retain(|key| facts.grace_of(key).is_some());
            keys.insert(0, in_use.unwrap_or_else(Secret::random));
        }
        if facts.is_retired(&self.evidence) {
            let old = std::mem::replace(&mut self.evidence, Secret::random());
            self.former_evidence.push(Signer::new(&old)?.public_key());
        }
        Ok(())
    }
}

impl Install {
    /// Gives up its signing keys for those that another install has in use.
    pub fn sign_as(&self, other: &Self) -> Result<()> {
        let theirs = other.read_keys()?;
        self.change_ring(|ring| {
            (ring.evidence, ring.former_evidence) = (theirs.ring.evidence.clone(), theirs.evidence.clone());
            (ring.tokens, ring.operator) = (theirs.ring.tokens[..1].into(), theirs.ring.operator[..1].into());
            Ok(())
        })?;
        self.read_keys().map(drop)
    }

    /// Stores what `change` makes of the ring, again if another process got there first. Returns it with its stored form.
    pub(super) fn change_ring(&self, change: impl Fn(&mut Ring) -> Result<()>) -> Result<(Ring, Vec<u8>)> {
        loop {
            let stored = Ring::stored(&*self.store)?;
            let old = Ring::open(&self.master, &stored)?;
            let mut new = old.clone();
            change(&mut new)?;
            if new == old {
                return Ok((old, stored));
            } else if new.evidence != old.evidence {
                // Before it can sign anything, so that its receipts outlast any restore.
                self.ledger.note_keys([KeyFact::Published(Signer::new(&new.evidence)?.public_key())])?;
            }
            let sealed = Key::new(new.master())?.wrap_all(PLACE, &new)?;
            self.master.learn(&new.masters)?;
            if self.store.swap_setting(SETTING, Some(&stored), Some(&sealed))? {
                return Ok((new, sealed));
            }
        }
    }
}

/// What the ledger says of the keys.
#[derive(Default)]
pub struct Facts {
    /// With the end of each one's grace.
    retired: BTreeMap<Digest, Option<Time>>,
    published: Vec<PublicKey>,
    /// Those that the install has moved to.
    pub masters: BTreeSet<Digest>,
    /// The number of the last choice for each tenant, and the key that was chosen.
    pub customers: BTreeMap<TenantId, (u64, Option<String>)>,
}

impl Facts {
    fn add(&mut self, fact: KeyFact) {
        match fact {
            KeyFact::Retired { key, until } => {
                self.retired.entry(key).and_modify(|known| *known = until.min(*known)).or_insert(until);
            }
            KeyFact::Published(key) => self.published.push(key),
            KeyFact::Master(key) => _ = self.masters.insert(key),
            KeyFact::Customer { tenant, key, number } => {
                let known = self.customers.entry(tenant).or_default();
                *known = std::mem::take(known).max((number, key));
            }
        }
    }

    pub fn is_retired(&self, key: &Secret) -> bool {
        self.retired.contains_key(&key.id())
    }

    pub fn grace_of(&self, key: &Secret) -> Option<Time> {
        self.retired.get(&key.id()).copied().flatten()
    }
}

struct Issuer {
    key: BuiltInIssuer,
    is_operators: bool,
    until: Time,
}

/// The ring, ready for use.
pub struct Keys {
    /// Differs whenever any of the rest does.
    pub version: Digest,
    pub ring: Ring,
    pub facts: Facts,
    pub signer: Signer,
    /// All that receipts and checkpoints may have been signed with, that of `signer` first.
    pub evidence: Vec<PublicKey>,
    issuers: Vec<Issuer>,
}

impl Keys {
    pub(super) fn version_of(stored: &[u8], ledger_length: u64) -> Digest {
        Hasher::default().add(stored).add(ledger_length.to_le_bytes()).finish()
    }

    pub(super) fn read(install: &Install) -> Result<Self> {
        let book = install.ledger.key_book();
        // The mirror may have what a rollback took from the ledger. Upkeep reports one that is away.
        _ = book.level();
        let (length, mut facts) = (book.length()?, Facts::default());
        install.ledger.key_facts()?.into_iter().for_each(|fact| facts.add(fact));
        let (ring, stored) = install.change_ring(|ring| {
            // Another process may have retired a key, and replaced it, since the ledger was read.
            if book.length()? == length { ring.heed(&facts) } else { Ok(()) }
        })?;
        if book.length()? != length {
            return Self::read(install);
        }
        let mut issuers = Vec::new();
        for (keys, is_operators) in [(&ring.tokens, false), (&ring.operator, true)] {
            for key in keys {
                let until = facts.grace_of(key).unwrap_or(Time::NEVER);
                issuers.push(Issuer { key: BuiltInIssuer::new(key)?, is_operators, until });
            }
        }
        let signer = Signer::new(&ring.evidence)?;
        let evidence =
            distinct([&[signer.public_key()][..], &ring.former_evidence, &facts.published].concat());
        Ok(Self { version: Self::version_of(&stored, length), ring, facts, signer, evidence, issuers })
    }

    pub fn issue(&self, claims: Claims) -> Result<String> {
        let issuer = self.issuers.iter().find(|issuer| issuer.is_operators == claims.is_operator());
        issuer.ok_or_else(|| Error::internal("no key signs tokens"))?.key.issue(claims)
    }

    /// The operator's keys vouch for nobody else, and no other key for the operator.
    pub fn verify(&self, token: &str, now: Time) -> Result<Checked> {
        for Issuer { key, is_operators, until } in self.issuers.iter().filter(|issuer| now < issuer.until) {
            match key.verify(token, now) {
                Ok(verified) if verified.is_operator() == *is_operators => {
                    return Ok(Checked { verified, until: *until });
                }
                Err(error) if error != not_valid() => return Err(error),
                _ => {}
            }
        }
        Err(not_valid())
    }

    /// Those that tenants' tokens verify against, as JSON Web Keys.
    pub fn public_token_keys(&self, now: Time) -> Result<Vec<serde_json::Value>> {
        let live = self.issuers.iter().filter(|issuer| !issuer.is_operators && now < issuer.until);
        live.map(|issuer| Ok(issuer.key.public_keys()?["keys"][0].take())).collect()
    }
}

pub fn distinct(mut keys: Vec<PublicKey>) -> Vec<PublicKey> {
    let mut seen = BTreeSet::new();
    keys.retain(|key| seen.insert(key.kid.clone()));
    keys
}
