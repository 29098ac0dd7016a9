//! A network's weights, under the names that PyTorch gives them.

use std::collections::BTreeMap;

use burn::tensor::{Device, Tensor, TensorData, module};
use safetensors::Dtype;

use crate::stored::{Stored, Written};

/// What a tensor is for, and its size.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    /// A linear layer's outputs and inputs. In memory it is transposed, which makes products faster.
    Matrix(usize, usize),
    /// Rows of embeddings.
    Table(usize, usize),
    Scale(usize),
    Bias(usize),
}

/// The tensors of a network.
pub(crate) type Layout = Vec<(String, Shape)>;

impl Shape {
    fn stored(self) -> Vec<usize> {
        match self {
            Shape::Matrix(rows, columns) | Shape::Table(rows, columns) => vec![rows, columns],
            Shape::Scale(length) | Shape::Bias(length) => vec![length],
        }
    }

    /// The tensor for values in their stored order.
    fn tensor(self, values: Vec<f32>, device: &Device) -> Tensor<2> {
        let data = match self {
            Shape::Matrix(outputs, inputs) => {
                let mut turned = vec![0.0; values.len()];
                for (block, rows) in values.chunks(16 * inputs).enumerate() {
                    for (input, row) in turned.chunks_mut(outputs).enumerate() {
                        row[16 * block..].iter_mut().zip(rows.chunks(inputs)).for_each(|(to, from)| *to = from[input]);
                    }
                }
                TensorData::new(turned, [inputs, outputs])
            }
            Shape::Table(rows, columns) => TensorData::new(values, [rows, columns]),
            Shape::Scale(length) | Shape::Bias(length) => TensorData::new(values, [1, length]),
        };
        Tensor::from_data(data, device)
    }

    /// Takes a tensor of this shape out of a file.
    pub fn take(self, stored: &mut Stored, name: &str, device: &Device) -> Result<Tensor<2>, String> {
        Ok(self.tensor(stored.take(name, &self.stored())?, device))
    }

    /// `tensor` as a file holds it.
    pub fn written(self, tensor: &Tensor<2>, dtype: Dtype) -> Written<'_> {
        let values = move || if let Shape::Matrix(..) = self { tensor.clone().t() } else { tensor.clone() }.into_data();
        Written { shape: self.stored(), dtype, values: Box::new(values) }
    }

    fn random(self, rng: &mut fastrand::Rng, device: &Device) -> Tensor<2> {
        let (centre, reach) = match self {
            Shape::Matrix(_, inputs) => (0.0, (inputs as f32).sqrt().recip()),
            Shape::Table(..) => (0.0, 0.05),
            Shape::Scale(_) => (1.0, 0.0),
            Shape::Bias(_) => (0.0, 0.0),
        };
        let values = (0..self.stored().iter().product()).map(|_| centre + reach * (2.0 * rng.f32() - 1.0));
        self.tensor(values.collect(), device)
    }
}

/// Cloning it shares the values.
#[derive(Clone)]
pub(crate) struct Weights {
    pub tensors: BTreeMap<String, (Shape, Tensor<2>)>,
    pub device: Device,
}

impl Weights {
    /// The seeded weights that training starts from.
    pub fn random(layout: Layout, device: &Device) -> Weights {
        let mut rng = fastrand::Rng::with_seed(1);
        let tensors = layout.into_iter().map(|(name, shape)| (name, (shape, shape.random(&mut rng, device))));
        Weights { tensors: tensors.collect(), device: device.clone() }
    }

    /// Reads a file that holds the tensors of `layout` and no others.
    pub fn read(layout: Layout, mut stored: Stored, device: &Device) -> Result<Weights, String> {
        let mut tensors = BTreeMap::new();
        for (name, shape) in layout {
            let tensor = shape.take(&mut stored, &name, device)?;
            tensors.insert(name, (shape, tensor));
        }
        stored.finish().map(|()| Weights { tensors, device: device.clone() })
    }

    /// The tensors at half precision.
    pub fn written(&self) -> impl Iterator<Item = (&String, Written<'_>)> {
        self.tensors.iter().map(|(name, (shape, tensor))| (name, shape.written(tensor, Dtype::F16)))
    }

    pub fn get(&self, name: &str) -> Tensor<2> {
        self.tensors[name].1.clone()
    }

    fn bias(&self, prefix: &str) -> Option<Tensor<2>> {
        self.tensors.get(&format!("{prefix}bias")).map(|(_, bias)| bias.clone())
    }

    /// Applies the linear layer whose tensors' names start with `prefix`.
    pub fn linear(&self, prefix: &str, input: Tensor<2>) -> Tensor<2> {
        let product = input.matmul(self.get(&format!("{prefix}weight")));
        self.bias(prefix).into_iter().fold(product, Tensor::add)
    }

    /// Applies the layer norm whose tensors' names start with `prefix`.
    pub fn norm(&self, prefix: &str, epsilon: f64, input: Tensor<2>) -> Tensor<2> {
        let flat = |row: Tensor<2>| row.squeeze_dim(0);
        module::layer_norm(input, flat(self.get(&format!("{prefix}weight"))), self.bias(prefix).map(flat), epsilon)
    }
}
