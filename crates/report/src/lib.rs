//! Counts, scores, estimates, and the pages that show them. Nothing here holds a document's text or id.
//!
//! This crate alone knows polars.

mod chart;
mod counts;
mod drift;
mod estimate;
mod page;
mod precision;
mod score;
mod strata;
mod summary;
mod tables;

pub use chart::{Panel, plot};
pub use counts::{Counts, Stage, Stages};
pub use drift::{Drift, drift};
pub use estimate::{Estimate, share_of_yes};
pub use precision::{Drawn, Labelled, Plan, Precision};
pub use score::{DocumentScores, Outcomes, SpanScores, Threshold, calibration_error, threshold_for};
pub use strata::{Stratum, allocate};
pub use summary::{FileDigest, Report, Setup, Source, Summary};
