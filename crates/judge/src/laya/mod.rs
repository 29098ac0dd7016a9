//! Laya checkpoints: reading one or a bare encoder, and writing one.

mod config;
mod head;
#[cfg(test)]
mod parity;
mod questions;
mod rows;
mod source;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use burn::tensor::Device;
use hairyo_core::read_text;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokenizers::Tokenizer;

use crate::{Error, encoder::Encoder, stored::Stored, weights::Weights};
use config::Settings;
pub use questions::Question;
use questions::Questions;
use source::Source;
pub use source::is_hub_id;

const SETTINGS: &str = "rl_agent_config.json";
const WEIGHTS: &str = "model.safetensors";
const PYTORCH_WEIGHTS: &str = "pytorch_model.bin";
const QUESTIONS: &str = "hairyo_questions.json";
/// The files that a checkpoint takes over from its encoder, and the folders that it puts them in.
const INHERITED: [(&str, &str); 3] =
    [("encoder", "config.json"), ("tokenizer", "tokenizer.json"), ("tokenizer", "tokenizer_config.json")];

pub(crate) struct Laya {
    pub settings: Settings,
    pub questions: Questions,
    /// For each option of the question about a span, the choice that it stands for.
    pub choices: Vec<usize>,
    /// Whether its head is untrained.
    pub is_new: bool,
    /// What it was read from. The first are those of [`INHERITED`].
    pub files: Vec<PathBuf>,
    encoder: Encoder,
    tokens: Tokens,
}

struct Tokens {
    tokenizer: Tokenizer,
    cls: u32,
    sep: u32,
    mask: u32,
    mask_text: String,
    special: Vec<String>,
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let text = read_text(path).map_err(|error| Error::file(path, error))?;
    serde_json::from_str(&text).map_err(|error| Error::file(path, error))
}

impl Tokens {
    fn open(path: &Path, config_path: &Path, vocabulary: usize) -> Result<Tokens, Error> {
        let mut tokenizer = Tokenizer::from_file(path).map_err(|error| Error::file(path, error))?;
        // A fine-tuned checkpoint can hold the truncation of the last thing that was encoded.
        tokenizer.with_padding(None).with_truncation(None).map_err(|error| Error::file(path, error))?;
        tokenizer.encode_fast("\u{10FFFD}", false).map_err(|error| Error::file(path, error))?;
        if let Some(id) = tokenizer.get_vocab(true).into_values().max().filter(|&id| id as usize >= vocabulary) {
            return Err(Error::file(path, format!("it has the id {id}, and the encoder only {vocabulary} embeddings")));
        }
        // The ids in the encoder's config are not those that Laya uses: mmBERT's names its end token as CLS.
        let config: Value = read_json(config_path)?;
        let token = |key: &str| {
            let text = config[key].as_str().or(config[key]["content"].as_str());
            let found = text.and_then(|text| Some((tokenizer.token_to_id(text)?, text.to_owned())));
            found.ok_or_else(|| Error::file(config_path, format!("`{key}` is missing, or not in tokenizer.json")))
        };
        let ((cls, _), (sep, _), (mask, mask_text)) = (token("cls_token")?, token("sep_token")?, token("mask_token")?);
        let added = tokenizer.get_added_tokens_decoder().into_values();
        let mut special: Vec<String> = added.filter(|token| token.special).map(|token| token.content).collect();
        special.sort();
        Ok(Tokens { tokenizer, cls, sep, mask, mask_text, special })
    }
}

impl Laya {
    pub fn open(name: &Path, questions: &Path, or_encoder: bool, device: &Device) -> Result<(Laya, Weights), Error> {
        let source = Source::new(name)?;
        // The weights are fetched last. Once they are here, nothing is asked of the Hub again.
        let is_fetched = [WEIGHTS, PYTORCH_WEIGHTS].iter().any(|file| source.at_hand(file).is_some());
        let optional = |file: &str| if is_fetched { Ok(source.at_hand(file)) } else { source.find(file) };
        let (settings, is_new) = match optional(SETTINGS)? {
            Some(path) => {
                let settings: Settings = read_json(&path)?;
                settings.check().map_err(|cause| Error::file(&path, cause))?;
                (settings, false)
            }
            None if or_encoder => (Settings::new(name.display().to_string()), true),
            None => {
                return Err(source.failed(
                    SETTINGS,
                    "no such file. `hairyo train judge --from` makes a checkpoint of a bare encoder",
                ));
            }
        };
        let inherited = INHERITED.map(|(folder, file)| match optional(&format!("{folder}/{file}"))? {
            Some(path) => Ok(path),
            None if is_new => source.get(file),
            None => Source::new(settings.encoder.as_ref()).and_then(|encoder| encoder.get(file)).map_err(|error| {
                source.failed(&format!("{folder}/{file}"), &format!("no such file, nor in its encoder: {error}"))
            }),
        });
        let [config, tokenizer, tokenizer_config] = inherited;
        let inherited = [config?, tokenizer?, tokenizer_config?];
        let encoder = config::encoder(&read_json(&inherited[0])?).map_err(|cause| Error::file(&inherited[0], cause))?;
        let tokens = Tokens::open(&inherited[1], &inherited[2], encoder.vocabulary)?;

        let path = if questions.as_os_str().is_empty() { optional(QUESTIONS)? } else { Some(questions.to_owned()) };
        let built_in = || serde_json::from_str(include_str!("../../../../configs/questions.json"));
        let questions: Questions =
            path.as_deref().map_or_else(|| Ok(built_in().expect("a test reads them")), read_json)?;
        let failed = |cause: String| Error::file(path.as_deref().unwrap_or(name), cause);
        let choices = questions.choices().map_err(failed)?;
        let files = inherited.into_iter().chain(source.at_hand(SETTINGS)).chain(path.clone()).collect();
        let mut laya = Laya { settings, questions, choices, is_new, files, encoder, tokens };
        if laya.span_row("株式会社みなと", 0..21, 0).is_none() {
            return Err(failed(format!("the question leaves no room for a span in {} tokens", laya.settings.max_len)));
        }
        let path = match optional(WEIGHTS)? {
            Some(path) => path,
            None => optional(PYTORCH_WEIGHTS)?.ok_or_else(|| source.failed(WEIGHTS, "no such file"))?,
        };
        let weights = laya.read_weights(&path, device).map_err(|cause| Error::file(&path, cause))?;
        laya.files.push(path);
        Ok((laya, weights))
    }

    fn read_weights(&self, path: &Path, device: &Device) -> Result<Weights, String> {
        let mut stored = Stored::open(path)?;
        if !self.is_new {
            return Weights::read([self.encoder.layout(), self.head_layout()].concat(), stored, device);
        }
        // A bare encoder's file may also hold the head that it was pre-trained with.
        stored.rename(|name| {
            let name = name.strip_prefix("model.").unwrap_or(name);
            let is_encoders = ["embeddings.", "layers.", "final_norm."].iter().any(|part| name.starts_with(part));
            is_encoders.then(|| format!("encoder.{name}"))
        });
        let mut weights = Weights::read(self.encoder.layout(), stored, device)?;
        weights.tensors.extend(Weights::random(self.head_layout(), device).tensors);
        Ok(weights)
    }

    pub fn save(&self, weights: &Weights, folder: &Path) -> io::Result<()> {
        let parent = tempfile::tempdir_in(folder.with_file_name("."))?;
        // A folder inside the temporary one gets the usual permissions.
        let draft = parent.path().join("checkpoint");
        for ((inner, file), from) in INHERITED.iter().zip(&self.files) {
            fs::create_dir_all(draft.join(inner))?;
            fs::write(draft.join(inner).join(file), fs::read(from)?)?;
        }
        fs::write(draft.join(SETTINGS), serde_json::to_vec_pretty(&self.settings)?)?;
        fs::write(draft.join(QUESTIONS), serde_json::to_vec_pretty(&self.questions)?)?;
        fs::write(draft.join(WEIGHTS), safetensors::serialize(weights.written(), None).map_err(io::Error::other)?)?;
        fs::rename(draft, folder)
    }
}
