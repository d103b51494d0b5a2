//! Holds items of a distinct type through each kind of Rust collection, pointer and enum.
#![allow(dead_code)]
use std::cell::RefCell;
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::rc::Rc;
use std::sync::{Arc, Mutex};

// Without pointers and all of one size, so that no guess can name them.
macro_rules! items {
    ($($name:ident)*) => { $(#[derive(Hash, PartialEq, Eq, PartialOrd, Ord)] struct $name(u64);)* };
}
items!(InVec InDeque InMap InSet InTree InHeap InList InSlice InRc InArc InOption InEnum InTrait
       InSharedTrait InStatic InThreadLocal InSharedSlice);

trait Speak {
    fn speak(&self) -> u64;
}
struct Parrot(Box<InTrait>);
struct Raven(u8, Box<InSharedTrait>);
impl Speak for Parrot {
    fn speak(&self) -> u64 { self.0 .0 }
}
impl Speak for Raven {
    fn speak(&self) -> u64 { self.1 .0 + 1 }
}

enum Event {
    Idle,
    Text(String),
    Data { code: u8, item: Box<InEnum> },
}

struct Ring {
    label: String,
    next: RefCell<Option<Rc<Ring>>>,
}

struct Keeper {
    vec: Vec<Box<InVec>>,
    deque: VecDeque<Box<InDeque>>,
    map: HashMap<u32, Box<InMap>>,
    set: HashSet<Box<InSet>>,
    tree: BTreeMap<u32, Box<InTree>>,
    heap: BinaryHeap<Box<InHeap>>,
    list: LinkedList<Box<InList>>,
    slice: Box<[Box<InSlice>]>,
    rc: Rc<RefCell<Box<InRc>>>,
    arc: Arc<Mutex<Box<InArc>>>,
    option: Option<Box<InOption>>,
    nothing: Option<String>,
    events: Vec<Event>,
    speaker: Box<dyn Speak>,
    shared_speaker: Arc<dyn Speak>,
    shared_slice: Rc<[Box<InSharedSlice>]>,
    shared_text: Arc<str>,
    name: String,
}

static REGISTRY: Mutex<Vec<Box<InStatic>>> = Mutex::new(Vec::new());
thread_local!(static SCRATCH: RefCell<Vec<Box<InThreadLocal>>> = RefCell::new(Vec::new()));

#[inline(never)]
fn keeper() -> Box<Keeper> {
    let mut keeper = Box::new(Keeper {
        vec: Vec::with_capacity(16),
        deque: VecDeque::with_capacity(15),
        map: (0..100).map(|n| (n, Box::new(InMap(0)))).collect(),
        set: (0..100).map(|n| Box::new(InSet(n))).collect(),
        tree: (0..100).map(|n| (n, Box::new(InTree(0)))).collect(),
        heap: (0..100).map(|n| Box::new(InHeap(n))).collect(),
        list: (0..100).map(|n| Box::new(InList(n))).collect(),
        slice: (0..100).map(|n| Box::new(InSlice(n))).collect(),
        rc: Rc::new(RefCell::new(Box::new(InRc(0)))),
        arc: Arc::new(Mutex::new(Box::new(InArc(0)))),
        option: Some(Box::new(InOption(0))),
        nothing: None,
        events: vec![Event::Idle, Event::Text("hello".into()), Event::Data { code: 7, item: Box::new(InEnum(0)) }],
        speaker: Box::new(Parrot(Box::new(InTrait(0)))),
        shared_speaker: Arc::new(Raven(0, Box::new(InSharedTrait(0)))),
        shared_slice: (0..3).map(|n| Box::new(InSharedSlice(n))).collect(),
        shared_text: "shared by all".into(),
        name: "Ada".into(),
    });
    for n in 0..11 {
        keeper.vec.push(Box::new(InVec(n)));
        keeper.deque.push_back(Box::new(InDeque(n)));
    }
    for _ in 0..9 {
        let front = keeper.deque.pop_front().unwrap();
        keeper.deque.push_back(front);
    }
    keeper.vec.pop();
    keeper
}

// Only a word in the unused capacity still points to the second item.
#[inline(never)]
fn fill_registry() {
    let mut registry = REGISTRY.lock().unwrap();
    registry.extend((0..2).map(|n| Box::new(InStatic(n))));
    escape(&*registry);
    std::mem::forget(registry.pop());
}

#[inline(never)]
fn lose_rings() {
    for n in 0..20 {
        let ring = Rc::new(Ring { label: format!("ring {n}"), next: RefCell::new(None) });
        *ring.next.borrow_mut() = Some(ring.clone());
        escape(&*ring);
    }
}

fn escape<T>(value: &T) {
    static mut SINK: usize = 0;
    unsafe {
        std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), value as *const T as usize);
        std::ptr::write_volatile(std::ptr::addr_of_mut!(SINK), 0);
    }
}

fn main() {
    fill_registry();
    lose_rings();
    let keeper = keeper();
    SCRATCH.with(|scratch| scratch.borrow_mut().push(Box::new(InThreadLocal(0))));
    escape(&keeper);
    println!("ready {}", std::process::id());
    let _ = std::io::stdin().read_line(&mut String::new());
    escape(&keeper);
    std::process::exit((keeper.speaker.speak() + keeper.shared_speaker.speak()) as i32);
}
