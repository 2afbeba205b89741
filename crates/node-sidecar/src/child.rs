//! A child of a container's first process.

use std::process::Command;

use anyhow::Context;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use tokio::signal::unix::{self, SignalKind};

/// The signals that a container's first process is sent.
pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    pub fn listen() -> std::io::Result<Self> {
        let all = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT];
        let listen = |signal| Ok((signal, unix::signal(SignalKind::from_raw(signal as i32))?));
        all.into_iter().map(listen).collect::<Result<_, _>>().map(Self)
    }

    /// Passes signals on to the process that `target` names, until one asks for a shutdown. That one is returned instead.
    pub async fn forward_until_shutdown(&mut self, target: impl Fn() -> Option<Pid>) -> Signal {
        loop {
            let signal = std::future::poll_fn(|context| {
                let mut received = self
                    .0
                    .iter_mut()
                    .filter_map(|(signal, stream)| stream.poll_recv(context).is_ready().then_some(*signal));
                received.next().map_or(std::task::Poll::Pending, std::task::Poll::Ready)
            })
            .await;
            if matches!(signal, Signal::SIGTERM | Signal::SIGINT) {
                return signal;
            }
            if let Some(process) = target() {
                _ = kill(process, signal);
            }
        }
    }
}

pub struct Child {
    pub pid: Pid,
    exits: unix::Signal,
    status: Option<u8>,
}

impl Child {
    pub fn spawn(command: &mut Command) -> anyhow::Result<Self> {
        let exits = unix::signal(SignalKind::child())?;
        let child =
            command.spawn().with_context(|| format!("Can't start {}", command.get_program().display()))?;
        Ok(Self { pid: Pid::from_raw(child.id().try_into()?), exits, status: None })
    }

    /// A child that has just ended needs no signal, so a failure is none.
    pub fn signal(&self, signal: Signal) {
        _ = kill(self.pid, signal);
    }

    /// Its exit status, as a shell gives it. Orphans are handed to the first process, and reaped here.
    pub async fn wait(&mut self) -> u8 {
        loop {
            if let Some(status) = self.status {
                return status;
            }
            match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(pid, code)) if pid == self.pid => self.status = Some(code as u8),
                Ok(WaitStatus::Signaled(pid, signal, _)) if pid == self.pid => {
                    self.status = Some(128 + signal as u8)
                }
                Ok(WaitStatus::StillAlive) | Err(_) => _ = self.exits.recv().await,
                Ok(_) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // One test, since `wait` reaps every child of the process.
    #[tokio::test]
    async fn the_exit_status_is_passed_on() {
        let mut failing = Child::spawn(Command::new("sh").args(["-c", "exit 3"])).unwrap();
        assert_eq!([failing.wait().await, failing.wait().await], [3, 3]);
        let mut stopped = Child::spawn(Command::new("sleep").arg("600")).unwrap();
        stopped.signal(Signal::SIGTERM);
        assert_eq!(stopped.wait().await, 143);
    }
}
