mod oracle;
mod synthetic;

use synthetic::{Recipe, Sample};

use crate::{Edge, Error, Graph, Node, Options, Proposal, Stage, align};

/// Compared by spelling alone.
fn graph(texts: &[&str], edges: &[(usize, usize)]) -> Graph {
    let nodes: Vec<_> = texts.iter().map(|text| Node { text, vector: &[] }).collect();
    let edges: Vec<_> = edges.iter().map(|&(from, to)| Edge { from, relation: "to", to }).collect();
    Graph::new(&nodes, &edges).unwrap()
}

fn propose(a: &Graph, b: &Graph, options: &Options) -> Vec<Proposal> {
    let proposals = align(a, b, options, |_| {}).unwrap();
    for proposal in &proposals {
        assert!((options.threshold..=1.0).contains(&proposal.score), "{proposal:?}");
        assert!(proposal.text_similarity.abs() <= 1.0 && proposal.spelling_similarity <= 1.0, "{proposal:?}");
    }
    assert!(proposals.is_sorted_by(|x, y| x.score >= y.score));
    proposals
}

fn pairs_with(a: &Graph, b: &Graph, options: &Options) -> Vec<(usize, usize)> {
    let mut pairs: Vec<_> = propose(a, b, options).iter().map(|proposal| (proposal.a, proposal.b)).collect();
    pairs.sort_unstable();
    pairs
}

fn pairs(a: &Graph, b: &Graph) -> Vec<(usize, usize)> {
    pairs_with(a, b, &Options::default())
}

fn everything() -> Options {
    Options { threshold: 0.0, ..Options::default() }
}

fn f1(recipe: Recipe) -> f32 {
    let Sample { a, b, truth } = Sample::new(recipe);
    let found = pairs(&a, &b);
    2.0 * found.iter().filter(|pair| truth.contains(pair)).count() as f32 / (found.len() + truth.len()) as f32
}

#[test]
fn structure_finds_what_text_alone_cannot() {
    let recipe = Recipe { sizes: [300, 500], shared: 200, ..Recipe::default() };
    let (with_edges, without) = (f1(recipe), f1(Recipe { degree: 0, ..recipe }));
    assert!(with_edges > 0.9 && with_edges > without + 0.1, "{with_edges} {without}");
}

/// For low, middling and high scores: their mean, and the share of those pairs that is right.
fn calibration(noise: f32) -> [(f32, f32); 3] {
    let Sample { a, b, truth } =
        Sample::new(Recipe { sizes: [1500, 1500], shared: 900, degree: 2, noise, ..Recipe::default() });
    let proposals = propose(&a, &b, &everything());
    [0.0..0.3, 0.3..0.8, 0.8..1.1].map(|band| {
        let within: Vec<_> = proposals.iter().filter(|proposal| band.contains(&proposal.score)).collect();
        let right = within.iter().filter(|proposal| truth.contains(&(proposal.a, proposal.b))).count();
        let scores: f32 = within.iter().map(|proposal| proposal.score).sum();
        (scores / within.len() as f32, right as f32 / within.len() as f32)
    })
}

#[test]
fn higher_scores_are_right_more_often_and_the_ends_of_the_scale_are_calibrated() {
    for noise in [0.6, 0.8, 1.0] {
        let bands @ [low, _, high] = calibration(noise);
        assert!(bands.is_sorted_by(|lower, higher| lower.1 + 0.1 < higher.1), "{noise}: {bands:?}");
        assert!((low.0 - low.1).abs() < 0.15 && (high.0 - high.1).abs() < 0.05, "{noise}: {bands:?}");
    }
}

#[test]
fn unrelated_graphs_give_next_to_nothing_but_a_small_overlap_is_found() {
    let Sample { a, b, .. } = Sample::new(Recipe { shared: 0, ..Recipe::default() });
    assert!(pairs(&a, &b).len() <= 3, "{:?}", pairs(&a, &b));
    assert!(f1(Recipe { sizes: [1000, 1000], shared: 3, noise: 0.0, ..Recipe::default() }) > 0.8);
}

#[test]
fn identical_graphs_match_node_for_node() {
    let Sample { a, .. } = Sample::new(Recipe::default());
    let proposals = propose(&a, &a, &Options::default());
    assert_eq!(proposals.len(), a.len());
    assert!(proposals.iter().all(|proposal| proposal.a == proposal.b && proposal.score > 0.99));
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    // More than a tile each way, with one row left over.
    let Sample { a, b, .. } = Sample::new(Recipe { sizes: [513, 2100], ..Recipe::default() });
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| propose(&a, &b, &everything()))
    };
    let alone = on(1);
    assert!(alone.len() > 400 && alone == on(2) && alone == on(7));
}

#[test]
fn empty_graphs_isolated_nodes_and_blank_texts() {
    let (empty, lone) = (graph(&[], &[]), graph(&["Acme Ltd", "", "Globex"], &[(1, 1)]));
    assert_eq!([pairs(&empty, &empty), pairs(&empty, &lone), pairs(&lone, &empty)], [[], [], []]);
    assert_eq!(pairs(&lone, &graph(&["globex", "Initech", "", "ACME Ltd."], &[])), [(0, 3), (2, 0)]);
    assert_eq!(pairs(&graph(&["Acme"], &[]), &graph(&["Zulu"], &[])), []);
    let zeros = Graph::new(&[Node { text: "Acme", vector: &[0.0; 3] }], &[]).unwrap();
    assert_eq!(pairs(&zeros, &zeros), [(0, 0)]);
}

#[test]
fn neighbours_tell_duplicate_texts_apart_and_are_given_as_evidence() {
    let a = graph(&["Sam Lee", "Sam Lee", "Payroll", "Shipping"], &[(0, 2), (1, 3)]);
    let b = graph(&["Sam Lee", "Sam Lee", "Payroll", "Shipping"], &[(0, 3), (2, 1)]);
    assert_eq!(pairs(&a, &b), [(0, 1), (1, 0), (2, 2), (3, 3)]);
    let proposals = propose(&a, &b, &Options::default());
    assert_eq!(proposals.iter().find(|proposal| proposal.a == 0).unwrap().matching_neighbours, [(2, 2)]);
}

#[test]
fn duplicates_that_nothing_tells_apart_share_their_score() {
    for copies in [2, 5, 40] {
        let same = graph(&vec!["ticket"; copies], &[]);
        let proposals = propose(&same, &same, &everything());
        assert!(proposals[0].score <= 1.01 / copies.min(10) as f32, "{copies}: {:?}", proposals[0]);
    }
}

#[test]
fn case_spacing_and_unicode_form_change_no_score() {
    let against = |text| propose(&graph(&["Caf\u{e9} Nord"], &[]), &graph(&[text], &[]), &everything());
    assert_eq!(against(" CAFE\u{301}\u{a0} nord\n"), against("Caf\u{e9} Nord"));
}

#[test]
fn numbers_keep_near_twins_apart() {
    let a = graph(&["Outage of the billing service, ticket 1042", "Invoice 007"], &[]);
    let b = graph(&["Outage of the billing service, ticket 1043", "invoice #7"], &[]);
    assert_eq!(pairs(&a, &b), [(1, 1)]);
}

#[test]
fn a_star_with_thousands_of_like_leaves_matches_itself() {
    let texts: Vec<String> = (0..3000).map(|number| format!("member {number}")).collect();
    let spokes: Vec<_> = (1..texts.len()).map(|leaf| (0, leaf)).collect();
    let star = graph(&texts.iter().map(String::as_str).collect::<Vec<_>>(), &spokes);
    assert_eq!(pairs(&star, &star), (0..texts.len()).map(|node| (node, node)).collect::<Vec<_>>());
}

#[test]
fn decided_pairs_are_not_proposed_and_inform_the_rest() {
    let a = graph(&["Sam Lee", "Payroll"], &[(0, 1)]);
    let b = graph(&["Sam Lee", "Sam Lee", "Wages", "Payroll"], &[(1, 2)]);
    let approved = Options { approved: vec![(1, 2)], ..everything() };
    assert_eq!(pairs_with(&a, &b, &approved), [(0, 1)]);
    assert_eq!(propose(&a, &b, &approved)[0].matching_neighbours, [(1, 2)]);
    assert_eq!(pairs_with(&a, &b, &Options { rejected: vec![(0, 1)], ..approved }), [(0, 0)]);
}

#[test]
fn progress_only_advances_and_finishes_each_stage() {
    let (Sample { a, b, .. }, mut seen) = (Sample::new(Recipe::default()), Vec::new());
    align(&a, &b, &Options::default(), |progress| seen.push(progress)).unwrap();
    assert!(seen.is_sorted());
    let finished: Vec<_> =
        seen.iter().filter(|step| step.done == step.total).map(|step| step.stage).collect();
    assert_eq!(finished, [Stage::Comparing, Stage::Matching, Stage::Scoring]);
}

#[test]
fn bad_input_is_refused() {
    let node = |vector| Node { text: "x", vector };
    let edge = Edge { from: 0, relation: "", to: 1 };
    assert_eq!(Graph::new(&[node(&[1.0]), node(&[f32::NAN])], &[]).err(), Some(Error::NotFinite(1)));
    assert_eq!(Graph::new(&[node(&[1.0]), node(&[])], &[]).err(), Some(Error::Dimensions(1, 0)));
    assert_eq!(Graph::new(&[node(&[1.0])], &[edge]).err(), Some(Error::NoSuchNode(1)));

    let (plain, embedded) = (graph(&["x"], &[]), Graph::new(&[node(&[1.0])], &[]).unwrap());
    let refusal = |b, options| align(&plain, b, &options, |_| {}).unwrap_err();
    assert_eq!(refusal(&embedded, everything()), Error::Dimensions(0, 1));
    assert_eq!(refusal(&plain, Options { threshold: 2.0, ..everything() }), Error::Threshold(2.0));
    assert_eq!(refusal(&plain, Options { rejected: vec![(0, 4)], ..everything() }), Error::NoSuchNode(4));
}
