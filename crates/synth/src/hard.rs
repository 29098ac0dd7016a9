//! Written texts that are dense with words on the edge of being names. The frames have too few for a judge to learn from.

use hairyo_core::{Example, GoldSpan};

/// Reads a line in which each name is marked as `{p:…}` or the like.
fn unmarked(line: &str) -> Option<Example> {
    let mut parts = line.split('{');
    let (mut text, mut spans) = (parts.next()?.to_owned(), Vec::new());
    for part in parts {
        let (mark, rest) = part.split_once(':')?;
        let (name, after) = rest.split_once('}')?;
        // An `org` may be masked or not. Teaching a judge to refuse ministries and teams would cost it companies.
        let (_, kind) = [("p", "person"), ("c", "company"), ("a", "address"), ("o", "org")]
            .into_iter()
            .find(|(known, _)| *known == mark)?;
        let start = text.chars().count();
        spans.push(GoldSpan::new(start, start + name.chars().count(), kind));
        text.extend([name, after]);
    }
    Some(Example { text, spans: Some(spans), ..Example::default() })
}

/// All of them, with their spans.
pub fn hard_cases() -> impl Iterator<Item = Example> {
    include_str!("../../../data/synth/hard_cases.txt")
        .lines()
        .map(|line| unmarked(line).expect("a test reads every line"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_marks_and_leaves_none() {
        let example = unmarked("😀{p:灯}と{c:青葉園}へ").unwrap();
        assert_eq!(
            (&*example.text, example.spans.unwrap()),
            ("😀灯と青葉園へ", vec![GoldSpan::new(1, 2, "person"), GoldSpan::new(3, 6, "company")])
        );
        assert!(hard_cases().all(|example| !example.text.contains('}')));
    }
}
