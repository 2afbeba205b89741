//! Ends a sidecar that hangs. The kubelet stops probing a Pod that is deleted, and then waits out its whole grace
//! period, even if that is shortened later.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use tokio::runtime::Handle;

/// Calls `give_up`, on a thread of its own, once the runtime has run no new task for `periods` of `period`.
/// Counting them, rather than reading a clock, lets a machine be paused.
pub fn watch(period: Duration, periods: u32, give_up: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let runtime = Handle::current();
    let work = move || {
        loop {
            let (answer, answers) = channel();
            runtime.spawn(async move { answer.send(()) });
            if (0..periods).all(|_| answers.recv_timeout(period) == Err(RecvTimeoutError::Timeout)) {
                return give_up();
            }
            std::thread::sleep(period);
        }
    };
    std::thread::Builder::new().spawn(work).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn it_gives_up_only_on_a_runtime_that_is_blocked() {
        let (alarm, alarms) = channel();
        watch(Duration::from_millis(1), 2000, move || alarm.send(()).unwrap()).unwrap();
        tokio::time::sleep(Duration::from_millis(20)).await;
        assert!(alarms.try_recv().is_err());
        assert_eq!(alarms.recv_timeout(Duration::from_secs(120)), Ok(()));
    }
}
