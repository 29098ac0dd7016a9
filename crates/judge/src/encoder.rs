//! The ModernBERT encoder, of any size.

use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};

use crate::{
    batch::Batch,
    ops::{self, Attention},
    weights::{Layout, Shape, Weights},
};

pub(crate) const EMBEDDINGS: &str = "encoder.embeddings.tok_embeddings.weight";

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Encoder {
    pub vocabulary: usize,
    pub width: usize,
    pub intermediate: usize,
    pub epsilon: f64,
    pub layers: Vec<Attention>,
}

impl Encoder {
    /// Whether its width divides into heads, and those into pairs.
    pub fn is_sound(&self) -> bool {
        let divides = |layer: &Attention| layer.heads > 0 && self.width.is_multiple_of(layer.heads.saturating_mul(2));
        [self.width, self.intermediate].iter().all(|size| (1..1 << 20).contains(size))
            && !self.layers.is_empty()
            && self.layers.iter().all(divides)
    }

    pub fn layout(&self) -> Layout {
        let &Encoder { vocabulary, width, intermediate, .. } = self;
        let mut layout = vec![
            (EMBEDDINGS.into(), Shape::Table(vocabulary, width)),
            ("encoder.embeddings.norm.weight".into(), Shape::Scale(width)),
            ("encoder.final_norm.weight".into(), Shape::Scale(width)),
        ];
        let parts = [
            ("attn_norm", Shape::Scale(width)),
            ("attn.Wqkv", Shape::Matrix(3 * width, width)),
            ("attn.Wo", Shape::Matrix(width, width)),
            ("mlp_norm", Shape::Scale(width)),
            ("mlp.Wi", Shape::Matrix(2 * intermediate, width)),
            ("mlp.Wo", Shape::Matrix(width, intermediate)),
        ];
        for layer in 0..self.layers.len() {
            // The first layer's input has just been normalised.
            let parts = parts.iter().skip(usize::from(layer == 0));
            layout.extend(parts.map(|(part, shape)| (format!("encoder.layers.{layer}.{part}.weight"), *shape)));
        }
        layout
    }

    /// A line for each position, or with `only_picks` for each of [`Batch::picks`], which saves most of a layer.
    pub fn forward(&self, weights: &Weights, batch: &Batch, only_picks: bool) -> Tensor<2> {
        let norm = |prefix: &str, input| weights.norm(prefix, self.epsilon, input);
        let mut state = norm("encoder.embeddings.norm.", ops::embed(weights.get(EMBEDDINGS), batch));
        for (layer, attention) in self.layers.iter().enumerate() {
            let name = |part: &str| format!("encoder.layers.{layer}.{part}.");
            let input = if layer == 0 { state.clone() } else { norm(&name("attn_norm"), state.clone()) };
            let mut mixed = attention.apply(weights.linear(&name("attn.Wqkv"), input), batch);
            if only_picks && layer + 1 == self.layers.len() {
                (state, mixed) = (state.select(0, batch.picks()), mixed.select(0, batch.picks()));
            }
            state = state + weights.linear(&name("attn.Wo"), mixed);
            let wide = weights.linear(&name("mlp.Wi"), norm(&name("mlp_norm"), state.clone()));
            state = state + weights.linear(&name("mlp.Wo"), ops::gate(wide, batch));
        }
        norm("encoder.final_norm.", state)
    }
}
