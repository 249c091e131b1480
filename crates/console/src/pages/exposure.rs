//! How far a record has spread.

use bailiwick_audit::answer::{Deletion, Exposure, Recipient};
use bailiwick_model::Result;
use maud::{Markup, html};

use super::trail::actor;
use crate::fields::address;
use crate::html::{Tone, card, clipped, empty, name, notice, number, record_link, table, when};
use crate::site::{EXPOSURE, TRAIL};
use crate::visit::{ROWS, Reply, Visit};

pub fn show(visit: &Visit) -> Result<Reply> {
    let ask = visit.ask();
    let form = ask.around(
        "row",
        html! { (ask.example("id", "Record", "The id of a record or a chunk")) button.primary { "Show" } },
    );
    let page = visit.page("Who received a record, what was derived from it, and whether it is gone.", form);
    page.answering(match visit.query.line("id") {
        Some(id) => exposure(visit, &id),
        None => Ok(empty("Name a record", "Paste its id above, or choose one in the trail.")),
    })
}

fn exposure(visit: &Visit, id: &str) -> Result<Markup> {
    let Exposure { recipients, descendants, deletion } = visit.service.exposure(&visit.caller, id)?;
    let (tone, state) = match deletion {
        Deletion::NotRequested => {
            (Tone::Plain, "The record is still stored, and its deletion has not been asked for.")
        }
        Deletion::Completed => (Tone::Good, "The record is gone, with all that rested on it."),
        Deletion::Pending => {
            (Tone::Warning, "Nobody can read it, but it or something derived from it is still stored.")
        }
        Deletion::Held => (Tone::Warning, "Nobody can read it, but a legal hold keeps it."),
    };
    let row = |one: &Recipient| {
        [
            actor(&one.subject, [&one.agent, &one.delegate]),
            one.revision.as_deref().map(|revision| name(&clipped(revision, 16))).unwrap_or_default(),
            when(one.at),
            when(one.last_at),
            html! { (number(one.requests)) },
        ]
    };
    let (recipients, more_recipients) = visit.slice("recipients", &recipients, ROWS);
    let (descendants, more_descendants) = visit.slice("derived", &descendants, 4 * ROWS);
    let none = empty(
        "Nobody has received it",
        "No search or read has returned its content while the trail was kept.",
    );
    Ok(html! {
        (notice(tone, html! { (state) }))
        (card("Who received it", html! {
            (table(["Who", "Revision", "First", "Last", "Requests"], recipients.iter().map(row), none)) (more_recipients)
            p { a href=(address(TRAIL, &[("record", id)])) { "All of its events" } }
        }))
        (card("Derived from it", html! {
            p { @if descendants.is_empty() { "Nothing." } @for derived in descendants { (record_link(EXPOSURE, "id", derived)) " " } }
            (more_descendants)
        }))
    })
}
