//! WET and JSON Lines: any bytes give records or an error, and every record that is given can be rewritten.
#![no_main]

use hairyo_shard::{Change, Edit, Fields, Reader};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Parquet is the library's to parse.
    if bytes.starts_with(b"PAR1") {
        return;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let fields = Fields {
        text_field: vec!["text".into(), "a.b".into()],
        id_field: vec!["id".into()],
        url_field: vec!["url".into()],
    };
    let Ok(mut reader) = Reader::open(file.path(), &fields) else { return };
    while let Ok(Some(batch)) = reader.next_batch() {
        let edits = batch.records().into_iter().map(|record| match record {
            Ok(record) => {
                Edit::Change(Change { text: record.text.map(Into::into), other: Box::new(|old| Some(old.into())) })
            }
            Err(_) => Edit::Remove,
        });
        batch.encode(edits.collect()).unwrap();
    }
});
