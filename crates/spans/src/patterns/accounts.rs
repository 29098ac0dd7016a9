//! E-mail addresses, @names and the names in profile URLs.

use hairyo_core::SpanType;

use super::{Hit, Text};

const AT_SIGNS: [&str; 20] = [
    "@",
    "アットマーク",
    "アット",
    "あっと",
    "(a)",
    "%40",
    "&#64;",
    "[at]",
    "(at)",
    "<at>",
    "{at}",
    "[@]",
    "(@)",
    "[アット]",
    "(アット)",
    "(アットマーク)",
    "★",
    "☆",
    "●",
    "■",
];
const DOTS: [&str; 5] = ["ドット", "どっと", "[dot]", "(dot)", "[.]"];
const FILE_ENDINGS: [&str; 7] = ["png", "jpg", "jpeg", "gif", "svg", "webp", "js"];
/// Words of programs and style sheets that follow an @.
const KEYWORDS: [&str; 14] = [
    "media",
    "import",
    "param",
    "return",
    "override",
    "charset",
    "keyframes",
    "font",
    "author",
    "property",
    "echo",
    "types",
    "gmail",
    "yahoo",
];
const PROFILE_SITES: [&str; 11] = [
    "twitter.com",
    "instagram.com",
    "facebook.com",
    "github.com",
    "note.com",
    "ameblo.jp",
    "tiktok.com",
    "linkedin.com/in",
    "youtube.com/user",
    "bsky.app/profile",
    "twitch.tv",
];
const SERVICES: [&str; 12] = [
    "line id",
    "lineid",
    "ラインid",
    "twitter",
    "twitter id",
    "ツイッター",
    "instagram",
    "instagram id",
    "インスタ",
    "インスタグラム",
    "skype",
    "skype id",
];
const SITE_PAGES: [&str; 13] = [
    "share", "sharer", "intent", "search", "hashtag", "home", "explore", "login", "pages", "groups", "events", "reel",
    "watch",
];

/// The e-mail address whose @, or stand-in for one, starts at `at`.
pub(super) fn email(text: Text, at: usize) -> Hit {
    let sign_end = text.word_at(at, &AT_SIGNS)?;
    let is_space = |c| c == ' ';
    let (local_end, mut end) = (text.run_back(at, 1, is_space), text.run(sign_end, 1, is_space));
    // In "follow @name.surname" the word before the space is no mailbox.
    if text.at(at) == '@' && local_end < at && end == sign_end {
        return None;
    }
    let start = text.run_back(local_end, 128, |c| c.is_ascii_alphanumeric() || "._%+-".contains(c));
    let start = text.run(start, local_end - start, |c| ".-".contains(c));
    let mut domain_end = None;
    for index in 0..8 {
        let label = end..text.run(end, 63, |c| c.is_ascii_alphanumeric() || c == '-');
        let letters_end = text.run(end, 63, |c| c.is_ascii_alphabetic());
        if index > 0 && letters_end >= label.start + 2 {
            domain_end = (text.word_at(label.start, &FILE_ENDINGS) != Some(letters_end)).then_some(letters_end);
        }
        let spelled = text.word_at(text.run(label.end, 1, is_space), &DOTS).map(|end| text.run(end, 1, is_space));
        // A keyboard set for Japanese types 。 for a dot. After a whole domain, it ends the sentence.
        let dots: &[&str] = if domain_end.is_none() { &[".", "。"] } else { &["."] };
        match text.word_at(label.end, dots).or(spelled) {
            Some(next) if !label.is_empty() => end = next,
            _ => break,
        }
    }
    Some((SpanType::Email, start..domain_end.filter(|_| start < local_end)?))
}

/// The end of the account name at `start`, unless it is one of `others`.
fn account_end(text: Text, start: usize, others: &[&str]) -> Option<usize> {
    let end = text.run(start, 40, |c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    let end = text.run_back(end, end - start, |c| ".-".contains(c));
    let word_end = text.run(start, 40, |c| c.is_ascii_alphanumeric() || c == '_');
    let is_other = others.iter().any(|other| text.word_at(start, &[other]) == Some(word_end));
    (end >= start + 3 && !is_other && text.0[start..end].iter().any(char::is_ascii_alphabetic)).then_some(end)
}

/// The @name that starts at `at`.
pub(super) fn handle(text: Text, at: usize) -> Hit {
    if text.at(at) != '@'
        || (text.at(at.wrapping_sub(1)).is_ascii_alphanumeric()
            && !text.word_ends(at, &["twitter", "instagram", "line", "id"]))
    {
        return None;
    }
    Some((SpanType::Handle, at..account_end(text, at + 1, &KEYWORDS)?))
}

/// The account name after the colon at `at`, if the name of a service stands before it.
pub(super) fn labelled(text: Text, at: usize) -> Hit {
    let label_end = text.run_back(at, 1, |c| c == ' ');
    let start = text.run(at + 1, 2, |c| c == ' ');
    if !text.word_ends(label_end, &SERVICES) || text.word_at(start, &["http", "www"]).is_some() {
        return None;
    }
    Some((SpanType::Handle, start..account_end(text, start, &[]).filter(|&end| text.at(end) != '@')?))
}

/// The account name after the slash at `at`, if a profile site's host stands before it.
pub(super) fn profile(text: Text, at: usize) -> Hit {
    let is_bare_x = text.word_ends(at, &["x.com"]) && !text.at(at.wrapping_sub(6)).is_ascii_alphanumeric();
    if !text.at(at.wrapping_sub(1)).is_ascii_alphabetic() || !(is_bare_x || text.word_ends(at, &PROFILE_SITES)) {
        return None;
    }
    Some((SpanType::Handle, at + 1..account_end(text, at + 1, &SITE_PAGES)?))
}
