//! Companies, facilities and addresses.

use crate::{Generator, kana, pick};

impl Generator<'_> {
    /// A brand, a surname or a place name.
    fn stem(&mut self) -> String {
        match self.rng.u8(..100) {
            0..50 => pick(&mut self.rng, &self.words.stems).to_owned(),
            50..60 => {
                let [head, tail] = [(); 2].map(|()| pick(&mut self.rng, &self.words.stems));
                let length = self.rng.u8(1..4).into();
                head.chars().take(length).chain(tail.chars().skip(1)).collect()
            }
            60..82 => self.surname()[0].to_owned(),
            _ => self.town().chars().take(3).collect(),
        }
    }

    /// An organisation of the kind that `slot` names; a company by default.
    pub(crate) fn organisation(&mut self, slot: &str) -> String {
        let stem = match slot {
            "roman_company" => pick(&mut self.rng, &self.words.roman_stems).to_owned(),
            _ => self.stem(),
        };
        let Generator { rng, words } = self;
        let forms = match slot {
            "roman_company" => &words.roman_company_forms,
            "shop" => &words.shop_forms,
            "school" => &words.school_forms,
            "hospital" => &words.hospital_forms,
            "facility" => &words.facility_forms,
            "building" => &words.building_forms,
            _ => &words.company_forms,
        };
        pick(rng, forms).replace("{}", &stem)
    }

    /// A town's name, without its block.
    pub(crate) fn town(&mut self) -> String {
        without_block(pick(&mut self.rng, &self.words.towns)[2]).trim_start_matches("大字").to_owned()
    }

    pub(crate) fn address(&mut self) -> String {
        let [prefecture, municipality, town] = pick(&mut self.rng, &self.words.towns);
        let town = without_block(town);
        let ward = municipality.split_once(['市', '郡']).map(|(_, rest)| rest).filter(|rest| !rest.is_empty());
        let area = match self.rng.u8(..100) {
            0..3 => {
                let streets = [(); 2].map(|()| self.town().chars().take(2).collect::<String>());
                let way = pick(&mut self.rng, &["上る", "下る", "上ル", "下ル", "東入", "西入", "東入ル", "西入る"]);
                let ward = pick(&mut self.rng, &["中京", "下京", "上京", "東山"]);
                format!("京都市{ward}区{}通{}{way}{town}", streets[0], streets[1])
            }
            3..6 => {
                let [row, column] = [["北", "南"], ["東", "西"]].map(|sides| pick(&mut self.rng, &sides));
                let city = pick(&mut self.rng, &["札幌市中央区", "北海道札幌市北区", "北海道帯広市", "旭川市"]);
                format!("{city}{row}{}条{column}", self.rng.u8(1..30))
            }
            6..52 => format!("{prefecture}{municipality}{town}"),
            52..55 => format!("{prefecture} {municipality} {town} "),
            55..82 => format!("{municipality}{town}"),
            82..90 => format!("{}{town}", ward.unwrap_or(municipality)),
            _ => town.to_owned(),
        };
        let mut address = area + &self.block();
        if self.chance(40) {
            address += pick(&mut self.rng, &["", " ", " ", "　"]);
            address += &self.organisation("building");
            let (floor, room) = (self.rng.u8(1..15), self.rng.u8(1..10));
            address += &match self.rng.u8(..8) {
                0 => format!("{floor}階"),
                1 => format!("{floor}F"),
                2 => format!(" {floor}F"),
                3 => format!("{floor}0{room}号室"),
                4 => format!(" {floor}0{room}号"),
                5 => format!("{}棟{floor}0{room}", self.rng.char('A'..='D')),
                6 => format!("{floor}0{room}"),
                _ => String::new(),
            };
        }
        if self.chance(20) { kana::full_width(&address) } else { address }
    }

    fn block(&mut self) -> String {
        let (a, b, c, lot) = (self.rng.u32(1..10), self.rng.u32(1..40), self.rng.u32(1..30), self.rng.u32(1..3000));
        let [ka, kb, kc] = [a, b, c].map(kana::kanji_number);
        let dash = pick(&mut self.rng, &["-", "-", "-", "-", "ー", "−", "の"]);
        match self.rng.u8(..20) {
            0..6 => format!("{a}{dash}{b}{dash}{c}"),
            6 => format!("{a}{dash}{b}{dash}{c}{dash}{a}0{a}"),
            7..9 => format!("{a}丁目{b}番{c}号"),
            9..11 => format!("{a}丁目{b}{dash}{c}"),
            11 => format!("{ka}丁目{b}番{c}号"),
            12 => format!("{ka}丁目{kb}番{kc}号"),
            13 => format!("{ka}{0}{kb}{0}{kc}", pick(&mut self.rng, &["ノ", "の", "－"])),
            14 => format!("{lot}番地"),
            15 => format!("{lot}番地{}{a}", pick(&mut self.rng, &["", "の"])),
            16 => format!("{lot}"),
            17 => format!("{b}{dash}{c}"),
            _ => format!("{lot}{dash}{a}"),
        }
    }

    pub(crate) fn roman_address(&mut self) -> String {
        // Surnames are mostly place names, and theirs are the romaji that the lexicon has.
        let [town, city, building] = [(); 3].map(|()| kana::capitalised(pick(&mut self.rng, &self.words.surnames)[2]));
        let block = format!("{}-{}-{}", self.rng.u8(1..10), self.rng.u8(1..40), self.rng.u8(1..30));
        let floor = self.rng.u8(1..15);
        let building = match self.rng.u8(..5) {
            0 => format!("{building} Bldg. {floor}F, "),
            1 => format!("#{floor}02 {building} Heights, "),
            _ => String::new(),
        };
        let town = town + pick(&mut self.rng, &["", "", "-cho", "machi"]);
        let city = city + pick(&mut self.rng, &["-ku", "-ku", "-shi", " City", ""]);
        let prefecture = pick(&mut self.rng, &["Tokyo", "Tokyo", "Osaka", "Kanagawa", "Aichi", "Fukuoka", "Hyogo"]);
        format!("{building}{block} {town}, {city}, {prefecture}")
    }
}

fn without_block(town: &str) -> &str {
    let stem = town.strip_suffix("丁目").map(|rest| rest.trim_end_matches(|c| "一二三四五六七八九十".contains(c)));
    stem.filter(|stem| !stem.is_empty()).unwrap_or(town)
}
