use std::ops::Range;

use unicode_normalization::char::{compose, decompose_compatible};

use crate::MAX_RECORD_BYTES;

/// A text as the models read it: NFKC, common variant kanji folded, invisible characters left out.
///
/// Every character knows where it came from, so that what is found here can be placed in the original.
pub struct View<'a> {
    original: &'a str,
    chars: Vec<char>,
    /// The original's byte offset for each character, then its length. The parts of ㈱ share one.
    starts: Vec<u32>,
}

impl<'a> View<'a> {
    /// Normalises `original`.
    ///
    /// # Panics
    /// If it is longer than [`MAX_RECORD_BYTES`], which readers refuse.
    pub fn new(original: &'a str) -> View<'a> {
        assert!(original.len() <= MAX_RECORD_BYTES);
        let capacity = original.chars().count() + 1;
        let mut view = View { original, chars: Vec::with_capacity(capacity), starts: Vec::with_capacity(capacity) };
        for (start, c) in original.char_indices() {
            match c {
                'ぁ'..='ゖ' | 'ァ'..='ー' | '、'..='】' | ' '..='~' | '\n' => view.push(c, start),
                '\u{4E00}'..='\u{9FFF}' => view.push(fold_variant(c), start),
                _ => view.push_rare(c, start),
            }
        }
        view.starts.push(original.len() as u32);
        view
    }

    #[inline]
    fn push(&mut self, c: char, start: usize) {
        self.chars.push(c);
        self.starts.push(start as u32);
    }

    fn push_rare(&mut self, c: char, start: usize) {
        match c {
            '\r' if self.original[start..].starts_with("\r\n") => {}
            '\r' | '\u{85}' | '\u{2028}' | '\u{2029}' => self.push('\n', start),
            '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{2060}' | '\u{FEFF}' => {}
            '\u{FE00}'..='\u{FE0F}' | '\u{E0100}'..='\u{E01EF}' => {}
            '゛' => self.push_composed('\u{3099}', start),
            '゜' => self.push_composed('\u{309A}', start),
            // NFKC would make digits of list bullets, three stops of an ellipsis, and a sentence of a ligature.
            '①'..='⒛' | '…' | '‥' | '\u{FDF0}'..='\u{FDFF}' => self.push(c, start),
            _ => decompose_compatible(c, |part| self.push_composed(fold_variant(part), start)),
        }
    }

    fn push_composed(&mut self, c: char, start: usize) {
        if let Some(last) = self.chars.last_mut()
            && let Some(joined) = compose(*last, c)
        {
            *last = joined;
        } else {
            self.push(c, start);
        }
    }

    /// The text as it was given.
    pub fn original(&self) -> &'a str {
        self.original
    }

    /// The normalised characters.
    pub fn chars(&self) -> &[char] {
        &self.chars
    }

    /// The bytes of the original that a non-empty range of characters came from.
    pub fn bytes(&self, chars: &Range<usize>) -> Range<usize> {
        let last = self.starts[chars.end - 1];
        let end = self.starts[chars.end..].iter().find(|&&start| start > last).map_or(0, |&start| start as usize);
        // A carriage return is left out of the view, but it belongs to the line break after it.
        let end = end - usize::from(end > last as usize + 1 && self.original[..end].ends_with('\r'));
        self.starts[chars.start] as usize..end
    }

    /// The characters that start within a range of the original's bytes.
    pub fn chars_in(&self, bytes: &Range<usize>) -> Range<usize> {
        let index = |byte| self.starts[..self.chars.len()].partition_point(|&start| (start as usize) < byte);
        index(bytes.start)..index(bytes.end)
    }
}

/// The characters of a text's [`View`].
pub fn normalise(text: &str) -> Vec<char> {
    View::new(text).chars
}

/// The everyday form of a kanji whose variants occur mostly in names.
#[inline]
fn fold_variant(c: char) -> char {
    match c {
        '髙' => '高',
        '﨑' | '嵜' => '崎',
        '𠮷' => '吉',
        '栁' => '柳',
        '德' => '徳',
        '濵' => '濱',
        '桒' => '桑',
        _ => c,
    }
}

/// Converts between a text's byte offsets and its code point offsets.
pub struct CodePoints(Vec<u32>);

impl CodePoints {
    /// Indexes `text`.
    pub fn new(text: &str) -> CodePoints {
        CodePoints(text.char_indices().map(|(start, _)| start).chain([text.len()]).map(|at| at as u32).collect())
    }

    /// The code points in a range of bytes.
    pub fn of_bytes(&self, bytes: &Range<usize>) -> Range<usize> {
        let index = |byte| self.0.partition_point(|&start| (start as usize) < byte);
        index(bytes.start)..index(bytes.end)
    }

    /// The bytes of a range of code points.
    ///
    /// # Panics
    /// If the range lies outside the text.
    pub fn to_bytes(&self, code_points: Range<usize>) -> Range<usize> {
        self.0[code_points.start] as usize..self.0[code_points.end] as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folds_widths_variants_and_marks() {
        let folded: String = normalise("ｶﾞｸ　１２Ａ㈱髙\u{E0100}橋か\u{3099}\u{200B}①\r\n").into_iter().collect();
        assert_eq!(folded, "ガク 12A(株)高橋が①\n");
    }

    #[test]
    fn places_characters_in_the_original() {
        let view = View::new("ｶﾞ㈱辻\u{E0100}田\r\n");
        let original = |chars| &view.original()[view.bytes(&chars)];
        assert_eq!(original(0..1), "ｶﾞ");
        assert_eq!(original(2..3), "㈱");
        assert_eq!(original(4..5), "辻\u{E0100}");
        assert_eq!(original(4..6), "辻\u{E0100}田");
    }

    #[test]
    fn every_character_has_whole_characters_behind_it() {
        let alphabet: Vec<char> = "aあｶﾞﾟ゛㈱\r\n\u{3099}\u{200B}\u{FE0F}𠮷é한ﷺ😀".chars().collect();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..rng.usize(..8)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
            let view = View::new(&text);
            for at in 0..view.chars().len() {
                let bytes = view.bytes(&(at..at + 1));
                assert!(text.get(bytes.clone()).is_some_and(|part| !part.is_empty()), "{text:?}");
                assert!(view.chars_in(&bytes).contains(&at), "{text:?}");
            }
        }
    }
}
