//! Cursors are sealed, so they reveal no counts and cannot be made up.

use bailiwick_model::api::{Page, Paging};
use bailiwick_model::{Error, Limits, Result};
use bailiwick_seal::Key;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const DEFAULT_PAGE: usize = 100;
/// A page ends early once it holds this much text and metadata.
pub const PAGE_BYTES: usize = 32 << 20;

/// The cursors of one kind of list.
pub struct Cursors<'a> {
    pub key: &'a Key,
    pub list: &'a str,
}

impl Cursors<'_> {
    fn seal(&self, place: Vec<u8>) -> Result<String> {
        Ok(URL_SAFE_NO_PAD.encode(self.key.seal(&[b"cursor", self.list.as_bytes()], place)?))
    }

    pub fn open(&self, cursor: &str) -> Result<Vec<u8>> {
        let opened = URL_SAFE_NO_PAD
            .decode(cursor)
            .ok()
            .and_then(|sealed| self.key.open(&[b"cursor", self.list.as_bytes()], sealed).ok());
        opened.ok_or_else(|| {
            Error::invalid("is not a next_cursor of this list; start again without it").at("cursor")
        })
    }

    /// A cursor of fixed length, for a list in which records may be hidden from the caller.
    pub fn seal_numbers<const N: usize>(&self, place: [u64; N]) -> Result<String> {
        self.seal(place.map(u64::to_le_bytes).concat())
    }

    /// Zeros for the first page.
    pub fn open_numbers<const N: usize>(&self, cursor: Option<&str>) -> Result<[u64; N]> {
        let (bytes, mut place) =
            (cursor.map(|cursor| self.open(cursor)).transpose()?.unwrap_or_default(), [0; N]);
        place
            .iter_mut()
            .zip(bytes.as_chunks().0)
            .for_each(|(number, bytes)| *number = u64::from_le_bytes(*bytes));
        Ok(place)
    }

    /// A cursor's length shows that of the place, so this is for lists in which nothing is hidden from the caller.
    pub fn seal_place(&self, place: &impl Serialize) -> Result<String> {
        self.seal(serde_json::to_vec(place).map_err(Error::internal)?)
    }

    /// The place at which a page is to start, as [`Cursors::seal_place`] sealed it.
    pub fn start<P: DeserializeOwned>(&self, paging: &Paging) -> Result<Option<P>> {
        paging
            .cursor
            .as_deref()
            .map(|cursor| serde_json::from_slice(&self.open(cursor)?).map_err(Error::damaged))
            .transpose()
    }

    /// One page of the items that follow the start, each with its place, for [`Cursors::seal_place`].
    pub fn page<P: Serialize, T>(
        &self,
        paging: &Paging,
        limits: &Limits,
        mut rest: impl Iterator<Item = (P, T)>,
    ) -> Result<Page<T>> {
        let (places, items): (Vec<_>, Vec<_>) =
            rest.by_ref().take(limits.page_size(paging.limit, DEFAULT_PAGE)?).unzip();
        let last = rest.next().and(places.last());
        let next_cursor = last.map(|place| self.seal_place(place)).transpose()?;
        Ok(Page { items, next_cursor })
    }
}
