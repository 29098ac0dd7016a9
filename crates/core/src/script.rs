/// The writing system of a normalised character. Japanese has no spaces, so a change of script is the best cheap
/// sign of a word's edge.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[allow(missing_docs)]
pub enum Script {
    Kanji,
    Hiragana,
    Katakana,
    Upper,
    Lower,
    Digit,
    Space,
    Other,
}

impl Script {
    /// The script of `c`. Letters without case, such as Hangul, count as [`Script::Lower`].
    #[inline]
    pub fn of(c: char) -> Script {
        match c {
            'ぁ'..='ゖ' | 'ゝ' | 'ゞ' => Script::Hiragana,
            '\u{4E00}'..='\u{9FFF}' | '々' | '〆' | '〇' => Script::Kanji,
            'ァ'..='ヺ' | 'ー' => Script::Katakana,
            'a'..='z' => Script::Lower,
            'A'..='Z' => Script::Upper,
            '0'..='9' => Script::Digit,
            ' ' | '\t' | '\n' => Script::Space,
            '\0'..='\u{7F}' | '\u{2000}'..='\u{33FF}' => Script::Other,
            '\u{3400}'..='\u{4DBF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{3FFFF}' => Script::Kanji,
            _ if c.is_uppercase() => Script::Upper,
            _ if c.is_alphabetic() => Script::Lower,
            _ => Script::Other,
        }
    }

    /// The same, with both cases of a letter as one script.
    #[inline]
    pub fn of_word(c: char) -> Script {
        match Script::of(c) {
            Script::Upper => Script::Lower,
            script => script,
        }
    }
}
