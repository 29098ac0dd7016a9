//! What the built-in models must get right. docs/accuracy.md has the measurements; these only guard against a
//! broken model file or stage.

use hairyo_classify::Classifier;
use serde_json::Value;

use crate::support::*;

#[test]
fn covers_generated_text_from_frames_and_names_kept_out_of_training() {
    let dir = Scratch::new();
    dir.write("a.jsonl", dir.run("synth --count 600 --eval --seed 7").ok());
    let scores: Value = serde_json::from_str(&dir.run("eval a.jsonl --json").ok()).unwrap();
    let [coverage, over] = ["coverage", "over_masked"].map(|key| scores["spans"][key].as_f64().unwrap());
    assert!(coverage > 0.92 && over < 0.05, "{coverage} {over}");
}

#[test]
fn hides_names_as_people_write_them() {
    let cases = [
        ("講師の髙﨑　真一（たかさき・しんいち）さんが登壇した。", "講師の[人名1]（[人名2]）さんが登壇した。"),
        ("勤務先は株式会社青葉無線です。", "勤務先は[会社1]です。"),
        ("お名前：ﾄｸﾗ ﾐｻﾄ 様", "お名前：[人名1] 様"),
        ("担当はMisato Tokuraです。", "担当は[人名1]です。"),
        ("監督のエミリオ・バルデラマが来日した。", "監督の[人名1]が来日した。"),
        ("山田健吾さんは山田線で通う。駅で山田を見かけた。", "[人名1]さんは山田線で通う。駅で[人名2]を見かけた。"),
        ("㈱みなと精機の本社は札幌市中央区北9条西9丁目9にある。", "[会社1]の本社は[住所1]にある。"),
    ];
    for (text, masked) in cases {
        assert_eq!(Scratch::new().pipe("mask", text).ok(), masked);
    }
}

#[test]
fn ties_the_fact_to_the_person() {
    let menu = "ホーム | お知らせ | 商品一覧 | アクセス | お問い合わせ\n".repeat(150);
    let filler = "工房では毎朝、土をこねるところから一日が始まる。窯の温度は天気を見て決める。".repeat(3);
    let cases = [
        (format!("{menu}{SENSITIVE}\n{menu}"), true),
        (format!("陶芸家の三池川聡子さんに話を聞いた。{filler}彼女は五年前に白血病と診断され、半年間入院した。"), true),
        ("患者名：三池川聡子\n年齢：45歳\n診断名：統合失調症".to_owned(), true),
        ("社長のA子さん（58）は昨年、胃がんと診断され、手術を受けた。".to_owned(), false),
        ("【パリ＝戸倉美里】警察は14日、複数の容疑者を拘束した。".to_owned(), false),
        (format!("{menu}{NAMED}\n{menu}"), false),
        ("胃がんは早期に発見できれば、内視鏡の手術で治ることが多い病気です。\n監修：三池川聡子 医師".to_owned(), false),
        ("窃盗の疑いで40代の男が逮捕された。戸倉健太署長は「戸締まりを心がけてほしい」と話した。".to_owned(), false),
    ];
    let found = Scratch::new().scan(&cases.each_ref().map(|case| &*case.0), "");
    assert_eq!(
        found.iter().map(|found| found["drop"] == true).collect::<Vec<_>>(),
        cases.map(|case| case.1),
        "{found:?}"
    );
}

#[test]
fn no_feature_is_the_name_of_a_person_in_the_training_text() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/data/written")).unwrap();
    let text: String = folder.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let features: std::collections::HashSet<String> = Classifier::built_in().unwrap().features().collect();
    let names = ["{s:", "{p:"]
        .into_iter()
        .flat_map(|mark| text.split(mark).skip(1))
        .filter_map(|rest| Some(rest.split_once('}')?.0));
    let names: Vec<&str> = names.filter(|name| name.chars().count() > 1).collect();
    assert!(names.len() > 5000 && features.len() > 10_000);
    assert_eq!(names.into_iter().filter(|name| features.contains(*name)).collect::<Vec<_>>(), [""; 0]);
}
