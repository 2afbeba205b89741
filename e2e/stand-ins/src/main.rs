//! The role comes from the name that the binary is called by, or from the first argument.

use std::hash::{BuildHasher, RandomState};
use std::process::ExitCode;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // The default seed comes from the clock, so two nodes that start together could get one host ID.
    fastrand::seed(RandomState::new().hash_one(0));
    let mut args = std::env::args();
    let called_as = args.next().unwrap_or_default();
    let role = match called_as.rsplit('/').next() {
        Some("stand-in") | None => args.next().unwrap_or_default(),
        Some(name) => name.to_owned(),
    };
    stand_ins::play(&role, args.collect()).await.unwrap_or_else(|error| {
        eprintln!("{role}: {error:#}");
        ExitCode::FAILURE
    })
}
