//! Any mapping file restores any text, and masking any spans is undone exactly. The parts are split by NUL.
#![no_main]

use hairyo_core::{Mention, SpanType, View};
use hairyo_mask::{KeepList, Mapping, Masked, Masker, Operator, Urls};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let mut parts = input.split('\0');
    let [text, marks, file] = [(); 3].map(|()| parts.next().unwrap_or_default());
    if let Ok(mapping) = serde_json::from_str::<Mapping>(file) {
        mapping.restore(text);
    }
    let (view, mut end, mut mentions) = (View::new(text), 0, Vec::new());
    for &[gap, length] in marks.as_bytes().as_chunks().0 {
        let start = end + usize::from(gap % 8);
        end = start + 1 + usize::from(length % 8);
        let kind = SpanType::ALL[usize::from(length / 8) % SpanType::ALL.len()];
        mentions.extend((end <= view.chars().len()).then_some(Mention { chars: start..end, kind, score: 1.0 }));
    }
    let masker =
        Masker::new(SpanType::ALL.map(|kind| (kind, Operator::Placeholder)).into(), KeepList::default()).unwrap();
    let Masked { text: masked, mapping, sides } = masker.worker().mask(text, &masker.spans(&view, &mentions), &[]);
    let mapping: Mapping = serde_json::from_str(&serde_json::to_string(&mapping).unwrap()).unwrap();
    assert_eq!(mapping.restore(&masked), text);
    for field in [text, file] {
        sides.mask(field, None, Urls::Keep);
        sides.mask(field, Some(file), Urls::Host);
    }
});
