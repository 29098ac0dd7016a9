//! Bar charts as SVG.

use std::fmt::Write;

const WIDTH: usize = 440;
const LABEL_WIDTH: usize = 170;
const BAR_WIDTH: f64 = 180.0;
const ROW: usize = 20;

/// One chart: a title, and a label and a value for each bar.
pub struct Panel {
    /// Above the bars.
    pub title: String,
    /// None is negative.
    pub bars: Vec<(String, f64)>,
    /// How many decimals a value is shown with.
    pub decimals: usize,
}

/// `text` as XML character data. Control characters, which XML does not allow, become spaces.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace(|c: char| c.is_control() || matches!(c, '\u{FFFE}' | '\u{FFFF}'), " ")
}

/// One SVG image of `panels`, with `columns` of them side by side.
pub fn plot(panels: &[Panel], columns: usize) -> String {
    let (mut body, mut top) = (String::new(), 0);
    for row in panels.chunks(columns) {
        for (column, Panel { title, bars, decimals }) in row.iter().enumerate() {
            let (left, largest) = (column * WIDTH + LABEL_WIDTH, bars.iter().map(|bar| bar.1).fold(1e-9, f64::max));
            let _ = write!(
                body,
                r#"<text x="{}" y="{}" font-weight="bold">{}</text>"#,
                column * WIDTH + 8,
                top + ROW,
                escape(title)
            );
            for ((label, value), y) in bars.iter().zip((top + 2 * ROW..).step_by(ROW)) {
                let length = BAR_WIDTH * value / largest;
                let _ = writeln!(
                    body,
                    r##"<text x="{}" y="{y}" text-anchor="end">{}</text><rect x="{left}" y="{}" width="{length:.1}" height="14" fill="#3b6ea5"/><text x="{:.1}" y="{y}">{value:.decimals$}</text>"##,
                    left - 6,
                    escape(label),
                    y - 12,
                    left as f64 + length + 6.0,
                );
            }
        }
        top += ROW * (2 + row.iter().map(|panel| panel.bars.len()).max().unwrap_or(0));
    }
    let width = WIDTH * columns;
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{top}" viewBox="0 0 {width} {top}" font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>
{body}</svg>
"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        let svg = plot(&[Panel { title: "a&b".into(), bars: vec![("<script>\0".into(), 1.0)], decimals: 0 }], 1);
        assert!(svg.contains("a&amp;b") && svg.contains("&lt;script> <") && !svg.contains("<script"));
    }
}
