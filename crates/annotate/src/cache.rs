//! Every reply that was paid for, so that no run asks for it again.

use std::{
    collections::HashMap,
    fs::{File, TryLockError},
    io::{self, BufRead, BufReader, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Mutex,
};

use hairyo_core::Version;
use serde::{Deserialize, Serialize};

use crate::{Error, chat::Reply};

#[derive(Deserialize, Serialize)]
struct Line {
    version: Version<1>,
    /// The digest of the request.
    key: String,
    reply: Reply,
}

/// A file with a line for each reply. Only its owner can read it, as replies quote the documents.
pub(crate) struct Cache {
    path: PathBuf,
    state: Mutex<(File, HashMap<String, Reply>)>,
}

/// Opens a private file, and keeps other runs from it until it is dropped.
pub(crate) fn claim(path: &Path) -> Result<File, Error> {
    let file =
        File::options().read(true).append(true).create(true).mode(0o600).open(path).map_err(Error::file(path))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Error::Busy(path.into())),
        locked => locked.map(|()| file).map_err(|error| Error::file(path)(error.into())),
    }
}

impl Cache {
    pub fn open(path: &Path) -> Result<Cache, Error> {
        let (file, mut replies) = (claim(path)?, HashMap::new());
        let (mut reader, mut line, mut whole) = (BufReader::new(&file), Vec::new(), 0);
        let mut read = || {
            for number in 1.. {
                line.clear();
                reader.read_until(b'\n', &mut line)?;
                // A kill can cut the last line short.
                if !line.ends_with(b"\n") {
                    break;
                }
                let Line { key, reply, .. } = serde_json::from_slice(&line)
                    .map_err(|_| io::Error::other(format!("line {number}: not a cached reply of format version 1")))?;
                replies.insert(key, reply);
                whole += line.len() as u64;
            }
            file.set_len(whole)
        };
        read().map_err(Error::file(path))?;
        Ok(Cache { path: path.into(), state: Mutex::new((file, replies)) })
    }

    pub fn get(&self, key: &str) -> Option<Reply> {
        self.state.lock().expect("the cache does not panic").1.get(key).cloned()
    }

    pub fn put(&self, key: String, reply: Reply) -> Result<(), Error> {
        let line = Line { version: Version, key, reply };
        let (file, replies) = &mut *self.state.lock().expect("the cache does not panic");
        let text = serde_json::to_string(&line).expect("every key is a string") + "\n";
        file.write_all(text.as_bytes()).map_err(Error::file(&self.path))?;
        replies.insert(line.key, line.reply);
        Ok(())
    }
}
