//! What a network reads: rows of ids, a batch at a time.

use burn::tensor::{Device, Int, Tensor, TensorData};

/// One sequence, and what is asked about it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Row {
    /// The same number of embedding rows for each position. They are summed.
    pub ids: Vec<u32>,
    pub length: usize,
    /// Laya's type of question.
    pub kind: usize,
    pub asks: Vec<Ask>,
}

/// One answer that is wanted from a row.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Ask {
    /// The index of the candidate that it is about. The gate has none.
    pub candidate: Option<usize>,
    /// The positions that the head reads.
    pub picks: Vec<usize>,
    /// What else the head is told.
    pub evidence: Vec<f32>,
}

/// Rows, padded to one length. Tensors hold a line for each position, one row after another.
pub(crate) struct Batch<'a> {
    pub rows: &'a [&'a Row],
    pub length: usize,
    pub device: &'a Device,
}

impl<'a> Batch<'a> {
    pub fn new(rows: &'a [&'a Row], device: &'a Device) -> Batch<'a> {
        Batch { rows, length: rows.iter().map(|row| row.length).max().unwrap_or(0), device }
    }

    /// Each ask, with the line that its row starts on.
    pub fn asks(&self) -> impl Iterator<Item = (usize, &'a Ask)> + Clone {
        let rows = self.rows.iter().zip((0..).step_by(self.length));
        rows.flat_map(|(row, start)| row.asks.iter().map(move |ask| (start, ask)))
    }

    /// The most picks of any ask.
    pub fn slots(&self) -> usize {
        self.asks().map(|(_, ask)| ask.picks.len()).max().unwrap_or(0)
    }

    /// The lines that the asks pick: [`Batch::slots`] for each.
    pub fn picks(&self) -> Tensor<1, Int> {
        let slots = self.slots();
        self.indices(
            self.asks().flat_map(|(start, ask)| ask.picks.iter().cycle().take(slots).map(move |at| start + at)),
        )
    }

    pub fn indices(&self, indices: impl Iterator<Item = usize>) -> Tensor<1, Int> {
        let indices: Vec<i32> = indices.map(|index| index as i32).collect();
        Tensor::from_data(indices.as_slice(), self.device)
    }

    /// A line of `columns` for each ask.
    pub fn lines(&self, values: Vec<f32>, columns: usize) -> Tensor<2> {
        let shape = [values.len() / columns, columns];
        Tensor::from_data(TensorData::new(values, shape), self.device)
    }
}

/// Splits the indices of `rows` into batches of about `tokens` positions. The rows of a batch differ little in length.
pub(crate) fn buckets(rows: &[&Row], tokens: usize) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..rows.len()).collect();
    order.sort_by_key(|&index| rows[index].length);
    let mut buckets: Vec<Vec<usize>> = Vec::new();
    for index in order {
        let length = rows[index].length;
        let fits = |last: &[usize]| (last.len() + 1) * length <= tokens && 8 * length <= 9 * rows[last[0]].length;
        match buckets.last_mut() {
            Some(last) if fits(last) => last.push(index),
            _ => buckets.push(vec![index]),
        }
    }
    buckets
}
