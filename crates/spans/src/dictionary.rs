//! IPADIC for lindera, cut down to what the tagger uses: each word's costs, and its context id as a part of speech.

use std::{fs, io, ops::Range, path::Path, sync::Arc};

use hairyo_core::model::{self, Model};
use lindera::{mode::Mode, segmenter::Segmenter, worker::SegmentWorker};
use lindera_dictionary::{
    LinderaResult,
    builder::DictionaryBuilder,
    dictionary::{
        self, character_definition::CharacterDefinition, connection_cost_matrix::ConnectionCostMatrix,
        metadata::Metadata, prefix_dictionary::PrefixDictionary, schema::Schema, unknown_dictionary::UnknownDictionary,
    },
};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// Parts of speech are below this: IPADIC's 1,316 context ids, then the kinds of unknown word.
pub(crate) const PARTS_OF_SPEECH: usize = 1400;
const CONTEXT_IDS: usize = 1316;
const FILES: [&str; 7] =
    ["metadata.json", "dict.trie", "dict.valsidx", "dict.vals", "matrix.mtx", "char_def.bin", "unk.bin"];

/// The files of a lindera dictionary, in one model file.
#[derive(Deserialize, Serialize)]
pub struct Dictionary {
    files: [ByteBuf; FILES.len()],
    /// For each word id.
    parts_of_speech: Vec<u16>,
}

impl Model for Dictionary {
    const KIND: &'static str = "dictionary";
    const VERSION: u32 = 1;

    fn is_sound(&self) -> bool {
        self.parts_of_speech.iter().all(|&id| usize::from(id) < CONTEXT_IDS)
    }
}

impl Dictionary {
    /// Compiles IPADIC's source, as `scripts/lexicons.py` rewrites it. `scratch` is an empty folder.
    pub fn compile(source: &Path, scratch: &Path) -> io::Result<Dictionary> {
        let fields = ["surface", "left_context_id", "right_context_id", "cost", "part_of_speech"];
        let dictionary_schema = Schema::new(fields.map(String::from).into());
        let builder = DictionaryBuilder::new(Metadata { dictionary_schema, flexible_csv: true, ..Metadata::default() });
        builder.build_dictionary(source, scratch).map_err(io::Error::other)?;
        let built = dictionary::Dictionary::load_from_path(scratch).map_err(io::Error::other)?;
        let words = 0..built.prefix_dictionary.word_count();
        let parts_of_speech = words.map(|id| built.word_details(id)[0].parse().map_err(io::Error::other));
        let mut files = FILES.map(|_| ByteBuf::new());
        for (bytes, name) in files.iter_mut().zip(FILES) {
            *bytes = fs::read(scratch.join(name))?.into();
        }
        Ok(Dictionary { files, parts_of_speech: parts_of_speech.collect::<io::Result<_>>()? })
    }
}

/// lindera with its dictionary, shared by all threads.
pub(crate) struct Analyser {
    segmenter: Segmenter,
    parts_of_speech: Vec<u16>,
}

impl Analyser {
    pub fn built_in() -> Result<Analyser, model::Error> {
        let Dictionary { files, parts_of_speech } =
            Dictionary::from_bytes(include_bytes!("../../../data/models/dictionary.bin"))?;
        let [metadata, trie, index, values, matrix, characters, unknown] = files.map(ByteBuf::into_vec);
        let load = || -> LinderaResult<_> {
            let metadata = Metadata::load(&metadata)?;
            metadata.validate_format_version()?;
            Ok(dictionary::Dictionary {
                prefix_dictionary: Arc::new(PrefixDictionary::load(trie, index, values, Vec::new(), Vec::new())?),
                connection_cost_matrix: Arc::new(ConnectionCostMatrix::load(matrix)?),
                character_definition: Arc::new(CharacterDefinition::load(&characters)?),
                unknown_dictionary: Arc::new(UnknownDictionary::load(&unknown)?),
                metadata: Arc::new(metadata),
            })
        };
        let dictionary = load().map_err(|e| model::Error::Damaged(e.to_string()))?;
        Ok(Analyser { segmenter: Segmenter::new(Mode::Normal, dictionary, None), parts_of_speech })
    }

    pub fn worker(&self) -> AnalyserWorker<'_> {
        AnalyserWorker { analyser: self, lindera: self.segmenter.new_worker(), text: String::new() }
    }
}

/// One thread's lattice and buffer.
pub(crate) struct AnalyserWorker<'a> {
    analyser: &'a Analyser,
    lindera: SegmentWorker,
    text: String,
}

impl AnalyserWorker<'_> {
    /// Calls `word` with each word's place in `chars` and its part of speech.
    pub fn words(&mut self, chars: &[char], mut word: impl FnMut(Range<usize>, usize)) {
        self.text.clear();
        self.text.extend(chars);
        let (mut byte, mut at) = (0, 0);
        let mut advance = |to: usize| {
            while byte < to {
                (byte, at) = (byte + chars[at].len_utf8(), at + 1);
            }
            at
        };
        // The tagger is also trained without words, so text that lindera refuses is still tagged.
        for token in self.lindera.segment(&self.text).into_iter().flatten() {
            let id = token.word_id.id() as usize;
            let part_of_speech = match token.word_id.is_unknown() {
                true => (CONTEXT_IDS + id).min(PARTS_OF_SPEECH - 1),
                false => self.analyser.parts_of_speech[id].into(),
            };
            word(advance(token.byte_start)..advance(token.byte_end), part_of_speech);
        }
    }
}
