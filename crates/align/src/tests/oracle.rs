//! The transport stage against POT (Python Optimal Transport), which works on dense matrices.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::synthetic::{Recipe, Sample};
use crate::decided::Decided;
use crate::plan::{NEGLIGIBLE, Pair, Plan};
use crate::text::Texts;
use crate::{Graph, Options, Problem, gromov};

/// If not, the test says that it is skipped; in CI, nothing is.
fn has_pot() -> bool {
    let found =
        Command::new("python3").args(["-c", "import ot"]).output().is_ok_and(|run| run.status.success());
    if !found {
        assert!(std::env::var_os("CI").is_none(), "python3 cannot import POT");
        // Not through `eprintln`, whose output a passing test hides.
        _ = writeln!(std::io::stderr(), "skipped the oracle: python3 cannot import POT (pip install POT)");
    }
    found
}

fn ask_pot(problems: &[Value]) -> Vec<Value> {
    let mut python = Command::new("python3");
    python.args(["-c", include_str!("oracle.py")]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut python = python.spawn().unwrap();
    python.stdin.take().unwrap().write_all(json!(problems).to_string().as_bytes()).unwrap();
    serde_json::from_slice(&python.wait_with_output().unwrap().stdout).unwrap()
}

fn dense([rows, columns]: [usize; 2], entry: impl Fn([u32; 2]) -> f32) -> Vec<Vec<f32>> {
    (0..rows as u32).map(|row| (0..columns as u32).map(|column| entry([row, column])).collect()).collect()
}

fn structure(graph: &Graph) -> Vec<Vec<f32>> {
    let link = |[from, to]: [u32; 2]| graph.links.row(from).iter().find(|link| link.node == to);
    dense([graph.len(); 2], |ends| link(ends).map_or(0.0, |link| link.weight))
}

fn masses(problem: &Problem, plan: &Plan) -> Vec<Vec<f32>> {
    dense(problem.sizes(), |ends| {
        plan.pairs.iter().find(|pair| pair.ends == ends).map_or(0.0, |pair| pair.mass)
    })
}

/// From the same sparse terms that give the solver its gradient.
fn objective(problem: &Problem, plan: &Plan) -> f64 {
    let terms = plan.pairs.iter().zip(gromov::distortions(problem, plan));
    terms.map(|(pair, term)| f64::from(pair.mass * (gromov::cost(pair) + gromov::STRUCTURE * term))).sum()
}

/// A problem for POT, and this crate's objective for its plan and for that plan rounded to a matching.
fn solved(recipe: Recipe) -> (Value, [f64; 2]) {
    let Sample { a, b, .. } = Sample::new(recipe);
    let problem = Problem {
        graphs: [&a, &b],
        texts: Texts::compare([&a, &b], &mut |_| {}).unwrap(),
        decided: Decided::new(recipe.sizes, &Options::default()).unwrap(),
    };
    let mut plan = gromov::solve(&problem, &mut |_| {});
    plan.pairs.retain(|pair| pair.mass >= NEGLIGIBLE);
    let (soft, soft_value) = (masses(&problem, &plan), objective(&problem, &plan));
    // POT's solver has no entropy term, so this one's is faded out.
    for step in 0..30 {
        let sharpen = |log_odds: &f32| log_odds * (1.0 + step as f32 / 10.0);
        plan.transport(&gromov::descent(&problem, &plan).iter().map(sharpen).collect::<Vec<_>>());
    }
    plan.pairs.iter_mut().for_each(|pair| pair.mass = f32::from(pair.mass > 0.5));
    // POT may use every pair, not only the candidates.
    let cost =
        |ends| gromov::cost(&Pair { ends, text: problem.texts.features(ends), verdict: None, mass: 0.0 });
    let question = json!({
        "cost": dense(recipe.sizes, cost), "a": structure(&a), "b": structure(&b),
        "structure": gromov::STRUCTURE, "plan": soft, "matching": masses(&problem, &plan),
    });
    (question, [soft_value, objective(&problem, &plan)])
}

#[test]
fn the_objective_and_its_minimum_agree_with_pot() {
    if !has_pot() {
        return;
    }
    let shapes = [([8, 8], 8), ([12, 20], 9), ([30, 30], 30), ([40, 25], 20), ([60, 60], 40)];
    let recipes = (0..20).zip(shapes.into_iter().cycle());
    let (questions, ours): (Vec<_>, Vec<_>) = recipes
        .map(|(seed, (sizes, shared))| solved(Recipe { sizes, shared, degree: 3, noise: 0.7, seed }))
        .unzip();
    let answers = ask_pot(&questions);
    assert_eq!(answers.len(), ours.len());
    for (answer, [plan, matching]) in answers.iter().zip(ours) {
        let gap = |ours: f64, name: &str| (ours / answer[name].as_f64().unwrap() - 1.0).abs();
        assert!(gap(plan, "plan") < 1e-5 && gap(matching, "matching") < 1e-5, "{plan} {matching} {answer}");
        // The problem is not convex, so the two solvers may stop at different points.
        assert!(gap(matching, "optimum") < 0.01, "{matching} {answer}");
    }
}
