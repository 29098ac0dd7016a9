//! Holds the judge against what the `laya` package gave. `scripts/parity` makes the checkpoint and its expected.json,
//! and names larger ones in `HAIRYO_PARITY`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use safetensors::Dtype;
use serde::Deserialize;
use serde_json::Value;

use super::{Laya, Question, config, read_json};
use crate::{Device, Judge, Network, train::Lesson};

#[derive(Deserialize)]
struct Expected {
    /// The last has the checkpoint's own config.
    variants: Vec<Variant>,
    step: Step,
}

#[derive(Deserialize)]
struct Variant {
    config: Value,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    question: Question,
    state: Value,
    ids: Vec<u32>,
    probabilities: Vec<f32>,
}

#[derive(Deserialize)]
struct Step {
    rights: Vec<usize>,
    loss: f32,
    gradients: BTreeMap<String, [f64; 2]>,
}

fn open(device: Device) -> (Judge, Expected) {
    let fixture = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/laya/mmbert");
    let folder = std::env::var_os("HAIRYO_PARITY").map_or_else(fixture, PathBuf::from);
    (Judge::laya(&folder, Path::new(""), false, device).unwrap(), read_json(&folder.join("expected.json")).unwrap())
}

fn laya(judge: &mut Judge) -> &mut Laya {
    let Network::Laya(laya) = &mut judge.network else { unreachable!() };
    laya
}

fn pairs(cases: &[Case]) -> Vec<(Question, Value)> {
    cases.iter().map(|case| (case.question.clone(), case.state.clone())).collect()
}

fn check_answers(device: Device) {
    let ((mut judge, expected), mut gap) = (open(device), 0.0);
    for (index, Variant { config, cases }) in expected.variants.iter().enumerate().rev() {
        if index + 1 < expected.variants.len() {
            laya(&mut judge).encoder = config::encoder(config).unwrap();
        }
        for (case, (ids, probabilities)) in cases.iter().zip(judge.ask(&pairs(cases)).unwrap()) {
            assert_eq!((&ids, probabilities.len()), (&case.ids, case.probabilities.len()));
            for (ours, theirs) in probabilities.iter().zip(&case.probabilities) {
                assert!((ours - theirs).abs() < 1e-4, "{probabilities:?} {:?}", case.probabilities);
                gap = (ours - theirs).abs().max(gap);
            }
        }
    }
    println!("parity: {device:?}: the same ids, and probabilities within {gap:.1e}");
}

#[test]
fn ids_and_probabilities_are_layas() {
    check_answers(Device::Flex);
    if cfg!(feature = "ndarray") {
        check_answers(Device::Ndarray);
    }
}

#[cfg(feature = "gpu")]
#[test]
fn a_gpu_gives_them_too() {
    check_answers(Device::Gpu);
}

#[test]
fn an_answer_does_not_depend_on_its_batch() {
    let (judge, expected) = open(Device::Flex);
    let mut pairs = pairs(&expected.variants[0].cases);
    pairs.extend(
        (0..30).map(|length| (pairs[2 * (length % 2)].0.clone(), "山の".repeat(length).into())).collect::<Vec<_>>(),
    );
    let alone: Vec<_> = pairs.chunks(1).flat_map(|pair| judge.ask(pair).unwrap()).collect();
    assert!(alone == judge.ask(&pairs).unwrap());
}

#[test]
fn a_steps_loss_and_gradients_are_layas() {
    let (mut judge, Expected { variants, step }) = open(Device::Flex);
    let lesson = |(case, &right): (&Case, &usize)| {
        let truth = (0..case.probabilities.len()).map(|option| f32::from(option == right)).collect();
        Lesson {
            row: laya(&mut judge).row(&case.question, &case.state).unwrap().0,
            truths: vec![truth],
            tagger_right: 0,
        }
    };
    let lessons: Vec<Lesson> = variants[0].cases.iter().zip(&step.rights).map(lesson).collect();
    let (loss, gradients) = judge.gradients(&mut lessons.iter().collect::<Vec<_>>());
    assert!((loss - step.loss).abs() < 1e-4, "{loss} {}", step.loss);
    assert!(gradients.keys().eq(step.gradients.keys()));
    let mut worst = 0.0;
    for ((name, gradient), &[length, product]) in gradients.iter().zip(step.gradients.values()) {
        let values: Vec<f64> = (judge.weights.tensors[name].0.written(gradient, Dtype::F32).values)().iter().collect();
        let signed =
            |(value, at): (&f64, u64)| if at * at % 1_000_003 * 7919 % 1_000_003 % 2 == 0 { *value } else { -value };
        let ours =
            [values.iter().map(|value| value * value).sum::<f64>().sqrt(), values.iter().zip(0..).map(signed).sum()];
        // A bias that every option shares has no gradient but for rounding.
        let gap = (ours[0] - length).abs().max((ours[1] - product).abs()) / (length + 1e-3);
        // ModernBERT has activations so large that f32 rounding moves its gradients by thousandths.
        assert!(gap < 5e-3, "{name}: {ours:?} {length} {product}");
        worst = gap.max(worst);
    }
    println!("parity: loss within {:.1e}, and gradients within {worst:.1e} of their lengths", (loss - step.loss).abs());
}
