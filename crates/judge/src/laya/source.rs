//! Where a checkpoint's files come from: a folder, or the Hugging Face Hub through a cache.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::Error;

pub(super) struct Source {
    name: PathBuf,
    /// For a model on the Hub, its place in the cache.
    folder: PathBuf,
    /// What a file's name is added to, to download it.
    url: Option<String>,
}

/// The repository, subfolder and revision in `OWNER/NAME[/SUBFOLDER][@REVISION]`.
fn parse(id: &str) -> Option<(String, String, &str)> {
    let (path, revision) = id.split_once('@').unwrap_or((id, "main"));
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    let parts: Vec<&str> = path.split('/').collect();
    (parts.len() >= 2 && parts.iter().copied().chain(revision.split('/')).all(is_name))
        .then(|| (parts[..2].join("/"), parts[2..].iter().map(|part| format!("{part}/")).collect(), revision))
}

/// Whether `source` has the form of a model's id on the Hub.
pub fn is_hub_id(source: &Path) -> bool {
    source.to_str().and_then(parse).is_some()
}

/// Fetches a file whole or not at all. One that the Hub does not have is no error.
fn download(url: &str, path: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let client = hairyo_http::client().timeout_recv_response(Some(Duration::from_secs(300))).build().new_agent();
    let mut request = client.get(url);
    if let Ok(token) = env::var("HF_TOKEN") {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let response = request.call()?;
    match response.status().as_u16() {
        200 => {}
        404 => return Ok(()),
        _ => Err(format!("the Hub answered {}; a private or gated model needs HF_TOKEN", response.status()))?,
    }
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left")?;
    let bar = ProgressBar::new(response.body().content_length().unwrap_or(0)).with_finish(ProgressFinish::AndClear);
    let bar = bar.with_style(style).with_message(path.file_name().unwrap_or_default().display().to_string());
    fs::create_dir_all(path.with_file_name(""))?;
    let mut draft = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    io::copy(&mut bar.wrap_read(response.into_body().into_reader()), &mut draft)?;
    draft.persist(path)?;
    Ok(())
}

impl Source {
    /// A folder that exists wins over an id.
    pub fn new(name: &Path) -> Result<Source, Error> {
        let (folder, url) = match name.to_str().and_then(parse) {
            _ if name.is_dir() => (name.to_owned(), None),
            _ if name.exists() => return Err(Error::file(name, "a Laya checkpoint is a folder, and this is a file")),
            None => return Err(Error::file(name, "no such folder, and not a Hub id such as OWNER/NAME")),
            Some((repository, subfolder, revision)) => {
                let home = env::var_os("HF_HOME").map(PathBuf::from);
                let home = home.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache/huggingface"));
                let hub = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
                let place = format!("{}/{subfolder}", revision.replace('/', "%2F"));
                let url = format!("{}/{repository}/resolve/{place}", hub.trim_end_matches('/'));
                (home.join("hairyo").join(repository).join(place), Some(url))
            }
        };
        Ok(Source { name: name.to_owned(), folder, url })
    }

    /// The file, if it is here without a download.
    pub fn at_hand(&self, file: &str) -> Option<PathBuf> {
        Some(self.folder.join(file)).filter(|path| path.exists())
    }

    /// The file, if the source has it.
    pub fn find(&self, file: &str) -> Result<Option<PathBuf>, Error> {
        if let (None, Some(url)) = (self.at_hand(file), &self.url) {
            download(&format!("{url}{file}"), &self.folder.join(file)).map_err(|error| {
                self.failed(file, &format!("no such folder here, and the download failed: {error}"))
            })?;
        }
        Ok(self.at_hand(file))
    }

    /// The file, which the source must have.
    pub fn get(&self, file: &str) -> Result<PathBuf, Error> {
        self.find(file)?.ok_or_else(|| self.failed(file, "no such file"))
    }

    pub fn failed(&self, file: &str, cause: &str) -> Error {
        Error::file(&self.name.join(file), cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_ids_from_paths() {
        assert_eq!(parse("a/b.c/d@refs/pr/1"), Some(("a/b.c".into(), "d/".into(), "refs/pr/1")));
        assert_eq!(parse("a/b"), Some(("a/b".into(), String::new(), "main")));
        for path in ["judge", "./a/b", "/a/b", "a/../b", "a/b/", "a/b@../c", "a/判定"] {
            assert_eq!(parse(path), None, "{path}");
        }
    }
}
