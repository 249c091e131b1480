//! The clauses of the model, and proof that the random histories reach each.

use std::collections::BTreeMap;

macro_rules! clauses {
    ($($list:ident: $($clause:ident),*;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Clause {
            $($($clause,)*)*
        }

        $(pub const $list: &[Clause] = &[$(Clause::$clause),*];)*
    };
}

clauses! {
    READING:
        Deactivation, FleetMembership, Tenant, GlobalCorpus, Fleet, Expiry, Labels, Deny, DenyOfAgent,
        DenyOnDoubt, DenyOfDeletedGroup, Owner, Readers, Share, ShareEnd, Everyone, Guests, TokenGroups,
        AuthoritativeDirectory, NestedGroups, MembershipEnd, LocalDepth, DeepDepth, GlobalDepth, RoleUnit,
        TeamUnit, RecordUnit, OwnersUnit, RoleSecured, DatasetCaps, LabelCaps, KeyCaps, RestrictedSearch,
        OwnDespiteRestriction, RestrictionEnd;
    WRITING:
        WriteInFleet, Writers, ReadOnly, WriteWithinCaps, WriteNeedsPrivilege, Curator, Managed, WriteOwn,
        WriteByShare, WriteByRole, MovingNeedsAssign, WideningNeedsShare, PassOnOnlyWhatIsHeld,
        DeleteOwnHidden, EndingNeedsDelete;
    LINEAGE:
        Source, GlobalSource, Ends, Target, Staleness, HiddenFurtherUp, StaleFurtherUp, GoneFurtherUp, Objection,
        Incident, FormerAccess;
    REVIEWING:
        ReviewWithinWalls, ReviewSourcesWithinWalls, NeverItsOwn;
}

/// A clause *decided* a case if the model answers otherwise without it. The product agreed with the model on
/// that case, so it would have failed the test had it lacked the clause.
#[derive(Default)]
pub struct Coverage(BTreeMap<Clause, usize>);

impl Coverage {
    const ENOUGH: usize = 2;
    const MOST_SEEDS_TO_SIFT: u64 = 500;

    /// Counts the clauses without which `answer` differs.
    pub fn note<T: PartialEq>(&mut self, clauses: &[Clause], answer: impl Fn(Option<Clause>) -> T) {
        let whole = answer(None);
        for clause in self.lacking(clauses) {
            *self.0.entry(clause).or_default() += usize::from(answer(Some(clause)) != whole);
        }
    }

    /// Plays the first `least` histories, and then those of the following seeds in which a clause that still lacks
    /// cases decides one. `draw` makes a history with the model alone, which is cheap, and returns what plays it.
    /// `MODEL_SEEDS=500` plays more than CI has time for.
    pub fn explore<Play: FnOnce()>(clauses: &[Clause], least: u64, draw: impl Fn(u64, &mut Self) -> Play) {
        let least = std::env::var("MODEL_SEEDS").map_or(least, |count| count.parse().unwrap());
        let mut coverage = Self::default();
        for seed in 0..least + Self::MOST_SEEDS_TO_SIFT {
            let before = coverage.cases();
            let play = draw(seed, &mut coverage);
            if seed < least || coverage.cases() > before {
                println!("playing seed {seed}");
                play();
            }
            if seed + 1 >= least && coverage.lacking(clauses).is_empty() {
                return;
            }
        }
        panic!("these clauses decided too few cases; widen the generator: {:?}", coverage.lacking(clauses));
    }

    fn cases(&self) -> usize {
        self.0.values().sum()
    }

    fn lacking(&self, clauses: &[Clause]) -> Vec<Clause> {
        clauses.iter().copied().filter(|clause| self.0.get(clause) < Some(&Self::ENOUGH)).collect()
    }
}
