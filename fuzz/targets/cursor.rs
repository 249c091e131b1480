//! No made-up cursor opens, and a real one opens only unchanged and for its own list.
#![no_main]

// The rest of the service would take minutes to build.
#[allow(dead_code)]
#[path = "../../crates/service/src/cursor.rs"]
mod cursor;

use bailiwick_seal::{Key, Secret};
use cursor::Cursors;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let key = Key::new(&Secret::from_bytes(&[7; 32]).unwrap()).unwrap();
    let (ours, theirs) = (Cursors { key: &key, list: "a" }, Cursors { key: &key, list: "b" });
    let (text, real) = (String::from_utf8_lossy(input), ours.seal(input.into()).unwrap());
    assert_eq!(ours.open(&real).unwrap(), input);
    assert!(ours.open_numbers::<2>(Some(&real)).is_ok() && theirs.open(&real).is_err());
    let spliced = format!("{}{text}", &real[..input.len() % real.len()]);
    for forged in [&*text, &spliced] {
        assert_eq!(ours.open(forged).unwrap_err().code.status(), 400);
    }
});
