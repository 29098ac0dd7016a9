//! The hash behind hashed features and file names. Stored models depend on it, so it never changes.

/// Folds one more value into a hash.
#[inline]
pub fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(26) ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// Hashes a run of characters.
#[inline]
pub fn chars(chars: impl IntoIterator<Item = char>) -> u64 {
    chars.into_iter().fold(1, |hash, c| mix(hash, c.into()))
}

/// The row for `hash` in a table of `1 << bits` rows.
#[inline]
pub fn row(hash: u64, bits: u32) -> usize {
    (hash >> (64 - bits)) as usize
}
