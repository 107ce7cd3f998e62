//! rayon, behind ../runtime.h. Loops start inside the pool, which spares each a thread switch.
use rayon::prelude::*;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const SPLIT_ITEM: u32 = 1;
const SPLIT_BLOCKS: u32 = 2;
const SPLIT_STATIC: u32 = 3;
const BLOCKS: usize = 256;

static CHOSEN: AtomicU32 = AtomicU32::new(0);

#[repr(C)]
pub struct Work {
    steps: *const u32,
    out: *mut u32,
    count: usize,
    salt: u32,
}

// Each item writes only its own result.
unsafe impl Sync for Work {}

extern "C" {
    fn work_item(job: &Work, index: usize);
    fn work_range(job: &Work, begin: usize, end: usize);
    fn work_part(job: &Work, part: usize, count: usize) -> Work;
}

#[no_mangle]
pub extern "C" fn runtime_run(split: u32, workers: u32, body: extern "C" fn() -> f64) -> f64 {
    CHOSEN.store(split, Relaxed);
    let builder = rayon::ThreadPoolBuilder::new().num_threads(workers as usize);
    builder.build().expect("a pool").install(|| body())
}

fn map_blocks(job: &Work, blocks: usize) {
    let blocks = blocks.min(job.count);
    (0..blocks).into_par_iter().with_max_len(1).for_each(|i| unsafe {
        work_range(job, job.count * i / blocks, job.count * (i + 1) / blocks)
    })
}

#[no_mangle]
pub extern "C" fn runtime_map(job: &Work) {
    let items = (0..job.count).into_par_iter();
    let run = |i| unsafe { work_item(job, i) };
    match CHOSEN.load(Relaxed) {
        SPLIT_ITEM => items.with_max_len(1).for_each(run),
        SPLIT_BLOCKS => map_blocks(job, BLOCKS),
        SPLIT_STATIC => map_blocks(job, rayon::current_num_threads()),
        _ => items.for_each(run),
    }
}

#[no_mangle]
pub extern "C" fn runtime_nested(job: &Work, parts: usize) {
    (0..parts)
        .into_par_iter()
        .for_each(|i| runtime_map(&unsafe { work_part(job, i, parts) }))
}
