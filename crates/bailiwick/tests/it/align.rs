//! `align --files`, through the real binary.

use serde_json::{Value, json};

use crate::support::Install;

const ALIGN: [&str; 3] = ["align", "--files", "."];
const NODES: &str =
    "{\"id\": \"1\", \"text\": \"Société Générale\"}\n{\"id\": \"2\", \"text\": \"Zürich office\"}\n";

fn with_files(embedder: &str, [a_nodes, a_edges, b_nodes, b_edges]: [&str; 4]) -> Install {
    let install = Install::new(embedder);
    install.write("a.nodes.jsonl", a_nodes);
    install.write("a.edges.tsv", a_edges);
    install.write("b.nodes.jsonl", b_nodes);
    install.write("b.edges.tsv", b_edges);
    install
}

fn lines(nodes: impl IntoIterator<Item = Value>) -> String {
    nodes.into_iter().map(|node| format!("{node}\n")).collect()
}

fn pairs(output: &str) -> Vec<&str> {
    let mut pairs: Vec<_> = output.lines().map(|line| line.rsplit_once('\t').unwrap().0).collect();
    pairs.sort_unstable();
    pairs
}

#[test]
fn the_local_model_matches_by_meaning_and_the_data_directory_is_left_alone() {
    let nodes =
        |texts: [&str; 5]| lines(texts.iter().zip(0..).map(|(text, id)| json!({"id": id, "text": text})));
    let long = "The quarterly report was late again. ".repeat(60);
    let a = nodes(["Acme Corporation", "physician", "volcano", " ", &long]);
    let b = nodes(["doctor", "ACME Corp.", "tax return", "", &long]);
    let install = with_files("local", [&a, "0\temploys\t1\n", &b, "0\tworks for\t1\n"]);
    assert_eq!(pairs(&install.run(&ALIGN)), ["0\t1", "1\t0", "4\t4"]);
    assert!(!install.data().exists());
}

#[test]
fn json_gives_the_evidence_and_the_threshold_narrows() {
    let install = with_files("none", [NODES, "1\thas\t2\n", NODES, "2\tof\t1\n"]);
    let answer = install.json(&ALIGN);
    let first = answer["proposals"].as_array().unwrap().iter().find(|pair| pair["a"] == "1").unwrap();
    assert_eq!((&first["b"], &first["matching_neighbors"]), (&json!("1"), &json!([["2", "2"]])));
    assert!(first["score"].as_f64().unwrap() > 0.9 && first["text_similarity"].as_f64().unwrap() > 0.99);

    install.write("b.nodes.jsonl", NODES.replace("Zürich office", "Zurich branch"));
    install.write("b.edges.tsv", "");
    let above = |threshold| install.run(&[&ALIGN[..], &["--threshold", threshold]].concat());
    assert_eq!(pairs(&above("0")), ["1\t1", "2\t2"]);
    assert_eq!(pairs(&above("0.95")), ["1\t1"]);
    for bad in ["80", "NaN", "0,5"] {
        assert!(install.fails(&[&ALIGN[..], &["--threshold", bad]].concat()).contains("from 0 to 1"));
    }
}

#[test]
fn nodes_can_bring_their_vectors() {
    let nodes = |x, y| {
        lines([json!({"id": "x", "text": "", "vector": x}), json!({"id": "y", "text": "", "vector": y})])
    };
    let install = with_files("byo:2", [&nodes([1, 0], [0, 1]), "", &nodes([0, 5], [5, 0]), ""]);
    assert_eq!(pairs(&install.run(&ALIGN)), ["x\ty", "y\tx"]);
    for (vector, cause) in [("[1]", "2 numbers, not 1"), ("null", "2 numbers, not 0"), ("[1, 1e39]", "")] {
        install.write("b.nodes.jsonl", format!(r#"{{"id": "x", "text": "", "vector": {vector}}}"#));
        let error = install.fails(&ALIGN);
        assert!(error.contains("b.nodes.jsonl, line 1") && error.contains(cause), "{error}");
    }
}

#[test]
fn files_are_read_as_editors_and_spreadsheets_save_them() {
    let install = with_files("none", [NODES, "1\thas\t2\n", NODES, "1\thas\t2\n"]);
    let expected = install.json(&ALIGN)["proposals"].clone();
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved: [(&str, Vec<u8>); 5] = [
        ("a.nodes.jsonl", format!("\u{feff}{}", NODES.replace('\n', "\r\n\r\n")).into()),
        ("a.nodes.jsonl", utf16(NODES)),
        ("a.edges.tsv", utf16("1\thas\t2\r\n")),
        ("a.edges.tsv", "From\tRelation\tTo\r\n\"1\"\t\"has\"\t\"2\"\t\r\n\t\t\t\r\n".into()),
        ("a.edges.tsv", "\n 1 \thas\t2 \n1\thas\t2\n1\tis\t1".into()),
    ];
    for (file, bytes) in saved {
        install.write(file, &bytes);
        assert_eq!(install.json(&ALIGN)["proposals"], expected, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_malformed_line_is_named_by_file_and_line() {
    for (file, line, cause) in [
        ("a.nodes.jsonl", r#"{"id": "3", "text": "#, "EOF while parsing"),
        ("a.nodes.jsonl", r#"["3", "x", null]"#, "not a JSON object"),
        ("b.nodes.jsonl", r#"{"id": "3"}"#, "missing field `text`"),
        ("b.nodes.jsonl", r#"{"id": 1, "text": "x"}"#, "an earlier node has the id `1`"),
        ("b.nodes.jsonl", r#"{"id": "a\tb", "text": "x"}"#, "holds a tab"),
        ("b.nodes.jsonl", r#"{"id": " ", "text": "x"}"#, "is empty"),
        ("b.nodes.jsonl", r#"{"id": null, "text": "x"}"#, "must be a string"),
        ("b.nodes.jsonl", r#"{"id": "3", "text": "x", "vector": [1]}"#, "--embedder byo:1"),
        ("a.edges.tsv", "1,has,2", "found 1 field"),
        ("a.edges.tsv", "1\thas\t2\t0.5", "found 4 fields"),
        ("a.edges.tsv", "1\t\"has\t2\n2\thas\"\t1", "opens a quote"),
        ("b.edges.tsv", "1\thas\t9", "the id `9`"),
    ] {
        let install = with_files("none", [NODES, "", NODES, ""]);
        let good = if file.ends_with("tsv") { "1\thas\t2\n2\thas\t1\n" } else { NODES };
        install.write(file, format!("{good}\n{line}\n"));
        let error = install.fails(&ALIGN);
        assert!(error.contains(&format!("{file}, line 4: ")) && error.contains(cause), "{error}");
    }
    assert!(Install::new("none").fails(&ALIGN).contains("a.nodes.jsonl"));
}

#[test]
fn an_empty_graph_gives_no_proposals() {
    assert_eq!(with_files("local", ["", "", NODES, ""]).run(&ALIGN), "");
}
