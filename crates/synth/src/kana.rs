//! Other ways to write the same word.

fn shift(text: &str, from: std::ops::RangeInclusive<char>, to: char) -> String {
    let moved = |c: char| char::from_u32(c as u32 - *from.start() as u32 + to as u32).unwrap_or(c);
    text.chars().map(|c| if from.contains(&c) { moved(c) } else { c }).collect()
}

pub fn hiragana(text: &str) -> String {
    shift(text, 'ァ'..='ヶ', 'ぁ')
}

pub fn katakana(text: &str) -> String {
    shift(text, 'ぁ'..='ゖ', 'ァ')
}

pub fn full_width(text: &str) -> String {
    shift(text, '!'..='~', '！')
}

pub fn capitalised(word: &str) -> String {
    word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect()
}

/// A number below 100 in kanji.
pub fn kanji_number(number: u32) -> String {
    let digit = |n: u32| ["", "一", "二", "三", "四", "五", "六", "七", "八", "九"][n as usize];
    match number / 10 {
        0 => digit(number).to_owned(),
        1 => format!("十{}", digit(number % 10)),
        tens => format!("{}十{}", digit(tens), digit(number % 10)),
    }
}
