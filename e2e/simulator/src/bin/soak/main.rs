//! Runs many schedules, and says which states they reached. docs/contributing/simulator.md has the settings.

mod search;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use simulator::schedule::{Run, Starts};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TRACE_LINES: usize = 60;

#[derive(Default)]
struct Tally {
    schedules: u64,
    reached: BTreeMap<&'static str, u64>,
    failures: Vec<(u64, Run)>,
}

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty())?;
    Some(text.parse().unwrap_or_else(|_| {
        eprintln!("{name} must be a whole number, not {text:?}");
        std::process::exit(2)
    }))
}

fn print_run(seed: u64, run: &Run, lines: usize) {
    let skipped = run.trace.len().saturating_sub(lines);
    if skipped > 0 {
        println!("  ({skipped} earlier lines; `make soak SEED={seed}` shows all)");
    }
    run.trace[skipped..].iter().for_each(|line| println!("  {line}"));
    println!("seed {seed}: {}", run.failure.as_deref().unwrap_or("clean"));
}

fn main() -> ExitCode {
    // A world that can't even be set up must fail aloud. After that, panics are reported by seed.
    let starts = Starts::default();
    std::panic::set_hook(Box::new(|_| {}));
    if std::env::args().nth(1).is_some_and(|mode| mode == "explore") {
        return search::run(setting("FAULTS").unwrap_or(1).try_into().unwrap_or(u8::MAX));
    }
    if let Some(seed) = setting("SEED") {
        let run = starts.run(seed);
        print_run(seed, &run, usize::MAX);
        return ExitCode::from(u8::from(run.failure.is_some()));
    }
    let (first, count) = (setting("FIRST_SEED").unwrap_or(0), setting("SCHEDULES").unwrap_or(100_000));
    let most_failures = setting("MOST_FAILURES").map_or(usize::MAX, |most| most as usize);
    let prints_digests = setting("DIGESTS") == Some(1);
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
    let (next, tally, began) = (AtomicU64::new(0), Mutex::new(Tally::default()), Instant::now());
    let work = |starts: Starts| {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for seed in indices.take_while(|index| *index < count).map(|index| first.wrapping_add(index)) {
            let run = starts.run(seed);
            let Some(mut tally) = tally.lock().ok().filter(|tally| tally.failures.len() < most_failures)
            else {
                return;
            };
            tally.schedules += 1;
            if prints_digests {
                println!("digest of seed {seed}: {:016x}", run.digest);
            }
            run.reached.iter().for_each(|state| *tally.reached.entry(state).or_default() += 1);
            if run.failure.is_some() {
                eprintln!(
                    "seed {seed} fails: {}",
                    run.failure.iter().flat_map(|text| text.lines()).next().unwrap_or_default()
                );
                tally.failures.push((seed, run));
            }
            if tally.schedules % 10_000 == 0 {
                eprintln!("{} schedules, {} failed", tally.schedules, tally.failures.len());
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..setting("THREADS").unwrap_or(cores) {
            scope.spawn(|| work(Starts::default()));
        }
        work(starts);
    });
    let Ok(tally) = tally.into_inner() else { return ExitCode::FAILURE };
    tally.reached.iter().for_each(|(state, count)| println!("{count:>8}  {state}"));
    if let Some((seed, run)) = tally.failures.iter().min_by_key(|(_, run)| run.trace.len()) {
        println!("\nThe shortest failure:");
        print_run(*seed, run, TRACE_LINES);
    }
    let (ran, failed) = (tally.schedules, tally.failures.len());
    println!("\n{ran} schedules from seed {first} in {:.1?}, {failed} failed", began.elapsed());
    ExitCode::from(u8::from(!tally.failures.is_empty()))
}
