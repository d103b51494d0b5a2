// Memory that an async service holds, by the mode in its argument:
//   tasks    2,000 tasks that never end, each with 16 kB
//   channel  20,000 events sent to a receiver that took one and is stuck
//   views    300 views of 16 bytes, each into a buffer of 64 KiB
use bytes::{Bytes, BytesMut};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{mpsc, watch};

struct Client {
    id: String,
    incoming: Vec<Option<u16>>,
}

struct Event {
    id: u64,
    body: String,
}

#[derive(Default)]
struct AppState {
    ids: Mutex<Vec<Bytes>>,
}

async fn client_loop(number: usize, mut stop: watch::Receiver<bool>) {
    let client = Client { id: format!("device-{number}"), incoming: vec![None; 4096] };
    let _ = stop.changed().await; // the clients wait here
    println!("{} {:?}", client.id, client.incoming);
}

async fn consumer(mut events: mpsc::UnboundedReceiver<Event>) {
    while let Some(event) = events.recv().await {
        tokio::time::sleep(Duration::from_secs(3600)).await;
        println!("{} {}", event.id, event.body);
    }
}

fn main() {
    let mode = std::env::args().nth(1).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let runtime = match std::env::args().nth(2) {
        Some(_) => runtime,
        None => tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap(),
    };
    runtime.block_on(async {
        let state = Arc::new(AppState::default());
        let (_stop, stopped) = watch::channel(false);
        let (sender, events) = mpsc::unbounded_channel();
        tokio::spawn(consumer(events));
        match mode.as_str() {
            "tasks" => (0..2000).for_each(|number| drop(tokio::spawn(client_loop(number, stopped.clone())))),
            "channel" => (0..20000).for_each(|id| drop(sender.send(Event { id, body: format!("{id:e<500}") }))),
            _ => (0..300).for_each(|_| {
                let mut buffer = BytesMut::with_capacity(65536);
                buffer.resize(65536, b'b');
                state.ids.lock().unwrap().push(buffer.freeze().slice(100..116));
            }),
        }
        // The one worker takes tasks in order, so all the others have begun to wait by the end of this one.
        tokio::spawn(async { tokio::task::yield_now().await }).await.unwrap();
        println!("ready");
        std::io::stdin().read_line(&mut String::new()).unwrap();
        println!("{:?}", state.ids);
    });
}
