//! Phones, postal codes, birth dates, and card, bank and My Number numbers.

use std::ops::Range;

use hairyo_core::SpanType;

use super::{Hit, Text, is_dash};
use crate::gazetteer::{Class, Gazetteer};

const PHONE_CUES: [&str; 12] =
    ["tel", "fax", "phone", "mobile", "電話", "携帯", "連絡先", "直通", "ファクス", "ファックス", "☎", "📞"];
const CODE_CUES: [&str; 12] =
    ["isbn", "jan", "asin", "no.", "id", "コード", "型番", "品番", "番号", "注文", "伝票", "ロット"];
const ACCOUNT_CUES: [&str; 6] = ["口座", "普通", "当座", "(普)", "(当)", "預金"];
const BIRTH_CUES: [&str; 5] = ["生年月日", "誕生日", "dob", "birth", "born"];
const ERAS: [&str; 8] = ["明治", "大正", "昭和", "平成", "令和", "s", "h", "r"];
const MAX_GROUPS: usize = 6;

/// Runs of digits with short separators between them.
struct Groups<'a> {
    text: Text<'a>,
    groups: &'a [Range<usize>],
}

impl Groups<'_> {
    fn place(&self) -> Range<usize> {
        self.groups[0].start..self.groups[self.groups.len() - 1].end
    }

    fn digits(&self) -> Vec<u32> {
        self.text.0[self.place()].iter().filter_map(|c| c.to_digit(10)).collect()
    }

    fn has_lengths(&self, lengths: &[usize]) -> bool {
        self.groups.iter().map(Range::len).eq(lengths.iter().copied())
    }

    fn phone(&self) -> Option<Range<usize>> {
        let (text, digits, Range { mut start, end }) = (self.text, self.digits(), self.place());
        let (first, last) = (self.groups[0].len(), self.groups[self.groups.len() - 1].len());
        let is_cued = || text.word_before(start, 12, &PHONE_CUES);
        let is_phone = match digits[..] {
            _ if text.at(start.wrapping_sub(1)) == '+' => {
                start -= 1;
                match digits[..] {
                    [8, 1, 0, 2 | 5..=9, 0, ..] => digits.len() == 13,
                    [8, 1, 0, ..] | [8, 1, 2 | 5..=9, 0, ..] => digits.len() == 12,
                    [8, 1, ..] => digits.len() == 11,
                    _ => {
                        (10..=13).contains(&digits.len())
                            && last >= 3
                            && !text.at(start.wrapping_sub(1)).is_ascii_digit()
                    }
                }
            }
            [0, 1, 2, 0, ..] | [0, 5, 7, 0, ..] if digits.len() == 10 => first >= 4,
            [0, 2 | 5..=9, 0, ..] if digits.len() == 11 => first >= 3 && last >= 3 && self.groups.len() <= 3,
            [0, 1..=9, ..] if self.groups.len() == 1 => {
                digits.len() == 10 && (is_cued() || !text.word_before(start, 8, &CODE_CUES))
            }
            [0, 1..=9, ..] => digits.len() == 10 && first >= 2 && last >= 4 && self.groups.len() <= 3,
            _ => {
                self.groups.len() == 2
                    && (2..=4).contains(&first)
                    && last == 4
                    && text.word_before(start, 6, &PHONE_CUES)
            }
        };
        let is_bracketed =
            text.at(start.wrapping_sub(1)) == '(' && text.at(self.groups[0].end) == ')' && self.groups.len() > 1;
        is_phone.then_some(start - usize::from(is_bracketed)..end)
    }

    fn is_postal(&self, gazetteer: &Gazetteer) -> bool {
        let (text, Range { start, end }) = (self.text, self.place());
        let is_split = self.has_lengths(&[3, 4]);
        let next = text.run(end, 3, |c| " \n\t,、)".contains(c));
        let is_before_place =
            || gazetteer.prefixes(&text.0[next..]).any(|(_, classes)| classes & Class::Municipality.bit() != 0);
        let is_cued =
            || text.word_before(start, 3, &["〒", "〶"]) || text.word_before(start, 12, &["郵便番号", "zip", "postal"]);
        let is_in_address = || {
            text.word_before(start, 6, &["住所", "所在地", "送付先", "届け先"])
                || text.word_before(start, 12, &["tokyo", "osaka", "japan", "-ken", "-shi", "-ku"])
                || text.word_at(next, &["japan"]).is_some()
        };
        (is_split || self.has_lengths(&[7])) && (is_cued() || is_before_place() || (is_split && is_in_address()))
    }

    fn is_private_number(&self) -> bool {
        let (text, start, digits) = (self.text, self.place().start, self.digits());
        let is_whole = self.groups.len() == 1;
        let is_code =
            || text.word_before(start, 10, &CODE_CUES) && !text.word_before(start, 12, &["カード", "個人番号"]);
        match digits.len() {
            7 | 8 if is_whole => text.word_before(start, 8, &ACCOUNT_CUES) && text.at(self.place().end) != '円',
            // One number in eleven passes the check, so an unbroken one also needs its name beside it.
            12 if is_my_number(&digits) => {
                text.word_before(start, 16, &["マイナンバー", "個人番号", "my number"])
                    || (self.has_lengths(&[4, 4, 4]) && !is_code())
            }
            14..=16 if matches!(digits[0], 3..=6) && passes_luhn(&digits) => {
                (is_whole || [&[4, 4, 4, 4][..], &[4, 6, 5], &[4, 6, 4]].iter().any(|shape| self.has_lengths(shape)))
                    && !is_code()
            }
            _ => false,
        }
    }
}

fn is_my_number(digits: &[u32]) -> bool {
    let sum: u32 = digits.iter().zip([6, 5, 4, 3, 2, 7, 6, 5, 4, 3, 2]).map(|(digit, weight)| digit * weight).sum();
    digits[11] == if sum % 11 <= 1 { 0 } else { 11 - sum % 11 }
}

fn passes_luhn(digits: &[u32]) -> bool {
    let weighted = digits.iter().rev().zip([1, 2].into_iter().cycle()).map(|(digit, weight)| digit * weight);
    weighted.map(|value| value / 10 + value % 10).sum::<u32>().is_multiple_of(10)
}

/// The full date whose year starts at `start`, if the text calls it a birth.
fn birth_date(text: Text, start: usize) -> Option<Range<usize>> {
    let is_digit = |c: char| c.is_ascii_digit();
    let field = |from: usize, longest: usize, units: &str| {
        let end = text.run(from, longest, is_digit);
        (end > from && units.contains(text.at(end))).then(|| text.run(end + 1, 1, |c| c == ' '))
    };
    if text.run(start, 9, is_digit) == start + 8 && text.word_before(start, 10, &BIRTH_CUES) {
        return Some(start..start + 8);
    }
    let mut month = field(start, 4, "年/.-")?;
    if text.at(month) == '(' {
        month = text.run(month, 8, |c| c != ')') + 1;
    }
    let day = field(month, 2, "月/.-")?;
    let end = text.run(day, 2, is_digit);
    let end = Some(end + usize::from(text.at(end) == '日')).filter(|_| end > day)?;
    let start = (1..=2)
        .filter_map(|back| start.checked_sub(back))
        .find(|&at| text.word_at(at, &ERAS) == Some(start))
        .unwrap_or(start);
    let next = text.run(end, 1, |c| " )に".contains(c));
    let is_followed = text.word_at(next, &["生まれ", "誕生", "出生"]).is_some()
        || (text.at(next) == '生' && !text.at(next + 1).is_alphanumeric());
    // An encyclopaedia's "(1980年4月1日 - )".
    let is_life_span = text.word_at(text.run(end, 1, |c| c == ' '), &["- )", "-)"]).is_some();
    (is_followed || is_life_span || text.word_before(start, 10, &BIRTH_CUES)).then_some(start..end)
}

/// The phone number or postal code in kanji that starts with the 〇 or the 〒 at `sign`.
pub(super) fn in_kanji(text: Text, sign: usize, gazetteer: &Gazetteer) -> Hit {
    let digit = |c: char| {
        "〇一二三四五六七八九".chars().zip('0'..='9').find_map(|(kanji, digit)| (kanji == c).then_some(digit))
    };
    let start = if text.at(sign) == '〒' { text.run(sign + 1, 1, |c| c == ' ') } else { sign };
    digit(text.at(start)).filter(|_| digit(text.at(start.wrapping_sub(1))).is_none())?;
    let from = start.saturating_sub(16);
    let around: Vec<char> = text.0[from..].iter().take(48).map(|&c| digit(c).unwrap_or(c)).collect();
    at(Text(&around), start - from, gazetteer, false).map(|(kind, place)| (kind, from + place.start..from + place.end))
}

/// The number whose first digit is at `start`.
pub(super) fn at(text: Text, start: usize, gazetteer: &Gazetteer, has_person: bool) -> Hit {
    if has_person && let Some(date) = birth_date(text, start) {
        return Some((SpanType::BirthDate, date));
    }
    let mut groups = [const { 0..0 }; MAX_GROUPS];
    let (mut count, mut next) = (0, start);
    while count < MAX_GROUPS && text.at(next).is_ascii_digit() {
        groups[count] = next..text.run(next, 20, |c| c.is_ascii_digit());
        // Dates and ranges have the further separators too, but seldom a leading zero.
        let is_separator = |c| is_dash(c) || " .()・".contains(c) || (text.at(start) == '0' && "/~〜の".contains(c));
        next = text.run(groups[count].end, 3, is_separator);
        next += usize::from(text.at(next) == '\n' && is_dash(text.at(next - 1)));
        count += 1;
    }
    if groups[count - 1].end - start < 7 {
        return None;
    }

    // A number that is glued to more letters or digits is part of a code, a decimal or a URL.
    let is_glue = |c: char| is_dash(c) || "._".contains(c);
    let [before, earlier] = [1, 2].map(|back| text.at(start.wrapping_sub(back)));
    let is_in_url = "/=".contains(before)
        && text.0[text.run_back(start, 8, |c| c.is_ascii_graphic())..start].iter().any(char::is_ascii_alphabetic);
    let is_glued = before.is_ascii_alphabetic() || (is_glue(before) && earlier.is_ascii_alphanumeric()) || is_in_url;
    if is_glued && !text.word_before(start, 7, &PHONE_CUES) {
        return None;
    }
    (1..=count).rev().find_map(|count| {
        let number = Groups { text, groups: &groups[..count] };
        let end = number.place().end;
        let is_cut =
            text.at(end).is_ascii_alphanumeric() || (is_glue(text.at(end)) && text.at(end + 1).is_ascii_digit());
        if is_cut
            && !(is_dash(text.at(end)) && count >= 3 && text.word_before(start, 6, &PHONE_CUES))
            && text.word_at(end, &PHONE_CUES).is_none()
            && text.word_at(end, &["mail", "e-mail", "email", "http"]).is_none()
        {
            None
        } else if number.is_postal(gazetteer) {
            Some((SpanType::Postal, start..end))
        } else if let Some(phone) = number.phone() {
            Some((SpanType::Phone, phone))
        } else {
            number.is_private_number().then_some((SpanType::Number, start..end))
        }
    })
}
