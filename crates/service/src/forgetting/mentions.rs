//! Finding a person in records that are not tagged as its own, for an admin to include in its erasure.
//!
//! It reads every record rather than ask the index, which holds neither metadata nor secured fields as words.

use std::collections::BTreeSet;

use bailiwick_audit::{Action, Alert};
use bailiwick_model::api::{FindMentions, Mention, Page};
use bailiwick_model::directory::Subject;
use bailiwick_model::{Error, Limits, Name, Principal, Result};
use bailiwick_policy::erasure::belongs_to;
use regex::{Regex, RegexBuilder};
use unicode_normalization::UnicodeNormalization;

use crate::call::Call;
use crate::content::Text;
use crate::cursor::{Cursors, DEFAULT_PAGE};
use crate::words::{self, Words};
use crate::{Caller, Service};

/// A page ends after this many records, however few of them mention the person.
const READ_PER_PAGE: usize = 100_000;
const BATCH: usize = 64;
const MOST_NAMES: usize = 100;
/// On either side of a mention.
const CONTEXT_CHARS: usize = 40;

impl Service {
    pub fn find_mentions(&self, caller: &Caller, request: &FindMentions) -> Result<Page<Mention>> {
        self.call_over_all(caller, Action::Discover, |call| {
            let (limit, tenant) = (self.limits.page_size(request.limit, DEFAULT_PAGE)?, call.tenant.clone());
            let ids = call.known_person(&request.subject)?;
            call.event.alerts.push(Alert::SubjectSearch);
            let (pattern, person) =
                (call.pattern(&ids, &request.names)?, ids.iter().map(Principal::user).collect::<Vec<_>>());
            let cursors = Cursors { key: &tenant.key, list: "mentions" };
            let ([mut after], mut items) = (cursors.open_numbers(request.cursor.as_deref())?, Vec::new());
            'page: for _ in 0..READ_PER_PAGE / BATCH {
                // A snapshot for each batch, since a long one would hold up the scrubbing of an erasure.
                let reader = call.reader(&tenant)?;
                let batch = reader.scan(after, BATCH)?;
                if batch.is_empty() {
                    return Ok(Page { items, next_cursor: None });
                }
                for stored in batch {
                    if items.len() == limit {
                        break 'page;
                    }
                    after = stored.position;
                    let is_untagged =
                        stored.record.kind.has_words() && !belongs_to(&stored.record, &person, false);
                    let Some(readable) = call.scope.admit_for_subject(stored.record).filter(|_| is_untagged)
                    else {
                        continue;
                    };
                    let record = readable.record();
                    let text = match record.kind.has_text() {
                        true => reader.text(after, record, "")?,
                        false => Text::Chunks(Vec::new()),
                    };
                    let mut all =
                        words::of_text(record.kind, &text).into_iter().chain(words::described(record));
                    if let Some((field, excerpt)) = all.find_map(|words| excerpt(&pattern, &words)) {
                        call.touch(record, readable.clause()).received = true;
                        let (id, kind, audience) = (record.id, record.kind, &record.audience);
                        items.push(Mention {
                            id,
                            kind,
                            dataset: audience.dataset.clone(),
                            managed: audience.managed,
                            field,
                            excerpt,
                        });
                    }
                }
            }
            Ok(Page { items, next_cursor: Some(cursors.seal_numbers([after])?) })
        })
    }
}

fn excerpt(pattern: &Regex, Words { field, text }: &Words) -> Option<(String, String)> {
    let found = pattern.find(text)?;
    let start = text[..found.start()]
        .char_indices()
        .rev()
        .take(CONTEXT_CHARS)
        .last()
        .map_or(found.start(), |(at, _)| at);
    let after: String = text[found.end()..].chars().take(CONTEXT_CHARS).collect();
    Some((field.to_string(), format!("{}{after}", &text[start..found.end()])))
}

impl Call<'_> {
    /// Matches any of a person's names as whole words, in any letter case and with any white space.
    fn pattern(&self, ids: &[Name], given: &[String]) -> Result<Regex> {
        Limits::check("names", given.len(), MOST_NAMES, "names")?;
        for name in given {
            Limits::check("names", name.len(), self.service.limits.key_bytes, "bytes")?;
            if name.trim().is_empty() {
                return Err(Error::invalid("must not be empty").at("names"));
            }
        }
        let directory = self.tenant.directory();
        let listed = ids
            .iter()
            .filter_map(|id| directory.get::<Subject>(id))
            .flat_map(|entry| entry.name.iter().chain(&entry.email));
        // Text has an outside issuer's id without the prefix that it has here.
        let bare = ids.iter().map(|id| id.split_once(':').map_or(&**id, |(_, bare)| bare));
        let names =
            listed.chain(given).map(String::as_str).chain(bare).filter(|name| !name.trim().is_empty());
        // Scripts without spaces have no word boundaries to go by.
        let boundary = |edge: Option<char>| {
            if edge.is_some_and(|c| c.is_lowercase() || c.is_uppercase() || c.is_ascii_digit()) {
                r"\b"
            } else {
                ""
            }
        };
        let spellings =
            names.map(str::trim).flat_map(|name| [name.nfc().collect::<String>(), name.nfd().collect()]);
        let alternatives = spellings.collect::<BTreeSet<_>>().into_iter().map(|name| {
            let words: Vec<_> = name.split_whitespace().map(regex::escape).collect();
            format!(
                "{}{}{}",
                boundary(name.chars().next()),
                words.join(r"\s+"),
                boundary(name.chars().next_back())
            )
        });
        RegexBuilder::new(&alternatives.collect::<Vec<_>>().join("|"))
            .case_insensitive(true)
            .build()
            .map_err(|_| Error::too_large("are too many or too long to look for at once").at("names"))
    }
}
