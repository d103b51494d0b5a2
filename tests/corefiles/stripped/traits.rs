// Trait objects, in a program that has symbols and no debug information.
use std::io::Read;
use std::sync::Arc;

trait Job {
    fn cost(&self) -> usize;
}

struct Upload {
    name: String,
    parts: [usize; 12],
}
struct Resize {
    sizes: Vec<u32>,
    steps: [usize; 20],
    label: String,
}

impl Job for Upload {
    fn cost(&self) -> usize {
        self.name.len() + self.parts[3]
    }
}
impl Job for Resize {
    fn cost(&self) -> usize {
        self.sizes.len() + self.steps[5] + self.label.len()
    }
}

fn main() {
    let mut jobs: Vec<Box<dyn Job>> = Vec::new();
    let mut shared: Vec<Arc<dyn Job>> = Vec::new();
    for i in 0..200 {
        jobs.push(Box::new(Upload { name: i.to_string(), parts: [i; 12] }));
        shared.push(Arc::new(Resize { sizes: vec![1], steps: [i; 20], label: i.to_string() }));
    }
    println!("ready");
    let _ = std::io::stdin().read(&mut [0]);
    println!("{}", jobs.iter().map(|job| job.cost()).sum::<usize>() + shared[7].cost());
}
