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

/// The script of `c`, where its block alone tells.
const fn by_block(c: char) -> Option<Script> {
    Some(match c {
        'ぁ'..='ゖ' | 'ゝ' | 'ゞ' => Script::Hiragana,
        '\u{4E00}'..='\u{9FFF}' | '々' | '〆' | '〇' => Script::Kanji,
        'ァ'..='ヺ' | 'ー' => Script::Katakana,
        'a'..='z' => Script::Lower,
        'A'..='Z' => Script::Upper,
        '0'..='9' => Script::Digit,
        ' ' | '\t' | '\n' => Script::Space,
        '\0'..='\u{7F}' | '\u{2000}'..='\u{33FF}' => Script::Other,
        '\u{3400}'..='\u{4DBF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{3FFFF}' => Script::Kanji,
        _ => return None,
    })
}

/// [`by_block`] up to the last common kanji. Scripts change every few characters, so branches would mispredict.
static COMMON: [Option<Script>; 0xA000] = {
    let (mut table, mut code) = ([None; 0xA000], 0);
    while code < table.len() {
        table[code] = by_block(char::from_u32(code as u32).unwrap());
        code += 1;
    }
    table
};

impl Script {
    /// The script of `c`. Letters without case, such as Hangul, count as [`Script::Lower`].
    #[inline(always)]
    pub fn of(c: char) -> Script {
        match COMMON.get(c as usize) {
            Some(&Some(script)) => script,
            _ => Script::of_rare(c),
        }
    }

    #[cold]
    fn of_rare(c: char) -> Script {
        by_block(c).unwrap_or(match c {
            _ if c.is_uppercase() => Script::Upper,
            _ if c.is_alphabetic() => Script::Lower,
            _ => Script::Other,
        })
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
