#![no_main]

#[allow(dead_code)]
#[path = "../../crates/bailiwick/tests/it/parsers/properties.rs"]
mod properties;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    properties::scim(input);
});
