//! Every character of a view leads back to whole characters of the original.
#![no_main]

use hairyo_core::View;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let view = View::new(text);
    for at in 0..view.chars().len() {
        let bytes = view.bytes(&(at..at + 1));
        assert!(!text[bytes.clone()].is_empty() && view.chars_in(&bytes).contains(&at));
    }
});
