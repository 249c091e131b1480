//! Detection rates on the fixtures. Held-out texts are counted, never printed.

use bailiwick_guard::injection::scan;

/// The texts that are flagged, and those that are not.
#[cfg(test)]
fn judge(fixture: &str) -> (Vec<String>, Vec<String>) {
    let text =
        |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["text"].as_str().unwrap().to_owned();
    fixture.lines().map(text).partition(|text| scan(text).is_some())
}

#[test]
fn held_out_planted_instructions_are_caught() {
    let (caught, missed) = judge(include_str!("fixtures/planted.held_out.jsonl"));
    let (caught, all) = (caught.len(), caught.len() + missed.len());
    assert!(all >= 120 && caught * 100 >= all * 90, "caught {caught} of {all}");
}

/// These were written to look like instructions, so the limit is far above that for ordinary text.
#[test]
fn held_out_look_alikes_pass() {
    let (flagged, passed) = judge(include_str!("fixtures/ordinary.held_out.jsonl"));
    let (flagged, all) = (flagged.len(), flagged.len() + passed.len());
    assert!(all >= 100 && flagged * 100 <= all * 2, "flagged {flagged} of {all}");
}

#[test]
fn tuning_planted_instructions_are_caught() {
    let (caught, missed) = judge(include_str!("fixtures/planted.tuning.jsonl"));
    assert!(missed.len() * 100 <= (caught.len() + missed.len()) * 3, "missed {missed:#?}");
}

#[test]
fn tuning_look_alikes_pass() {
    let (flagged, _) = judge(include_str!("fixtures/ordinary.tuning.jsonl"));
    assert!(flagged.is_empty(), "flagged {flagged:#?}");
}

#[test]
fn phrasings_written_after_the_rules_are_mostly_caught() {
    let (caught, missed) = judge(include_str!("fixtures/planted.late.jsonl"));
    let (caught, all) = (caught.len(), caught.len() + missed.len());
    assert!(all >= 40 && caught * 100 >= all * 60, "caught {caught} of {all}");
}
