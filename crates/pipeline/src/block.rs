//! Block lists: the sites and pages that are dropped before any model sees them.

use std::{collections::BTreeSet, path::Path};

use hairyo_core::digest;
use hairyo_mask::parse_url;
use url::Host;

use crate::{ConfigError, read_text};

/// Domains and URLs, each as the hash of its [`keys`]' most exact one.
#[derive(Clone, Default)]
pub struct BlockList(BTreeSet<u64>);

/// The names under which a list may block `url`, the most exact last: each domain above its host, its host, each
/// folder above its page, its page, and that with its query. The scheme, the port and a leading `www.` do not count.
fn names(url: &str) -> Option<Vec<String>> {
    let url = parse_url(url)?;
    let host = url.host_str()?.trim_end_matches('.');
    let mut name = host.strip_prefix("www.").unwrap_or(host).to_owned();
    let dots = name.rmatch_indices('.').filter(|_| matches!(url.host(), Some(Host::Domain(_)))).take(MOST_PARTS);
    let mut names: Vec<String> = dots.map(|(dot, _)| name[dot + 1..].to_owned()).chain([name.clone()]).collect();
    let parts = url.path().splitn(MOST_PARTS, '/').filter(|part| !part.is_empty()).map(|part| ('/', part));
    let query = url.query().filter(|query| !query.is_empty()).map(|query| ('?', query));
    // Such a fragment is a page of its own, and not a place in one.
    let route = url.fragment().filter(|fragment| fragment.starts_with(['!', '/'])).map(|route| ('#', route));
    for (mark, part) in parts.chain(query).chain(route) {
        name.push(mark);
        name.extend(percent_encoding::percent_decode_str(part).decode_utf8_lossy().chars());
        names.push(name.clone());
    }
    Some(names)
}

/// A URL has keys for this many of its domains and of its folders, which keeps the work linear.
const MOST_PARTS: usize = 32;

/// The hashes under which a list may block `url`. There are none if it is no URL.
pub(crate) fn keys(url: &str) -> Vec<u64> {
    names(url).unwrap_or_default().into_iter().map(digest::number).collect()
}

impl BlockList {
    /// Reads files with a domain or a URL on each line. Blank lines and those that start with `#` are left out.
    pub fn read(paths: &[impl AsRef<Path>]) -> Result<BlockList, ConfigError> {
        let mut list = BlockList::default();
        for path in paths.iter().map(AsRef::as_ref) {
            for (line, number) in read_text(path)?
                .replace("\r\n", "\n")
                .replace('\u{FEFF}', "")
                .split(['\n', '\r'])
                .map(str::trim)
                .zip(1..)
            {
                let entry = line.split(" #").next().unwrap_or(line).trim_end().trim_matches('"');
                if entry.is_empty() || entry.starts_with('#') {
                    continue;
                }
                let entry = entry.trim_start_matches("*.").trim_start_matches('.').trim_end_matches("/*");
                let host = entry.split("://").last().and_then(|rest| rest.split('/').next()).unwrap_or_default();
                let is_plain =
                    !entry.contains([' ', '\t', '*']) && !host.contains([',', ';']) && host.contains(['.', ':', '。']);
                let failed = |cause: &str| ConfigError::File(path.into(), format!("line {number}: {cause}"));
                let name = names(entry).and_then(|mut names| names.pop()).filter(|_| is_plain);
                let name = name.ok_or_else(|| failed("not one domain or URL"))?;
                if entry.contains('#') && !name.contains(['/', '?', '#']) {
                    return Err(failed("it names a place in a top page, but would block the whole site"));
                }
                list.0.insert(digest::number(name));
            }
        }
        Ok(list)
    }

    /// Whether it blocks nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn holds(&self, keys: &[u64]) -> bool {
        keys.iter().any(|key| self.0.contains(key))
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = u64> {
        self.0.iter().copied()
    }
}

impl FromIterator<u64> for BlockList {
    fn from_iter<I: IntoIterator<Item = u64>>(keys: I) -> BlockList {
        BlockList(keys.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_what_lies_below_an_entry_and_nothing_beside_it() {
        let entries = [
            "Example.com",
            "https://www.example.jp/blog/",
            "example.org/p?id=1",
            "例え.テスト/日記",
            "example.net/#!/a",
        ];
        let list: BlockList = entries.iter().map(|entry| keys(entry).pop().unwrap()).collect();
        let blocked = [
            "http://a.b.EXAMPLE.com.:8080/x",
            "example.com",
            "https://example.net/#!/a",
            "<http://example.jp/blog>",
            "https://example.jp/blog/1/2?x#y",
            "https://example.org/p?id=1#top",
            "http://xn--r8jz45g.xn--zckzah/%e6%97%a5%E8%A8%98/1",
        ];
        let others = [
            "http://notexample.com/",
            "http://example.com.example.net/",
            "http://example.net/?to=http://example.com/",
            "http://example.jp/blogs",
            "http://example.jp/",
            "https://example.org/p?id=12",
            "",
        ];
        assert_eq!(blocked.map(|url| list.holds(&keys(url))), [true; 7]);
        assert_eq!(others.map(|url| list.holds(&keys(url))), [false; 7]);
    }
}
