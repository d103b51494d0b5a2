//! Objects of one type that hold different variants, each with a pointer at the same offset.
#![allow(dead_code)]
use std::sync::Mutex;

struct Old([u64; 100]);
struct New([u64; 200]);

enum Protocol {
    Old(Box<Old>),
    New(Box<New>),
}

struct Connection {
    protocol: Protocol,
}

static CONNECTIONS: Mutex<Vec<Box<Connection>>> = Mutex::new(Vec::new());

fn main() {
    for n in 0..100 {
        let protocol = if n % 4 == 0 { Protocol::New(Box::new(New([n; 200]))) } else { Protocol::Old(Box::new(Old([n; 100]))) };
        CONNECTIONS.lock().unwrap().push(Box::new(Connection { protocol }));
    }
    println!("ready {}", std::process::id());
    let _ = std::io::stdin().read_line(&mut String::new());
}
