//! Moving an install to another embedder or chunker.
//!
//! Each tenant's new passages are staged beside the ones being served, so search goes on and a run that is
//! killed resumes where it was. One commit then switches the tenant, and every process follows.

use std::time::Duration;

use bailiwick_audit::Action;
use bailiwick_jobs::Lease;
use bailiwick_model::{Code, Error, Name, RequestId, Result};
use bailiwick_store::{Committed, Expect, Find, Head, Op, tenant_gone};

use crate::Service;
use crate::background::Work;
use crate::content::{Embedded, Generation, Layout, Pipeline, Prepare, Recipe, Recorded};
use crate::tenant::{Reader, Stored, Tenant};

const BATCH: usize = 64;
/// How long writes of new text may be held back for the last pass.
const PAUSE: Duration = Duration::from_secs(20);

pub struct ReindexProgress<'a> {
    /// `None` for the global corpus.
    pub tenant: Option<&'a Name>,
    /// How many more records are done.
    pub records: usize,
}

impl Service {
    /// Checks the configured embedder against the one that the data was written with, and records it.
    /// Returns whether its model has yet to be downloaded.
    pub fn start_embedder(&self) -> Result<bool> {
        let (pipeline, other) = self.pipelines.configured()?;
        if let Some(Recorded { recipe: recorded, spec, .. }) = other {
            if self.has_records()? {
                let (wanted, new) = (&pipeline.recipe, pipeline.embedder.spec());
                let way_out = if spec == *new {
                    "Either undo the change of settings, or run `bailiwick reindex` with the new ones".into()
                } else {
                    format!(
                        "Either keep to it (--embedder {spec:?}), \
                         or move the data over with `bailiwick --embedder {new:?} reindex`"
                    )
                };
                return Err(Error::conflict(format!(
                    "this data was indexed with {recorded}, not with {wanted}. {way_out}"
                )));
            }
            self.switch(&mut |_| {})?;
        }
        Ok(pipeline.embedder.needs_download())
    }

    /// Downloads and loads the model now, rather than on first use.
    pub fn warm_up(&self) -> Result<()> {
        self.pipelines.of(None)?.embedder.warm_up().map_err(Error::unavailable)
    }

    /// Moves every tenant to the configured embedder, whose fingerprint it returns.
    pub fn reindex(&self, progress: &mut dyn FnMut(ReindexProgress)) -> Result<String> {
        // Nothing is recorded for an embedder that does not work.
        let (pipeline, _) = self.pipelines.configured()?;
        pipeline.embedder.warm_up().map_err(Error::unavailable)?;
        pipeline.first_layout()?;
        self.switch(progress)
    }

    fn switch(&self, progress: &mut dyn FnMut(ReindexProgress)) -> Result<String> {
        let recipe = self.pipelines.switch_to_configured()?.recipe.clone();
        self.run_now("reindex", Work::Reindex(recipe.clone()), progress).map(|()| recipe.embedder)
    }

    fn has_records(&self) -> Result<bool> {
        for row in self.install.store.tenants()? {
            match self.install.store.open(row.tenant.id).snapshot().and_then(|snapshot| snapshot.scan(0, 1)) {
                Ok(first) if first.is_empty() => {}
                Err(error) if error.code != Code::Damaged => return Err(error),
                _ => return Ok(true),
            }
        }
        Ok(false)
    }

    pub(crate) fn reindex_to(
        &self,
        recipe: &Recipe,
        lease: &mut Lease<Work>,
        progress: &mut dyn FnMut(ReindexProgress),
    ) -> Result<()> {
        let pipeline = self.pipelines.by_recipe(recipe)?;
        let mut damage = None;
        for row in self.install.store.tenants()? {
            let name = row.tenant.name.as_ref();
            let mut step = |records| {
                progress(ReindexProgress { tenant: name, records });
                lease.renew()
            };
            let moved = self.fresh(name).and_then(|(tenant, _)| {
                Move { service: self, tenant: &tenant, pipeline: &pipeline, step: &mut step }.run()
            });
            match moved {
                Err(error) if error == tenant_gone() => {}
                Err(error) if error.code == Code::Damaged || crate::keys::is_withheld(&error) => {
                    damage = Some(crate::tenants::in_tenant(name, &error))
                }
                moved => moved?,
            }
        }
        damage.map_or_else(|| self.pipelines.keep_only(recipe), Err)
    }
}

/// The reindexing of one tenant.
struct Move<'a> {
    service: &'a Service,
    tenant: &'a Tenant,
    pipeline: &'a Pipeline,
    step: &'a mut dyn FnMut(usize) -> Result<()>,
}

impl Move<'_> {
    /// Takes whichever step the stored layout calls for, until there is none.
    fn run(&mut self) -> Result<()> {
        loop {
            let stored = self.tenant.reader()?.layout;
            let Some((layout, stamp)) = stored else {
                // An empty tenant gets its layout too, or a first write under way could still use the old embedder.
                let first = self.tenant.put_layout(self.pipeline.first_layout()?)?;
                _ = self.commit(vec![Expect::Entry(self.tenant.layout_slot(), None)], vec![first])?;
                continue;
            };
            let (layout, target) = (Layout::clone(&layout), &self.pipeline.recipe);
            let mut expect = vec![Expect::Entry(self.tenant.layout_slot(), Some(stamp))];
            let next = match layout.other_side.clone() {
                None if layout.recipe == *target => return Ok(()),
                Some((_, leftover)) if layout.recipe == *target => {
                    self.clear(leftover, &expect)?;
                    Layout { other_side: None, paused_until: None, ..layout }
                }
                Some((recipe, staged)) if recipe == *target => {
                    let Some((last, paused)) = self.stage_all(&layout, staged, expect)? else { continue };
                    expect = vec![Expect::Sequence(last.sequence), paused];
                    Layout {
                        generation: staged,
                        other_side: Some((layout.recipe, layout.generation)),
                        ..self.pipeline.first_layout()?
                    }
                }
                // The stamp is new for each attempt, so nothing staged for an abandoned one can pass for current.
                _ => Layout {
                    other_side: Some((target.clone(), layout.generation.beside(stamp + 1))),
                    ..layout
                },
            };
            _ = self.commit(expect, vec![self.tenant.put_layout(next)?])?;
        }
    }

    /// Stages every record, holding back new text at the end so that the passes come to one. Returns the
    /// commit at which nothing was left, and the expectation that the layout is still the paused one.
    fn stage_all(
        &mut self,
        layout: &Layout,
        staged: Generation,
        expect: Vec<Expect>,
    ) -> Result<Option<(Head, Expect)>> {
        let mut since = self.pass(None, staged, &expect)?;
        since = self.pass(Some(since), staged, &expect)?;
        let paused = Layout { paused_until: Some(self.service.now() + PAUSE), ..layout.clone() };
        if self.commit(expect, vec![self.tenant.put_layout(paused)?])? == Committed::Stale {
            return Ok(None);
        }
        let paused =
            Expect::Entry(self.tenant.layout_slot(), self.tenant.reader()?.layout.map(|(_, stamp)| stamp));
        loop {
            since = self.pass(Some(since), staged, &[paused])?;
            if self.tenant.store.head()? == since {
                return Ok(Some((since, paused)));
            }
        }
    }

    /// Stages the records that changed since a commit, or all. Returns the commit at which it began.
    fn pass(&mut self, since: Option<Head>, staged: Generation, expect: &[Expect]) -> Result<Head> {
        let reader = self.tenant.reader()?;
        let (began, changed) =
            (reader.head, since.map(|since| reader.changes_since(since)).transpose()?.flatten());
        drop(reader);
        if let Some(changed) = changed {
            for batch in changed.records.into_iter().map(Find::Id).collect::<Vec<_>>().chunks(BATCH) {
                let reader = self.tenant.reader()?;
                let records = reader.records(batch)?.into_iter().flatten().collect();
                self.stage(reader, records, staged, expect)?;
                (self.step)(0)?;
            }
            return Ok(began);
        }
        let mut after = 0;
        loop {
            let reader = self.tenant.reader()?;
            let records = reader.scan(after, BATCH)?;
            let Some(last) = records.last() else { return Ok(began) };
            let count = records.len();
            after = last.position;
            self.stage(reader, records, staged, expect)?;
            (self.step)(count)?;
        }
    }

    fn stage(
        &self,
        reader: Reader,
        mut records: Vec<Stored>,
        staged: Generation,
        expect: &[Expect],
    ) -> Result<()> {
        records.retain(|stored| {
            stored.record.kind.has_text()
                && reader.features_in(stored, staged).is_err_and(|error| error.code == Code::Damaged)
        });
        let (mut texts, mut features) = (Vec::new(), Vec::new());
        for stored in &records {
            texts.push(reader.text(stored.position, &stored.record, &self.pipeline.recipe.embedder)?);
            let mut before = reader.features(stored)?;
            before.passages.iter_mut().for_each(|passage| passage.codes.clear());
            features.push(before);
        }
        drop(reader);
        let jobs = records.iter().zip(&texts).zip(features);
        let jobs = jobs.map(|((Stored { record, .. }, text), before)| Prepare {
            text,
            context: record.details.context(),
            salt: record.salt,
            before,
        });
        let prepared =
            self.pipeline
                .prepare(jobs.collect(), &mut Embedded::default(), usize::MAX, |_, _| "vector".into())?;
        // What is staged is sealed to the text that it was made from. If that has changed meanwhile, it will
        // not open, and the next pass makes it again.
        let ops = records.iter().zip(prepared).map(|(Stored { record, .. }, prepared)| {
            let parts = self.tenant.seal_passages(record, staged, &prepared.features, &prepared.passages)?;
            Ok(Op::Stage { id: record.id, side: staged.side(), parts })
        });
        let ops = ops.collect::<Result<Vec<_>>>()?;
        self.service.disk.admit(&ops)?;
        self.commit_undisturbed(expect, ops)
    }

    fn clear(&mut self, leftover: Generation, expect: &[Expect]) -> Result<()> {
        let mut after = 0;
        loop {
            let rows = self.tenant.store.snapshot()?.scan(after, 16 * BATCH)?;
            let Some(last) = rows.last() else { return Ok(()) };
            after = last.position;
            self.commit_undisturbed(
                expect,
                rows.iter()
                    .map(|row| Op::Stage { id: row.id, side: leftover.side(), parts: Vec::new() })
                    .collect(),
            )?;
            (self.step)(0)?;
        }
    }

    /// Staging writes to the side that is not served, so it must stop if another run has switched sides.
    fn commit_undisturbed(&self, expect: &[Expect], ops: Vec<Op>) -> Result<()> {
        if ops.is_empty() || self.commit(expect.to_vec(), ops)? == Committed::Yes {
            return Ok(());
        }
        Err(Error::conflict("another reindex has taken over"))
    }

    fn commit(&self, expect: Vec<Expect>, ops: Vec<Op>) -> Result<Committed> {
        self.tenant.commit(
            expect,
            ops,
            &self.service.own_event(self.tenant, Action::Reindex, RequestId::random())?,
        )
    }
}
