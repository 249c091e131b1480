//! Who may create and change what. Like the rule for reading, it uses none of the product's code.

use serde_json::{Value, json};

use super::clause::Clause::*;
use super::rule::Judge;
use super::state::{Record, items, set};

impl Judge<'_> {
    /// A member's own record, or its team's. A managed record is the company's.
    pub fn owns(&self, record: &Record) -> bool {
        record.tenant == self.caller.tenant
            && self.wall(Managed, !record.managed)
            && self.is(&record.access["owner"])
    }

    /// Whether the caller is shown the record, without its content, as its curator.
    pub fn curates(&self, record: &Record) -> bool {
        self.manages(record)
            && (record.tenant, record.fleet) == (self.caller.tenant, self.caller.fleet)
            && self.is_live(record)
            && self.is_within_caps(record)
    }

    pub fn is_shown(&self, record: &Record) -> bool {
        self.reads(record) || self.curates(record)
    }

    pub fn knows_of(&self, record: &Record) -> bool {
        self.is_shown(record) || self.awaits(record)
    }

    pub fn controls(&self, record: &Record) -> bool {
        self.owns(record) || (record.tenant == self.caller.tenant && self.manages(record))
    }

    /// An owner deletes even what it can no longer read.
    pub fn discards(&self, record: &Record) -> bool {
        self.grant(DeleteOwnHidden, self.is_live(record) && self.owns(record) && self.may("delete", record))
    }

    pub fn may(&self, action: &str, record: &Record) -> bool {
        let (own, writers) = (self.owns(record), &self.dataset(record)["writers"]);
        let out_of_fleet = action == "delete" && own && record.fleet.is_none();
        let privileged = self.holds(action, record);
        record.tenant == self.caller.tenant
            && self.wall(WriteInFleet, record.fleet == self.caller.fleet || out_of_fleet)
            && self.wall(Writers, writers.is_null() || self.is_among(writers))
            && self.wall(WriteNeedsPrivilege, !self.is_secured(record) || privileged || self.manages(record))
            && self.caps_allow_writing(record)
            && (self.grant(Curator, self.manages(record))
                || self.grant(WriteOwn, own && (action != "assign" || privileged))
                || self.grant(WriteByShare, self.is_shared(action, record))
                || self.grant(WriteByRole, self.reaches(action, record)))
    }

    /// The access after a patch. Those who are not shown it can change its lists only if they may share.
    pub fn patched(&self, old: &Record, patch: &Value) -> Value {
        let mut wanted = patch.clone();
        let parts: &[&str] = match (self.owns(old) || self.manages(old), self.may("share", old)) {
            (true, _) => &["readers", "shares", "deny", "unit"],
            (false, true) => &["readers", "shares"],
            (false, false) => &[],
        };
        parts
            .iter()
            .filter(|part| patch.get(part).is_none())
            .for_each(|part| wanted[part] = old.access[part].clone());
        self.resolved(old, wanted)
    }

    /// The access that a request asks for, with what it omits filled in.
    pub fn resolved(&self, old: &Record, mut wanted: Value) -> Value {
        let (before, moves) = (&old.access, !wanted["owner"].is_null() || !wanted["unit"].is_null());
        let mut kept = vec!["owner", "labels"];
        if !self.owns(old) && !self.manages(old) {
            // Someone who is not shown the access lifts none of its protections.
            for part in ["deny", "labels"] {
                wanted[part] = [items(&before[part]), items(&wanted[part])].concat().into();
            }
            kept.push("unit");
            let names_nobody = items(&wanted["readers"]).is_empty() && items(&wanted["shares"]).is_empty();
            if moves && names_nobody && self.may("assign", old) {
                (wanted["readers"], wanted["shares"]) = (before["readers"].clone(), before["shares"].clone());
            }
        }
        for part in kept {
            if wanted[part].is_null() {
                wanted[part] = before[part].clone();
            }
        }
        wanted
    }

    fn may_change_access(&self, old: &Record, new: &Record) -> bool {
        let (before, after, own) = (&old.access, &new.access, self.owns(old));
        let differs = |part: &str| set(&before[part]) != set(&after[part]);
        let lifted = |part: &str| !set(&before[part]).is_subset(&set(&after[part]));
        let (placed, guarded) = (before["unit"] != after["unit"], differs("deny") || differs("labels"));
        let moved = before["owner"] != after["owner"] || (placed && (!own || self.is_secured(old)));
        let widened = differs("readers")
            || differs("shares")
            || lifted("deny")
            || lifted("labels")
            || (guarded && !own);
        let shares =
            self.may("share", old) && self.wall(PassOnOnlyWhatIsHeld, self.holds_what_it_gives(old, new));
        (own || self.may("assign", old) || self.may("share", old))
            && self.wall(MovingNeedsAssign, !moved || self.may("assign", old))
            && (!guarded || self.controls(old) || self.may("assign", old))
            && self.wall(WideningNeedsShare, !widened || shares)
            && (widened || !own || !(guarded || (placed && !moved)) || self.may("create", old) || shares)
            && self.caps_allow_writing(new)
    }

    /// The record that a write makes under a free key, before its content is filled in.
    pub fn created(&self, blank: Record, access: &Value) -> Option<Record> {
        let ownerless = self.caller.tenant.is_none() || (blank.managed && !access.is_null());
        let mut private =
            Record { access: json!({"owner": (!ownerless).then(|| self.caller.user())}), ..blank };
        self.may("create", &private).then_some(())?;
        if access.is_null() {
            return Some(private);
        }
        let mut placed = private.clone();
        placed.access["unit"] = access["unit"].clone();
        if access["unit"].as_str() == self.own_unit() || self.reaches("create", &placed) {
            private = placed;
        }
        self.with_access(&private, self.resolved(&private, access.clone()))
    }

    pub fn with_access(&self, old: &Record, access: Value) -> Option<Record> {
        let handed_over = old.handed_over || (!old.managed && access["owner"] != old.access["owner"]);
        Some(Record { access, handed_over, ..old.clone() }).filter(|new| self.may_change_access(old, new))
    }

    /// Whether the caller has each right that it adds for others, both now and at the last moment of the grant.
    fn holds_what_it_gives(&self, old: &Record, new: &Record) -> bool {
        let added = |part: &'static str| {
            items(&new.access[part]).iter().filter(move |one| !items(&old.access[part]).contains(one))
        };
        let by_share = added("shares").flat_map(|share| {
            items(&share["rights"]).iter().map(|right| (right.as_str().unwrap(), share["until"].as_u64()))
        });
        let holds = |judge: &Judge, right: &str| {
            (right != "assign" && judge.owns(old))
                || if right == "read" { judge.admits(old) } else { judge.may(right, old) }
        };
        self.manages(old)
            || by_share.chain(added("readers").map(|_| ("read", None))).all(|(right, until)| {
                holds(self, right) && holds(&self.clone().at(until.unwrap_or(u64::MAX) - 1), right)
            })
    }

    fn manages(&self, record: &Record) -> bool {
        self.caller.curator && record.managed
    }

    fn caps_allow_writing(&self, record: &Record) -> bool {
        self.wall(WriteWithinCaps, self.is_within_caps(record))
            && self.wall(ReadOnly, self.caps().all(|caps| caps["read_only"] != true))
    }
}
