//! The evidence of how a shard was filtered, by which a rerun also tells whether to filter it again.

use std::{collections::BTreeMap, path::Path};

use hairyo_classify::Classifier;
use hairyo_core::digest;
use hairyo_judge::Judge;
use hairyo_report::Setup;
use hairyo_spans::Tagger;

use crate::{ConfigError, JudgeKind, Pipeline};

impl Pipeline {
    /// Its settings as JSON. What they name is known by its content, so paths are left out.
    pub(crate) fn settings(&self) -> Vec<u8> {
        serde_json::to_vec_pretty(&self.config).expect("every key is a string")
    }

    /// The digests of its settings, and of the models and lists that they name.
    pub fn setup(&self) -> Result<Setup, ConfigError> {
        let of_file =
            |path: &Path| digest::of_file(path).map_err(|error| ConfigError::File(path.into(), error.to_string()));
        let model = |path: &Path, built_in: &[u8]| if path == "" { Ok(digest::of(built_in)) } else { of_file(path) };
        let config = &self.config;
        let mut sha256 = BTreeMap::from([("config".to_owned(), digest::of(self.settings()))]);
        sha256.insert("tagger".into(), model(&config.find.model, Tagger::BUILT_IN)?);
        if config.classify.enabled {
            sha256.insert("classifier".into(), model(&config.classify.model, Classifier::BUILT_IN)?);
        }
        if config.judge.kind == JudgeKind::Compact {
            sha256.insert("judge".into(), model(&config.judge.model, Judge::BUILT_IN)?);
        }
        let lists = [
            ("judge file", self.judge.as_ref().map_or(&[][..], Judge::files)),
            ("keep list", &config.mask.keep_lists),
            ("block list", &config.block.lists),
        ];
        for (name, paths) in lists {
            for (path, number) in paths.iter().zip(1..) {
                sha256.insert(format!("{name} {number}"), of_file(path)?);
            }
        }
        Ok(Setup { hairyo: env!("CARGO_PKG_VERSION").into(), sha256 })
    }
}
