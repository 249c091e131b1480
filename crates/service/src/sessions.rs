//! Browsers' sessions, and the one-time links that start them.
//!
//! Each is one setting in the store, so every node sees its start and its end at once. It holds the person's own
//! credential, which is checked on every request like any other. That is sealed under the ticket, which only the
//! browser has: the store and the master key together open no session, and keep no erased person's name.

mod ended;

use std::time::Duration;

use bailiwick_audit::Action;
use bailiwick_issuers::Authorization;
use bailiwick_model::api::{Me, SignInLink};
use bailiwick_model::{Digest, Error, Name, RequestId, Result, Role, Time};
use bailiwick_seal::{Key, Secret};
use bailiwick_store::Store;
use bailiwick_token::{fingerprint, not_valid};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ended::Ended;

use crate::{Caller, Service};

const PREFIX: &str = "ticket/";
const PIPELINE: Name = Name::literal("console");
const LINK_LASTS: Duration = Duration::from_secs(10 * 60);
/// Unless the credential ends sooner.
const SESSION_LASTS: Duration = Duration::from_secs(12 * 60 * 60);

/// The secret that a cookie or a link carries.
pub struct Ticket {
    text: String,
    key: Key,
}

#[derive(Clone, Copy)]
enum Purpose {
    Link,
    Session,
}

impl Ticket {
    pub fn random() -> Result<Self> {
        Self::parse(&URL_SAFE_NO_PAD.encode(Secret::random().expose()))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let secret = URL_SAFE_NO_PAD.decode(text).ok().and_then(|bytes| Secret::from_bytes(&bytes).ok());
        Ok(Self { text: text.into(), key: Key::new(&secret.ok_or_else(not_valid)?)? })
    }

    pub fn expose(&self) -> &str {
        &self.text
    }

    /// A value that only the ticket's holder can know, and that does not give the ticket away.
    pub fn proof(&self, of: &str) -> String {
        self.key.hash(&[of.as_bytes()]).to_string()
    }

    /// Takes as long wherever the two differ.
    pub fn proves(&self, of: &str, given: &str) -> bool {
        self.proof(&self.proof(of)) == self.proof(given)
    }

    fn digest(&self, purpose: Purpose) -> Digest {
        self.key.hash(&[b"slot", &[purpose as u8]])
    }

    fn slot(&self, purpose: Purpose) -> String {
        format!("{PREFIX}{}", self.digest(purpose))
    }
}

/// A request by someone who is signed in.
pub struct SignedIn {
    pub caller: Caller,
    pub me: Me,
    /// The roles whose powers the caller has.
    pub powers: Vec<Role>,
}

/// A stored ticket: when it ends, in the clear so that it can be swept, and the sealed credential.
fn split(stored: &[u8]) -> Option<(Time, &[u8])> {
    let (end, sealed) = stored.split_first_chunk()?;
    Some((Time::from_micros(i64::from_be_bytes(*end)), sealed))
}

/// Removes those that end by a time.
fn remove_tickets(store: &dyn Store, by: Time) -> Result<()> {
    for (slot, stored) in store.settings(PREFIX)? {
        if split(&stored).is_none_or(|(end, _)| end <= by) {
            store.swap_setting(&slot, Some(&stored), None)?;
        }
    }
    Ok(())
}

/// For a copy of an install, which would otherwise undo the sign-outs, and the uses of links, that come after it.
pub(crate) fn remove_all_tickets(copy: &dyn Store) -> Result<()> {
    remove_tickets(copy, Time::NEVER)
}

impl Service {
    /// `credential` is the one that `caller` presented.
    pub fn create_sign_in_link(&self, caller: &Caller, credential: &str) -> Result<SignInLink> {
        self.call(caller, Action::CreateSignInLink, |call| {
            if fingerprint(credential) != caller.credential.fingerprint() {
                return Err(not_valid());
            }
            let expires_at = (call.now + LINK_LASTS).min(caller.credential.expires_at);
            let ticket = self.file_ticket(Purpose::Link, (caller, credential), expires_at)?;
            let base = self.front.public_url.as_deref().unwrap_or_default();
            Ok(SignInLink { url: format!("{base}/console/link?code={}", ticket.expose()), expires_at })
        })
    }

    /// Uses a link up. Of two requests that race for it, on whatever nodes, one gets a session.
    pub fn sign_in_by_link(&self, code: &str, request_id: RequestId) -> Result<Ticket> {
        let spent = || Error::unauthenticated("this link has been used or has expired; ask for a new one");
        let link = Ticket::parse(code).map_err(|_| spent())?;
        let (stored, credential) = self.find_ticket(&link, Purpose::Link)?.ok_or_else(spent)?;
        if !self.end_ticket(&link, Purpose::Link, &stored)? {
            return Err(spent());
        }
        self.sign_in(&credential, request_id)
    }

    /// The issuers that people can sign in through.
    pub fn sign_in_issuers(&self) -> Vec<Name> {
        self.issuers.for_browsers().cloned().collect()
    }

    /// Where to send a browser to sign in.
    pub fn authorization_url(&self, authorization: &Authorization) -> Result<String> {
        self.issuers.authorization_url(authorization, self.now())
    }

    /// `code` is what the issuer sent the browser back with.
    pub fn sign_in_by_code(
        &self,
        begun: &Authorization,
        code: &str,
        request_id: RequestId,
    ) -> Result<Ticket> {
        self.sign_in(&self.issuers.redeem(begun, code, self.now())?, request_id)
    }

    pub fn sign_in(&self, credential: &str, request_id: RequestId) -> Result<Ticket> {
        let caller = self.authenticate(credential, request_id, PIPELINE)?;
        self.call(&caller, Action::SignIn, |call| {
            let end = (call.now + SESSION_LASTS).min(caller.credential.expires_at);
            self.file_ticket(Purpose::Session, (&caller, credential), end)
        })
    }

    /// Only a refusal leaves an event: what the request goes on to do leaves its own.
    pub fn resume_session(&self, ticket: &Ticket, request_id: RequestId) -> Result<SignedIn> {
        let caller = self.session_caller(ticket, request_id)?;
        let scope = self.standing(&caller)?;
        Ok(SignedIn { me: crate::identity::describe(&scope)?, powers: scope.roles().to_vec(), caller })
    }

    /// Ends a session, also one whose credential no longer works.
    pub fn sign_out(&self, ticket: &Ticket, request_id: RequestId) -> Result<()> {
        let (caller, slot) = (self.session_caller(ticket, request_id), ticket.slot(Purpose::Session));
        if let Some(stored) = self.install.store.setting(&slot)? {
            self.end_ticket(ticket, Purpose::Session, &stored)?;
        }
        // A refusal is in the trail too, and the session is over either way.
        _ = caller.and_then(|caller| self.call(&caller, Action::SignOut, |_| Ok(())));
        Ok(())
    }

    /// Removes the sessions and links that have ended.
    pub(crate) fn sweep_tickets(&self) -> Result<()> {
        remove_tickets(&*self.install.store, self.now())?;
        Ended::beside(&self.install.ledger).sweep(self.now())
    }

    /// Returns whether it was this request that ended it.
    fn end_ticket(&self, ticket: &Ticket, purpose: Purpose, stored: &[u8]) -> Result<bool> {
        let is_first = self.install.store.swap_setting(&ticket.slot(purpose), Some(stored), None)?;
        if let Some((end, _)) = split(stored) {
            Ended::beside(&self.install.ledger).add(ticket.digest(purpose), end)?;
        }
        Ok(is_first)
    }

    fn session_caller(&self, ticket: &Ticket, request_id: RequestId) -> Result<Caller> {
        let ended = || Error::unauthenticated("your session has ended; sign in again");
        let (_, credential) = self.find_ticket(ticket, Purpose::Session)?.ok_or_else(ended)?;
        self.authenticate(&credential, request_id, PIPELINE)
    }

    fn file_ticket(
        &self,
        purpose: Purpose,
        (caller, credential): (&Caller, &str),
        end: Time,
    ) -> Result<Ticket> {
        self.door.allow_ticket(&caller.credential)?;
        let (ticket, end) = (Ticket::random()?, end.micros().to_be_bytes());
        let stored = [&end[..], &ticket.key.seal(&[&[purpose as u8], &end], credential.into())?[..]].concat();
        self.install.store.swap_setting(&ticket.slot(purpose), None, Some(&stored))?;
        Ok(ticket)
    }

    /// What is stored under a ticket that has not ended, and the credential in it.
    fn find_ticket(&self, ticket: &Ticket, purpose: Purpose) -> Result<Option<(Vec<u8>, String)>> {
        let stored = self.install.store.setting(&ticket.slot(purpose))?;
        let live = stored.as_deref().and_then(split).filter(|(end, _)| self.now() < *end);
        if let Some((end, _)) = live
            && Ended::beside(&self.install.ledger).has(ticket.digest(purpose), end)?
        {
            return Ok(None);
        }
        let opened = live.and_then(|(end, sealed)| {
            ticket.key.open(&[&[purpose as u8], &end.micros().to_be_bytes()], sealed.into()).ok()
        });
        Ok(stored.zip(opened.and_then(|plain| String::from_utf8(plain).ok())))
    }
}
