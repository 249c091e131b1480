//! Tasks. A subject, or each agent that acts for it, has at most one open, and its writes are stamped with it.

use bailiwick_audit::Action;
use bailiwick_model::api::{IfMatch, NewTask, RecordView};
use bailiwick_model::directory::ServiceKey;
use bailiwick_model::{Error, Hand, Kind, Name, Payload, RecordId, Result};
use bailiwick_policy::Sources;

use crate::call::{Call, Plan};
use crate::content::Embedded;
use crate::records::{Draft, Gathering, Home};
use crate::tenant::Reader;
use crate::{Caller, Service};

impl Service {
    pub fn open_task(&self, caller: &Caller, new: NewTask) -> Result<RecordView> {
        self.call(caller, Action::Write, |call| {
            let (draft, tenant) = (Draft::task(new, call.task_key(), &self.limits)?, call.tenant.clone());
            call.write(|call| {
                let reader = call.reader(&tenant)?;
                let mut gathering = Gathering::new(&reader);
                if let Some(open) = gathering.by_key(call, Kind::Task, &draft.dataset, &call.task_key())? {
                    return Err(Error::conflict(format!(
                        "the task {} is open; complete it first",
                        open.stored.record.id
                    )));
                }
                let items = vec![gathering.item(call, &draft, None, None)?];
                let gathered = gathering.finish(call, items)?;
                drop(reader);
                let Plan { expect, ops, mut answer } = call.plan_items(gathered, &mut Embedded::default())?;
                let written = answer.pop().ok_or_else(|| Error::internal("nothing was planned"))?;
                let view = call.present_changed(
                    written.record,
                    Sources::Readable,
                    Home { tenant: tenant.id, layout: None },
                    None,
                );
                Ok(Plan {
                    expect,
                    ops,
                    answer: RecordView {
                        status: written.reason.as_ref().map(|_| written.status),
                        reason: written.reason,
                        ..view
                    },
                })
            })
        })
    }

    pub fn complete_task(&self, caller: &Caller, id: &str, versions: &IfMatch) -> Result<RecordView> {
        self.amend(caller, Kind::Task, id, versions, |call, task| {
            if task.key.take().is_some() {
                task.details.payload = Some(Box::new(Payload::Task { completed_at: Some(call.now) }));
            }
            Ok(())
        })
    }
}

impl Call<'_> {
    /// Who writes now, through what, and in which task.
    pub fn hand(&self, reader: &Reader) -> Result<Hand> {
        Ok(Hand {
            by: self.scope.user().clone(),
            agent: self.scope.claims().agent.clone(),
            task: self.caller.errand.map_or_else(|| self.current_task(reader), |errand| Ok(errand.task))?,
            pipeline: self.pipeline(),
            at: self.now,
        })
    }

    pub fn pipeline(&self) -> Name {
        let key = self.scope.claims().key().filter(|_| self.caller.errand.is_none());
        key.and_then(|key| self.tenant.directory().get::<ServiceKey>(&key.name)?.terms.pipeline.clone())
            .unwrap_or_else(|| self.caller.pipeline.clone())
    }

    fn current_task(&self, reader: &Reader) -> Result<Option<RecordId>> {
        for member in self.scope.selves() {
            let slot = self.tenant.key_slot(
                Kind::Task,
                self.scope.fleet(),
                &Name::DEFAULT,
                Some(member),
                &self.task_key(),
            );
            if let Some(task) = reader.by_key(slot)?.filter(|task| !task.record.has_expired(self.now)) {
                return Ok(Some(task.record.id));
            }
        }
        Ok(None)
    }

    /// The key that a task has while it is open.
    fn task_key(&self) -> String {
        self.scope.claims().agent.as_ref().map_or("own".into(), |agent| format!("agent/{agent}"))
    }
}
