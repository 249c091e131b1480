//! The client's methods, on the service. A `user_id` never says who is calling: a delegate exchanges its credential
//! for that user's, and anyone else may name only itself.

use bailiwick_model::api::{
    DeleteWhere, Forgotten, IfMatch, ListRecords, Mode, NewMemories, NewMemory, RecordView, Search, Trust,
};
use bailiwick_model::{Error, Kind, Limits, Name, Principal, Progress, Result};
use bailiwick_service::{Caller, Service};
use serde_json::json;

use crate::filter::Selection;
use crate::memory::{Owner, patch, split_id};
use crate::{
    Add, Added, Addition, BASE_PATH, Change, DATASET, DeleteAll, Done, Draft, Find, Memory, Pages, Pong,
    Results, Said, Update,
};

const LARGEST_PAGE: usize = 200;
const NOT_INFERRED: &str = "The messages were stored as they are; no language model rewrote them.";
const NOT_EXPIRED: &str = "Bailiwick shows nobody what has expired, so show_expired has no effect.";

/// One request, as the user whom it is about.
struct Acting {
    caller: Caller,
    owner: Owner,
}

impl Acting {
    fn new(service: &Service, caller: &Caller, user: Option<Name>) -> Result<Self> {
        let (acting, delegated) = service.act_for(caller, user, Name::literal("mem0"))?;
        Ok(Self { owner: Owner { subject: acting.subject().clone(), delegated }, caller: acting })
    }

    /// As the user that a memory's id carries, with that memory. Others' memories are missing here, even if shared.
    fn on(service: &Service, caller: &Caller, id: &str) -> Result<(Self, RecordView)> {
        let (record, user) = split_id(id)?;
        let acting = Self::new(service, caller, user)?;
        let view = Some(service.get(&acting.caller, Kind::Memory, record)?).filter(is_own);
        Ok((acting, view.ok_or_else(Error::no_such_record)?))
    }

    fn memory(&self, view: RecordView) -> Memory {
        Memory::new(&self.owner, view.id, view.text.unwrap_or_default(), view.description)
    }

    fn done(&self, message: impl Into<String>) -> Done {
        Done { message: message.into(), event_id: self.caller.request_id().to_string() }
    }
}

fn is_own(view: &RecordView) -> bool {
    view.dataset == DATASET && view.access.is_some() && !view.provenance.managed
}

fn filtered(selection: Selection) -> Result<Selection> {
    if selection.is_filtered {
        Ok(selection)
    } else {
        Err(Error::invalid("give a user_id, an agent_id, an app_id or a run_id"))
    }
}

pub fn ping(service: &Service, caller: &Caller) -> Result<Pong> {
    let me = service.me(caller)?;
    let tenant = me.tenant.ok_or_else(|| Error::forbidden("this needs a token of a tenant"))?;
    Ok(Pong { status: "ok", org_id: tenant.clone(), project_id: tenant, user_email: me.subject })
}

pub fn add(service: &Service, caller: &Caller, request: &Add) -> Result<Added> {
    let (ids, now) = (request.all_ids()?, json!(service.now()));
    if ids.user_id.as_deref() == Some("*") {
        return Err(Error::invalid("* stands for no user here").at("user_id"));
    }
    let acting = Acting::new(service, caller, ids.user_id.clone())?;
    let said: Vec<_> = request
        .messages
        .iter()
        .filter(|message| !matches!(&*message.role, "system" | "developer"))
        .filter_map(|message| {
            Some((&message.role, message.content.as_ref().filter(|text| !text.trim().is_empty())?))
        })
        .collect();
    let drafts = said.iter().map(|&(role, text)| Draft {
        text: text.clone(),
        role: Some(role.clone()),
        ids: ids.clone(),
        metadata: request.metadata.clone(),
        categories: Vec::new(),
        created_at: request.timestamp.clone().unwrap_or_else(|| now.clone()),
        updated_at: now.clone(),
        expiration_date: request.expiration_date.clone(),
    });
    let written = service.write_memories(
        &acting.caller,
        NewMemories { memories: drafts.map(NewMemory::try_from).collect::<Result<_>>()? },
    )?;
    let results = written.memories.into_iter().zip(said).map(|(memory, (_, text))| Addition {
        id: acting.owner.id_of(memory.id),
        data: Said { memory: text.clone() },
        event: if memory.reason.is_some() { "QUARANTINED" } else { "ADD" },
        reason: memory.reason,
    });
    let message = (request.infer != Some(false)).then_some(NOT_INFERRED);
    Ok(Added {
        status: "SUCCEEDED",
        event_id: caller.request_id().to_string(),
        results: results.collect(),
        message,
    })
}

pub fn search(service: &Service, caller: &Caller, request: Find) -> Result<Results> {
    let selection = filtered(Selection::of_find(&request)?)?;
    let acting = Acting::new(service, caller, selection.user.clone())?;
    let search = Search {
        query: request.query,
        limit: request.top_k,
        datasets: Some(vec![DATASET]),
        filter: selection.filter(),
        // Nobody else can put words into a user's memories by sharing its own.
        trust: Some(Trust {
            writers: Some(vec![Principal::user(&acting.owner.subject)]),
            ..Trust::default()
        }),
        ..Search::default()
    };
    let found = service.search(&acting.caller, &search)?;
    let scored = found.hits.into_iter().map(|hit| {
        let score = if found.mode == Mode::Keyword {
            hit.score / (1.0 + hit.score)
        } else {
            hit.score.clamp(0.0, 1.0)
        };
        Memory { score: Some(score), ..Memory::new(&acting.owner, hit.id.record, hit.text, hit.description) }
    });
    let results: Vec<_> = scored.filter(|memory| memory.score >= request.threshold).collect();
    Ok(Results {
        count: results.len(),
        next: None,
        previous: None,
        results,
        message: request.show_expired.then_some(NOT_EXPIRED),
    })
}

pub fn get_all(
    service: &Service,
    caller: &Caller,
    request: &Find,
    Pages { page, page_size }: Pages,
) -> Result<Results> {
    let (page, size) = (page.unwrap_or(1), page_size.unwrap_or(100));
    Limits::check("page_size", size, LARGEST_PAGE, "memories")?;
    if page == 0 || size == 0 {
        return Err(Error::invalid("page and page_size count from 1"));
    }
    let selection = filtered(Selection::of_find(request)?)?;
    let acting = Acting::new(service, caller, selection.user.clone())?;
    let filter = selection.filter().map(|filter| json!(filter).to_string());
    let mut list = ListRecords {
        dataset: Some(DATASET),
        filter,
        limit: Some(service.limits().hits),
        ..Default::default()
    };
    let (wanted, mut count, mut results) =
        ((page - 1).saturating_mul(size)..page.saturating_mul(size), 0, Vec::new());
    loop {
        let found = service.list(&acting.caller, Kind::Memory, list.clone())?;
        for view in found.items.into_iter().filter(is_own) {
            results.extend(wanted.contains(&count).then(|| acting.memory(view)));
            count += 1;
        }
        // The rest is only counted.
        (list.cursor, list.text) = (found.next_cursor, Some(count < wanted.end));
        if list.cursor.is_none() {
            break;
        }
    }
    let link = |page: usize| format!("{BASE_PATH}/v3/memories/?page={page}&page_size={size}");
    let (next, previous) = ((count > wanted.end).then(|| link(page + 1)), (page > 1).then(|| link(page - 1)));
    Ok(Results { count, next, previous, results, message: request.show_expired.then_some(NOT_EXPIRED) })
}

pub fn get(service: &Service, caller: &Caller, id: &str) -> Result<Memory> {
    Acting::on(service, caller, id).map(|(acting, view)| acting.memory(view))
}

pub fn update(service: &Service, caller: &Caller, id: &str, update: Update) -> Result<Memory> {
    let (acting, old) = Acting::on(service, caller, id)?;
    let patch = patch(update, &old.description.metadata.unwrap_or_default(), service.now())?;
    let new =
        service.patch(&acting.caller, Kind::Memory, &old.id.to_string(), &patch, &IfMatch::default())?;
    match &new.reason {
        Some(reason) => Err(Error::conflict(format!(
            "the change waits for a reviewer, and the memory stays as it was. {reason}"
        ))),
        None => Ok(acting.memory(new)),
    }
}

pub fn delete(service: &Service, caller: &Caller, id: &str) -> Result<Done> {
    let (acting, view) = Acting::on(service, caller, id)?;
    service.delete(&acting.caller, Kind::Memory, &view.id.to_string(), &IfMatch::default())?;
    Ok(acting.done("Memory deleted successfully"))
}

pub fn delete_all(service: &Service, caller: &Caller, request: DeleteAll) -> Result<Done> {
    let selection = filtered(Selection::of_deletion(request)?)?;
    let acting = Acting::new(service, caller, selection.user.clone())?;
    let matching = DeleteWhere {
        dataset: Some(DATASET),
        filter: selection.filter(),
        own_only: true,
        ..Default::default()
    };
    Ok(acting.done(match service.delete_where(&acting.caller, &matching)? {
        Forgotten::Work(work) if work.state == Progress::AwaitingApproval => {
            format!("Nothing is deleted until an admin approves the work item {}", work.id)
        }
        Forgotten::Work(work) if selection.user.is_none() => format!(
            "Deleted {} of the key's own memories. A user's are reached only by naming its user_id.",
            work.tally.counts.memories
        ),
        _ => "Memories deleted successfully".into(),
    }))
}

pub fn history(service: &Service, caller: &Caller, id: &str) -> Result<Vec<Change>> {
    let (acting, view) = Acting::on(service, caller, id)?;
    let was_reworded = view.provenance.revision != "1";
    Ok(acting.memory(view).history(was_reworded))
}
