//! Spans with a fixed form: numbers, accounts and street addresses.
//!
//! One pass stops at each run of digits and at each sign of an account. The rules then look a bounded way around it,
//! so any text takes linear time.

mod accounts;
mod address;
mod numbers;

use std::ops::Range;

use hairyo_core::{Mention, SpanType};

use crate::gazetteer::Gazetteer;
pub(crate) use address::add_rooms;

/// Whether `chars` holds a number in digits or in kanji, as every street address does.
pub(crate) fn has_number(chars: &[char]) -> bool {
    chars.iter().any(|&c| address::is_numeral(c))
}

/// The spans that patterns find in `chars`. A birth date counts only if the document `has_person`.
pub(crate) fn find(chars: &[char], gazetteer: &Gazetteer, has_person: bool) -> Vec<Mention> {
    let text = Text(chars);
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(skipped) = chars[at..].iter().position(|&c| is_trigger(c)) {
        at += skipped;
        let hit = match chars[at] {
            '0'..='9' if text.at(at.wrapping_sub(1)).is_ascii_digit() => None,
            '0'..='9' => numbers::at(text, at, gazetteer, has_person).or_else(|| address::at(text, at, gazetteer)),
            '丁' | '番' | 'ノ' => address::in_kanji(text, at, gazetteer),
            '〇' | '〒' => numbers::in_kanji(text, at, gazetteer),
            ':' => accounts::labelled(text, at),
            '/' => accounts::profile(text, at),
            _ => accounts::email(text, at).or_else(|| accounts::handle(text, at)),
        };
        at = hit.as_ref().map_or(0, |(_, chars)| chars.end).max(at + 1);
        found.extend(hit.map(|(kind, chars)| Mention { chars, kind, score: 1.0 }));
    }
    found
}

#[inline]
fn is_trigger(c: char) -> bool {
    matches!(
        c,
        '/'..=':'
            | '%'
            | '&'
            | 'あ'
            | '@'
            | '['
            | '('
            | '<'
            | '{'
            | '★'
            | '☆'
            | '●'
            | '■'
            | '丁'
            | '番'
            | 'ノ'
            | '〇'
            | '〒'
            | 'ア'
    )
}

type Hit = Option<(SpanType, Range<usize>)>;

/// Whether `c` is one of the characters that people type for a hyphen.
fn is_dash(c: char) -> bool {
    matches!(c, '-' | 'ー' | '\u{2010}'..='\u{2015}' | '−' | '─' | '━')
}

/// A view's characters, with the small questions that the rules ask of them.
#[derive(Clone, Copy)]
struct Text<'a>(&'a [char]);

impl Text<'_> {
    /// The character at `index`, or a line break outside the text.
    fn at(self, index: usize) -> char {
        self.0.get(index).copied().unwrap_or('\n')
    }

    /// The end of the run from `start` that passes `test`, of at most `limit` characters.
    fn run(self, start: usize, limit: usize, test: impl Fn(char) -> bool) -> usize {
        start + self.0.iter().skip(start).take(limit).take_while(|&&c| test(c)).count()
    }

    /// The start of the run up to `end` that passes `test`, of at most `limit` characters.
    fn run_back(self, end: usize, limit: usize, test: impl Fn(char) -> bool) -> usize {
        end - self.0[..end].iter().rev().take(limit).take_while(|&&c| test(c)).count()
    }

    /// The end of the first of `words` that stands at `start`. ASCII case is ignored; give the words in lower case.
    fn word_at(self, start: usize, words: &[&str]) -> Option<usize> {
        let stands = |word: &&&str| word.chars().zip(start..).all(|(c, at)| self.at(at).to_ascii_lowercase() == c);
        words.iter().find(stands).map(|word| start + word.chars().count())
    }

    /// Whether one of `words` ends at `end`.
    fn word_ends(self, end: usize, words: &[&str]) -> bool {
        words
            .iter()
            .any(|word| end.checked_sub(word.chars().count()).is_some_and(|at| self.word_at(at, &[word]).is_some()))
    }

    /// Whether one of `words` starts at most `reach` characters before `end`.
    fn word_before(self, end: usize, reach: usize, words: &[&str]) -> bool {
        (end.saturating_sub(reach)..end).any(|start| self.word_at(start, words).is_some())
    }
}

#[cfg(test)]
mod tests {
    use hairyo_core::View;

    use super::*;

    /// `text` with each span that the patterns find as `<type:span>`.
    fn marked(text: &str) -> String {
        let places = "東京都\tmunicipality\n港区\tmunicipality\n札幌市\tmunicipality\n青葉台\ttown\n芝\ttown";
        let view = View::new(text);
        let mut marked = text.to_owned();
        for found in find(view.chars(), &Gazetteer::compile(places).unwrap(), true).iter().rev() {
            let bytes = view.bytes(&found.chars);
            marked.replace_range(bytes.clone(), &format!("<{}:{}>", found.kind, &text[bytes]));
        }
        marked
    }

    fn check(cases: &[&str]) {
        for case in cases {
            let opened =
                SpanType::ALL.iter().fold(case.to_string(), |text, kind| text.replace(&format!("<{kind}:"), ""));
            assert_eq!(&marked(&opened.replace('>', "")), case);
        }
    }

    #[test]
    fn phones() {
        check(&[
            "TEL<phone:03-0000-1234>、FAX:<phone:０３（００００）５６７８>",
            "<phone:(045)000-1234>か<phone:090ー0000ー1234>、<phone:080 0000 1234> 10時まで",
            "携帯<phone:09000001234>です。(<phone:0120-000-123>)",
            "<phone:+81-3-0000-1234> / <phone:+81 (0)90 0000 1234> / <phone:+1 202 555 0100>",
            "電話 <phone:3000-1234>、<phone:0120-00-12-34>、<phone:03.0000.1234>",
            "電話　<phone:〇七五－〇〇〇－一二三四>、〒<postal:六〇〇－〇〇〇〇>、二〇二四年",
            "<phone:090/0000/1234>、<phone:090〜0000〜1234>、<phone:090の0000の1234>、<phone:090-0000-\n1234>、電話 <phone:03-0000-1234>-5",
            "2024 <phone:03-0000-1234> <phone:06-0000-1234>",
        ]);
    }

    #[test]
    fn postal_codes_and_addresses() {
        check(&[
            "〒<postal:100-0000> <address:東京都港区芝9-9-9>です",
            "〒<postal:１００００００>、<postal:100-0000> 東京都",
            "住所は<address:港区芝九丁目9番9号>、<address:青葉台９丁目９ー９>へ",
            "<address:札幌市中央区北9条西9丁目9>、<address:東京都港区芝九丁目九番九号>、<address:港区芝九ノ九ノ九>",
            "<address:港区大字芝999番地の9>に、<address:港区芝字台99-9>へ",
        ]);
    }

    #[test]
    fn a_room_number_goes_with_its_building() {
        let chars: Vec<char> = "芝9-9 青葉荘208号室、青葉荘10名".chars().collect();
        let spans = [(0..4, SpanType::Address), (5..8, SpanType::Company), (14..17, SpanType::Company)];
        let mut spans = spans.map(|(chars, kind)| Mention { chars, kind, score: 1.0 });
        add_rooms(&chars, &mut spans);
        assert_eq!(spans.map(|span| span.chars), [0..4, 5..13, 14..17]);
    }

    #[test]
    fn accounts() {
        check(&[
            "連絡は<email:t.tokura+a@example.co.jp>まで。<email:ｍｉｓａ＠ｅｘａｍｐｌｅ．ｊｐ>.",
            "<email:misa [at] example [dot] jp>、<email:misa(at)example.jp>、<email:misa★example.jp>",
            "宛先は <email:misaアットexampleドットjp> です。アットホーム",
            "<email:misa(a)example.jp>、<email:misaあっとexample.jp>、mailto:<email:misa%40example.jp>、<email:misa@example。jp>。ok",
            "LINE ID: <handle:misa_0412>、インスタ：<handle:misa.cafe>、Twitter: https://example.jp",
            "X:<handle:@misa_cafe>、https://twitter.com/<handle:misa_cafe>/status/1 と instagram.com/<handle:misa.cafe>",
        ]);
    }

    #[test]
    fn birth_dates_and_numbers() {
        check(&[
            "<birth_date:1980年4月1日>生まれ。生年月日：<birth_date:昭和55年4月1日>、DOB <birth_date:1980/04/01>",
            "生年月日：<birth_date:19800401>、01/02/2024 10:30、09:00〜17:00",
            "カード<number:4111 1111 1111 1111>、個人番号<number:1234 5678 9018>、普通 <number:1234567>",
        ]);
    }

    #[test]
    fn look_alikes_stay() {
        check(&[
            "2024-01-02 03:04:05、01-02-2024 10時、2024年4月1日生産、1704067200000、0.1234567890",
            "ISBN978-4-00-000000-0、ISBN 0123456789、JAN 4901234567894、型番AB-012-3456-7890、注文番号0312345678",
            "123e4567-e89b-12d3-a456-426614174000、100-2000円、192.168.0.1、https://example.jp/a/0312345678",
            "港区で3-1の勝利、東京都は2024-25年度に、港区議会第3-4号議案、単価@100、@media、twitter.com/share、logo@2x.png",
        ]);
    }
}
