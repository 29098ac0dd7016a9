//! The container of every model file: the line `hairyo KIND VERSION`, then the model as postcard inside zstd.

use std::io::{self, Write};

use serde::{Serialize, de::DeserializeOwned};

/// No model comes near this size. It stops a damaged file from filling memory.
const MAX_BYTES: usize = 1 << 30;

/// Why a model file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is some other file.
    #[error("not a hairyo {0} model")]
    Kind(&'static str),
    /// It is the right kind of model in a format that this program does not know.
    #[error("the model has format version {found}, and this hairyo reads version {known}")]
    Version {
        /// The file's version.
        found: u32,
        /// The version that this program reads.
        known: u32,
    },
    /// It is cut or changed.
    #[error("the model is damaged: {0}")]
    Damaged(String),
}

/// Something stored in a model file.
pub trait Model: Serialize + DeserializeOwned {
    /// The word that names it in the file's first line.
    const KIND: &'static str;
    /// Raised whenever the stored fields, or their meaning, change.
    const VERSION: u32;

    /// Whether its parts fit together, so that using it cannot index out of bounds.
    fn is_sound(&self) -> bool;

    /// Reads a model file's bytes.
    fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let header = || {
            let rest = bytes.strip_prefix(format!("hairyo {} ", Self::KIND).as_bytes())?;
            let end = rest.iter().position(|&byte| byte == b'\n')?;
            Some((str::from_utf8(&rest[..end]).ok()?.parse().ok()?, &rest[end + 1..]))
        };
        let (found, packed) = header().ok_or(Error::Kind(Self::KIND))?;
        if found != Self::VERSION {
            return Err(Error::Version { found, known: Self::VERSION });
        }
        let damaged = |cause: &dyn ToString| Error::Damaged(cause.to_string());
        let size = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().unwrap_or(0);
        let plain = zstd::bulk::decompress(packed, MAX_BYTES.min(size as usize)).map_err(|e| damaged(&e))?;
        let model: Self = postcard::from_bytes(&plain).map_err(|e| damaged(&e))?;
        if model.is_sound() { Ok(model) } else { Err(damaged(&"its parts do not fit together")) }
    }

    /// The bytes of its model file. The same model always gives the same bytes.
    fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let plain = postcard::to_stdvec(self).map_err(io::Error::other)?;
        let mut encoder = zstd::Encoder::new(format!("hairyo {} {}\n", Self::KIND, Self::VERSION).into_bytes(), 15)?;
        encoder.include_checksum(true)?;
        encoder.set_pledged_src_size(Some(plain.len() as u64))?;
        encoder.write_all(&plain)?;
        encoder.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize, Serialize)]
    struct Toy(Vec<u32>);

    impl Model for Toy {
        const KIND: &'static str = "toy";
        const VERSION: u32 = 1;

        fn is_sound(&self) -> bool {
            !self.0.is_empty()
        }
    }

    #[test]
    fn reads_back_and_refuses_every_cut() {
        let bytes = Toy(vec![1, 2, 3]).to_bytes().unwrap();
        assert_eq!(Toy::from_bytes(&bytes).unwrap(), Toy(vec![1, 2, 3]));
        assert!((0..bytes.len()).all(|end| Toy::from_bytes(&bytes[..end]).is_err()));
    }

    #[test]
    fn names_what_is_wrong() {
        assert!(matches!(Toy::from_bytes(b"hairyo other 1\n"), Err(Error::Kind("toy"))));
        assert!(matches!(Toy::from_bytes(b"hairyo toy 2\n"), Err(Error::Version { found: 2, known: 1 })));
        assert!(matches!(Toy::from_bytes(&Toy(vec![]).to_bytes().unwrap()), Err(Error::Damaged(_))));
    }
}
