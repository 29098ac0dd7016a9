//! report.html.

use crate::{Counts, Panel, Report, plot};

fn panel<T: ToString>(title: &str, bars: impl IntoIterator<Item = (T, u64)>) -> Panel {
    let bars = bars.into_iter().map(|(label, count)| (label.to_string(), count as f64));
    Panel { title: title.into(), bars: bars.collect(), decimals: 0 }
}

impl Counts {
    /// The percentage of the kept documents' characters that masking replaced.
    pub fn percent_masked(&self) -> f64 {
        100.0 * self.masked_characters as f64 / self.stages.mask.characters_in.max(1) as f64
    }
}

impl Report {
    /// A page that needs no other file. It holds counts alone, not even the names of shards.
    pub fn to_html(&self) -> String {
        let Counts { read, kept, dropped, bad, stages, labels, masks, .. } = &self.counts;
        let (named, classify) = (stages.prefilter, stages.classify);
        let documents = [
            ("read", *read),
            ("name a person", named.documents_out),
            ("dropped", *dropped),
            ("bad", *bad),
            ("kept", *kept),
        ];
        let characters = [
            ("read", named.characters_in),
            ("name a person", named.characters_out),
            ("dropped or cut", classify.characters_in - classify.characters_out),
            ("masked", self.counts.masked_characters),
            ("written", stages.write.characters_out),
        ];
        let seconds = stages.named().map(|(name, stage)| (name.to_owned(), stage.seconds)).into();
        let panels = [
            panel("Documents", documents),
            panel("Characters", characters),
            panel("Documents with each label", labels.clone()),
            panel("Masked spans", masks.clone()),
            Panel { title: "Seconds, summed over threads".into(), bars: seconds, decimals: 2 },
        ];
        format!(
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>hairyo report</title>
<style>body {{ font-family: sans-serif; max-width: 880px; margin: 2em auto; }} svg {{ max-width: 100%; height: auto; }}</style>
<h1>hairyo report</h1>
<p>{read} records read: {kept} kept, {dropped} dropped, {bad} bad. Shards written: {}. Shards failed: {}.
Masking replaced {:.2}% of the kept text.</p>
<p>Precision not measured on this corpus. <code>hairyo eval</code> measures it on documents that you have labelled.</p>
{}</html>
"#,
            self.shards,
            self.failed_shards.len(),
            self.counts.percent_masked(),
            plot(&panels, 2),
        )
    }
}
