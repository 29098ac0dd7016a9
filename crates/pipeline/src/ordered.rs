//! Spreads one shard's batches over all threads.

use std::{
    collections::VecDeque,
    sync::{
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
};

/// How many shards are being read. They share one allowance of batches, which bounds memory.
static READING: AtomicUsize = AtomicUsize::new(0);

struct Reading;

impl Drop for Reading {
    fn drop(&mut self) {
        READING.fetch_sub(1, Relaxed);
    }
}

/// Runs `work` on rayon's threads for each item from `next`, and gives the results to `done` in order. When `next`
/// fails, the items before it are still done.
///
/// It waits for those threads, so it must not be called on one of them.
pub fn in_order<T: Send, R: Send, E>(
    mut next: impl FnMut() -> Result<Option<T>, E>,
    work: impl Fn(T) -> R + Sync,
    mut done: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    READING.fetch_add(1, Relaxed);
    let _reading = Reading;
    let allowance = || 1 + (2 * rayon::current_num_threads()).div_ceil(READING.load(Relaxed));
    rayon::in_place_scope(|scope| {
        let (mut pending, mut end) = (VecDeque::new(), None);
        loop {
            while end.is_none() && pending.len() < allowance() {
                match next() {
                    Ok(Some(item)) => {
                        let ((sender, receiver), work) = (mpsc::sync_channel(1), &work);
                        scope.spawn(move |_| drop(sender.send(work(item))));
                        pending.push_back(receiver);
                    }
                    ended => end = Some(ended.map(drop)),
                }
            }
            // A result is missing only if its work panicked, and the scope passes that panic on.
            match pending.pop_front().and_then(|receiver| receiver.recv().ok()) {
                Some(result) => done(result)?,
                None => return end.unwrap_or(Ok(())),
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_order_and_finishes_what_came_before_a_failure() {
        let (mut items, mut results) = (0..100u64, Vec::new());
        let work = |item| {
            std::thread::sleep(std::time::Duration::from_micros(item % 3 * 300));
            item
        };
        let end = in_order(
            || items.next().map(Some).ok_or("broken"),
            work,
            |result| {
                results.push(result);
                Ok(())
            },
        );
        assert_eq!((end, results), (Err("broken"), (0..100).collect()));
    }
}
