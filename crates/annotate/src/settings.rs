//! The settings of the cascade. Every default is in configs/annotate.toml, which explains each.

use std::{num::NonZeroU16, path::Path};

use hairyo_pipeline::lay_over;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::{Host, Url};

use crate::Error;

/// The models, their prompts, and how they are asked.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Settings {
    pub allowed_hosts: Vec<String>,
    pub concurrency: NonZeroU16,
    pub(crate) timeout_seconds: f64,
    pub(crate) retries: u8,
    pub(crate) first_wait_seconds: f64,
    pub(crate) piece_characters: usize,
    pub(crate) screen: Screen,
    pub(crate) label: Label,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Screen {
    pub servers: Vec<Server>,
    pub agreement: Agreement,
    pub confidence: f32,
    pub prompt: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Label {
    pub server: Server,
    pub prompt: String,
    pub names_prompt: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Server {
    pub url: String,
    pub model: String,
    pub key_variable: Option<String>,
    #[serde(default)]
    pub options: Map<String, Value>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Agreement {
    All,
    Majority,
    Any,
}

impl Screen {
    /// Whether enough of these confidences reach the threshold.
    pub fn agrees(&self, confidences: &[f32]) -> bool {
        let yes = confidences.iter().filter(|&&confidence| confidence >= self.confidence).count();
        match self.agreement {
            _ if confidences.is_empty() => true,
            Agreement::All => yes == confidences.len(),
            Agreement::Majority => 2 * yes > confidences.len(),
            Agreement::Any => yes > 0,
        }
    }
}

impl Settings {
    /// The defaults, changed by the file at `path`.
    pub fn load(path: Option<&Path>) -> Result<Settings, Error> {
        let failed = |cause: &dyn ToString| Error::File(path.unwrap_or(Path::new("")).into(), cause.to_string());
        let mut table = include_str!("../../../configs/annotate.toml").parse().expect("a test reads it");
        if let Some(path) = path {
            let text = hairyo_core::read_text(path).map_err(Error::file(path))?;
            lay_over(&mut table, text.parse().map_err(|error| failed(&error))?);
        }
        let settings: Settings = table.try_into().map_err(|error| failed(&error))?;
        let limits = [
            ("`screen.confidence` must be between 0 and 1", (0.0..=1.0).contains(&settings.screen.confidence)),
            ("`piece_characters` must be at least 100", settings.piece_characters >= 100),
            ("`timeout_seconds` must be between 0.01 and 86400", (0.01..=86_400.0).contains(&settings.timeout_seconds)),
            ("`first_wait_seconds` must be between 0 and 600", (0.0..=600.0).contains(&settings.first_wait_seconds)),
        ];
        limits.iter().find(|(_, holds)| !holds).map_or(Ok(settings), |(rule, _)| Err(failed(rule)))
    }

    /// Where `server` takes requests, if text may be sent there.
    pub(crate) fn endpoint(&self, server: &Server) -> Result<Url, Error> {
        let failed =
            |cause: &dyn ToString| Error::Server(server.model.clone(), format!("its `url`: {}", cause.to_string()));
        let url = Url::parse(&format!("{}/chat/completions", server.url.trim_end_matches('/')))
            .map_err(|error| failed(&error))?;
        let host = url.host().filter(|_| ["http", "https"].contains(&url.scheme()));
        let host = host.ok_or_else(|| failed(&"it must start with http:// or https://"))?.to_owned();
        let is_here = match &host {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        let is_allowed =
            self.allowed_hosts.iter().any(|allowed| Host::parse(allowed).is_ok_and(|allowed| allowed == host));
        if is_here || is_allowed { Ok(url) } else { Err(Error::NotAllowed(host.to_string())) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_and_the_named_hosts_are_allowed() {
        let mut settings = Settings::load(None).unwrap();
        settings.allowed_hosts.push("GPU.example".into());
        let is_allowed = |url: &str| {
            settings
                .endpoint(&Server { url: url.into(), model: String::new(), key_variable: None, options: Map::new() })
                .is_ok()
        };
        assert!(
            ["http://localhost:1/v1", "http://127.0.0.2", "http://[::1]:2/", "https://gpu.example/v1"].map(is_allowed)
                == [true; 4]
        );
        let others = [
            "http://localhost.example",
            "http://localhost@a.example",
            "http://a.gpu.example",
            "http://192.0.2.1",
            "localhost:1",
        ];
        assert!(others.map(is_allowed) == [false; 5]);
    }
}
