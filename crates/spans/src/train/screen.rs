//! Fits the screen: logistic regression, by Adagrad.

use fastrand::Rng;
use hairyo_core::sigmoid;

use super::Document;
use crate::{
    screen::{AHEAD, REACH, ROWS, Screen, rows},
    table::Table,
};

const RATE: f32 = 0.15;
/// A missed person costs more than a missed company, and has fewer characters to be noticed by.
const PERSON_WEIGHT: f32 = 3.0;
const EPOCHS: usize = 2;
/// The characters of a stretch are scored together and then learnt from together.
const STRETCH: usize = 64;

pub(super) fn train(documents: &[Document]) -> Screen {
    let mut weights = vec![[0.0f32; REACH]; ROWS];
    let mut squares = vec![[1.0f32; REACH]; ROWS];
    let mut rng = Rng::with_seed(0);
    let mut stretches: Vec<(&Document, usize)> = Vec::new();
    for document in documents {
        stretches.extend((0..document.chars.len()).step_by(STRETCH).map(|start| (document, start)));
    }
    for _ in 0..EPOCHS {
        rng.shuffle(&mut stretches);
        for &(document, start) in &stretches {
            let context = start.saturating_sub(REACH)..document.chars.len().min(start + STRETCH + REACH);
            let rows: Vec<[usize; 4]> = rows(&document.chars[context.clone()]).collect();
            // A new name has new pairs and triples, so the short features must also be able to stand alone.
            let known = [2, 3, 4, 4, 4, 4][usize::from(rng.u8(..6))];
            let mut errors = vec![0.0; rows.len() + REACH];
            for (last, rows) in rows.iter().enumerate() {
                for &row in &rows[..known] {
                    errors[last..].iter_mut().zip(weights[row]).for_each(|(score, weight)| *score += weight);
                }
            }
            for (index, error) in errors.iter_mut().enumerate() {
                let at = (context.start + index).wrapping_sub(REACH - AHEAD - 1);
                let is_ours = (start..context.end.min(start + STRETCH)).contains(&at);
                let truth = if is_ours { document.is_inside(at) } else { None };
                *error = truth.map_or(0.0, |truth| sigmoid(*error) - f32::from(truth));
                if truth == Some(true) && document.is_person(at) {
                    *error *= PERSON_WEIGHT;
                }
            }
            for (errors, rows) in errors.array_windows::<REACH>().zip(&rows) {
                for &row in &rows[..known] {
                    for lane in 0..REACH {
                        squares[row][lane] += errors[lane] * errors[lane];
                        weights[row][lane] -= RATE * errors[lane] / squares[row][lane].sqrt();
                    }
                }
            }
        }
    }
    Screen(Table::new(&weights, 1.0 / 24.0))
}
