//! Applying commits: rows, the change log and the audit event, in one transaction. A commit takes two round trips,
//! one to lock the tenant's head and check what was expected, and one for everything else.

use std::collections::{HashMap, HashSet};

use bailiwick_audit::{Link, Tip};
use bailiwick_model::{Digest, Id, Result};
use tokio_postgres::Row;

use super::statement::{Columns, Statement, only};
use super::tenant::{PostgresTenant, last_commit, select_head};
use super::{Context, Database};
use crate::copy::PIECE_BYTES;
use crate::trail::WRITES;
use crate::{Commit, Committed, Expect, Head, Logged, Op, Part, Position, Stamp};

const HEAD: &str = select_head!(", last_position FROM bailiwick.heads WHERE tenant = $1 FOR NO KEY UPDATE");
pub const TIP: &str =
    "SELECT number, hash FROM bailiwick.audit WHERE tenant = $1 AND chain = $2 ORDER BY number DESC LIMIT 1";

pub fn tip_in(row: &Row) -> Result<Tip> {
    Ok(Tip { number: row.count(0)?, hash: Digest(row.id(1)?) })
}

/// One transaction, and so one fsync, for the whole group.
pub fn apply_all(tenant: &PostgresTenant, home: &Database, group: &[Commit]) -> Result<Vec<Committed>> {
    let transaction = home.write(tenant.whole())?;
    let mut waiting = vec![transaction.limit_idling()];
    let mut outcomes = Vec::with_capacity(group.len());
    for commit in group {
        let [within, whole] =
            [Context::Within(tenant.id, commit.reach), tenant.whole()].map(|one| move || home.enter(one));
        let earlier = waiting.len();
        waiting.extend([
            tenant.sql(HEAD),
            tenant.sql(TIP).with(0_i64),
            within(),
            stamps(tenant, &commit.expect),
        ]);
        let mut answers = transaction.exchange(std::mem::take(&mut waiting))?.into_iter().skip(earlier);
        let [head, tip, _, stamps] = [(); 4].map(|()| answers.next().unwrap_or_default());
        let (last, state) = last_commit(head.first())?;
        state.admit_commit()?;
        let stamps = stamps.iter().map(|row| Ok((row.count(0)?, row.count(1)?)));
        let stamps = stamps.collect::<Result<HashMap<u64, Stamp>>>()?;
        if !commit.expect.iter().zip(0..).all(|(one, place)| one.holds(last, stamps.get(&place).copied())) {
            waiting.push(whole());
            outcomes.push(Committed::Stale);
            continue;
        }
        let logged = Logged::of(&commit.ops);
        let policy_version = last.policy_version + logged.policy_versions;
        let next = Head { sequence: last.sequence + 1, nonce: Id::random(), policy_version, ..last };
        let mut position = only(head)?.count(6)?;
        waiting.extend([whole(), weigh(tenant, &commit.ops, -1), within()]);
        for run in runs(&commit.ops) {
            change(tenant, run, next.sequence, &mut position, &mut waiting);
        }
        let event = commit.event.clone().after(WRITES, tip_in(&only(tip)?)?);
        waiting.extend([
            whole(),
            weigh(tenant, &commit.ops, 1),
            conclude(tenant, next, position, logged, &event),
        ]);
        if next.sequence.cast_signed() % Logged::PRUNED_EVERY == 0 {
            let prune = tenant.sql("DELETE FROM bailiwick.changes WHERE tenant = $1 AND sequence < $2");
            waiting.push(prune.with(next.sequence.cast_signed() - Logged::KEPT));
        }
        outcomes.push(Committed::Yes);
    }
    transaction.commit(waiting).map(|_| outcomes)
}

/// For each expectation about a row that exists, its place in the list and the row's stamp.
fn stamps<'a>(tenant: &'a PostgresTenant, expect: &'a [Expect]) -> Statement<'a> {
    let select = tenant.sql(
        "SELECT place - 1, stamp FROM unnest($2, $3, $4) WITH ORDINALITY AS asked (id, key, slot, place),
        LATERAL (
            SELECT stamp FROM bailiwick.records WHERE tenant = $1 AND id = asked.id
            UNION ALL SELECT stamp FROM bailiwick.records WHERE tenant = $1 AND key = asked.key
            UNION ALL SELECT stamp FROM bailiwick.entries WHERE tenant = $1 AND slot = asked.slot
            LIMIT 1
        ) found",
    );
    select
        .with_all(
            expect.iter().map(|one| if let Expect::Record(id, _) = one { Some(&id.0[..]) } else { None }),
        )
        .with_all(
            expect.iter().map(|one| if let Expect::KeyIsFree(key) = one { Some(&key.0[..]) } else { None }),
        )
        .with_all(
            expect.iter().map(|one| if let Expect::Entry(slot, _) = one { Some(&slot.0[..]) } else { None }),
        )
}

type Parts = [(Part, Vec<u8>)];

/// The id or slot that an operation is about, and the parts that it replaces, if it does.
fn subject(op: &Op) -> Option<(&[u8], Option<&Parts>)> {
    match op {
        Op::Put { id, parts, .. } => Some((&id.0, parts.as_deref())),
        Op::Stage { id, parts, .. } => Some((&id.0, Some(parts))),
        Op::Delete(id) => Some((&id.0, Some(&[]))),
        Op::Entry(slot, _) => Some((&slot.0, None)),
        Op::RaisePolicyVersion | Op::SkipPolicyVersions(_) => None,
    }
}

/// Takes what the operations touch off the tenant's usage, or adds it.
fn weigh<'a>(tenant: &'a PostgresTenant, ops: &'a [Op], sign: i64) -> Statement<'a> {
    let mut touched = HashMap::<&[u8], bool>::new();
    for (id, parts) in ops.iter().filter(|op| !matches!(op, Op::Entry(..))).filter_map(subject) {
        *touched.entry(id).or_default() |= parts.is_some();
    }
    let update = tenant.sql("UPDATE bailiwick.heads SET records = records + $4 * count, bytes = bytes + $4 * size FROM (
            SELECT count(*), coalesce(sum(octet_length(r.sealed) + coalesce(CASE WHEN with_parts THEN (
                SELECT sum(octet_length(p.sealed)) FROM bailiwick.parts p WHERE p.tenant = $1 AND p.position = r.position
            ) END, 0)), 0)::bigint AS size
            FROM unnest($2, $3) AS asked (id, with_parts), LATERAL (
                SELECT position, sealed FROM bailiwick.records WHERE tenant = $1 AND id = asked.id LIMIT 1
            ) r
        ) touched WHERE tenant = $1 AND count > 0");
    update.with_all(touched.keys().copied()).with_all(touched.values().copied()).with(sign)
}

/// Stretches of operations that one statement can do: of one kind, about different rows, and not too large.
fn runs(ops: &[Op]) -> Vec<Vec<&Op>> {
    let kind = |op: &Op| {
        (
            std::mem::discriminant(op),
            matches!(op, Op::Entry(_, None) | Op::Stage { side: crate::Side(true), .. }),
        )
    };
    let (mut runs, mut seen, mut bytes) = (Vec::<Vec<&Op>>::new(), HashSet::new(), 0);
    for op in ops {
        let Some((name, _)) = subject(op) else { continue };
        match runs.last_mut() {
            Some(run) if kind(run[0]) == kind(op) && bytes < PIECE_BYTES && !seen.contains(name) => {
                run.push(op)
            }
            _ => {
                (seen, bytes) = (HashSet::new(), 0);
                runs.push(vec![op]);
            }
        }
        seen.insert(name);
        bytes += op.bytes();
    }
    runs
}

fn change<'a>(
    tenant: &'a PostgresTenant,
    run: Vec<&'a Op>,
    stamp: Stamp,
    position: &mut Position,
    statements: &mut Vec<Statement<'a>>,
) {
    let subjects = || run.iter().filter_map(|op| subject(op));
    let named = |text| tenant.sql(text).with_all(subjects().map(|(name, _)| name));
    let sealed = || {
        run.iter().filter_map(|op| match op {
            Op::Put { sealed, .. } | Op::Entry(_, Some(sealed)) => Some(&**sealed),
            _ => None,
        })
    };
    let replaced = match run[0] {
        Op::Put { .. } => {
            let puts = || {
                run.iter().filter_map(|op| {
                    if let Op::Put { key, fleet, .. } = op { Some((key, fleet)) } else { None }
                })
            };
            // A record that exists keeps its position, and leaves a gap.
            let put = named("INSERT INTO bailiwick.records SELECT $1, $7 + place, fleet, id, key, $6, sealed
                FROM unnest($2, $3, $4, $5) WITH ORDINALITY AS put (id, key, fleet, sealed, place)
                ON CONFLICT (tenant, id) DO UPDATE
                SET fleet = excluded.fleet, key = excluded.key, stamp = excluded.stamp, sealed = excluded.sealed")
                .with_all(puts().map(|(key, _)| key.as_ref().map(|key| &key.0[..])))
                .with_all(puts().map(|(_, fleet)| &fleet.0[..]));
            statements.push(put.with_all(sealed()).with(stamp.cast_signed()).with(position.cast_signed()));
            *position += run.len() as u64;
            [0, i32::MAX]
        }
        Op::Stage { side, .. } => [Part::Features(*side), Part::Passage(*side, Part::MAX_PASSAGES as u32)]
            .map(|part| part.number().cast_signed()),
        Op::Delete(_) => {
            return statements
                .push(named("DELETE FROM bailiwick.records WHERE tenant = $1 AND id = ANY($2)"));
        }
        Op::Entry(_, Some(_)) => {
            let put = named("INSERT INTO bailiwick.entries SELECT $1, slot, $4, sealed FROM unnest($2, $3) AS put (slot, sealed)
                ON CONFLICT (tenant, slot) DO UPDATE SET stamp = excluded.stamp, sealed = excluded.sealed");
            return statements.push(put.with_all(sealed()).with(stamp.cast_signed()));
        }
        _ => {
            return statements
                .push(named("DELETE FROM bailiwick.entries WHERE tenant = $1 AND slot = ANY($2)"));
        }
    };
    let with_parts = || subjects().filter_map(|(id, parts)| Some((id, parts?)));
    if with_parts().next().is_none() {
        return;
    }
    let clear = tenant.sql(
        "DELETE FROM bailiwick.parts WHERE tenant = $1 AND part BETWEEN $3 AND $4 AND position = ANY(
        ARRAY(SELECT position FROM bailiwick.records WHERE tenant = $1 AND id = ANY($2)))",
    );
    statements.push(clear.with_all(with_parts().map(|(id, _)| id)).with(replaced[0]).with(replaced[1]));
    let parts =
        || with_parts().flat_map(|(id, parts)| parts.iter().map(move |(part, sealed)| (id, part, &**sealed)));
    let insert = tenant.sql(
        "INSERT INTO bailiwick.parts SELECT $1, r.position, part, r.fleet, sealed
        FROM unnest($2, $3, $4) AS put (id, part, sealed),
        LATERAL (SELECT position, fleet FROM bailiwick.records WHERE tenant = $1 AND id = put.id LIMIT 1) r",
    );
    statements.push(
        insert
            .with_all(parts().map(|(id, ..)| id))
            .with_all(parts().map(|(_, part, _)| part.number().cast_signed()))
            .with_all(parts().map(|(.., sealed)| sealed)),
    );
}

fn conclude<'a>(
    tenant: &'a PostgresTenant,
    head: Head,
    position: Position,
    logged: Logged,
    event: &Link,
) -> Statement<'a> {
    tenant
        .sql("WITH change AS (INSERT INTO bailiwick.changes VALUES ($1, $2, $3, $6, $7)),
            event AS (INSERT INTO bailiwick.audit VALUES ($1, 0, $8, $9, $10))
            UPDATE bailiwick.heads SET sequence = $2, nonce = $3, policy_version = $4, last_position = $5 WHERE tenant = $1")
        .with(head.sequence.cast_signed())
        .with(head.nonce.0.to_vec())
        .with(head.policy_version.cast_signed())
        .with(position.cast_signed())
        .with(logged.records)
        .with(logged.entries)
        .with(event.number.cast_signed())
        .with(event.hash.0.to_vec())
        .with(event.event.get().to_owned())
}
