//! Labels documents. A [`Cascade`] asks language models, and a [`Review`] asks a person. Both read and write [`Row`]s.

mod cache;
mod cascade;
mod chat;
mod quotes;
mod review;
mod row;
mod settings;
mod steps;

use std::{io, path::PathBuf};

pub use cascade::Cascade;
pub use review::Review;
pub use row::{Row, RowWriter};
pub use settings::Settings;
pub use steps::{Step, Steps, Tally};

/// Why labelling cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Something is wrong with a file.
    #[error("{}: {}", .0.display(), .1.trim_end())]
    File(PathBuf, String),
    /// A server is not on this machine, and was not allowed.
    #[error("the documents would be sent to {0}. If they may leave this machine for it, pass --allow-host {0}")]
    NotAllowed(String),
    /// A server cannot be used at all.
    #[error("{0}: {1}")]
    Server(String, String),
    /// Another run has the file.
    #[error("{}: another run is at work on it", .0.display())]
    Busy(PathBuf),
}

impl Error {
    fn file(path: &std::path::Path) -> impl Fn(io::Error) -> Error {
        move |error| Error::File(path.to_owned(), error.to_string())
    }
}
