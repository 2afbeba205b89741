//! `soak explore`: the exhaustive search.

use std::process::ExitCode;
use std::time::Instant;

use simulator::exhaustive::{Counts, SCENARIOS, explore};

pub fn run(faults: u8) -> ExitCode {
    let wanted = std::env::var("SCENARIO").unwrap_or_default();
    let chosen: Vec<_> = SCENARIOS.iter().filter(|scenario| scenario.name.contains(&wanted)).collect();
    if chosen.is_empty() {
        eprintln!("SCENARIO must be one of {}", SCENARIOS.map(|scenario| scenario.name).join(", "));
        return ExitCode::from(2);
    }
    for scenario in chosen {
        let (name, began) = (scenario.name, Instant::now());
        match explore(scenario, faults) {
            Ok(Counts { states, transitions, resting }) => println!(
                "{name}, faults {faults}: {states} states, {transitions} transitions, {resting} at rest, in {:.1?}",
                began.elapsed()
            ),
            Err(found) => {
                found.trace.iter().for_each(|line| println!("  {line}"));
                println!("{name} fails: {}", found.failure);
                return ExitCode::FAILURE;
            }
        }
    }
    ExitCode::SUCCESS
}
