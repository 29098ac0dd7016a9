//! The types that every stage of hairyo shares.
//!
//! A document is read once into a [`View`], its normalised characters. The stages talk about it in [`Mention`]s,
//! which count the view's characters. What leaves the pipeline is [`Span`]s, which count the original's bytes, or
//! [`Findings`], which count its code points.

mod calibration;
pub mod digest;
mod example;
mod findings;
pub mod hash;
mod label;
pub mod model;
mod said;
mod script;
mod span;
mod text;
mod version;
mod view;

pub use calibration::{Calibration, logit, sigmoid};
pub use example::{Example, Fact, GoldSpan, latest};
pub use findings::{Evidence, Findings, FoundSpan, Offsets};
pub use label::{Label, Labels, PerLabel};
pub use said::{Decision, Said};
pub use script::Script;
pub use span::{Mention, Span, SpanType};
pub use text::read_text;
pub use version::Version;
pub use view::{CodePoints, View, normalise};

/// The longest record or text that hairyo takes. It bounds memory, and lets offsets fit in 32 bits.
pub const MAX_RECORD_BYTES: usize = 256 << 20;
