//! End-to-end tests of the real binary. All their text is invented.

mod accuracy;
mod annotate;
mod bad_input;
mod config;
mod corpora;
mod explain;
mod filter;
mod judge;
mod mask;
mod precision;
mod purge;
mod reruns;
mod support;
mod train;
