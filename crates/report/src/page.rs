//! report.html.

use std::io;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::{
    Counts, Estimate, Panel, Precision, Report,
    chart::{columns, curves, grouped},
    counts::{LENGTHS, SCORE_BINS},
    drift, plot,
};

/// The built-in models' figures in docs/accuracy.md: a stage, a set, its precision and its recall.
const PUBLISHED: [[&str; 4]; 4] = [
    ["prefilter, for documents with a name", "KWDLC web openings", "0.59", "0.95"],
    ["cascade", "model-labelled news", "0.88", "0.94"],
    ["cascade", "model-written pages", "0.92", "0.85"],
    ["masker, for people", "KWDLC web openings", "0.75", "0.92"],
];

fn bars<T: ToString>(title: &str, decimals: usize, bars: impl IntoIterator<Item = (T, f64)>) -> Markup {
    let bars: Vec<_> = bars.into_iter().map(|(label, value)| (label.to_string(), value)).collect();
    match bars.is_empty() {
        true => html! { .card { b { (title) } p.note { "None." } } },
        false => card(plot(&[Panel { title: title.into(), bars, decimals }], 1)),
    }
}

fn counts<T: ToString>(title: &str, counts: impl IntoIterator<Item = (T, u64)>) -> Markup {
    bars(title, 0, counts.into_iter().map(|(label, count)| (label, count as f64)))
}

fn largest_first<T>(counts: impl IntoIterator<Item = (T, u64)>) -> Vec<(T, u64)> {
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
}

fn card(svg: String) -> Markup {
    html! { .card { (PreEscaped(svg)) } }
}

fn whole(count: u64) -> String {
    grouped(count as f64, 0)
}

fn estimate(estimate: &Option<Estimate>, decimals: usize) -> Markup {
    html! {
        @if let Some(Estimate { value, low, high }) = *estimate {
            b { (grouped(value, decimals)) } " " span.note { (grouped(low, decimals)) " to " (grouped(high, decimals)) }
        } @else {
            span.note { "not measured" }
        }
    }
}

fn measured(precision: &Precision, counts: &Counts) -> Markup {
    let Precision { labelled, reviewed, with_spans, stages, left, .. } = precision;
    html! {
        @if let Some(caveat) = precision.caveat(counts) {
            p.warning { (caveat) }
        }
        .cards {
            .card {
                table {
                    tr { th { "stage" } th { "precision" } th { "recall" } }
                    @for scores in stages {
                        tr { td { (scores.stage) } td { (estimate(&scores.precision, 2)) } td { (estimate(&scores.recall, 2)) } }
                    }
                }
                p { "SCPI documents left in kept/: " (estimate(left, 0)) }
                p.note {
                    "Weighted estimates with 95% intervals, from " (labelled) " labelled documents: " (reviewed) " reviewed, "
                    (labelled - reviewed) " model-labelled. The intervals do not cover mistakes in the labels. The masker's "
                    "precision counts characters and its recall spans, in " (with_spans) " kept documents."
                }
            }
            (card(curves("Precision against recall, as the threshold falls", &precision.curves)))
        }
    }
}

fn unmeasured() -> Markup {
    html! {
        p.warning {
            b { "Note: precision not measured on this corpus." } " To measure it, run " code { "hairyo sample" } ", label the sample with "
            code { "annotate" } " or " code { "review" } ", and pass it to " code { "hairyo report --labels" } "."
        }
        .card {
            table {
                tr { th { "The built-in models' published figures, on other text" } th { "measured on" } th { "precision" } th { "recall" } }
                @for row in PUBLISHED { tr { @for cell in row { td { (cell) } } } }
            }
        }
    }
}

impl Report {
    fn funnel(&self) -> Markup {
        let Counts { read, kept, dropped, blocked, bad, stages, masked_characters, .. } = &self.counts;
        let (named, classify) = (stages.prefilter, stages.classify);
        let documents = [
            ("read", *read),
            ("bad", *bad),
            ("blocked", *blocked),
            ("name a person", named.documents_out),
            ("dropped for SCPI", dropped - blocked),
            ("kept", *kept),
        ];
        let characters = [
            ("read", stages.read.characters_in),
            ("blocked", stages.read.characters_in - named.characters_in),
            ("name a person", named.characters_out),
            ("dropped or cut", classify.characters_in - classify.characters_out),
            ("masked", *masked_characters),
            ("written", stages.write.characters_out),
        ];
        html! { .cards { (counts("Documents", documents)) (counts("Characters", characters)) } }
    }

    fn drops(&self) -> io::Result<Markup> {
        let [kept, dropped] = self.counts.tables("length", LENGTHS.len() + 1).map_err(io::Error::other)?;
        let bounds = [0].iter().chain(&LENGTHS).zip(LENGTHS.iter().map(Some).chain([None]));
        let names = bounds.map(|(&least, next)| {
            next.map_or(format!("{} or more", whole(least)), |next| format!("{} to {}", whole(least), whole(next - 1)))
        });
        let by_length = names.zip(kept.iter().zip(&dropped)).filter(|(_, (kept, dropped))| kept[0] + dropped[0] > 0);
        let [kept_scores, dropped_scores] = self.counts.tables("score", SCORE_BINS + 1).map_err(io::Error::other)?;
        let scores = [("kept", kept_scores), ("dropped", dropped_scores)]
            .map(|(name, table)| (name, table[1..].iter().map(|sums| sums[0]).collect()));
        let tagged =
            self.counts.labels.iter().map(|(label, count)| (label, count - self.counts.drops.get(label).unwrap_or(&0)));
        Ok(html! {
            .cards {
                (counts("Dropped documents with each label", largest_first(self.counts.drops.clone())))
                .card {
                    table {
                        tr { th { "characters" } th { "documents" } th { "dropped" } th { "share" } }
                        @for (name, (kept, dropped)) in by_length {
                            @let all = kept[0] + dropped[0];
                            tr { td { (name) } td { (whole(all)) } td { (whole(dropped[0])) } td { (format!("{:.2}%", 100.0 * dropped[0] as f64 / all as f64)) } }
                        }
                    }
                }
                (card(columns("Scores of the documents that name a person", &scores)))
                (counts("Kept documents with each label", largest_first(tagged.filter(|(_, count)| *count > 0))))
            }
        })
    }

    fn setups(&self) -> Markup {
        html! {
            .card style="margin-top: 12px" {
                table.left {
                    tr { th { "shards" } th { "hairyo" } th { "SHA-256 of the config and the models" } }
                    @for (setup, shards) in self.setups.values() {
                        tr {
                            td { (whole(*shards)) } td { (setup.hairyo) }
                            td { @for (name, digest) in &setup.sha256 { span.note { (name) " " code { (digest.get(..12).unwrap_or(digest)) } } " " } }
                        }
                    }
                }
            }
        }
    }

    fn drift(&self, earlier: &Report) -> Markup {
        html! {
            @if !self.setups.keys().eq(earlier.setups.keys()) {
                p.warning { "The two runs have different models or configs, which may explain a change." }
            }
            .card {
                table {
                    tr { th { "rate" } th { "earlier" } th { "now" } th { "change" } }
                    @for rate in drift(&earlier.counts, &self.counts) {
                        tr.marked[rate.stands_out] {
                            td { (rate.what) } td { (grouped(rate.earlier, 2)) } td { (grouped(rate.now, 2)) } td { (rate.change()) }
                        }
                    }
                }
                p.note { "The earlier run read " (whole(earlier.counts.read)) " records. A marked rate moved by a tenth or more, and by more than chance." }
            }
        }
    }

    /// A page that needs no other file. It holds counts alone, not even the names of shards.
    pub fn to_html(&self, earlier: Option<&Report>) -> io::Result<String> {
        let Counts { read, kept, dropped, bad, stages, masks, mask_scores, bad_causes, .. } = &self.counts;
        let share = |count: u64| format!(", {:.2}%", 100.0 * count as f64 / (*read).max(1) as f64);
        let tiles = [
            (whole(*read), "records read".to_owned()),
            (whole(*kept), format!("kept{}", share(*kept))),
            (whole(*dropped), format!("dropped{}", share(*dropped))),
            (whole(*bad), format!("bad{}", share(*bad))),
            (format!("{:.2}%", self.counts.percent_masked()), "of the kept text masked".to_owned()),
        ];
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                title { "hairyo report" }
                style { (PreEscaped(include_str!("page.css"))) }
                h1 { "hairyo report" }
                p.note { "This page holds counts alone. hairyo is a first pass: it misses things, and does not anonymise." }
                @if !self.failed_shards.is_empty() {
                    p.warning { "Shards that failed and have no output: " (self.failed_shards.len()) ". report.json names them." }
                }
                .tiles { @for (figure, name) in tiles { .card { b { (figure) } span.note { (name) } } } }
                h2 { "Precision" }
                (self.precision.as_ref().map_or_else(unmeasured, |precision| measured(precision, &self.counts)))
                @if let Some(earlier) = earlier { h2 { "Drift" } (self.drift(earlier)) }
                h2 { "Funnel" }
                (self.funnel())
                h2 { "Drops" }
                (self.drops()?)
                h2 { "Masks" }
                .cards {
                    (counts("Masked spans of each type", largest_first(masks.clone())))
                    (card(columns("Scores of the masked spans", &[("masked", mask_scores.to_vec())])))
                }
                h2 { "The run" }
                .cards {
                    (bars("Seconds in each stage, summed over threads", 2, stages.named().map(|(name, stage)| (name, stage.seconds))))
                    .card {
                        b { "Bad records" }
                        @if bad_causes.is_empty() { p.note { "None." } }
                        table { @for (cause, count) in largest_first(bad_causes.clone()) { tr { td { (cause) } td { (whole(count)) } } } }
                    }
                }
                (self.setups())
            }
        };
        Ok(page.into_string())
    }
}
