//! Sending events on, at least once: how far each chain has been delivered is stored only after the sink has it.
//! Events leave as they are stored, under pseudonyms, so an erasure reaches the copies too.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use bailiwick_audit::Link;
use bailiwick_config::Sink;
use bailiwick_model::{Error, Name, Result, TenantId};
use bailiwick_outbound::RetryPolicy;
use serde::Serialize;

use super::Held;
use crate::Service;

const BATCH_BYTES: usize = 512 << 10;
const PATIENCE: Duration = Duration::from_secs(10);

/// The last event of each chain that a sink is known to have, or to have no use for.
type Delivered = BTreeMap<String, u64>;

pub(super) struct Route<'a> {
    sink: &'a Sink,
    only_alerts: bool,
    /// It has failed in this round, and the other tenants need not wait for it too.
    down: bool,
}

impl Route<'_> {
    fn setting(&self, tenant: TenantId) -> String {
        format!("audit/{}/{tenant}", if self.only_alerts { "alerts" } else { "stream" })
    }

    fn wants(&self, link: &Link) -> bool {
        // The text is searched first, since few events have alerts.
        !self.only_alerts
            || (link.event.get().contains("\"alerts\"")
                && link.event().is_ok_and(|event| !event.alerts.is_empty()))
    }
}

#[derive(Serialize)]
struct Line<'a> {
    /// `null` in the operator's trail.
    tenant: Option<&'a Name>,
    #[serde(flatten)]
    link: &'a Link,
}

impl Service {
    /// Fails on a sink that could never work, such as one whose secret is not set.
    pub fn check_sinks(&self) -> Result<()> {
        self.routes().iter().try_for_each(|route| match route.sink {
            Sink::File(path) => append(path, &[]),
            Sink::Url(_, secret) => secret.iter().try_for_each(|secret| secret.read().map(drop)),
        })
    }

    pub(super) fn routes(&self) -> Vec<Route<'_>> {
        let sinks = [(&self.trails.settings.alerts, true), (&self.trails.settings.stream, false)].into_iter();
        sinks
            .filter_map(|(sink, only_alerts)| Some(Route { sink: sink.as_ref()?, only_alerts, down: false }))
            .collect()
    }

    pub(super) fn deliver(&self, held: &Held, routes: &mut [Route]) -> Result<()> {
        let up = routes.iter_mut().filter(|route| !route.down);
        Vec::from_iter(up.map(|route| self.deliver_to(held, route))).into_iter().collect()
    }

    /// Has all that is kept sent again, since a chain that was cut short uses its numbers a second time.
    pub(super) fn rewind_deliveries(&self, held: &Held) -> Result<()> {
        for (name, stored) in self.install.store.settings("audit/")? {
            if name.ends_with(&held.id.to_string()) {
                self.install.store.swap_setting(&name, Some(&stored), None)?;
            }
        }
        Ok(())
    }

    fn deliver_to(&self, held: &Held, route: &mut Route) -> Result<()> {
        let (setting, trail) = (route.setting(held.id), held.store.trail());
        let stored: Delivered = self.install.setting(&setting)?.unwrap_or_default();
        let mut delivered = stored.clone();
        // Only what a power cut cannot take back, or its number could come again and be skipped.
        let is_new = |(chain, tip): (&String, &bailiwick_audit::Tip)| {
            stored.get(chain).is_none_or(|sent| *sent < tip.number)
        };
        if !trail.tips(false)?.iter().any(is_new) {
            return Ok(());
        }
        let outcome = trail.tips(true)?.into_iter().try_for_each(|(chain, tip)| {
            let sent = delivered.entry(chain.clone()).or_default();
            while *sent < tip.number {
                let (mut batch, mut reached) = (Vec::new(), tip.number);
                trail.links(&chain, *sent, &mut |link| {
                    let Some(link) = link.ok().filter(|link| link.number > *sent) else { return Ok(true) };
                    if link.number <= tip.number && route.wants(&link) {
                        let line = Line { tenant: held.name.as_ref(), link: &link };
                        serde_json::to_writer(&mut batch, &line).map_err(Error::internal)?;
                        batch.push(b'\n');
                        // A webhook takes one JSON value at a time.
                        if route.only_alerts || batch.len() >= BATCH_BYTES {
                            reached = link.number;
                        }
                    }
                    Ok(link.number < reached)
                })?;
                if !batch.is_empty() {
                    self.send(route, batch).inspect_err(|_| route.down = true)?;
                }
                *sent = reached;
            }
            Ok(())
        });
        if delivered != stored {
            self.install.change_setting(&setting, |_| Ok(delivered.clone()))?;
        }
        outcome
    }

    fn send(&self, route: &Route, lines: Vec<u8>) -> Result<()> {
        let (url, authorization) = match route.sink {
            Sink::File(path) => return append(path, &lines),
            Sink::Url(url, authorization) => (url, authorization),
        };
        let media_type = if route.only_alerts { "application/json" } else { "application/x-ndjson" };
        let mut request = self.trails.client.post(url).bytes(media_type, lines);
        if let Some(secret) = authorization {
            request = request.header("authorization", &secret.read()?);
        }
        // The next round is the retry.
        let answer = request.timeout(PATIENCE).retry(RetryPolicy::none()).send();
        answer.and_then(|answer| answer.error_for_status()).map(drop).map_err(Error::unavailable)
    }
}

/// Opens the file anew each time, so that it can be rotated by renaming.
fn append(path: &Path, lines: &[u8]) -> Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o640);
    let written = options.read(true).append(true).create(true).open(path).and_then(|mut file| {
        file.lock()?;
        // A line that a crash cut short must not spoil the next.
        if bailiwick_ledger::last_line(&mut file)?.0 < file.metadata()?.len() {
            file.write_all(b"\n")?;
        }
        file.write_all(lines).and_then(|()| file.sync_data())
    });
    written.map_err(|error| Error::unavailable(format!("{} cannot be appended to ({error})", path.display())))
}
