//! The one durable job runner. A job is a named piece of work that stays in the store until it has succeeded.
//! It is run under a lease, so another process takes it over if this one dies, and it is retried with back-off.
//! Work must therefore be safe to repeat.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use bailiwick_model::{Clock, Error, Result, Time};
use bailiwick_seal::Key;
use bailiwick_store::Store;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const LEASE: Duration = Duration::from_secs(120);
const FIRST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(3600);

/// A job that has not succeeded yet. Its JSON form is part of the stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job<W> {
    pub work: W,
    pub failures: u32,
    pub last_error: Option<String>,
    /// The end of the lease or of the back-off.
    pub due: Time,
    /// `due` is the end of a lease.
    #[serde(default)]
    pub running: bool,
}

/// One queue. Work that may be slow has its own, so that it can run on a thread of its own.
pub struct Jobs<W> {
    prefix: String,
    store: Arc<dyn Store>,
    key: Arc<Key>,
    clock: Arc<dyn Clock>,
    work: PhantomData<fn() -> W>,
}

/// The right to run a job for a while. Long work calls [`Lease::renew`] between its steps.
pub struct Lease<'a, W> {
    jobs: &'a Jobs<W>,
    setting: String,
    /// The job's stored bytes. They differ with every write, so they fence off an earlier holder.
    stored: Option<Vec<u8>>,
    job: Job<W>,
    again: Option<Duration>,
}

impl<W: Serialize + DeserializeOwned> Jobs<W> {
    pub fn new(queue: &str, store: Arc<dyn Store>, key: Arc<Key>, clock: Arc<dyn Clock>) -> Self {
        Self { prefix: format!("{queue}/"), store, key, clock, work: PhantomData }
    }

    pub fn pending(&self, name: &str) -> Result<Option<Job<W>>> {
        let setting = format!("{}{name}", self.prefix);
        self.store.setting(&setting)?.map(|stored| self.open(&setting, stored)).transpose()
    }

    /// The jobs whose names start with `prefix`.
    pub fn all(&self, prefix: &str) -> Result<Vec<Job<W>>> {
        let stored = self.store.settings(&format!("{}{prefix}", self.prefix))?;
        stored.into_iter().map(|(setting, stored)| self.open(&setting, stored)).collect()
    }

    /// Stores a job and runs it at once, in place of any of that name, whose runner then stops.
    pub fn run_now(&self, name: &str, work: W, run: impl FnOnce(&mut Lease<W>) -> Result<()>) -> Result<()> {
        let mut lease = self.replacing(name, work)?;
        lease.renew()?;
        lease.finish(run)
    }

    /// Stores a job that is due at once, in place of any of that name, so that it runs at least once from now.
    pub fn enqueue(&self, name: &str, work: W) -> Result<()> {
        let mut lease = self.replacing(name, work)?;
        while !lease.defer(Duration::ZERO)? {
            lease.stored = self.store.setting(&lease.setting)?;
        }
        Ok(())
    }

    /// Runs a stored job, due or not, unless another runner has it. `None` if it did not run. For work of which
    /// two runs must never overlap.
    pub fn run_alone<T>(
        &self,
        name: &str,
        run: impl FnOnce(&mut Lease<W>) -> Result<T>,
    ) -> Result<Option<T>> {
        let setting = format!("{}{name}", self.prefix);
        let Some(stored) = self.store.setting(&setting)? else { return Ok(None) };
        let job = self.open(&setting, stored.clone())?;
        let is_taken = job.running && self.clock.now() < job.due;
        let (mut lease, mut answer) =
            (Lease { jobs: self, setting, stored: Some(stored), job, again: None }, None);
        if !is_taken && lease.hold(LEASE)? {
            lease.finish(|lease| run(lease).map(|done| answer = Some(done)))?;
        }
        Ok(answer)
    }

    fn replacing(&self, name: &str, work: W) -> Result<Lease<'_, W>> {
        let setting = format!("{}{name}", self.prefix);
        let job = Job { work, failures: 0, last_error: None, due: self.clock.now(), running: false };
        Ok(Lease { jobs: self, stored: self.store.setting(&setting)?, setting, job, again: None })
    }

    /// Runs each job that is due and that no other process claims first. Returns the failures by name.
    pub fn run_due(&self, mut run: impl FnMut(&mut Lease<W>) -> Result<()>) -> Result<Vec<(String, Error)>> {
        let mut failures = Vec::new();
        for (setting, stored) in self.store.settings(&self.prefix)? {
            let name = setting[self.prefix.len()..].to_owned();
            let outcome = self.open(&setting, stored.clone()).and_then(|job| {
                let mut lease = Lease { jobs: self, setting, stored: Some(stored), job, again: None };
                if lease.job.due <= self.clock.now() && lease.hold(LEASE)? {
                    lease.finish(&mut run)
                } else {
                    Ok(())
                }
            });
            failures.extend(outcome.err().map(|error| (name, error)));
        }
        Ok(failures)
    }

    fn open(&self, setting: &str, stored: Vec<u8>) -> Result<Job<W>> {
        serde_json::from_slice(&self.key.open(&[setting.as_bytes()], stored)?).map_err(Error::damaged)
    }
}

impl<W: Serialize> Lease<'_, W> {
    pub fn work(&self) -> &W {
        &self.job.work
    }

    /// Changes are stored with the next renewal, or when the run ends.
    pub fn work_mut(&mut self) -> &mut W {
        &mut self.job.work
    }

    /// How many runs in a row have failed.
    pub fn failures(&self) -> u32 {
        self.job.failures
    }

    /// Keeps the job for another run, if this one succeeds.
    pub fn again_in(&mut self, wait: Duration) {
        self.again = Some(wait);
    }

    /// Fails if another runner has taken the job.
    pub fn renew(&mut self) -> Result<()> {
        self.extend(Duration::ZERO)
    }

    /// Renews for a step that may take this much longer than usual.
    pub fn extend(&mut self, by: Duration) -> Result<()> {
        if self.hold(LEASE + by)? {
            Ok(())
        } else {
            Err(Error::conflict("another process has taken over this job"))
        }
    }

    fn hold(&mut self, lasting: Duration) -> Result<bool> {
        self.save(lasting, true)
    }

    fn defer(&mut self, by: Duration) -> Result<bool> {
        self.save(by, false)
    }

    /// Returns whether the job was still this runner's.
    fn save(&mut self, due_in: Duration, running: bool) -> Result<bool> {
        (self.job.due, self.job.running) = (self.jobs.clock.now() + due_in, running);
        let plain = serde_json::to_vec(&self.job).map_err(Error::internal)?;
        let sealed = self.jobs.key.seal(&[self.setting.as_bytes()], plain)?;
        let kept = self.swap(Some(&sealed))?;
        if kept {
            self.stored = Some(sealed);
        }
        Ok(kept)
    }

    /// A rotation of the master key changes the stored bytes too, and takes no job away.
    fn swap(&self, new: Option<&[u8]>) -> Result<bool> {
        let store = &self.jobs.store;
        if store.swap_setting(&self.setting, self.stored.as_deref(), new)? {
            return Ok(true);
        }
        match store.setting(&self.setting)?.zip(self.stored.as_ref()) {
            Some((now, own)) if Key::are_one_sealing(&now, own) => {
                store.swap_setting(&self.setting, Some(&now), new)
            }
            _ => Ok(false),
        }
    }

    fn finish(mut self, run: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let Err(error) = run(&mut self) else {
            (self.job.failures, self.job.last_error) = (0, None);
            return match self.again {
                Some(wait) => self.defer(wait),
                None => self.swap(None),
            }
            .map(drop);
        };
        let wait = FIRST_RETRY.saturating_mul(2u32.saturating_pow(self.job.failures)).min(LONGEST_RETRY);
        self.job.failures += 1;
        self.job.last_error = Some(error.message.clone());
        // If this cannot be noted, the lease still lapses and the job is retried.
        _ = self.defer(wait);
        Err(error)
    }
}

#[cfg(test)]
mod tests {
    use bailiwick_model::ManualClock;
    use bailiwick_seal::Secret;
    use bailiwick_store::sqlite::Sqlite;

    use super::*;

    fn runner() -> (Jobs<u32>, Arc<ManualClock>) {
        let (clock, key) = (Arc::new(ManualClock::default()), Key::new(&Secret::random()).unwrap());
        (Jobs::new("job", Arc::new(Sqlite::in_memory().unwrap()), Arc::new(key), clock.clone()), clock)
    }

    /// The work that was due.
    fn succeed(jobs: &Jobs<u32>) -> Vec<u32> {
        let mut ran = Vec::new();
        let failures = jobs.run_due(|lease| {
            ran.push(*lease.work());
            Ok(())
        });
        assert_eq!(failures, Ok(Vec::new()));
        ran
    }

    #[test]
    fn a_failed_job_stays_visible_and_is_retried_ever_later() {
        let (jobs, clock) = runner();
        let fail = |_: &mut Lease<u32>| Err(Error::unavailable("down"));
        assert!(jobs.run_now("a", 7, fail).is_err());
        clock.advance(FIRST_RETRY);
        assert_eq!(jobs.run_due(fail).unwrap().len(), 1);
        let job = jobs.pending("a").unwrap().unwrap();
        assert_eq!((job.failures, job.last_error.as_deref()), (2, Some("down")));
        clock.advance(FIRST_RETRY);
        assert_eq!(succeed(&jobs), [0; 0]);
        clock.advance(FIRST_RETRY);
        assert_eq!(succeed(&jobs), [7]);
        assert_eq!(jobs.pending("a"), Ok(None));
    }

    #[test]
    fn a_job_runs_again_if_it_asks_to_or_is_enqueued_while_it_runs() {
        let (jobs, clock) = runner();
        jobs.run_now("a", 7, |_| jobs.enqueue("a", 8)).unwrap();
        let again = |lease: &mut Lease<u32>| {
            lease.again_in(FIRST_RETRY);
            Ok(())
        };
        assert_eq!(jobs.run_due(again), Ok(Vec::new()));
        assert_eq!(succeed(&jobs), [0; 0]);
        clock.advance(FIRST_RETRY);
        assert_eq!(succeed(&jobs), [8]);
        assert_eq!(jobs.pending("a"), Ok(None));
    }

    #[test]
    fn a_job_that_runs_alone_waits_for_a_lease_but_not_for_a_back_off() {
        let (jobs, _) = runner();
        let fail = |_: &mut Lease<u32>| {
            assert_eq!(jobs.run_alone("a", |_| Ok(())), Ok(None));
            Err(Error::unavailable("down"))
        };
        assert!(jobs.run_now("a", 7, fail).is_err());
        assert_eq!(jobs.run_alone("a", |lease| Ok(*lease.work())), Ok(Some(7)));
        assert_eq!(jobs.run_alone("a", |_| Ok(())), Ok(None));
    }

    #[test]
    fn a_job_is_taken_over_only_when_its_lease_lapses_and_the_old_runner_stops() {
        let (jobs, clock) = runner();
        let outcome = jobs.run_now("a", 7, |lease| {
            assert_eq!(succeed(&jobs), [0; 0]);
            clock.advance(LEASE);
            assert_eq!(succeed(&jobs), [7]);
            lease.renew()
        });
        assert!(outcome.unwrap_err().message.contains("taken over"));
        assert_eq!(jobs.pending("a"), Ok(None));
    }
}
