//! Following something that takes a while.

use std::time::{Duration, Instant};

use anyhow::Result;
use operator_runtime::CallError;

use crate::terminal::{say, warn};

pub const PAUSE: Duration = Duration::from_secs(2);
/// Long enough for Manager or the API server to restart.
const LONGEST_OUTAGE: Duration = Duration::from_secs(120);

pub enum Progress<T> {
    Going(String),
    Done(T),
}

pub fn may_pass(error: &anyhow::Error) -> bool {
    match error.downcast_ref() {
        Some(CallError::Refused { status, .. }) => status.is_server_error() || status.as_u16() == 429,
        other => other.is_some(),
    }
}

/// Looks until it is done, and prints each new line of progress.
pub async fn follow<T>(look: impl AsyncFnMut() -> Result<Progress<T>>) -> Result<T> {
    follow_with(|line| say(line), look).await
}

/// The same on standard error, which leaves standard output to the result.
pub async fn follow_aside<T>(look: impl AsyncFnMut() -> Result<Progress<T>>) -> Result<T> {
    let show = |line: &str| {
        warn(line);
        Ok(())
    };
    follow_with(show, look).await
}

async fn follow_with<T>(
    show: fn(&str) -> std::io::Result<()>,
    mut look: impl AsyncFnMut() -> Result<Progress<T>>,
) -> Result<T> {
    let (mut shown, mut failing_since) = (String::new(), None);
    loop {
        match look().await {
            Ok(Progress::Done(outcome)) => return Ok(outcome),
            Ok(Progress::Going(line)) => {
                failing_since = None;
                if line != shown && !line.is_empty() {
                    show(&line)?;
                    shown = line;
                }
            }
            Err(error) if !may_pass(&error) => return Err(error),
            Err(error) => match failing_since {
                None => {
                    warn(format!("warning: {error:#}. Trying again."));
                    failing_since = Some(Instant::now());
                }
                Some(since) if since.elapsed() > LONGEST_OUTAGE => return Err(error),
                Some(_) => {}
            },
        }
        tokio::time::sleep(PAUSE).await;
    }
}
