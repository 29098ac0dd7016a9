//! Contact details, and the dates, prices and codes that look like them.

use crate::{Generator, kana, pick};

impl Generator<'_> {
    pub(crate) fn phone(&mut self) -> String {
        let area = pick(&mut self.rng, &["03", "06", "052", "045", "0742", "090", "080", "070", "050", "0120"]);
        let is_mobile = area.len() == 3 && area.ends_with('0');
        let last = if area == "0120" { 3 } else { 4 };
        let middle = 10 + usize::from(is_mobile) - area.len() - last;
        let (middle, last) = (format!("{}{}", self.rng.u8(2..10), self.digits(middle - 1)), self.digits(last));
        let gap = pick(&mut self.rng, &["-", "-", "-", "-", "-", "ー", "−", " ", ""]);
        let phone = match self.rng.u8(..12) {
            0 => format!("{area}({middle}){last}"),
            1 => format!("({area}){middle}-{last}"),
            2 => format!("+81{gap}{}{gap}{middle}{gap}{last}", &area[1..]),
            _ => [area, &middle, &last].join(gap),
        };
        if self.chance(15) { kana::full_width(&phone) } else { phone }
    }

    pub(crate) fn account(&mut self) -> String {
        let person = self.person();
        let name = match self.rng.u8(..4) {
            0 => format!("{}.{}", person.roman_given, person.roman_surname),
            1 => format!("{}_{}", person.roman_given, self.digits(4)),
            2 => format!("{}{}", person.roman_surname, self.digits(2)),
            _ => format!("{}_{}", person.roman_surname, person.roman_given),
        };
        name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "")
    }

    pub(crate) fn email(&mut self) -> String {
        let host = pick(&mut self.rng, &["example.jp", "example.com", "example.co.jp", "mail.example.ne.jp"]);
        format!("{}@{host}", self.account())
    }

    pub(crate) fn postal(&mut self) -> String {
        let postal = format!("{}-{}", self.digits(3), self.digits(4));
        if self.chance(15) { kana::full_width(&postal) } else { postal }
    }

    pub(crate) fn date(&mut self) -> String {
        let (year, month, day) = (self.rng.u32(1995..2030), self.rng.u8(1..13), self.rng.u8(1..29));
        match self.rng.u8(..6) {
            0 => format!("{year}年{month}月{day}日"),
            1 => format!("{year}-{month:02}-{day:02}"),
            2 => format!("{year}/{month}/{day}"),
            3 => format!("{month}/{day}"),
            _ => format!("{month}月{day}日"),
        }
    }

    pub(crate) fn time(&mut self) -> String {
        let (hour, minute) = (self.rng.u8(6..23), self.rng.u8(..12) * 5);
        if self.chance(60) { format!("{hour}:{minute:02}") } else { format!("{hour}時") }
    }

    pub(crate) fn price(&mut self) -> String {
        format!("{},{}00円", self.rng.u8(1..99), self.digits(1))
    }

    pub(crate) fn code(&mut self) -> String {
        let letters: String = (0..self.rng.u8(1..4)).map(|_| self.rng.uppercase()).collect();
        match self.rng.u8(..4) {
            0 => format!("{letters}-{}-{}", self.digits(2), self.digits(2)),
            1 => format!("{letters}-{}-{}", self.digits(3), self.digits(4)),
            2 => format!("{letters}{}", self.digits(6)),
            _ => format!("{letters}-{}", self.digits(4)),
        }
    }
}
