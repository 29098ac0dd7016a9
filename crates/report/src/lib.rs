//! Counts, scores, and the pages that show them. Nothing here holds a document's text or id.

mod chart;
mod counts;
mod page;
mod score;

pub use chart::{Panel, plot};
pub use counts::{Counts, Report, Stage, Stages, Summary};
pub use score::{DocumentScores, Outcomes, SpanScores, Threshold, calibration_error, threshold_for};
