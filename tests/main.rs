//! End-to-end tests of the real binary. All their text is invented.

mod accuracy;
mod bad_input;
mod config;
mod explain;
mod filter;
mod judge;
mod mask;
mod support;
mod train;
