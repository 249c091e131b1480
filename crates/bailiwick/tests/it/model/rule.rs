//! Who may read what, worked out afresh from the JSON that was sent. It uses none of the product's code.

use serde_json::Value;

use super::clause::Clause::{self, *};
use super::lineage::Footing;
use super::state::{Caller, Record, State, items};

/// One caller at one time, under the whole rule or under all of it but one clause.
#[derive(Clone)]
pub struct Judge<'a> {
    pub caller: &'a Caller,
    pub directory: &'a Value,
    pub records: &'a [Record],
    pub now: u64,
    without: Option<Clause>,
    principals: Vec<String>,
    deniable: Vec<String>,
}

impl<'a> Judge<'a> {
    pub fn new(state: &'a State, caller: usize, without: Option<Clause>) -> Self {
        let caller = &state.cast[caller];
        let directory = &state.directories[caller.tenant.unwrap_or_default()];
        Self {
            caller,
            directory,
            records: &state.records,
            now: 0,
            without,
            principals: vec![],
            deniable: vec![],
        }
        .at(state.now)
    }

    pub fn at(mut self, now: u64) -> Self {
        self.now = now;
        let caller = self.caller;
        let guest = caller.guest.max(self.directory["subjects"][caller.subject]["guest"].as_bool());
        let mut own = vec![caller.user()];
        own.extend(caller.curator.then(|| "role:curator".into()));
        own.extend(self.grant(Everyone, self.wall(Guests, guest == Some(false))).then(|| "everyone".into()));
        let trusted = self.wall(AuthoritativeDirectory, self.settings()["authoritative_directory"] != true);
        own.extend(
            caller.groups.iter().filter(|_| self.grant(TokenGroups, trusted)).map(|id| format!("group:{id}")),
        );
        self.principals = self.with_groups(own.clone(), false);
        own.extend(caller.agent.filter(|_| self.grant(DenyOfAgent, true)).map(|id| format!("user:{id}")));
        own.extend(self.grant(DenyOnDoubt, guest.is_none()).then(|| "everyone".into()));
        self.deniable = self.with_groups(own, self.grant(DenyOfDeletedGroup, true));
        self
    }

    /// The status that every request of the caller gets, if it cannot sign in.
    pub fn sign_in(&self) -> Result<(), u16> {
        let Caller { subject, agent, fleet, .. } = *self.caller;
        let active =
            agent.iter().chain([&subject]).all(|id| self.directory["subjects"][id]["active"] != false);
        let member = fleet.is_none_or(|fleet| self.is_among(&self.directory["fleets"][fleet]["members"]));
        self.wall(Deactivation, active).then_some(()).ok_or(401_u16)?;
        self.wall(FleetMembership, member).then_some(()).ok_or(403)
    }

    pub fn reads(&self, record: &Record) -> bool {
        self.reads_alone(record) && self.is_live(record) && self.footing(record) == Footing::Sound
    }

    /// Whether the record's audience lets the caller in, whatever its state.
    pub fn admits(&self, record: &Record) -> bool {
        let (access, at_home) = (&record.access, record.tenant == self.caller.tenant);
        if self.caller.tenant.is_none() {
            return at_home;
        }
        let restriction = &self.settings()["restricted_search"];
        let unrestricted = restriction.is_null()
            || self.grant(RestrictionEnd, !self.is_before(&restriction["until"]))
            || items(&restriction["datasets"]).contains(&record.dataset)
            || self.grant(OwnDespiteRestriction, access["owner"] == self.caller.user());
        self.wall(Tenant, at_home || self.grant(GlobalCorpus, record.tenant.is_none()))
            && self.wall(Fleet, record.fleet.is_none() || record.fleet == self.caller.fleet)
            && self.is_unbarred(access)
            && (self.grant(Owner, self.is(&access["owner"]))
                || self.grant(Readers, self.is_among(&access["readers"]))
                || self.grant(Share, self.is_shared("read", record))
                || (at_home && self.reaches("read", record)))
            && self.wall(RoleSecured, !at_home || !self.is_secured(record) || self.holds("read", record))
            && self.is_within_caps(record)
            && self.wall(RestrictedSearch, unrestricted)
    }

    pub fn is_unbarred(&self, access: &Value) -> bool {
        let cleared =
            |label: &Value| self.is_among(&self.directory["labels"][label.as_str().unwrap()]["cleared"]);
        let denied = |one: &Value| self.deniable.iter().any(|own| one == own);
        self.wall(Labels, items(&access["labels"]).iter().all(cleared))
            && self.wall(Deny, !items(&access["deny"]).iter().any(denied))
    }

    pub fn wall(&self, clause: Clause, passed: bool) -> bool {
        passed || self.without == Some(clause)
    }

    pub fn grant(&self, clause: Clause, applies: bool) -> bool {
        applies && self.without != Some(clause)
    }

    pub fn is_live(&self, record: &Record) -> bool {
        self.lasts(record) && self.footing(record) != Footing::Gone
    }

    pub fn lasts(&self, record: &Record) -> bool {
        !record.deleted && self.wall(Expiry, self.is_before(&record.expires_at))
    }

    pub fn is(&self, principal: &Value) -> bool {
        self.principals.iter().any(|own| principal == own)
    }

    pub fn is_among(&self, members: &Value) -> bool {
        self.current(members).any(|member| self.is(member))
    }

    pub fn is_shared(&self, right: &str, record: &Record) -> bool {
        items(&record.access["shares"]).iter().any(|share| {
            self.is(&share["principal"])
                && items(&share["rights"]).contains(&right.into())
                && self.wall(ShareEnd, self.is_before(&share["until"]))
        })
    }

    pub fn dataset(&self, record: &Record) -> &Value {
        &self.directory["datasets"][record.dataset.as_str().unwrap()]
    }

    pub fn is_secured(&self, record: &Record) -> bool {
        self.dataset(record)["role_secured"] == true
    }

    pub fn caps(&self) -> impl Iterator<Item = &Value> {
        let ids = self.caller.agent.into_iter().chain([self.caller.subject]);
        let of_key = self.caller.key_caps.iter().filter(|_| self.grant(KeyCaps, true));
        ids.map(|id| &self.directory["agents"][id]).chain(of_key)
    }

    pub fn is_within_caps(&self, record: &Record) -> bool {
        let allows = |list: &Value, one: &Value| list.is_null() || items(list).contains(one);
        let labels = items(&record.access["labels"]);
        self.caps().all(|caps| {
            self.wall(DatasetCaps, allows(&caps["datasets"], &record.dataset))
                && self.wall(LabelCaps, labels.iter().all(|label| allows(&caps["labels"], label)))
        })
    }

    /// Whether a security role gives this privilege on the record's dataset, at any depth.
    pub fn holds(&self, action: &str, record: &Record) -> bool {
        !self.privileges(action, record).is_empty()
    }

    pub fn reaches(&self, action: &str, record: &Record) -> bool {
        let placed = record.access["unit"].as_str().filter(|_| self.grant(RecordUnit, true));
        let unit = placed.or(self.unit_of(&record.access["owner"]).filter(|_| self.grant(OwnersUnit, true)));
        let above = || std::iter::successors(unit, |unit| self.directory["units"][unit]["parent"].as_str());
        self.privileges(action, record).into_iter().any(|(depth, from)| match depth {
            "global" => self.grant(GlobalDepth, true),
            "deep" => above().any(|one| Some(one) == from && self.grant(DeepDepth, true) || unit == from),
            "local" => self.grant(LocalDepth, unit.is_some() && unit == from),
            _ => false,
        })
    }

    pub fn own_unit(&self) -> Option<&'a str> {
        self.unit_of(&self.caller.user().into())
    }

    /// Each depth at which the caller holds a privilege, and the unit from which it counts.
    fn privileges(&self, action: &str, record: &Record) -> Vec<(&'a str, Option<&'a str>)> {
        let mut found = Vec::new();
        for (_, role) in self.section("security-roles") {
            for holder in self.current(&role["holders"]).filter(|holder| self.is(holder)) {
                // A team's roles count from its unit, and from nowhere once the team is deleted.
                let team =
                    holder.as_str().unwrap().strip_prefix("group:").map(|id| &self.directory["groups"][id]);
                let is_team = self.grant(TeamUnit, team.is_some_and(|team| team["unit"].is_string()));
                let holders = if is_team { self.unit_of(holder) } else { self.own_unit() };
                let from = role["unit"].as_str().filter(|_| self.grant(RoleUnit, true)).or(holders);
                let fitting = items(&role["privileges"])
                    .iter()
                    .filter(|one| one["action"] == action && one["dataset"] == record.dataset);
                found.extend(fitting.map(|one| (one["depth"].as_str().unwrap(), from)));
            }
        }
        found
    }

    fn unit_of(&self, principal: &Value) -> Option<&'a str> {
        let (kind, id) = principal.as_str()?.split_once(':')?;
        let entry = &self.directory[if kind == "user" { "subjects" } else { "groups" }][id];
        entry["unit"].as_str().filter(|_| entry["deleted"] != true)
    }

    fn with_groups(&self, mut principals: Vec<String>, deleted_too: bool) -> Vec<String> {
        let direct = principals.iter().filter(|one| !one.starts_with("group:")).cloned().collect();
        loop {
            let through = if self.grant(NestedGroups, true) { &principals } else { &direct };
            let groups = self.section("groups").filter(|(_, group)| {
                (deleted_too || group["deleted"] != true)
                    && self.current(&group["members"]).any(|member| through.iter().any(|own| member == own))
            });
            let new = groups.map(|(id, _)| format!("group:{id}")).find(|group| !principals.contains(group));
            match new {
                Some(group) => principals.push(group),
                None => return principals,
            }
        }
    }

    /// The principals of a list whose time has not run out.
    fn current<'v>(&self, members: &'v Value) -> impl Iterator<Item = &'v Value> {
        let current =
            items(members).iter().filter(|one| self.wall(MembershipEnd, self.is_before(&one["until"])));
        current.map(|one| one.get("principal").unwrap_or(one))
    }

    fn is_before(&self, end: &Value) -> bool {
        end.as_u64().is_none_or(|end| self.now < end)
    }

    fn section(&self, name: &str) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        self.directory[name].as_object().into_iter().flatten()
    }

    fn settings(&self) -> &'a Value {
        &self.directory["settings"][""]
    }
}
