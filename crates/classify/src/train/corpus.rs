//! Training documents as passages, vectors, and what the labels say of each.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt};
use hairyo_core::{CodePoints, Example, Label, Labels, Mention, View};
use rayon::prelude::*;

use crate::{
    page::Page,
    terms::Terms,
    tfidf::{Vector, Vectoriser, Vocabulary, grams},
};

/// An n-gram must occur in this many groups of documents, so that no model holds a phrase of one person's.
const LEAST_GROUPS: u32 = 3;

/// A labelled document, with the names that the span model finds in it.
pub struct Document {
    chars: Vec<char>,
    names: Vec<Mention>,
    /// The names that its spans mark, found or not.
    marked_names: Vec<Range<usize>>,
    labels: Labels,
    /// `None` if the labels do not say where they are stated.
    facts: Option<Vec<Fact>>,
    group: usize,
}

#[derive(Clone)]
pub(super) struct Fact {
    pub chars: Range<usize>,
    pub labels: Labels,
    pub is_named: bool,
}

impl Document {
    /// `view` is of the example's text, and `names` are in it.
    pub fn new(example: &Example, view: &View, names: Vec<Mention>) -> Document {
        let code_points = CodePoints::new(&example.text);
        let fact = |fact: &hairyo_core::Fact| Fact {
            chars: view.chars_in(&code_points.to_bytes(fact.start..fact.end)),
            labels: fact.labels,
            is_named: fact.named != Some(false),
        };
        let facts =
            example.facts.as_ref().filter(|facts| !facts.is_empty()).map(|facts| facts.iter().map(fact).collect());
        let people = example.spans.iter().flatten().filter(|span| span.kind == "person");
        let marked_names = people.map(|span| view.chars_in(&code_points.to_bytes(span.start..span.end))).collect();
        let labels = example.labels.unwrap_or_default();
        Document { chars: view.chars().to_vec(), names, marked_names, labels, facts, group: example.split_key() }
    }
}

/// A document, ready to learn from.
pub(super) struct Sample<'a> {
    pub page: Page<'a>,
    /// One for each passage.
    pub vectors: Vec<Vector>,
    /// Each with the vector of the passages that it touches.
    pub facts: Vec<(Fact, Vector)>,
    pub labels: Labels,
    pub group: usize,
}

impl Sample<'_> {
    /// The facts that touch a passage.
    pub fn facts_at(&self, index: usize) -> impl Iterator<Item = &Fact> {
        self.facts.iter().map(|(fact, _)| fact).filter(move |fact| self.page.passages_in(&fact.chars).contains(&index))
    }
}

pub(super) fn prepare<'a>(documents: &'a [Document], terms: &Terms) -> (Vocabulary, Vec<Sample<'a>>) {
    let mut documents: Vec<&Document> = documents.iter().collect();
    documents.sort_by_key(|document| document.group);
    let vocabulary = vocabulary(&documents, terms);
    let sample = |(vectoriser, text): &mut (Vectoriser, Vec<char>), document: &&Document| {
        let page = Page::new(&document.chars, &document.names);
        let mut vector = |place: &Range<usize>| {
            page.read_with_terms(place, terms, text);
            vectoriser.vector(text).clone()
        };
        let vectors = page.passages.iter().map(&mut vector).collect();
        let facts = document.facts.iter().flatten().filter_map(|fact| {
            let touched = &page.passages[page.passages_in(&fact.chars)];
            Some((fact.clone(), vector(&(touched.first()?.start..touched.last()?.end))))
        });
        (vectors, facts.collect())
    };
    let parts: Vec<_> = documents.par_iter().map_init(|| (Vectoriser::new(&vocabulary), Vec::new()), sample).collect();
    let samples = documents.iter().zip(parts).map(|(document, (vectors, facts))| {
        let page = Page::new(&document.chars, &document.names);
        Sample { page, vectors, facts, labels: document.labels, group: document.group }
    });
    let mut samples: Vec<Sample> = samples.collect();
    for label in Label::ALL {
        guess_facts(&mut samples, label, vocabulary.keys.len());
    }
    (vocabulary, samples)
}

/// `documents` are in order of group.
fn vocabulary(documents: &[&Document], terms: &Terms) -> Vocabulary {
    #[derive(Default)]
    struct Count {
        passages: u32,
        groups: u32,
        /// Groups with labels or facts, where the words that matter are.
        marked: u32,
        as_name: u64,
        last_group: Option<usize>,
    }
    let mut counts: HashMap<u64, Count> = HashMap::new();
    let (mut text, mut passages) = (Vec::new(), 0);
    for document in documents {
        let page = Page::new(&document.chars, &document.names);
        for passage in &page.passages {
            passages += 1;
            page.read_with_terms(passage, terms, &mut text);
            for key in grams(&text) {
                let count = counts.entry(key).or_default();
                count.passages += 1;
                if count.last_group.replace(document.group) != Some(document.group) {
                    count.groups += 1;
                    count.marked += u32::from(document.facts.is_some() || !document.labels.is_empty());
                }
            }
        }
        // A marked name is never a feature. A found one may be a mistake, so it is only counted.
        let found = document.names.iter().filter(|name| name.score >= 0.5).map(|name| (&name.chars, 1));
        for (name, weight) in found.chain(document.marked_names.iter().map(|name| (name, u64::from(u32::MAX)))) {
            if let Some(key) = grams(&document.chars[name.clone()]).max().filter(|_| (2..=4).contains(&name.len())) {
                counts.entry(key).or_default().as_name += weight;
            }
        }
    }
    // A word that is often taken for a name is one that the span model missed here.
    let mut grams: Vec<_> = counts
        .iter()
        .filter(|(_, count)| count.groups >= LEAST_GROUPS && count.as_name * 5 < count.passages.into())
        .collect();
    // The vocabulary takes them in this order. Longer ones need more support.
    let length = |key: u64| key.ilog2() / 16;
    grams.sort_by_key(|&(&key, count)| {
        (std::cmp::Reverse((count.marked * 10 + count.groups) * [12, 6, 3, 2][length(key) as usize]), key)
    });
    let idf = |count: &Count| (passages as f32 / count.passages as f32).ln().max(0.0) + 1.0;
    grams.into_iter().map(|(&key, count)| (key, idf(count))).collect::<Vec<_>>().into()
}

/// Where a document has `label` but no fact says where, takes the passage whose n-grams are most typical of it.
fn guess_facts(samples: &mut [Sample], label: Label, width: usize) {
    let lacks = |sample: &Sample| {
        sample.labels.contains(label)
            && !sample.facts.iter().any(|(fact, _)| fact.is_named && fact.labels.contains(label))
    };
    if !samples.iter().any(lacks) {
        return;
    }
    let (mut counts, mut totals) = (vec![[0.0f32; 2]; width], [1.0f32; 2]);
    for sample in samples.iter() {
        let side = usize::from(sample.labels.contains(label));
        let mut grams: Vec<u32> = sample.vectors.iter().flatten().map(|&(gram, _)| gram).collect();
        grams.sort_unstable();
        grams.dedup();
        totals[side] += 1.0;
        grams.into_iter().for_each(|gram| counts[gram as usize][side] += 1.0);
    }
    let lift = |[no, yes]: [f32; 2]| (yes / totals[1]).sqrt() * ((yes + 1.0) / (no * totals[1] / totals[0] + 1.0)).ln();
    for sample in samples.iter_mut().filter(|sample| lacks(sample)) {
        let typicality =
            |vector: &Vector| vector.iter().map(|&(gram, value)| value * lift(counts[gram as usize])).sum::<f32>();
        let passages = sample.vectors.iter().zip(&sample.page.passages);
        if let Some((vector, passage)) = passages.max_by(|a, b| typicality(a.0).total_cmp(&typicality(b.0))) {
            let fact = Fact { chars: passage.clone(), labels: [label].into_iter().collect(), is_named: true };
            sample.facts.push((fact, vector.clone()));
        }
    }
}
