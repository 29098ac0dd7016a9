//! Charts as SVG.

use std::fmt::Write;

const WIDTH: usize = 440;
const LABEL_WIDTH: usize = 170;
const BAR_WIDTH: f64 = 150.0;
const COLOURS: [&str; 3] = ["#3b6ea5", "#d9730d", "#2d8a5f"];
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
                    r##"<text x="{}" y="{y}" text-anchor="end">{}</text><rect x="{left}" y="{}" width="{length:.1}" height="14" fill="#3b6ea5"/><text x="{:.1}" y="{y}">{}</text>"##,
                    left - 6,
                    escape(label),
                    y - 12,
                    left as f64 + length + 6.0,
                    grouped(*value, *decimals),
                );
            }
        }
        top += ROW * (2 + row.iter().map(|panel| panel.bars.len()).max().unwrap_or(0));
    }
    image(WIDTH * columns, top, &body)
}

fn image(width: usize, height: usize, body: &str) -> String {
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>
{body}</svg>
"#
    )
}

/// `value` with commas between its thousands.
pub(crate) fn grouped(value: f64, decimals: usize) -> String {
    let mut text = format!("{value:.decimals$}");
    for at in (1..text.find('.').unwrap_or(text.len())).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

/// The place in a chart with axes of a point whose coordinates run from 0 to 1.
fn place(x: f64, y: f64) -> (f64, f64) {
    (52.0 + 370.0 * x, 212.0 - 160.0 * y)
}

/// A chart with an x axis from 0 to 1, the lines of `ticks` across it, and a legend.
fn with_axes<'a>(
    title: &str,
    names: impl Iterator<Item = &'a str>,
    [x, y]: [&str; 2],
    ticks: &[(f64, String)],
    marks: &str,
) -> String {
    let mut body = format!(
        r#"<text x="8" y="{ROW}" font-weight="bold">{}</text><g font-size="11" fill="dimgray">"#,
        escape(title)
    );
    for (height, label) in ticks {
        let ((left, y), (right, _)) = (place(0.0, *height), place(1.0, 0.0));
        let _ = write!(
            body,
            r#"<path d="M{left} {y:.1}H{right}" stroke="gainsboro"/><text x="{}" y="{:.1}" text-anchor="end">{label}</text>"#,
            left - 5.0,
            y + 4.0
        );
    }
    for step in (0..=10).step_by(2).map(|step| f64::from(step) / 10.0) {
        let _ = write!(body, r#"<text x="{:.1}" y="227" text-anchor="middle">{step}</text>"#, place(step, 0.0).0);
    }
    let _ = write!(body, r#"<text x="237" y="242" text-anchor="middle">{x}</text><text x="8" y="40">{y}</text>"#);
    for ((name, colour), left) in names.zip(COLOURS).zip((180..).step_by(85)) {
        let _ = write!(
            body,
            r#"<rect x="{left}" y="31" width="10" height="10" fill="{colour}"/><text x="{}" y="40">{}</text>"#,
            left + 14,
            escape(name)
        );
    }
    image(WIDTH, 248, &format!("{body}</g>{marks}"))
}

/// Histograms of scores, side by side. The scale is logarithmic, as most documents score next to nothing.
pub(crate) fn columns(title: &str, series: &[(&str, Vec<u64>)]) -> String {
    let decades = series.iter().flat_map(|(_, counts)| counts).max().map_or(0, |&most| most.max(1).ilog10()) + 1;
    let height = |count: f64| (count.log10() + 0.3) / (f64::from(decades) + 0.3);
    let name =
        |decade: u32| format!("{}{}", 10u32.pow(decade % 3), ["", "k", "M", "G", "T", "P", "E"][decade as usize / 3]);
    let ticks: Vec<_> = (0..=decades).map(|decade| (height(10f64.powi(decade as i32)), name(decade))).collect();
    let mut marks = String::new();
    for (index, ((_, counts), colour)) in series.iter().zip(COLOURS).enumerate() {
        let (bin, width) = (1.0 / counts.len() as f64, 0.9 / (counts.len() * series.len()) as f64);
        for (at, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            let start = (at as f64 + 0.05) * bin + index as f64 * width;
            let ((left, top), (right, bottom)) = (place(start, height(count as f64)), place(start + width, 0.0));
            let _ = write!(
                marks,
                r#"<path d="M{left:.1} {top:.1}H{right:.1}V{bottom}H{left:.1}" fill="{colour}"><title>{count}</title></path>"#
            );
        }
    }
    with_axes(title, series.iter().map(|(name, _)| *name), ["score", "count, log scale"], &ticks, &marks)
}

/// Lines through points of recall and precision.
pub(crate) fn curves(title: &str, series: &[(String, Vec<[f64; 2]>)]) -> String {
    let ticks = [0.0, 0.25, 0.5, 0.75, 1.0].map(|height| (height, height.to_string()));
    let line = |((_, points), colour): (&(String, Vec<[f64; 2]>), &str)| {
        let start = points.first().map(|&[_, y]| [0.0, y]);
        let points: String =
            start.iter().chain(points).map(|&[x, y]| place(x, y)).map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
        format!(
            r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2" stroke-linejoin="round"/>"#
        )
    };
    let marks: String = series.iter().zip(COLOURS).map(line).collect();
    with_axes(title, series.iter().map(|(name, _)| name.as_str()), ["recall", "precision"], &ticks, &marks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_thousands() {
        assert_eq!([999.0, 1000.0, 1234567.0].map(|value| grouped(value, 0)), ["999", "1,000", "1,234,567"]);
        assert_eq!(grouped(123456.789, 2), "123,456.79");
    }

    #[test]
    fn text_stays_text() {
        let svg = plot(&[Panel { title: "a&b".into(), bars: vec![("<script>\0".into(), 1.0)], decimals: 0 }], 1);
        assert!(svg.contains("a&amp;b") && svg.contains("&lt;script> <") && !svg.contains("<script"));
    }
}
