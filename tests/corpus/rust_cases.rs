//! Cases in Rust, whose locks are futexes. corpus.h has the command line.

use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::Duration;

#[inline(never)]
fn fetch(milliseconds: u64) {
    thread::sleep(Duration::from_millis(milliseconds));
    // Something must follow, or the call would be a jump.
    unsafe { std::ptr::read_volatile(&milliseconds) };
}

#[inline(never)]
fn refresh(cache: &Mutex<u64>, fixed: bool, scale: u64) {
    for _ in 0..4 * scale {
        fetch(if fixed { 30 } else { 0 });
        let mut entries = cache.lock().unwrap(); // takes the mutex
        fetch(if fixed { 0 } else { 30 });
        *entries += 1;
    }
}

#[inline(never)]
fn consume(produced: &Mutex<u64>, changed: &Condvar, total: u64) {
    let mut count = produced.lock().unwrap();
    while *count < total {
        count = changed.wait(count).unwrap(); // waits for the condition
    }
}

fn main() {
    let words: Vec<String> = std::env::args().collect();
    let fixed = words.iter().any(|word| word == "fixed");
    let scale: u64 = words.last().unwrap().parse().unwrap();
    let (shared, changed) = (Mutex::new(0), Condvar::new());
    thread::scope(|scope| {
        if words[1] == "rust_mutex" {
            for _ in 0..3 {
                scope.spawn(|| refresh(&shared, fixed, scale));
            }
            return;
        }
        scope.spawn(|| {
            for _ in 0..15 * scale {
                fetch(if fixed { 5 } else { 20 });
                *shared.lock().unwrap() += 1;
                changed.notify_one();
            }
        });
        consume(&shared, &changed, 15 * scale);
    });
}
