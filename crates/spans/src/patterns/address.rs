//! Street addresses: block and house numbers that follow a listed place. The tagger adds buildings and odd forms.

use std::ops::Range;

use hairyo_core::{Mention, Script, SpanType};

use super::{Hit, Text, is_dash};
use crate::gazetteer::{Class, Gazetteer};

/// What follows a number that counts something else.
const COUNTERS: &str = "年月日時分秒人名件個回歳才円%位点勝敗戦度期議線系";

pub(super) fn is_numeral(c: char) -> bool {
    matches!(c, '0'..='9' | '〇' | '一' | '二' | '三' | '四' | '五' | '六' | '七' | '八' | '九' | '十' | '百' | '千')
}

/// Adds the room numbers that directly follow an address, or a building named after one. `spans` are in order.
pub(crate) fn add_rooms(chars: &[char], spans: &mut [Mention]) {
    let (text, mut address_end) = (Text(chars), None);
    for index in 0..spans.len() {
        let Mention { chars: Range { start, end }, kind, .. } = spans[index];
        let is_building = kind == SpanType::Company && address_end.is_some_and(|address_end| start <= address_end + 1);
        if kind == SpanType::Address || is_building {
            let room_end = text.run(end, 5, |c| c.is_ascii_digit());
            let room_end = text.word_at(room_end, &["号室", "号"]).filter(|_| room_end > end).unwrap_or(room_end);
            if !COUNTERS.contains(text.at(room_end))
                && spans.get(index + 1).is_none_or(|next| room_end <= next.chars.start)
            {
                spans[index].chars.end = room_end;
            }
            address_end = Some(spans[index].chars.end);
        }
    }
}

/// The address whose numbers are in kanji and have their first unit at `unit`.
pub(super) fn in_kanji(text: Text, unit: usize, gazetteer: &Gazetteer) -> Hit {
    let start = text.run_back(unit, 5, |c| is_numeral(c) && !c.is_ascii_digit());
    if start < unit { at(text, start, gazetteer) } else { None }
}

/// The address whose numbers start at `first`.
pub(super) fn at(text: Text, first: usize, gazetteer: &Gazetteer) -> Hit {
    let (mut end, mut next, mut numbers, mut has_unit) = (first, first, 0, false);
    while numbers < 6 && is_numeral(text.at(next)) {
        let is_digit = text.at(next).is_ascii_digit();
        let number_end = text.run(next, 6, |c| is_numeral(c) && c.is_ascii_digit() == is_digit);
        if COUNTERS.contains(text.at(number_end)) || "階F".contains(text.at(number_end)) {
            break;
        }
        let unit_end = text.word_at(number_end, &["丁目", "番地", "番", "号室", "号"]);
        has_unit |= unit_end == Some(number_end + 2);
        (end, numbers) = (unit_end.unwrap_or(number_end), numbers + 1);
        next = text.run(end, 1, |c| is_dash(c) || "のノ".contains(c));
        if next == number_end {
            break;
        }
    }
    if numbers < 2 && !text.word_ends(end, &["番地"]) {
        return None;
    }

    let is_place =
        |c: char| matches!(Script::of(c), Script::Kanji | Script::Katakana | Script::Hiragana | Script::Digit);
    let place_end = text.run_back(first, 1, |c| c == ' ');
    let earliest = text.run_back(place_end, 32, is_place);
    let is_town = |start: usize| start + 1 < place_end && gazetteer.lists(&text.0[start..place_end], Class::Town.bit());
    // Between the municipality and the numbers stands a town, where a sentence would have particles.
    let leads_to_numbers = |start: usize| {
        let mut at = start;
        while let Some((length, _)) = gazetteer
            .prefixes(&text.0[at..place_end])
            .filter(|(_, classes)| classes & Class::Municipality.bit() != 0)
            .last()
        {
            at += length;
        }
        let town = &text.0[at..place_end];
        let is_plain = town.len() <= 12 && !town.iter().any(|&c| Script::of(c) == Script::Hiragana || c == '第');
        at > start
            && (gazetteer.lists(town, Class::Town.bit())
                || (is_plain && (has_unit || numbers > 2 || town.contains(&'字') || town.contains(&'町'))))
    };
    let start = (earliest..place_end).find(|&start| leads_to_numbers(start));
    let start = start.or_else(|| (earliest..place_end).find(|&start| has_unit && numbers > 1 && is_town(start)))?;
    Some((SpanType::Address, start..end))
}
