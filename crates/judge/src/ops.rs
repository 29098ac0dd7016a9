//! The steps of a transformer that Burn has no single operation for.
//!
//! Each is written in Burn's operations, for training and for every back end. On flex those copy their input many
//! times and take eˣ one value at a time, so inference there runs the loops in [`crate::kernels`] instead.

use burn::tensor::{Bool, Device, Tensor, TensorData, activation::gelu, module::attention};

use crate::{batch::Batch, kernels};

fn has_kernels(tensor: &Tensor<2>) -> bool {
    !tensor.is_autodiff() && tensor.device() == Device::flex()
}

fn run_kernel(input: Tensor<2>, batch: &Batch, columns: usize, kernel: impl FnOnce(&[f32], &mut [f32])) -> Tensor<2> {
    let mut output = vec![0.0; input.dims()[0] * columns];
    kernel(input.into_data().as_slice().expect("tensors hold f32"), &mut output);
    batch.lines(output, columns)
}

/// For each position, the sum of its rows of `table`.
pub(crate) fn embed(table: Tensor<2>, batch: &Batch) -> Tensor<2> {
    let bag = batch.rows[0].ids.len() / batch.rows[0].length;
    let rows = |part: usize| {
        let ids = batch
            .rows
            .iter()
            .flat_map(|row| (0..batch.length).map(move |at| row.ids.get(at * bag + part).map_or(0, |&id| id as usize)));
        table.clone().select(0, batch.indices(ids))
    };
    (1..bag).map(rows).fold(rows(0), Tensor::add)
}

/// The GELU of each line's first half, times its second half.
pub(crate) fn gate(input: Tensor<2>, batch: &Batch) -> Tensor<2> {
    let half = input.dims()[1] / 2;
    if has_kernels(&input) {
        return run_kernel(input, batch, half, |input, output| kernels::gate(input, half, output));
    }
    gelu(input.clone().narrow(1, 0, half)) * input.narrow(1, half, half)
}

/// How one layer attends.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize, serde::Serialize)]
pub(crate) struct Attention {
    pub heads: usize,
    /// The base of the rotary positions, if it has them.
    pub theta: Option<f32>,
    /// How far to each side a position sees, unless it sees its whole row.
    pub reach: Option<usize>,
}

/// For each position and each dimension of a head, the cosine and the sine of its angle. Dimension i turns with
/// i + size / 2, and the sine has the sign that this one is added with.
pub(crate) struct Turns {
    pub cosines: Vec<f32>,
    pub sines: Vec<f32>,
}

impl Turns {
    pub fn new(theta: Option<f32>, length: usize, size: usize) -> Turns {
        let speed = |pair: usize| theta.map_or(0.0, |theta| theta.powf((2 * pair) as f32 / size as f32).recip());
        let speeds: Vec<f32> = (0..size / 2).map(speed).collect();
        let mut turns = Turns { cosines: Vec::new(), sines: Vec::new() };
        for at in 0..length {
            let (sines, cosines): (Vec<_>, Vec<_>) = speeds.iter().map(|speed| (at as f32 * speed).sin_cos()).unzip();
            turns.cosines.extend(cosines.iter().chain(&cosines));
            turns.sines.extend(sines.iter().map(|sine| -sine).chain(sines.iter().copied()));
        }
        turns
    }
}

impl Attention {
    /// Attends within each row. A line of `packed` is a position's queries, then its keys, then its values.
    pub fn apply(&self, packed: Tensor<2>, batch: &Batch) -> Tensor<2> {
        let (rows, length, width) = (batch.rows.len(), batch.length, packed.dims()[1] / 3);
        let size = width / self.heads;
        let turns = Turns::new(self.theta, length, size);
        if has_kernels(&packed) && size.is_multiple_of(kernels::LANES) {
            return run_kernel(packed, batch, width, |packed, output| {
                let places = packed.chunks(length * 3 * width).zip(output.chunks_mut(length * width));
                let mut scratch = kernels::Scratch::default();
                for (row, (packed, output)) in batch.rows.iter().zip(places) {
                    kernels::attend(self, &turns, &packed[..row.length * 3 * width], width, &mut scratch, output);
                }
            });
        }
        let [queries, keys, values] = [0, 1, 2].map(|part| {
            packed.clone().narrow(1, part * width, width).reshape([rows, length, self.heads, size]).swap_dims(1, 2)
        });
        let [cosines, sines] =
            [turns.cosines, turns.sines].map(|table| batch.lines(table, size).reshape([1, 1, length, size]));
        let turned = |part: Tensor<4>| match self.theta {
            Some(_) => {
                let halves = [size / 2, 0].map(|start| part.clone().narrow(3, start, size / 2));
                part * cosines.clone() + Tensor::cat(halves.into(), 3) * sines.clone()
            }
            None => part,
        };
        let mixed = attention(turned(queries), turned(keys), values, self.hidden(batch), None, Default::default());
        mixed.swap_dims(1, 2).reshape([rows * length, width])
    }

    /// Which keys each query cannot see. Padding sees itself, so that no query is left without a key.
    fn hidden(&self, batch: &Batch) -> Option<Tensor<4, Bool>> {
        let (length, reach) = (batch.length, self.reach.unwrap_or(usize::MAX));
        let mut hidden = Vec::with_capacity(batch.rows.len() * length * length);
        for (row, query) in batch.rows.iter().flat_map(|row| (0..length).map(move |query| (row, query))) {
            hidden.extend((0..length).map(|key| key != query && (key >= row.length || key.abs_diff(query) > reach)));
        }
        let shape = [batch.rows.len(), 1, length, length];
        hidden.contains(&true).then(|| Tensor::from_data(TensorData::new(hidden, shape), batch.device))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::batch::Row;

    #[test]
    fn the_kernels_agree_with_burns_operations() {
        let (mut rng, device) = (fastrand::Rng::with_seed(1), Device::flex());
        for _ in 0..40 {
            let rows: Vec<Row> =
                (0..rng.usize(1..4)).map(|_| Row { length: rng.usize(1..50), ..Row::default() }).collect();
            let rows: Vec<&Row> = rows.iter().collect();
            let batch = Batch::new(&rows, &device);
            let (theta, reach) = (rng.bool().then_some(100.0), rng.bool().then(|| rng.usize(..20)));
            let attention = Attention { heads: rng.usize(1..3), theta, reach };
            let width = attention.heads * 16 * rng.usize(1..3);
            let values = (0..rows.len() * batch.length * 3 * width).map(|_| rng.f32() * 8.0 - 4.0);
            let input = batch.lines(values.collect(), 3 * width);
            let real =
                || batch.indices(rows.iter().zip(0..).flat_map(|(row, at)| (at * batch.length..).take(row.length)));
            let steps: [&dyn Fn(Tensor<2>) -> Tensor<2>; 2] =
                [&|input| attention.apply(input, &batch), &|input| gate(input, &batch)];
            for step in steps {
                let gap = step(input.clone()) - step(input.clone().autodiff()).without_autodiff();
                assert!(gap.select(0, real()).abs().max().into_scalar::<f32>() < 2e-5, "{attention:?}");
            }
        }
    }
}
