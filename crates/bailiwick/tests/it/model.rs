//! Random histories, sent to the product and to a naive model, which must agree on every answer.
//!
//! To cover something new: name its clauses in [`clause`], add them to [`rule`] or [`rights`], add its step to
//! [`state`], [`dice`] and [`stage`], and its way of being read to [`views`]. The graph has histories of its own,
//! from [`graph_dice`], in which most records are widely shared so that they can be built on.

mod clause;
mod dice;
mod graph_dice;
mod graph_views;
mod hidden;
mod lineage;
mod review;
mod rights;
mod rule;
mod stage;
mod state;
mod views;
mod writes;

use clause::{Clause, Coverage, LINEAGE, READING, REVIEWING, WRITING};
use dice::Dice;
use rule::Judge;
use stage::Stage;
use state::{Caller, State, Step};
use views::Views;

const STEPS: usize = 110;

#[test]
fn the_product_agrees_with_a_naive_model() {
    Coverage::explore(&[READING, WRITING].concat(), 6, |seed, coverage| {
        let mut dice = Dice::new(seed);
        let cast = dice.cast();
        let moments = draw(&cast, &mut dice, coverage);
        move || play(seed, cast, &moments, &mut dice)
    });
}

#[test]
fn edges_claims_lineage_and_quarantine_agree_with_a_naive_model() {
    Coverage::explore(&[LINEAGE, REVIEWING].concat(), 4, |seed, coverage| {
        let mut dice = Dice { graph: true, ties: true, ..Dice::new(seed) };
        let cast = dice.cast();
        let moments = draw(&cast, &mut dice, coverage);
        move || play(seed, cast, &moments, &mut dice)
    });
}

/// A step, and the caller who then looks at everything.
type Moment = (Step, Option<usize>);

fn draw(cast: &[Caller], dice: &mut Dice, coverage: &mut Coverage) -> Vec<Moment> {
    let (mut state, mut watcher) = (State { cast: cast.into(), ..State::default() }, 0);
    let moment = |_| {
        let step = dice.step(&state);
        if !dice.graph {
            coverage.note(WRITING, |without| state.written_by(&step, without).is_ok());
        }
        _ = state.apply(&step);
        if state.records.is_empty() || dice.chance(if dice.graph { 70 } else { 55 }) {
            return (step, None);
        }
        // The same caller often looks again, so that what was cached for it is put to the test.
        if dice.chance(60) {
            watcher = dice.rng.usize(..cast.len());
        }
        if dice.graph {
            coverage.note(&[LINEAGE, REVIEWING].concat(), |without| {
                let judge = Judge::new(&state, watcher, without);
                let fate =
                    |one| [judge.reads(one), judge.knows_of(one), judge.discards(one), judge.reviews(one)];
                Vec::from_iter(state.records.iter().map(fate))
            });
        } else {
            coverage.note(READING, |without| readable(&state, watcher, without));
        }
        (step, Some(watcher))
    };
    (0..STEPS).map(moment).collect()
}

fn play(seed: u64, cast: Vec<Caller>, moments: &[Moment], dice: &mut Dice) {
    let mut stage = match seed % 6 {
        0 => Stage::on_disk(&cast, "embedder = 'byo:3'"),
        // Room for the global corpus and one tenant, so that the tenants keep evicting each other.
        1 => Stage::in_memory(&cast, "embedder = 'byo:3'\nmax_open_tenants = 2"),
        _ => Stage::in_memory(&cast, "embedder = 'byo:3'"),
    };
    let mut story = Story(vec![format!("the cast is {cast:?}")]);
    let mut state = State { cast, ..State::default() };
    for (step, watcher) in moments {
        let outcome = state.apply(step);
        story.0.push(format!("{}: {step} -> {outcome:?}", state.now));
        stage.play(step, &outcome);
        match dice.rng.u8(..20) {
            0 => stage.restart_process(),
            // Evicts the other tenants, where there is no room for them.
            1 => _ = stage.admin("default").get("/v1/me").ok(),
            2..11 => stage.switch_process(),
            _ => {}
        }
        if let Some(watcher) = watcher {
            story.0.push(format!("caller {watcher} looks"));
            Views::of(&stage, &state, *watcher).check(dice);
        }
    }
}

/// For each record, whether a caller reads it.
fn readable(state: &State, caller: usize, without: Option<Clause>) -> Vec<bool> {
    let judge = Judge::new(state, caller, without);
    let signed_in = judge.sign_in().is_ok();
    state.records.iter().map(|record| signed_in && judge.reads(record)).collect()
}

/// What led up to a failure.
struct Story(Vec<String>);

impl Drop for Story {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0.join("\n"));
        }
    }
}
