use serde::Deserialize;

use crate::Error;

/// One of Burn's back ends.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Device {
    /// The CPU.
    Flex,
    /// The CPU, more slowly. It needs the cargo feature `ndarray`.
    Ndarray,
    /// A GPU, through Vulkan. It needs the cargo feature `gpu`.
    Gpu,
}

impl Device {
    pub(crate) fn open(self) -> Result<burn::tensor::Device, Error> {
        match self {
            Device::Flex => Ok(burn::tensor::Device::flex()),
            #[cfg(feature = "ndarray")]
            #[allow(deprecated)]
            Device::Ndarray => Ok(burn::tensor::Device::ndarray()),
            #[cfg(not(feature = "ndarray"))]
            Device::Ndarray => Err(Error::NotBuilt("ndarray")),
            #[cfg(feature = "gpu")]
            Device::Gpu => {
                // Burn looks for the GPU at its first use, and panics if there is none.
                let device = burn::tensor::Device::vulkan(burn::tensor::DeviceKind::DefaultDevice);
                let first_use = || burn::tensor::Tensor::<1>::ones([1], &device).into_data();
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(first_use)).map_err(|_| Error::NoGpu)?;
                Ok(device)
            }
            #[cfg(not(feature = "gpu"))]
            Device::Gpu => Err(Error::NotBuilt("gpu")),
        }
    }
}
