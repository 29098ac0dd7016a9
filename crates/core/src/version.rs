use serde::{Deserialize, Serialize};

/// The `version` field of a stored JSON format. Reading fails on any number but `N`.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Version<const N: u32>;

impl<const N: u32> From<Version<N>> for u32 {
    fn from(_: Version<N>) -> u32 {
        N
    }
}

impl<const N: u32> TryFrom<u32> for Version<N> {
    type Error = String;

    fn try_from(found: u32) -> Result<Version<N>, String> {
        if found == N {
            Ok(Version)
        } else {
            Err(format!("it has format version {found}, and this hairyo reads version {N}"))
        }
    }
}
