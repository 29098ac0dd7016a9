use std::{fs, io, path::Path};

use hairyo_core::model::{self, Model};
use serde::{Deserialize, Serialize};

use crate::kana;

/// Japanese surnames, given names, towns, diseases and offences, compiled from public lists.
#[derive(Deserialize, Serialize)]
pub struct Lexicon {
    /// Lines of `name TAB hiragana TAB romaji`, the commonest first.
    pub(crate) surnames: String,
    /// Lines of `name TAB hiragana`.
    pub(crate) other_surnames: String,
    /// Lines of `name TAB hiragana TAB romaji`.
    pub(crate) given_names: String,
    /// Lines of `name TAB hiragana`. These are older and commoner than most of `given_names`.
    pub(crate) other_given_names: String,
    /// Lines of `prefecture TAB municipality TAB town`.
    pub(crate) towns: String,
    /// One a line.
    pub(crate) diseases: String,
    /// One a line, without 罪.
    pub(crate) offences: String,
}

impl Model for Lexicon {
    const KIND: &'static str = "lexicon";
    const VERSION: u32 = 1;

    fn is_sound(&self) -> bool {
        let names = [&self.surnames, &self.other_surnames, &self.given_names, &self.other_given_names];
        names.into_iter().chain([&self.towns, &self.diseases, &self.offences]).all(|list| !list.is_empty())
    }
}

impl Lexicon {
    /// The lexicon inside the binary.
    pub fn built_in() -> Result<Lexicon, model::Error> {
        Lexicon::from_bytes(include_bytes!("../../../data/models/lexicon.bin"))
    }

    /// Compiles the lists in `folder`, which docs/training.md describes.
    pub fn compile(folder: &Path) -> io::Result<Lexicon> {
        let list = |file: &str, step: usize, line_of: &dyn Fn([&str; 3]) -> Option<String>| {
            let path = folder.join(file);
            let table = fs::read_to_string(&path).map_err(|e| io::Error::other(format!("{}: {e}", path.display())))?;
            let lines = table.lines().skip(1).step_by(step).filter_map(|row| line_of(columns(row)));
            io::Result::Ok(lines.map(|line| line + "\n").collect::<String>())
        };
        let whole = |row: [&str; 3]| Some(row.join("\t"));
        let ipadic = |wanted: &str| {
            list("ipadic_person_names.tsv", 1, &|[name, reading, kind]| {
                (kind == wanted).then(|| format!("{name}\t{}", kana::hiragana(reading)))
            })
        };
        let is_plain = |name: &str| name.chars().count() <= 12 && name.chars().all(char::is_alphanumeric);
        let disease = |[name, ..]: [&str; 3]| (is_plain(name) && !name.contains('の')).then(|| name.to_owned());
        let offence = |[caption, chapter, _]: [&str; 3]| {
            let is_offence = chapter.ends_with('罪') && !caption.contains(['の', '等', '及', '罪']);
            (is_offence && is_plain(caption)).then(|| caption.to_owned())
        };
        Ok(Lexicon {
            surnames: list("surnames.tsv", 1, &whole)?,
            other_surnames: ipadic("surname")?,
            given_names: list("given_names.tsv", 3, &whole)?,
            other_given_names: ipadic("given")?,
            towns: list("towns.tsv", 5, &whole)?,
            diseases: list("diseases_nando.tsv", 1, &disease)? + &list("diseases_icd10.tsv", 1, &disease)?,
            offences: list("penal_code_captions.tsv", 1, &offence)?,
        })
    }
}

/// The first three columns of a tab-separated line. Missing ones are empty.
pub(crate) fn columns(line: &str) -> [&str; 3] {
    let mut columns = line.split('\t');
    std::array::from_fn(|_| columns.next().unwrap_or(""))
}
