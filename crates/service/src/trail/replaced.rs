//! The audit trail across a restore. A trail that has all of the backup's goes on. Any other is set aside as a file.
//!
//! That file holds no names and needs no tenant's key, so it outlives its tenant and no erasure has to reach it. The
//! chains are checked as it is written, and its last line signs what was found, with a hash of the lines before.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use bailiwick_audit::Checkpoint;
use bailiwick_audit::answer::Verification;
use bailiwick_model::{Error, Id, Name, Result, TenantId, Time};
use bailiwick_seal::LineSum;
use bailiwick_store::Trail;
use bailiwick_store::sqlite::sync_folder;
use serde::{Deserialize, Serialize};

use super::verify::Check;
use crate::Service;
use crate::install::{create_folder, unusable};
use crate::tenant::Tenant;

const FOLDER: &str = "replaced-trails";

#[derive(Serialize, Deserialize)]
struct Heading {
    replaced_at: Time,
    tenant: Option<Name>,
    tenant_id: TenantId,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Ending {
    sha256: String,
    events: u64,
    checkpoint_at: Option<Time>,
    faults: Vec<String>,
    key_id: String,
    signature: String,
}

pub(super) fn is_heading(line: &[u8]) -> bool {
    serde_json::from_slice::<Heading>(line).is_ok()
}

/// Whether a trail has the last event of each of an earlier one's chains, or had it until retention removed it.
pub(crate) fn has_all_of(trail: &dyn Trail, earlier: &dyn Trail) -> Result<bool> {
    let tips = trail.tips(false)?;
    for (chain, tip) in earlier.tips(false)? {
        let mut has = tips.get(&chain).is_some_and(|last| *last == tip || last.number > tip.number);
        trail.links(&chain, tip.number.saturating_sub(1), &mut |link| {
            has &= link.is_ok_and(|link| link.tip() == tip || link.number > tip.number);
            Ok(false)
        })?;
        if !has {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Service {
    /// Writes as much of a trail as can be read into the data directory. `None` if that is nothing.
    pub(crate) fn set_trail_aside(
        &self,
        tenant: &Tenant,
        checkpoint: Result<Checkpoint>,
        data: &Path,
    ) -> Result<Option<PathBuf>> {
        let (folder, failed, trail) = (data.join(FOLDER), unusable(data), tenant.store.trail());
        create_folder(&folder)?;
        let draft = tempfile::NamedTempFile::new_in(&folder).map_err(failed)?;
        let (mut file, mut sum, mut written) = (BufWriter::new(draft.as_file()), LineSum::default(), Ok(()));
        let mut write = |line: serde_json::Result<String>| {
            let line = line.map_err(Error::internal)?;
            sum.add(line.as_bytes());
            written = writeln!(file, "{line}").map_err(failed).and(written.clone());
            written.clone()
        };
        let (replaced_at, tenant_id) = (self.now(), tenant.id);
        write(serde_json::to_string(&Heading { replaced_at, tenant: tenant.name.clone(), tenant_id }))?;

        let spans = checkpoint.as_ref().map(|checkpoint| checkpoint.chains.clone()).unwrap_or_default();
        let mut check = Check::new(&tenant.key, checkpoint);
        // With a damaged database there are no tips, but the chains of reads are in other files.
        let tips = trail.tips(false).unwrap_or_default();
        for chain in BTreeSet::from_iter(spans.keys().chain(tips.keys())) {
            let floor = spans.get(chain).map_or(0, |span| span.floor.number);
            let read = trail.links(chain, floor, &mut |link| {
                check.next(link).map_or(Ok(()), |link| write(serde_json::to_string(&link))).map(|()| true)
            });
            if let Err(error) = read {
                check.next(Err(error));
            }
        }
        written?;
        let Verification { events, checkpoint_at, faults, .. } = check.finish();
        if events == 0 {
            return Ok(None);
        }
        let signer = &self.install.keys()?.signer;
        let (sha256, key_id) = (sum.finish(), signer.public_key().kid);
        let mut ending = Ending { sha256, events, checkpoint_at, faults, key_id, signature: String::new() };
        ending.signature = signer.sign(&ending)?;
        let ending = serde_json::to_string(&ending).map_err(Error::internal)?;
        writeln!(file, "{ending}")
            .and_then(|()| file.flush())
            .and_then(|()| draft.as_file().sync_all())
            .map_err(failed)?;
        drop(file);
        let path = folder.join(format!("{}-{}.jsonl", replaced_at.seconds(), Id::random()));
        draft.persist(&path).map_err(|failure| failed(failure.error))?;
        sync_folder(&folder).map(|()| Some(path))
    }

    pub(super) fn verify_replaced(
        &self,
        mut last: Vec<u8>,
        lines: impl Iterator<Item = Result<Vec<u8>>>,
    ) -> Result<Verification> {
        let mut sum = LineSum::default();
        for line in lines {
            sum.add(&std::mem::replace(&mut last, line?));
        }
        let read = || {
            let ending: Ending =
                serde_json::from_slice(&last).map_err(|_| Error::damaged("its last line is missing"))?;
            bailiwick_seal::verify(
                serde_json::to_value(&ending).map_err(Error::internal)?,
                &self.install.keys()?.evidence,
            )?;
            if ending.sha256 == sum.finish() {
                Ok(ending)
            } else {
                Err(Error::damaged("a line was changed, removed or moved"))
            }
        };
        Ok(match read() {
            Ok(Ending { events, checkpoint_at, faults, .. }) => {
                Verification { valid: faults.is_empty(), events, checkpoint_at, faults }
            }
            Err(error) => Verification {
                faults: vec![format!("the replaced trail cannot be trusted: {error}")],
                ..Verification::default()
            },
        })
    }
}
