use serde::{Deserialize, Serialize};

/// What became of a record.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// It was written.
    Kept,
    /// The classifier dropped it.
    Dropped,
    /// A block list dropped it.
    Blocked,
    /// It could not be judged.
    #[default]
    Bad,
}

/// What each stage said of a record. It holds no text.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Said {
    /// What became of it.
    pub decision: Decision,
    /// Whether the prefilter found a name.
    pub has_name: bool,
    /// Its highest score for any of the law's labels: by the SVCs, by LightGBM, and as configured.
    pub scores: [f32; 3],
    /// Whether the SVCs alone would drop it, and whether LightGBM alone would.
    pub drops: [bool; 2],
}
