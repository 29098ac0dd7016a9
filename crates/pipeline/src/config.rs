//! Settings. Every default is in configs/default.toml, and a preset or a user's file is laid over it.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use hairyo_classify::Mode;
use hairyo_core::{
    Label, SpanType,
    model::{self, Model},
};
use hairyo_judge::{Device, Judge, is_hub_id};
use hairyo_mask::{Operator, Urls};
use hairyo_shard::Fields;
use hairyo_spans::Thresholds;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

const PRESETS: [(&str, &str); 3] = [
    ("default", include_str!("../../../configs/default.toml")),
    ("fast", include_str!("../../../configs/fast.toml")),
    ("mmbert", include_str!("../../../configs/mmbert.toml")),
];

/// Why the settings cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// Something is wrong with a config, or with a file that it names.
    #[error("{}: {}", .0.display(), .1.trim_end())]
    File(PathBuf, String),
    /// A model inside the binary cannot be read.
    #[error("a built-in model cannot be read: {0}")]
    BuiltIn(#[from] model::Error),
    /// A mapping was asked for with operators that it cannot undo.
    #[error("a mapping can undo only the operators `placeholder` and `keep`, and the config has others")]
    Irreversible,
    /// The judge cannot be loaded.
    #[error(transparent)]
    Judge(#[from] hairyo_judge::Error),
    /// The judge is a Laya checkpoint, and none was named.
    #[error("name the Laya checkpoint with --judge, or as `judge.model` in a config")]
    NoCheckpoint,
    /// The gate was asked for from a judge without it.
    #[error("`judge.gate` needs a Laya checkpoint whose questions have a `gate`")]
    NoGate,
    /// The judge failed the probe.
    #[error(
        "the judge gets {judge} of the probe's {spans} spans wrong, and the tagger alone only {tagger}. It may have \
         learned other questions: see `judge.questions`. `judge.probe = false` uses it all the same"
    )]
    #[allow(missing_docs)]
    Probe { judge: usize, tagger: usize, spans: usize },
}

/// All settings. configs/default.toml explains each. Written out, they lack the paths and whatever else changes no output.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Config {
    pub input: Fields,
    pub block: Block,
    pub find: Find,
    pub judge: Judging,
    pub classify: Classify,
    pub mask: Mask,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Block {
    #[serde(skip_serializing)]
    pub lists: Vec<PathBuf>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Find {
    #[serde(skip_serializing)]
    pub model: PathBuf,
    pub thresholds: Thresholds,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Judging {
    pub kind: JudgeKind,
    #[serde(skip_serializing)]
    pub model: PathBuf,
    #[serde(skip_serializing)]
    pub questions: PathBuf,
    pub band: [f32; 2],
    pub tau: f32,
    #[serde(skip_serializing)]
    pub gate: bool,
    #[serde(skip_serializing)]
    pub probe: bool,
    #[serde(skip_serializing)]
    pub device: Device,
}

/// What decides the spans that the tagger is unsure of.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum JudgeKind {
    /// The tagger itself.
    None,
    /// A small encoder over characters.
    Compact,
    /// A Laya checkpoint.
    Laya,
}

impl Judging {
    pub(crate) fn load(&self) -> Result<Option<Judge>, ConfigError> {
        let judge = match self.kind {
            JudgeKind::None => None,
            JudgeKind::Compact if self.model.is_dir() || (!self.model.exists() && is_hub_id(&self.model)) => {
                let cause = "not a compact judge's file; a Laya checkpoint needs the preset `mmbert`";
                return Err(ConfigError::File(self.model.clone(), cause.into()));
            }
            JudgeKind::Compact => Some(Judge::compact(&self.model, self.device)?),
            JudgeKind::Laya if self.model.as_os_str().is_empty() => return Err(ConfigError::NoCheckpoint),
            JudgeKind::Laya => Some(Judge::laya(&self.model, &self.questions, false, self.device)?),
        };
        if self.gate && !judge.as_ref().is_some_and(Judge::has_gate) { Err(ConfigError::NoGate) } else { Ok(judge) }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Classify {
    pub enabled: bool,
    #[serde(skip_serializing)]
    pub model: PathBuf,
    pub mode: Mode,
    pub labels: BTreeMap<Label, Rule>,
}

/// When a document has a label, and what follows.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Rule {
    pub threshold: f32,
    pub action: Action,
}

/// What happens to a document with a label.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// It is left out.
    Drop,
    /// It is kept, and counted.
    Tag,
    /// The passage is cut out, and the rest is judged again.
    Cut,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Mask {
    pub enabled: bool,
    pub built_in_keep_list: bool,
    #[serde(skip_serializing)]
    pub keep_lists: Vec<PathBuf>,
    pub urls: Urls,
    pub operators: BTreeMap<SpanType, Operator>,
}

/// Changes `base` by the keys that `changes` has, at any depth.
pub fn lay_over(base: &mut Table, changes: Table) {
    for (key, change) in changes {
        match (base.get_mut(&key), change) {
            (Some(Value::Table(inner)), Value::Table(changes)) => lay_over(inner, changes),
            (_, change) => drop(base.insert(key, change)),
        }
    }
}

fn preset(name: &str) -> Option<Table> {
    let parse = |text: &str| text.parse::<Table>().expect("a test reads every preset");
    let mut table = parse(PRESETS[0].1);
    lay_over(&mut table, parse(PRESETS.iter().find(|preset| preset.0 == name)?.1));
    Some(table)
}

/// The dotted key of a number outside 0 to 1. Every number in a config is a probability.
fn out_of_range(table: &Table) -> Option<String> {
    table.iter().find_map(|(key, value)| match value {
        Value::Table(inner) => Some(format!("{key}.{}", out_of_range(inner)?)),
        Value::Float(number) => (!(0.0..=1.0).contains(number)).then(|| key.clone()),
        Value::Integer(number) => (!(0..=1).contains(number)).then(|| key.clone()),
        _ => None,
    })
}

impl Config {
    /// Loads a preset by its name, or else a file.
    pub fn load(source: &Path) -> Result<Config, ConfigError> {
        let failed = |cause: String| ConfigError::File(source.to_owned(), cause);
        let names = || PRESETS.map(|preset| format!("`{}`", preset.0)).join(", ");
        let table = match source.to_str().and_then(preset) {
            Some(table) => table,
            None if !source.exists() => {
                return Err(failed(format!("no such file or preset; the presets are {}", names())));
            }
            None => {
                let mut changes: Table = read_text(source)?.parse().map_err(|error| failed(format!("{error}")))?;
                let base = changes.remove("preset").unwrap_or_else(|| PRESETS[0].0.into());
                let mut table = base
                    .as_str()
                    .and_then(preset)
                    .ok_or_else(|| failed(format!("no preset {base}; the presets are {}", names())))?;
                lay_over(&mut table, changes);
                table
            }
        };
        let outside = out_of_range(&table);
        let mut config: Config =
            table.try_into().map_err(|error| failed(error.to_string().replace("\nin ", ", in ")))?;
        if let Some(key) = outside {
            return Err(failed(format!("`{key}` must be between 0 and 1")));
        }
        let Judging { model, questions, band: [low, high], .. } = &mut config.judge;
        if !(0.0 <= *low && low <= high && *high <= 1.0) {
            return Err(failed("`judge.band` must be a lower and a higher number between 0 and 1".into()));
        }
        let is_on_hub = is_hub_id(model) && !source.with_file_name(&*model).exists();
        let paths = [&mut config.find.model, &mut config.classify.model, questions].into_iter();
        let paths = paths
            .chain((!is_on_hub).then_some(model))
            .chain(&mut config.mask.keep_lists)
            .chain(&mut config.block.lists);
        for path in paths.filter(|path| !path.as_os_str().is_empty()) {
            *path = source.with_file_name(&*path);
        }
        Ok(config)
    }
}

/// [`hairyo_core::read_text`], with an error that names the file.
pub fn read_text(path: &Path) -> Result<String, ConfigError> {
    hairyo_core::read_text(path).map_err(|error| ConfigError::File(path.to_owned(), error.to_string()))
}

/// Loads the model at `path`, or the built-in one if the path is empty.
pub(crate) fn model<M: Model>(path: &Path, built_in: fn() -> Result<M, model::Error>) -> Result<M, ConfigError> {
    if path.as_os_str().is_empty() {
        return Ok(built_in()?);
    }
    let model = fs::read(path).and_then(|bytes| M::from_bytes(&bytes).map_err(io::Error::other));
    model.map_err(|error| ConfigError::File(path.to_owned(), error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_preset_has_a_rule_for_each_label_and_an_operator_for_each_type() {
        for (name, _) in PRESETS {
            let Config { classify, mask, .. } = Config::load(Path::new(name)).unwrap();
            assert!(classify.labels.keys().eq(&Label::ALL) && mask.operators.keys().eq(&SpanType::ALL));
        }
    }
}
