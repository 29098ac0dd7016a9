//! LightGBM's trees, walked in Rust so that a run needs no C++.

use serde::{Deserialize, Serialize};

/// A split or a leaf. A split's children come after it.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(crate) struct Node {
    /// The input to compare, and the children for "at most `value`" and for "more". `None` in a leaf.
    pub split: Option<(u32, [u32; 2])>,
    /// A split's threshold, or a leaf's log odds.
    pub value: f64,
    /// How many training rows came here.
    pub rows: f64,
}

/// Trees whose leaves add up to log odds.
#[derive(Deserialize, Serialize)]
pub(crate) struct Trees(pub Vec<Vec<Node>>);

impl Trees {
    pub fn is_sound(&self, inputs: usize) -> bool {
        let is_sound = |tree: &Vec<Node>| {
            let mut splits = tree.iter().enumerate().filter_map(|(at, node)| Some((at, node.split?)));
            let is_later = |at: usize, child: u32| (at + 1..tree.len()).contains(&(child as usize));
            splits.all(|(at, (input, children))| {
                (input as usize) < inputs && children.iter().all(|&child| is_later(at, child))
            })
        };
        self.0.iter().all(|tree| !tree.is_empty() && is_sound(tree))
    }

    pub fn log_odds(&self, inputs: &[f32]) -> f32 {
        let leaf = |tree: &Vec<Node>| {
            let mut node = &tree[0];
            while let Some((input, children)) = node.split {
                node = &tree[children[usize::from(f64::from(inputs[input as usize]) > node.value)] as usize];
            }
            node.value
        };
        self.0.iter().map(leaf).sum::<f64>() as f32
    }

    /// The exact Shapley value of each input, by TreeSHAP. With the mean prediction they add up to the log odds.
    pub fn shap(&self, inputs: &[f32]) -> Vec<f64> {
        let mut values = vec![0.0; inputs.len()];
        for tree in &self.0 {
            descend(tree, 0, inputs, &[], &mut values);
        }
        values
    }
}

/// An input that the way to a leaf depends on.
#[derive(Clone, Copy)]
struct Step {
    input: usize,
    /// The share of training rows that pass all its splits on the way.
    share: f64,
    /// 1 if this row passes them, else 0.
    passes: f64,
}

fn descend(tree: &[Node], at: usize, inputs: &[f32], path: &[Step], values: &mut [f64]) {
    let node = tree[at];
    let Some((input, children)) = node.split else { return credit(path, node.value, values) };
    let input = input as usize;
    for (side, child) in children.into_iter().enumerate() {
        let mut path = path.to_vec();
        let earlier = path.iter().position(|step| step.input == input).map(|index| path.remove(index));
        let mut step = earlier.unwrap_or(Step { input, share: 1.0, passes: 1.0 });
        step.share *= tree[child as usize].rows / node.rows;
        step.passes *= f64::from(side == usize::from(f64::from(inputs[input]) > node.value));
        path.push(step);
        descend(tree, child as usize, inputs, &path, values);
    }
}

/// Shares out one leaf. Knowing an input changes the chance of reaching the leaf from `share` to `passes`, and the
/// Shapley value averages that change over every set of other inputs that could be known before it.
fn credit(path: &[Step], leaf: f64, values: &mut [f64]) {
    for (index, step) in path.iter().enumerate() {
        // For each size of set, the chance of passing the other inputs' splits, times that size's Shapley weight.
        let mut by_size = vec![0.0; path.len()];
        by_size[0] = 1.0;
        for (count, other) in (1..).zip(path[..index].iter().chain(&path[index + 1..])) {
            for size in (0..=count).rev() {
                let known = if size > 0 { by_size[size - 1] * other.passes * size as f64 } else { 0.0 };
                by_size[size] = (by_size[size] * other.share * (count - size) as f64 + known) / (count + 1) as f64;
            }
        }
        values[step.input] += leaf * (step.passes - step.share) * by_size.iter().sum::<f64>();
    }
}
