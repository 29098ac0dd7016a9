//! Linking: who a passage is about, and the evidence for and against its being a named, real person.

use std::{cell::OnceCell, ops::Range};

use aho_corasick::AhoCorasick;
use hairyo_core::Script;

use crate::{
    model::Lists,
    page::{NAME, Page},
};

/// The kinds of cue word, in the order of the lines of cues.txt.
#[derive(Clone, Copy)]
enum Cue {
    FirstPerson,
    _Pronoun,
    Kin,
    Acquaintance,
    Unnamed,
    Alias,
    Expert,
    Suspect,
    _Fiction,
    _History,
    Animal,
    _Negation,
    _Supposed,
    _General,
    _Past,
    _Disclosure,
    Byline,
}

const CUES: usize = Cue::Byline as usize + 1;
/// The cues that bring in someone with no name.
const OTHERS: [Cue; 5] = [Cue::Kin, Cue::Acquaintance, Cue::Unnamed, Cue::Alias, Cue::Animal];
/// A subject is looked for among this many names on each side.
const NAMES_TRIED: usize = 12;

/// The cue words, ready to search for.
#[derive(Clone)]
pub(crate) struct Cues {
    matcher: AhoCorasick,
    kinds: Vec<usize>,
    names: Vec<String>,
}

impl Cues {
    /// Reads lines of a kind's name and its words.
    pub fn new(list: &str) -> Option<Cues> {
        let lines: Vec<_> = list.lines().filter_map(|line| line.split_once(' ')).collect();
        let words =
            lines.iter().enumerate().flat_map(|(kind, (_, words))| words.split(' ').map(move |word| (word, kind)));
        let (words, kinds): (Vec<&str>, Vec<usize>) = words.unzip();
        let names = lines.iter().map(|(name, _)| name.to_string()).collect();
        Some(Cues { matcher: AhoCorasick::new(words).ok()?, kinds, names }).filter(|_| lines.len() == CUES)
    }

    fn find(&self, chars: &[char]) -> CueSet {
        let text: String = chars.iter().collect();
        CueSet(self.matcher.find_overlapping_iter(&text).fold(0, |set, hit| set | 1 << self.kinds[hit.pattern()]))
    }

    /// The name of each of a link's features.
    pub fn feature_names(&self) -> Vec<String> {
        let places = [
            "passage",
            "previous passage",
            "context",
            "beside the name",
            "between name and passage",
            "before the term",
            "after the term",
        ];
        let cues = places.iter().flat_map(|place| self.names.iter().map(move |cue| format!("{place}: {cue}")));
        SHAPES.iter().map(|name| name.to_string()).chain(cues).collect()
    }
}

#[derive(Clone, Copy, Default)]
struct CueSet(u32);

impl CueSet {
    fn has(self, cue: Cue) -> bool {
        self.0 >> cue as u32 & 1 == 1
    }

    fn values(self) -> [f32; CUES] {
        std::array::from_fn(|kind| (self.0 >> kind & 1) as f32)
    }
}

/// How a name is used where it stands.
#[derive(Clone, Copy)]
struct Role {
    cues: CueSet,
    /// It is followed by は, が or も.
    is_topic: bool,
    /// It is followed by の.
    is_owner: bool,
    has_age: bool,
    /// It is the writer's: a byline, a signature or a self-introduction.
    is_author: bool,
}

const SHAPES: [&str; 31] = [
    "name: in the passage",
    "name: on the same line",
    "name: after the passage",
    "name: distance",
    "name: lines away",
    "name: probability",
    "name: length",
    "name: in kanji",
    "name: in katakana",
    "name: mentions nearby",
    "name: is the topic",
    "name: is an owner",
    "name: has an age",
    "name: is the author's",
    "name: beside another in brackets",
    "passage: names",
    "passage: length",
    "passage: ends a sentence",
    "passage: is quoted",
    "passage: someone unnamed comes first",
    "context: names",
    "context: an author is named",
    "context: years before 1950",
    "context: years since 1950",
    "term: how many",
    "term: nearness of a name before",
    "term: nearness of a name after",
    "term: the name before is a topic",
    "term: another topic comes between",
    "term: is in title brackets",
    "term: distance to the passage's end",
];
/// The number of a link's features.
pub(crate) const FEATURES: usize = SHAPES.len() + 7 * CUES;

/// A passage's likeliest subject.
pub(crate) struct Link {
    /// The index of the subject's name.
    pub name: usize,
    /// The index of a passage that holds the name.
    pub name_passage: usize,
    /// Each about 0 to 1.
    pub features: Vec<f32>,
}

/// Links the passages of one page. Most passages need no link, so cues are found on demand.
pub(crate) struct Linker<'a> {
    page: &'a Page<'a>,
    lists: &'a Lists,
    passages: Vec<OnceCell<CueSet>>,
    roles: Vec<OnceCell<Role>>,
}

/// Squeezes a count into about 0 to 1, where `typical` is a large one.
fn squeezed(count: usize, typical: f32) -> f32 {
    (count as f32).ln_1p() / typical.ln_1p()
}

impl<'a> Linker<'a> {
    /// `page` must have a name.
    pub fn new(page: &'a Page<'a>, lists: &'a Lists) -> Linker<'a> {
        let (passages, roles) = (vec![OnceCell::new(); page.passages.len()], vec![OnceCell::new(); page.names.len()]);
        Linker { page, lists, passages, roles }
    }

    fn cues_in(&self, place: &Range<usize>) -> CueSet {
        let mut text = Vec::new();
        self.page.read(place, &mut text);
        self.lists.cues.find(&text)
    }

    fn passage_cues(&self, index: usize) -> CueSet {
        *self.passages[index].get_or_init(|| self.cues_in(&self.page.passages[index]))
    }

    fn role(&self, name: usize) -> Role {
        *self.roles[name].get_or_init(|| {
            let (chars, place) = (self.page.chars, &self.page.names[name].chars);
            let is_near = |c: &&char| !"\n。、".contains(**c);
            let before = chars[..place.start].iter().rev().take(10).take_while(is_near).count();
            let after: String = chars[place.end..].iter().take(16).take_while(is_near).collect();
            let titled =
                ["さん", "ちゃん", "くん"].iter().find_map(|title| after.strip_prefix(title)).unwrap_or(&after);
            let mut rest = titled.trim_start_matches(|c| matches!(Script::of(c), Script::Kanji | Script::Katakana));
            let mut has_age = false;
            if let Some((inside, outside)) = rest.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
                (rest, has_age) = (outside, inside.contains(|c: char| c.is_ascii_digit()));
            }
            let title_end = place.end + after[..after.len() - rest.len()].chars().count();
            let cues = self.cues_in(&(place.start - before..chars.len().min(title_end + 2)));
            let ends_line = chars[place.end..].iter().find(|c| !" )".contains(**c)).is_none_or(|&c| c == '\n');
            let introduces =
                ["です", "と申", "といい", "と言い", "でござ"].iter().any(|words| after.starts_with(words));
            Role {
                cues,
                is_topic: rest.starts_with(['は', 'が', 'も']),
                is_owner: rest.starts_with('の'),
                has_age,
                is_author: introduces || ends_line || (cues.has(Cue::Byline) && titled.len() == after.len()),
            }
        })
    }

    /// Whether a name is a stand-in such as A子, or a reporter's in a dateline. A fact about it names no one.
    pub fn is_nobody(&self, name: usize) -> bool {
        let (chars, place) = (self.page.chars, &self.page.names[name].chars);
        let is_stand_in = match chars[place.clone()] {
            [first] => first.is_ascii_uppercase(),
            [first, second] => first.is_ascii_uppercase() && Script::of(second) == Script::Kanji,
            _ => false,
        };
        is_stand_in || (chars[..place.start].ends_with(&['=']) && chars[place.end..].starts_with(&['】']))
    }

    /// The characters between a name and a passage.
    fn gap(&self, name: usize, passage: &Range<usize>) -> Range<usize> {
        let place = &self.page.names[name].chars;
        let start = place.end.min(passage.end);
        start..place.start.max(passage.start).max(start)
    }

    /// The name that the passage is most likely about. Near is better than far, a topic than a bystander, and
    /// anyone than the doctor or the lawyer; 私 points to the author.
    fn subject(&self, index: usize) -> usize {
        let (passage, names) = (&self.page.passages[index], self.page.names);
        let (inside, cues) = (self.page.names_in(passage), self.passage_cues(index));
        let cost = |name: usize| {
            let role = self.role(name);
            let reasons = [
                (names[name].chars.start >= passage.end && !role.is_author, 1.5),
                (role.is_author, if cues.has(Cue::FirstPerson) { -4.0 } else { -1.0 }),
                (role.cues.has(Cue::Expert) && !role.is_author, 3.0),
                (role.cues.has(Cue::Suspect) || role.has_age, -1.0),
                (role.is_topic, -1.0),
                (self.is_nobody(name), 4.0),
            ];
            let distance = (self.gap(name, passage).len() as f32 / 8.0).ln_1p();
            distance - 2.0 * names[name].score.ln()
                + reasons.iter().filter(|(holds, _)| *holds).map(|(_, cost)| cost).sum::<f32>()
        };
        let tried = inside.start.saturating_sub(NAMES_TRIED)..names.len().min(inside.end + NAMES_TRIED);
        tried.map(|name| (cost(name), name)).min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, name)| name)
    }

    pub fn link(&self, index: usize) -> Link {
        let page = self.page;
        let (passage, context, name) = (&page.passages[index], page.context(index), self.subject(index));
        let (subject, role, gap) = (&page.names[name], self.role(name), self.gap(name, passage));
        let (spelling, text) = (&page.chars[subject.chars.clone()], &page.chars[passage.clone()]);
        let around = page.passages[context.start].start..page.passages[context.end - 1].end;
        let names_around = page.names_in(&around);
        let is_same = |other: &usize| {
            let other = &page.chars[page.names[*other].chars.clone()];
            [(spelling, other), (other, spelling)]
                .iter()
                .any(|(long, short)| long.starts_with(short) || long.ends_with(short))
        };
        let lines_away = page.chars[gap.clone()].iter().take(2000).filter(|&&c| c == '\n').count();
        let last_quote = page.chars[around.start..passage.start + 1].iter().rfind(|c| "「」\n".contains(**c));
        let mut read = Vec::new();
        page.read(passage, &mut read);
        let opening = self.lists.cues.find(&read[..read.iter().position(|&c| c == NAME).unwrap_or(read.len()).min(20)]);
        let years = page.chars[around]
            .array_windows::<5>()
            .filter(|year| year[4] == '年' && year[..4].iter().all(char::is_ascii_digit));
        let (old, recent): (Vec<&[char; 5]>, Vec<_>) = years.partition(|year| year[..3] < ['1', '9', '5'][..]);
        let is_paired = page.chars.get(subject.chars.end) == Some(&'(')
            && page.names.get(name + 1).is_some_and(|next| next.chars.start == subject.chars.end + 1);
        // A long sentence speaks of many people. What stands around its sensitive terms says which one they are about.
        let terms: Vec<_> =
            std::iter::successors(self.lists.terms.find(&read, 0), |(last, _)| self.lists.terms.find(&read, last.end))
                .collect();
        let (before, after) = terms
            .first()
            .zip(terms.last())
            .map_or((&[][..], &[][..]), |(first, last)| (&read[..first.0.start], &read[last.0.end..]));
        let since_name = before.iter().rposition(|&c| c == NAME).map(|name| &before[name + 1..]);
        let to_name = terms.first().and_then(|(term, _)| read[term.end..].iter().position(|&c| c == NAME));
        let nearness = |distance: Option<usize>| distance.map_or(0.0, |distance| 1.0 - squeezed(distance, 250.0));
        let is_topic = |c: &char| "はがも".contains(*c);
        let (title, rest) = since_name.map_or((&[][..], &[][..]), |text| text.split_at(text.len().min(9)));
        let lead = since_name.unwrap_or(before);
        let shapes: [f32; SHAPES.len()] = [
            page.names_in(passage).contains(&name).into(),
            (lines_away == 0).into(),
            (subject.chars.start >= passage.end).into(),
            squeezed(gap.len().min(3000), 500.0),
            squeezed(lines_away, 15.0),
            subject.score,
            squeezed(spelling.len(), 10.0),
            (Script::of(spelling[0]) == Script::Kanji).into(),
            (Script::of(spelling[0]) == Script::Katakana).into(),
            squeezed(names_around.clone().filter(is_same).count(), 6.0),
            role.is_topic.into(),
            role.is_owner.into(),
            role.has_age.into(),
            role.is_author.into(),
            is_paired.into(),
            squeezed(page.names_in(passage).len(), 4.0),
            squeezed(text.len(), 100.0),
            "。」".contains(text[text.len() - 1]).into(),
            (last_quote == Some(&'「')).into(),
            OTHERS.iter().any(|&cue| opening.has(cue)).into(),
            squeezed(names_around.len(), 15.0),
            names_around.into_iter().any(|name| self.role(name).is_author).into(),
            squeezed(old.len(), 4.0),
            squeezed(recent.len(), 4.0),
            squeezed(terms.len(), 4.0),
            nearness(since_name.map(<[char]>::len)),
            nearness(to_name),
            title.iter().any(is_topic).into(),
            rest.iter().any(|c| "はが".contains(*c)).into(),
            (before.iter().rfind(|c| "『』「」".contains(**c)).is_some_and(|c| "『「".contains(*c))
                && after.iter().take(12).any(|c| "』」".contains(*c)))
            .into(),
            squeezed(after.len(), 60.0),
        ];

        let mut counts = [0; CUES];
        for other in context.clone().filter(|&other| other != index) {
            counts.iter_mut().zip(self.passage_cues(other).values()).for_each(|(count, has)| *count += has as usize);
        }
        let previous = index.checked_sub(1).map(|index| self.passage_cues(index)).unwrap_or_default();
        let between = page.passages_in(&gap).filter(|other| context.contains(other) && !gap.is_empty());
        let between = CueSet(between.fold(0, |set, other| set | self.passage_cues(other).0));
        let cues = [
            self.passage_cues(index).values(),
            previous.values(),
            counts.map(|count| squeezed(count, 5.0)),
            role.cues.values(),
            between.values(),
            self.lists.cues.find(&lead[lead.len().saturating_sub(20)..]).values(),
            self.lists.cues.find(&after[..after.len().min(12)]).values(),
        ];
        let name_passage = page.passages_in(&subject.chars).start.min(page.passages.len() - 1);
        Link { name, name_passage, features: [&shapes, cues.as_flattened()].concat() }
    }
}

#[cfg(test)]
mod tests {
    use hairyo_core::{Mention, SpanType, normalise};

    use super::*;

    /// The subject of the passage that holds 手術, among `people`.
    fn subject(text: &str, people: &[&str]) -> String {
        let chars = normalise(text);
        let place = |word: &str| {
            let word = normalise(word);
            let start = chars.windows(word.len()).position(|part| part == word).unwrap();
            start..start + word.len()
        };
        let names: Vec<_> =
            people.iter().map(|name| Mention { chars: place(name), kind: SpanType::Person, score: 0.9 }).collect();
        let (page, lists) = (Page::new(&chars, &names), Lists::current());
        people[Linker::new(&page, &lists).link(page.passages_in(&place("手術")).start).name].to_owned()
    }

    #[test]
    fn passes_over_the_doctor() {
        assert_eq!(subject("戸倉さんは春に倒れた。三池医師の執刀で手術を受けた。", &["戸倉", "三池"]), "戸倉");
    }

    #[test]
    fn first_person_points_to_the_byline() {
        let text = "三池さんの本を読んだ。私は去年手術をした。今は元気に暮らしている。\n文・戸倉美里";
        assert_eq!(subject(text, &["三池", "戸倉美里"]), "戸倉美里");
    }
}
