//! Files of named tensors. They are read one tensor at a time, so a large file is never in memory whole.

use std::{
    borrow::Cow,
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
    rc::Rc,
};

use burn::tensor::{DType, TensorData};
use pytorch_reader::PytorchReader;
use safetensors::{Dtype, tensor::Metadata};

struct Entry<'a> {
    /// A type that is no float is given by its name.
    dtype: Result<DType, String>,
    shape: Vec<usize>,
    read: Box<dyn Fn() -> io::Result<Vec<u8>> + 'a>,
}

/// The tensors of a file that have not been taken yet. An error says what is wrong with the file.
#[derive(Default)]
pub(crate) struct Stored<'a> {
    entries: BTreeMap<String, Entry<'a>>,
    pub notes: HashMap<String, String>,
}

fn float(name: String) -> Result<DType, String> {
    let mut floats = [DType::F16, DType::BF16, DType::F32].into_iter();
    floats.find(|float| format!("{float:?}") == name).ok_or(name)
}

impl<'a> Stored<'a> {
    /// Opens a safetensors file, or PyTorch's `.bin`, of which no code is run.
    pub fn open(path: &Path) -> Result<Stored<'a>, String> {
        if path.extension().is_none_or(|ending| ending != "bin") {
            return Stored::read(File::open(path).map_err(|error| error.to_string())?);
        }
        let entry = |(name, tensor): (String, pytorch_reader::Tensor)| {
            let (dtype, shape) = (float(format!("{:?}", tensor.dtype())), tensor.shape().to_vec());
            (name, Entry { dtype, shape, read: Box::new(move || tensor.read()) })
        };
        let tensors = PytorchReader::new(path).map_err(|error| error.to_string())?.into_tensors();
        Ok(Stored { entries: tensors.into_iter().map(entry).collect(), ..Stored::default() })
    }

    /// Reads the header of a safetensors file.
    pub fn read(mut file: impl Read + Seek + 'a) -> Result<Stored<'a>, String> {
        let mut header = || -> io::Result<(u64, u64, Metadata)> {
            let mut length = [0; 8];
            file.read_exact(&mut length)?;
            let length = u64::from_le_bytes(length);
            let metadata = serde_json::from_reader(io::BufReader::new(file.by_ref().take(length)))?;
            Ok((length.saturating_add(8), file.seek(SeekFrom::End(0))?, metadata))
        };
        let (start, size, metadata) = header().map_err(|error| format!("cut, or not a safetensors file: {error}"))?;
        let (file, mut entries) = (Rc::new(RefCell::new(file)), BTreeMap::new());
        for name in metadata.offset_keys() {
            let info = metadata.info(&name).expect("the name is the header's own");
            let (file, (from, to)) = (file.clone(), info.data_offsets);
            if to as u64 > size.saturating_sub(start) {
                return Err(format!("the file is cut: it ends after {size} bytes, in the tensor `{name}`"));
            }
            let read = move || {
                let (mut file, mut bytes) = (file.borrow_mut(), vec![0; to - from]);
                file.seek(SeekFrom::Start(start + from as u64))?;
                file.read_exact(&mut bytes).map(|()| bytes)
            };
            let dtype = float(format!("{:?}", info.dtype));
            entries.insert(name, Entry { dtype, shape: info.shape.clone(), read: Box::new(read) });
        }
        Ok(Stored { entries, notes: metadata.metadata().clone().unwrap_or_default() })
    }

    /// Renames the tensors, and forgets those that get no name.
    pub fn rename(&mut self, new_name: impl Fn(&str) -> Option<String>) {
        let entries = std::mem::take(&mut self.entries).into_iter();
        self.entries = entries.filter_map(|(name, entry)| Some((new_name(&name)?, entry))).collect();
    }

    pub fn has(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    /// The values of a tensor that must have `shape`.
    pub fn take(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>, String> {
        let failed = |cause: String| format!("the tensor `{name}` {cause}");
        let entry = self.entries.remove(name).ok_or_else(|| failed("is missing".into()))?;
        if entry.shape != shape {
            return Err(failed(format!("has the shape {:?}, and the config needs {shape:?}", entry.shape)));
        }
        let dtype = entry.dtype.map_err(|dtype| failed(format!("holds {dtype}, not F16, BF16 or F32")))?;
        let bytes = (entry.read)().map_err(|error| failed(format!("cannot be read: {error}")))?;
        let values: Vec<f32> = TensorData::try_from_bytes_vec(bytes, entry.shape, dtype)
            .and_then(TensorData::try_into_vec_as)
            .map_err(|error| failed(format!("cannot be read: {error}")))?;
        match values.iter().fold(true, |is_finite, value| is_finite & value.is_finite()) {
            true => Ok(values),
            false => Err(failed("holds a value that is not finite".into())),
        }
    }

    /// Fails unless every tensor was taken.
    pub fn finish(self) -> Result<(), String> {
        self.entries.keys().next().map_or(Ok(()), |name| Err(format!("the tensor `{name}` is not part of this model")))
    }
}

/// A tensor to write with the safetensors crate. Its values are made only when its turn comes.
pub(crate) struct Written<'a> {
    pub shape: Vec<usize>,
    pub dtype: Dtype,
    pub values: Box<dyn Fn() -> TensorData + 'a>,
}

impl safetensors::View for Written<'_> {
    fn dtype(&self) -> Dtype {
        self.dtype
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn data(&self) -> Cow<'_, [u8]> {
        let dtype = float(format!("{:?}", self.dtype)).expect("only floats are written");
        (self.values)().convert_dtype(dtype).as_bytes().to_vec().into()
    }

    fn data_len(&self) -> usize {
        self.shape.iter().product::<usize>() * self.dtype.bitsize() / 8
    }
}
