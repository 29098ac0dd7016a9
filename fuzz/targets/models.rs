//! A damaged model is refused, or can be used.
//!
//! A model file has a checksum, which would stop every change at the door. So the input is a list of changes to what
//! a built-in model holds, and that is packed again.
#![no_main]

use std::sync::LazyLock;

use hairyo_classify::{Classifier, Mode};
use hairyo_core::{View, model::Model};
use hairyo_judge::{Device, Judge};
use hairyo_spans::{Finder, Tagger, Thresholds};

const TEXT: &str = "陶芸家の三池川聡子さん（58）は青葉園で胃がんと診断された。ニコと灯が来た。";
const THRESHOLDS: Thresholds =
    Thresholds { screen: 0.1, lindera: 1.0, name: 0.1, person: 0.3, company: 0.3, address: 0.3 };

/// Each model's first line, and what it holds.
static MODELS: LazyLock<[(&[u8], Vec<u8>); 3]> = LazyLock::new(|| {
    [Tagger::BUILT_IN, Classifier::BUILT_IN, Judge::BUILT_IN].map(|file| {
        let (header, packed) = file.split_at(file.iter().position(|&byte| byte == b'\n').unwrap() + 1);
        (header, zstd::decode_all(packed).unwrap())
    })
});
static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(Tagger::built_in().unwrap(), THRESHOLDS).unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&which, changes)) = input.split_first() else { return };
    let _ = Classifier::from_bytes(changes);
    // The tagger is ten times as large as the others.
    let which = if which < 16 { 0 } else { 1 + usize::from(which % 2) };
    let (header, mut plain) = MODELS[which].clone();
    for &[a, b, c, d, shift, byte] in changes.as_chunks().0 {
        // Sizes and counts lie near the ends.
        let distance = (u32::from_le_bytes([a, b, c, d]) >> (shift % 32)) as usize % plain.len();
        let at = if shift < 128 { distance } else { plain.len() - 1 - distance };
        plain[at] = byte;
    }
    let file = [header, &zstd::bulk::compress(&plain, -100).unwrap()].concat();
    let (view, mut finder) = (View::new(TEXT), FINDER.worker());
    let mut found = finder.find(std::slice::from_ref(&view)).remove(0);
    if which == 0
        && let Ok(tagger) = Tagger::from_bytes(&file)
    {
        let finder = Finder::new(tagger, THRESHOLDS).unwrap();
        finder.spans(view.chars(), &finder.worker().find(std::slice::from_ref(&view))[0].candidates);
    } else if which == 1
        && let Ok(classifier) = Classifier::from_bytes(&file)
    {
        classifier.worker().classify(view.chars(), &found.names, Mode::Cascade);
    } else if which == 2 {
        let path = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&path, file).unwrap();
        if let Ok(judge) = Judge::compact(path.path(), Device::Flex) {
            judge.decide(&mut finder, &mut [(&view, &mut found.candidates[..])], [0.0, 1.0], 1.0);
        }
    }
});
