use crate::support::*;

#[test]
fn restore_undoes_mask_byte_for_byte() {
    let dir = Scratch::new();
    let generated: String =
        parse(&dir.run("synth --count 200 --eval").ok()).iter().map(|row| row["text"].as_str().unwrap()).collect();
    let text = format!("\u{FEFF}[人名1]さんと{NAMED}\r\n\0ﾄｸﾗ ﾐｻﾄ様 ㈱みなと精機\r\n{SENSITIVE}{generated}");
    let masked = dir.pipe("mask --mapping m.json", &text).ok();
    assert!(
        masked.starts_with(&format!("\u{FEFF}[人名1]さんと{}\r\n\0[", MASKED.replace("人名1", "人名2"))),
        "{masked:.200}"
    );
    assert_eq!(dir.pipe("restore --mapping m.json", masked).ok(), text);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&dir.path("m.json").metadata().unwrap()) & 0o777, 0o600);
}

#[test]
fn each_type_has_its_own_operator() {
    let dir = Scratch::new();
    dir.write("c.toml", "[mask.operators]\nperson = \"remove\"\nphone = \"keep\"");
    assert_eq!(dir.pipe("mask --config c.toml", NAMED).ok(), NAMED.replace("戸倉美里", ""));
    dir.pipe("mask --config c.toml --mapping m.json", NAMED).fails(2, &["placeholder"]);

    let masked =
        dir.write("c.toml", "mask.operators.person = \"surrogate\"").pipe("mask --config c.toml", NAMED.repeat(2)).ok();
    let (first, second) = masked.split_at(masked.len() / 2);
    assert!(
        first == second && !first.contains("戸倉") && !first.contains("人名") && first.contains("[電話1]"),
        "{masked}"
    );
}

#[test]
fn the_keep_list_affects_only_masking() {
    let text = "徳川家康は1603年に江戸幕府を開いた。";
    let [listed, off] =
        ["", "mask.built_in_keep_list = false"].map(|config| Scratch::new().scan(&[text], config).remove(0));
    assert_eq!(part(text, &listed["spans"][0]), "徳川家康");
    assert_eq!([&listed["has_name"], &listed["spans"][0]["masked"], &off["spans"][0]["masked"]], [true, false, true]);
}

#[test]
fn refuses_other_encodings_and_other_versions() {
    let dir = Scratch::new();
    assert!(dir.pipe("mask", b"a\n\x8C\xCB\x91\x71").fails(1, &["line 2", "not UTF-8"]).out.is_empty());
    dir.write("m.json", r#"{"version":2,"placeholders":{}}"#)
        .run("restore --mapping m.json")
        .fails(2, &["m.json", "version 2"]);
}
