use hairyo_core::hash;

use crate::{Lexicon, frames::DOMAINS, lexicon::columns};

/// Which share of the frames and words a generator draws from.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Split {
    /// Nine tenths, for training.
    Train,
    /// The other tenth, for evaluation.
    Eval,
}

impl Split {
    fn holds(self, word: &str) -> bool {
        hash::row(hash::chars(word.chars()), 20).is_multiple_of(10) == (self == Split::Eval)
    }

    /// The lines of `list` in this split. The first column decides, so a name in two lists lands on one side.
    fn lines(self, list: &str) -> Vec<&str> {
        list.lines().filter(|line| !line.is_empty() && self.holds(columns(line)[0])).collect()
    }

    fn rows(self, list: &str) -> Vec<[&str; 3]> {
        self.lines(list).into_iter().map(columns).collect()
    }
}

macro_rules! list {
    ($name:literal) => {
        include_str!(concat!("../../../data/synth/words/", $name, ".txt"))
    };
}

type Rows<'a> = Vec<[&'a str; 3]>;

/// Everything that a generator draws from. Forms such as `株式会社{}` are grammar, so both splits have them all.
pub(crate) struct Words<'a> {
    pub frames: Vec<Vec<&'a str>>,
    pub surnames: Rows<'a>,
    pub other_surnames: Rows<'a>,
    pub rare_surnames: Rows<'a>,
    pub given_names: Rows<'a>,
    pub other_given_names: Rows<'a>,
    pub foreign_surnames: Rows<'a>,
    pub foreign_given: Rows<'a>,
    pub cjk_names: Vec<&'a str>,
    pub nicknames: Vec<&'a str>,
    pub towns: Rows<'a>,
    pub stems: Vec<&'a str>,
    pub roman_stems: Vec<&'a str>,
    pub products: Vec<&'a str>,
    pub lookalikes: Vec<&'a str>,
    pub titles: Vec<&'a str>,
    pub roles: Vec<&'a str>,
    pub diseases: Vec<&'a str>,
    pub offences: Vec<&'a str>,
    pub company_forms: Vec<&'a str>,
    pub roman_company_forms: Vec<&'a str>,
    pub shop_forms: Vec<&'a str>,
    pub school_forms: Vec<&'a str>,
    pub hospital_forms: Vec<&'a str>,
    pub facility_forms: Vec<&'a str>,
    pub building_forms: Vec<&'a str>,
}

impl<'a> Words<'a> {
    pub fn new(lexicon: &'a Lexicon, split: Split) -> Words<'a> {
        Words {
            frames: DOMAINS.iter().map(|(_, frames)| split.lines(frames)).collect(),
            surnames: split.rows(&lexicon.surnames),
            other_surnames: split.rows(&lexicon.other_surnames),
            rare_surnames: split.rows(list!("rare_surnames")),
            given_names: split.rows(&lexicon.given_names),
            other_given_names: split.rows(&lexicon.other_given_names),
            foreign_surnames: split.rows(list!("foreign_surnames")),
            foreign_given: split.rows(list!("foreign_given")),
            cjk_names: split.lines(list!("cjk_names")),
            nicknames: split.lines(list!("nicknames")),
            towns: lexicon.towns.lines().map(columns).filter(|[_, _, town]| split.holds(town)).collect(),
            stems: split.lines(list!("stems")),
            roman_stems: split.lines(list!("roman_stems")),
            products: split.lines(list!("products")),
            lookalikes: split.lines(list!("lookalikes")),
            titles: list!("titles").lines().collect(),
            roles: split.lines(list!("roles")),
            diseases: split.lines(&lexicon.diseases),
            offences: split.lines(&lexicon.offences),
            company_forms: list!("company_forms").lines().collect(),
            roman_company_forms: list!("roman_company_forms").lines().collect(),
            shop_forms: list!("shop_forms").lines().collect(),
            school_forms: list!("school_forms").lines().collect(),
            hospital_forms: list!("hospital_forms").lines().collect(),
            facility_forms: list!("facility_forms").lines().collect(),
            building_forms: list!("building_forms").lines().collect(),
        }
    }
}
