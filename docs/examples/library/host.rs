//! As host.c. It declares the few functions that it uses, which bindgen could do for all.
//!
//!     rustc --edition 2021 host.rs -C link-args="$(gangsched config --libs)"
use std::ffi::{CStr, CString};
use std::os::raw::{c_char, c_int};

const THREADS: usize = 4;
const JOBS: usize = 100;
const NODES: usize = 64;

#[repr(C)]
struct Terms {
    estimate: f64,
    submitted: f64,
    priority: i32,
    team: i32,
    preemptible: i32,
    preempts: i32,
    held: i32,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Decision {
    kind: i32,
    reason: i32,
    members: i64,
    members_before: i64,
    job: [c_char; 512],
}

extern "C" {
    fn gsched_error() -> *const c_char;
    fn gsched_cluster_open(json: *const c_char, out: &mut u64) -> c_int;
    fn gsched_gang_open(cluster: u64, json: *const c_char, out: &mut u64) -> c_int;
    fn gsched_scheduler_open(cluster: u64, json: *const c_char, out: &mut u64) -> c_int;
    fn gsched_close(handle: u64) -> c_int;
    fn gsched_submit(scheduler: u64, job: *const c_char, gang: u64, terms: &Terms) -> c_int;
    fn gsched_step(scheduler: u64, now: f64, out: *mut Decision, capacity: i64, count: &mut i64) -> c_int;
    fn gsched_job_members(scheduler: u64, job: *const c_char, out: *mut i32, capacity: i64, count: &mut i64) -> c_int;
    fn gsched_finish(scheduler: u64, job: *const c_char) -> c_int;
}

fn check(status: c_int) {
    assert!(status == 0, "{:?}", unsafe { CStr::from_ptr(gsched_error()) });
}

fn text(given: &str) -> CString {
    CString::new(given).unwrap()
}

fn for_each_job(work: impl Fn(usize, CString) + Sync) {
    std::thread::scope(|scope| {
        for first in 0..THREADS {
            let work = &work;
            scope.spawn(move || (first..JOBS).step_by(THREADS).for_each(|job| work(job, text(&format!("job-{job}")))));
        }
    });
}

fn main() {
    let (mut cluster, mut scheduler) = (0, 0);
    check(unsafe { gsched_cluster_open(text(r#"{"nodes": 64, "topology": {"rack": 8}}"#).as_ptr(), &mut cluster) });
    check(unsafe { gsched_scheduler_open(cluster, text(r#"{"backfill": "easy"}"#).as_ptr(), &mut scheduler) });
    for_each_job(|job, name| {
        let (estimate, submitted) = ((10 + job % 5 * 10) as f64, job as f64 - JOBS as f64);
        let terms = Terms { estimate, submitted, priority: 0, team: 0, preemptible: 1, preempts: 1, held: 0 };
        let (json, mut gang) = (text(&format!(r#"{{"size": {}, "near": "rack"}}"#, 1 + job * 7 % 16)), 0);
        check(unsafe { gsched_gang_open(cluster, json.as_ptr(), &mut gang) });
        check(unsafe { gsched_submit(scheduler, name.as_ptr(), gang, &terms) });
        check(unsafe { gsched_close(gang) });
    });
    let (mut ends, mut now) = ([None; JOBS], 0);
    while ends.contains(&None) {
        for_each_job(|job, name| {
            if ends[job] == Some(now) {
                check(unsafe { gsched_finish(scheduler, name.as_ptr()) });
            }
        });
        let mut decisions = [Decision { kind: 0, reason: 0, members: 0, members_before: 0, job: [0; 512] }; NODES];
        let (mut members, mut count, mut size) = ([0; NODES], 0, 0);
        check(unsafe { gsched_step(scheduler, now as f64, decisions.as_mut_ptr(), NODES as i64, &mut count) });
        for decision in &decisions[..count as usize] {
            let name = unsafe { CStr::from_ptr(decision.job.as_ptr()) };
            check(unsafe { gsched_job_members(scheduler, name.as_ptr(), members.as_mut_ptr(), NODES as i64, &mut size) });
            let name = name.to_str().unwrap();
            let job: usize = name[4..].parse().unwrap();
            ends[job] = Some(now + 10 + job % 5 * 10);
            println!("{now} {name} {} {size}", members[0]);
        }
        now += 10;
    }
    check(unsafe { gsched_close(scheduler) });
    check(unsafe { gsched_close(cluster) });
}
