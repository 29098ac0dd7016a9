//! Laya's decision head: a few plain transformer layers, and a score at each option's mask token.

use burn::tensor::{
    Tensor,
    activation::{gelu, relu},
};

use super::Laya;
use crate::{
    batch::Batch,
    ops::Attention,
    weights::{Layout, Shape, Weights},
};

const EPSILON: f64 = 1e-5;
const ACT_WIDTH: usize = 256;

pub(super) fn heads(width: usize) -> usize {
    (width / 64).max(1)
}

impl Laya {
    /// The act head and `temperature` change no answer. They are kept so that `laya` loads what we write.
    pub(super) fn head_layout(&self) -> Layout {
        let width = self.encoder.width;
        let mut layout =
            vec![("type_emb.weight".into(), Shape::Table(3, width)), ("temperature".into(), Shape::Scale(3))];
        let mut add = |prefix: String, shape: Shape| {
            let (Shape::Matrix(outputs, _) | Shape::Table(outputs, _) | Shape::Scale(outputs) | Shape::Bias(outputs)) =
                shape;
            layout.extend([(format!("{prefix}weight"), shape), (format!("{prefix}bias"), Shape::Bias(outputs))]);
        };
        for layer in 0..self.settings.head_layers {
            let name = |part: &str| format!("head.layers.{layer}.{part}");
            add(name("norm1."), Shape::Scale(width));
            add(name("self_attn.in_proj_"), Shape::Matrix(3 * width, width));
            add(name("self_attn.out_proj."), Shape::Matrix(width, width));
            add(name("norm2."), Shape::Scale(width));
            add(name("linear1."), Shape::Matrix(4 * width, width));
            add(name("linear2."), Shape::Matrix(width, 4 * width));
        }
        add("scorer.0.".into(), Shape::Scale(width));
        add("scorer.1.".into(), Shape::Matrix(width, width));
        add("scorer.3.".into(), Shape::Table(1, width));
        add("act_head.0.".into(), Shape::Matrix(ACT_WIDTH, width + 4));
        add("act_head.2.".into(), Shape::Matrix(self.settings.act_costs.len() + 1, ACT_WIDTH));
        layout
    }

    /// A line for each row, with a logit for each option. A row with fewer options than others is filled with -1e4.
    pub fn logits(&self, weights: &Weights, batch: &Batch) -> Tensor<2> {
        let (layers, slots) = (self.settings.head_layers, batch.slots());
        let lines = if layers == 0 { slots } else { batch.length };
        let kinds = batch.indices(batch.rows.iter().flat_map(|row| std::iter::repeat_n(row.kind, lines)));
        let mut state =
            self.encoder.forward(weights, batch, layers == 0) + weights.get("type_emb.weight").select(0, kinds);
        let attention = Attention { heads: heads(self.encoder.width), theta: None, reach: None };
        for layer in 0..layers {
            let name = |part: &str| format!("head.layers.{layer}.{part}");
            let input = weights.norm(&name("norm1."), EPSILON, state.clone());
            let mut mixed = attention.apply(weights.linear(&name("self_attn.in_proj_"), input), batch);
            if layer + 1 == layers {
                (state, mixed) = (state.select(0, batch.picks()), mixed.select(0, batch.picks()));
            }
            state = state + weights.linear(&name("self_attn.out_proj."), mixed);
            let wide = weights.linear(&name("linear1."), weights.norm(&name("norm2."), EPSILON, state.clone()));
            state = state + weights.linear(&name("linear2."), relu(wide));
        }
        let hidden = gelu(weights.linear("scorer.1.", weights.norm("scorer.0.", EPSILON, state)));
        // As a matrix product with one column, this would be summed in an order that depends on the batch.
        let logits = (hidden * weights.get("scorer.3.weight")).sum_dim(1) + weights.get("scorer.3.bias");
        let unused =
            batch.asks().flat_map(|(_, ask)| (0..slots).map(|slot| if slot < ask.picks.len() { 0.0 } else { -1e4 }));
        logits.reshape([batch.rows.len(), slots]) + batch.lines(unused.collect(), slots)
    }
}
