//! The ScyllaDB image's `/docker-entrypoint.py`: setup, then a supervisor for the database.

mod arguments;
mod setup;
mod supervisor;
pub mod tools;

use std::process::ExitCode;

use anyhow::Result;
use tokio::net::TcpListener;

use crate::{host, http};
use arguments::Arguments;

pub async fn run(args: Vec<String>) -> Result<ExitCode> {
    let termination = host::termination()?;
    let arguments = match Arguments::parse(&args) {
        Ok(arguments) => arguments,
        Err(error) => {
            eprintln!("docker-entrypoint.py: error: {error}");
            return Ok(ExitCode::from(2));
        }
    };
    let faults = match setup::run(&arguments) {
        Ok(faults) => faults,
        Err(error) => {
            // The real script logs the exception and falls off its end.
            eprintln!("failed!\n{error:#}");
            return Ok(ExitCode::SUCCESS);
        }
    };
    let (supervisor, handle) = supervisor::new();
    http::serve(TcpListener::bind(supervisor::ADDRESS).await?, supervisor::router(handle));
    crate::scylla::control::listen(faults).await?;
    supervisor.run(termination).await?;
    Ok(ExitCode::SUCCESS)
}
