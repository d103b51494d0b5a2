// Loses nothing, while using what Rust's runtime keeps to the end.
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{mpsc, Mutex};
use std::thread;

static NAMES: Mutex<Vec<String>> = Mutex::new(Vec::new());
thread_local!(static SCRATCH: RefCell<Vec<u64>> = RefCell::new(vec![1; 100]));

fn main() {
    let (sender, receiver) = mpsc::channel();
    let workers: Vec<_> = (0..4u64)
        .map(|number| {
            let sender = sender.clone();
            thread::spawn(move || {
                SCRATCH.with(|scratch| scratch.borrow_mut().push(number));
                NAMES.lock().unwrap().push(format!("worker {number}"));
                sender.send((number, "x".repeat(100))).unwrap();
            })
        })
        .collect();
    drop(sender);
    let results: HashMap<u64, String> = receiver.iter().collect();
    for worker in workers {
        worker.join().unwrap();
    }
    SCRATCH.with(|scratch| println!("{}", results.len() + scratch.borrow().len()));
}
