// A small executor, a channel and views into buffers, without crates. The argument says which holds the memory.
#![allow(dead_code)]
use std::future::Future;
use std::hint::black_box;
use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::{mpsc, Arc};
use std::task::{Context, Poll, Wake, Waker};

struct Never;
impl Future for Never {
    type Output = ();
    fn poll(self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        black_box(Poll::Pending)
    }
}
impl Wake for Never {
    fn wake(self: Arc<Self>) {}
}

// As in real executors, a task is known only by a header with a table of functions.
struct Operations {
    poll: unsafe fn(NonNull<Header>, &mut Context),
}
struct Header {
    operations: &'static Operations,
    number: usize,
}
#[repr(C)]
struct Slot<F> {
    header: Header,
    future: F,
}

unsafe fn poll<F: Future>(header: NonNull<Header>, context: &mut Context) {
    let slot = black_box(header.cast::<Slot<F>>().as_mut());
    let _ = Pin::new_unchecked(&mut slot.future).poll(context);
}

fn spawn<F: Future>(future: F) -> NonNull<Header> {
    let header = Header { operations: &Operations { poll: poll::<F> }, number: 0 };
    NonNull::from(Box::leak(Box::new(Slot { header, future }))).cast()
}

async fn read_request() {
    Never.await; // reading
}

async fn client_loop(number: usize) {
    let incoming = vec![number as u32; 1000];
    if number % 4 == 0 {
        Never.await; // backing off
    }
    read_request().await; // serving
    black_box(&incoming);
}

// Its future has the size of the one above.
async fn health_check(number: usize) {
    let history = vec![number as u32; 2000];
    read_request().await; // checking
    black_box(&history);
}

struct Event {
    id: u64,
    body: String,
}

struct View {
    start: *const u8,
    length: usize,
    buffer: Arc<Vec<u8>>,
}

#[derive(Default)]
struct Service {
    tasks: Vec<NonNull<Header>>,
    boxed: Vec<Pin<Box<dyn Future<Output = ()>>>>,
    events: Option<mpsc::Receiver<Event>>,
    views: Vec<View>,
}

fn main() {
    let mode = std::env::args().nth(1).unwrap();
    let mut service = Box::new(Service::default());
    let waker = Waker::from(Arc::new(Never));
    let mut context = Context::from_waker(&waker);
    let (sender, receiver) = mpsc::channel();

    if mode == "tasks" {
        service.tasks.extend((0..400).map(|number| spawn(client_loop(number))));
        service.tasks.extend((0..50).map(|number| spawn(health_check(number))));
        service.boxed.extend((0..30).map(|number| Box::pin(health_check(number)) as _));
    } else if mode == "channel" {
        (0..1000).for_each(|id| sender.send(Event { id, body: format!("{id:e<500}") }).unwrap());
        (0..40).for_each(|_| drop(receiver.recv()));
    } else {
        for _ in 0..100 {
            let buffer = Arc::new(vec![b'b'; 32768]);
            let length = if mode == "views" { 16 } else { 30000 };
            service.views.push(View { start: &buffer[100], length, buffer });
        }
    }
    service.events = Some(receiver);
    for task in &service.tasks {
        unsafe { (task.as_ref().operations.poll)(*task, &mut context) };
    }
    for future in &mut service.boxed {
        let _ = future.as_mut().poll(&mut context);
    }
    black_box(&service);
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    black_box((&service, &sender));
}
