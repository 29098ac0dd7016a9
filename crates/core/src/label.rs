use std::fmt;

use serde::{Deserialize, Serialize};

/// A kind of sensitive fact: the 11 categories of the law, and `lgbt`, which is an extra.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)] // docs/labels.md defines them.
pub enum Label {
    Race,
    Creed,
    SocialStatus,
    MedicalHistory,
    CriminalRecord,
    CrimeVictimization,
    Disability,
    DiagnosticInformation,
    MedicalTreatment,
    CriminalProceedings,
    JuvenileProtection,
    Lgbt,
}

/// One value for each label, in the order of [`Label::ALL`].
pub type PerLabel<T> = [T; Label::ALL.len()];

impl Label {
    /// Every label.
    pub const ALL: [Label; 12] = [
        Label::Race,
        Label::Creed,
        Label::SocialStatus,
        Label::MedicalHistory,
        Label::CriminalRecord,
        Label::CrimeVictimization,
        Label::Disability,
        Label::DiagnosticInformation,
        Label::MedicalTreatment,
        Label::CriminalProceedings,
        Label::JuvenileProtection,
        Label::Lgbt,
    ];

    /// What a list of labels may hold to say that none of the 11 categories applies.
    pub const NONE: &str = "non_scpi";

    /// Whether the law counts it as special care-required personal information.
    pub fn is_scpi(self) -> bool {
        self != Label::Lgbt
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// A set of labels. In files it is a list of their names.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(try_from = "Vec<String>", into = "Vec<Label>")]
pub struct Labels(u16);

impl Labels {
    /// Whether `label` is in the set.
    pub fn contains(self, label: Label) -> bool {
        self.0 >> label as u16 & 1 == 1
    }

    /// The labels, in the order of [`Label::ALL`].
    pub fn iter(self) -> impl Iterator<Item = Label> {
        Label::ALL.into_iter().filter(move |&label| self.contains(label))
    }

    /// Whether there is no label at all.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether any of the 11 categories is in the set.
    pub fn is_scpi(self) -> bool {
        self.iter().any(Label::is_scpi)
    }
}

impl FromIterator<Label> for Labels {
    fn from_iter<I: IntoIterator<Item = Label>>(labels: I) -> Labels {
        Labels(labels.into_iter().fold(0, |bits, label| bits | 1 << label as u16))
    }
}

impl From<Labels> for Vec<Label> {
    fn from(labels: Labels) -> Vec<Label> {
        labels.iter().collect()
    }
}

impl TryFrom<Vec<String>> for Labels {
    type Error = serde::de::value::Error;

    fn try_from(names: Vec<String>) -> Result<Labels, Self::Error> {
        let names = names.iter().filter(|name| *name != Label::NONE);
        names.map(|name| Label::deserialize(serde::de::value::StrDeserializer::new(name))).collect()
    }
}
