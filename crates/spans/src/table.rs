use serde::{Deserialize, Serialize};

/// Rows of weights, one byte each, so that more of them stay in cache.
#[derive(Deserialize, Serialize)]
pub(crate) struct Table<const N: usize> {
    /// The weight that a stored 1 stands for.
    pub scale: f32,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

impl<const N: usize> Table<N> {
    /// Rounds `rows` to multiples of `scale`.
    pub fn new(rows: &[[f32; N]], scale: f32) -> Table<N> {
        Table { scale, bytes: rows.as_flattened().iter().map(|weight| (weight / scale).round() as i8 as u8).collect() }
    }

    #[inline]
    pub fn rows(&self) -> &[[i8; N]] {
        bytemuck::cast_slice(&self.bytes).as_chunks().0
    }
}
