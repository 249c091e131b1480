//! Moving a tenant to another database, with its ids, its audit chains and its receipts as they are.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use bailiwick_audit::Action;
use bailiwick_config::Config;
use bailiwick_ledger::{Demand, KeyFact, Mark};
use bailiwick_model::{Clock, Error, Name, RequestId, Result, TenantId};
use bailiwick_seal::PublicKey;
use bailiwick_store::postgres::Address;
use bailiwick_store::{Find, State, TenantRow, TenantStore, copy, hand_over};

use crate::Service;
use crate::background::Work;
use crate::identity::FORMER_KEYS;
use crate::install::{Install, unusable};
use crate::keys::MASTER_KEY_FILE;
use crate::tenant::Tenant;
use crate::trail::Checkpoints;

pub enum Move {
    /// From a cluster, to a silo or back to the pool. From a data directory, to a cluster with this ledger.
    To { url: String, ledger: Option<PathBuf> },
    /// Has the tenant served from this URL as it is, since its silo's no longer answers.
    Replace { url: String },
    /// Opens the tenant again where it is, after a move that was killed.
    Cancel,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Placed {
    DataDirectory,
    Pool,
    Silo,
}

/// For whoever holds the keys. After a failure, the tenant is open where it was.
pub fn move_tenant(config: &Config, clock: Arc<dyn Clock>, name: &Name, order: &Move) -> Result<Placed> {
    // Beside a data directory with a key of its own, the one from the environment is the cluster's.
    let has_own_key = config.database.is_none() && config.data_dir()?.join(MASTER_KEY_FILE).exists();
    let master_key = config.master_key.clone().filter(|_| !has_own_key);
    let service = Service::open(&Config { master_key, ..config.clone() }, clock)?;
    let row =
        service.install.store.tenant(Some(name))?.ok_or_else(|| crate::recovery::no_such_tenant(name))?;
    let id = row.tenant.id;
    service.note(Action::MoveTenant, RequestId::random(), Some(name))?;
    if let Some(cluster) = &service.install.cluster {
        match order {
            Move::Cancel => cluster.settle_move(id)?,
            Move::Replace { url } => {
                let key = service.install.tenant_key(&row.tenant)?.key;
                cluster.replace_silo(id, &Address::parse(url)?, Some(&key))?
            }
            Move::To { ledger: Some(_), .. } => {
                return Err(Error::invalid("a silo shares its cluster's ledger; leave out --to-ledger"));
            }
            Move::To { url, .. } => cluster.move_tenant(id, &Address::parse(url)?)?,
        }
        return Ok(if cluster.is_siloed(id)? { Placed::Silo } else { Placed::Pool });
    }

    let data = config.data_dir()?;
    let alone = File::create(data.join("move.lock")).map_err(unusable(&data))?;
    alone.try_lock().map_err(|_| Error::conflict("another move is under way; wait for it, or stop it"))?;
    let source = service.install.store.open(id);
    let (store, mark) = (&service.install.store, arriving(id));
    let reopen = || {
        store.swap_setting(&mark, Some(&[]), None)?;
        source.set_state(State::Open)
    };
    let (url, ledger) = match order {
        Move::To { url, ledger } => (url, ledger),
        Move::Replace { .. } => return Err(Error::invalid("--replace is for a silo; give --database")),
        Move::Cancel if store.setting(&mark)?.is_none() => return reopen().map(|()| Placed::DataDirectory),
        Move::Cancel => {
            return Err(Error::conflict("the cluster may be serving the tenant already; run the move again"));
        }
    };
    let ledger = ledger
        .clone()
        .ok_or_else(|| Error::invalid("name the folder of the cluster's ledger with --to-ledger"))?;
    if ledger.canonicalize().ok() == service.install.ledger.folder().canonicalize().ok() {
        return Err(Error::invalid(
            "the cluster needs a ledger of its own, in another folder than the data directory's",
        ));
    }
    let cluster =
        Install::connect(&Config { database: Some(url.clone()), ledger: Some(ledger), ..config.clone() })?;
    let has_arrived =
        || Result::Ok(cluster.store.tenant(Some(name))?.is_some_and(|there| there.tenant.id == id));
    if !has_arrived()? {
        reopen()?;
        // If it is not known whether it has arrived, it stays closed here.
        service.send_tenant(&row, &cluster).inspect_err(|_| _ = (has_arrived() == Ok(false)).then(reopen))?;
    } else if store.setting(&mark)?.is_none() {
        // No earlier run brought it there, so this is a copy from a backup, which must not be destroyed.
        return Err(Error::conflict(format!("the cluster has this very tenant {name:?} already")));
    }
    service.run_now(&format!("remove-tenant/{id}"), Work::RemoveTenant(id), &mut |_| {})?;
    store.swap_setting(&mark, Some(&[]), None).map(|_| Placed::Pool)
}

/// A setting that exists from just before a cluster lists the tenant.
fn arriving(tenant: TenantId) -> String {
    format!("arriving/{tenant}")
}

type Copier = fn(&dyn TenantStore, &dyn TenantStore) -> Result<()>;

impl Service {
    fn send_tenant(&self, row: &TenantRow, cluster: &Install) -> Result<()> {
        let name = row.tenant.name.as_ref();
        self.seed(cluster)?;
        let unused = name.map_or(Ok(None), |name| cluster.place_for(name))?;
        let (tenant, _) = self.fresh(name)?;
        crate::recovery::append(&tenant, &self.own_event(&tenant, Action::MoveTenant, RequestId::random())?)?;
        tenant.store.set_state(State::ReadOnly)?;
        self.refuse_unfinished(&tenant)?;
        refuse_missing_sources(&tenant, cluster)?;
        self.pipelines.teach(cluster)?;
        let (own, theirs) = (self.public_evidence_keys()?, cluster.keys()?.signer.public_key());
        cluster.change_setting(FORMER_KEYS, |known: Option<&Vec<PublicKey>>| {
            let mut keys = known.cloned().unwrap_or_default();
            keys.extend(
                own.iter()
                    .filter(|key| **key != theirs && known.is_none_or(|known| !known.contains(key)))
                    .cloned(),
            );
            Ok(keys)
        })?;
        self.carry(row, cluster, hand_over, unused)
    }

    /// A cluster that has never run takes over this install's keys and global corpus, so tokens keep working.
    fn seed(&self, cluster: &Install) -> Result<()> {
        let (None, Some(global)) = (cluster.store.tenant(None)?, self.install.store.tenant(None)?) else {
            return Ok(());
        };
        cluster.sign_as(&self.install)?;
        self.pipelines.teach(cluster)?;
        self.fresh(None).and_then(|_| self.carry(&global, cluster, copy, None))
    }

    /// Copies a tenant with its ledger and its checkpoint, and lists it last, in place of an `unused` one.
    fn carry(
        &self,
        row: &TenantRow,
        cluster: &Install,
        copier: Copier,
        unused: Option<TenantId>,
    ) -> Result<()> {
        let id = row.tenant.id;
        let book = cluster.ledger.of(id);
        let demand = book.demand()?;
        if demand == Demand::Absence {
            return Err(Error::conflict("the cluster's ledger says that this tenant was deleted there"));
        }
        let (checkpoint, arrival) = (self.checkpoints().read(id)?, cluster.store.receive(id)?);
        copier(&*self.install.store.open(id), &*arrival)?;
        arrival.set_state(State::Open)?;
        let head = arrival.head()?;
        let mark = Mark { sequence: head.sequence, nonce: head.nonce };
        self.install.ledger.of(id).batches(&mut |entries| book.append(mark, entries))?;
        // The cluster may have had this tenant before, and removed things since this copy of it was made.
        if demand == Demand::Nothing && id != TenantId::GLOBAL {
            book.append(mark, Vec::new())?;
        } else {
            book.demand_replay(Vec::new())?;
        }
        Checkpoints { install: cluster }.take_over(checkpoint)?;
        unused.map_or(Ok(()), |unused| cluster.store.remove_tenant(unused, self.now()))?;
        let listed = self.install.store.tenant(row.tenant.name.as_ref())?;
        if listed.is_none_or(|now| now.tenant != row.tenant) {
            return Err(Error::conflict("a key was rotated during the move; run it again"));
        } else if let Some((number, key)) = self.install.keys()?.facts.customers.get(&id).cloned() {
            cluster.ledger.note_keys([KeyFact::Customer { tenant: id, key, number }])?;
        }
        let row = TenantRow { tenant: self.install.rewrap(&row.tenant, cluster)?, succeeds: row.succeeds };
        if id != TenantId::GLOBAL {
            self.install.store.swap_setting(&arriving(id), None, Some(&[]))?;
        }
        cluster
            .store
            .enlist(&row)?
            .then_some(())
            .ok_or_else(|| Error::conflict("the name was taken meanwhile"))
    }

    fn refuse_unfinished(&self, tenant: &Tenant) -> Result<()> {
        if self.is_mirrored(tenant)? {
            return Err(Error::conflict(
                "the tenant has a mirror; delete that first, and set it up again in the cluster",
            ));
        }
        let extracting = self.extractions.all("")?.iter().any(|job| job.work.place.is_in(tenant));
        if extracting
            || self.is_resealing(tenant)?
            || !self.jobs.all(&crate::forgetting::job_name(tenant, None))?.is_empty()
        {
            return Err(Error::conflict(
                "the tenant has an unfinished erasure, deletion or extraction, or is being resealed; let a server finish it first",
            ));
        }
        Ok(())
    }
}

/// What derives from a record that the cluster's global corpus lacks would be deleted there.
fn refuse_missing_sources(tenant: &Tenant, cluster: &Install) -> Result<()> {
    let mut sources = foldhash::HashSet::default();
    tenant.reader()?.each(|stored| {
        sources.extend(
            stored
                .record
                .sources
                .iter()
                .filter(|source| source.global)
                .map(|source| Find::Id(source.id.record)),
        );
        Ok(())
    })?;
    let found = cluster.store.open(TenantId::GLOBAL).snapshot()?.records(&Vec::from_iter(sources))?;
    match found.iter().filter(|found| found.is_none()).count() {
        0 => Ok(()),
        missing => Err(Error::conflict(format!(
            "the tenant has records that derive from {missing} of the global corpus, which the cluster lacks. \
             Move it to a cluster that has never run, which takes the global corpus along"
        ))),
    }
}
