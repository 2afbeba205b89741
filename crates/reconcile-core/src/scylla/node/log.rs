//! What the image's log says about a start that went wrong.
//!
//! The log is the only place that has it: supervisord respawns a ScyllaDB that fails, and ScyllaDB
//! goes on with its default for a setting that it can't read.

use std::time::Duration;

use jiff::Timestamp;

/// A reason goes into a condition, and into an annotation of the member's Service.
const MAX_REASON: usize = 700;
const SHORT_LIFE: Duration = Duration::from_secs(120);
const MAX_SHORT_LIVES: u32 = 3;
/// A slip in one of these names leaves a cluster open. Other unknown names are let be, since an
/// upgrade of ScyllaDB makes some.
const SECURITY_SETTINGS: [&str; 5] = [
    "alternator_enforce_authorization",
    "authenticator",
    "authorizer",
    "client_encryption_options",
    "server_encryption_options",
];

/// Why the container must end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// ScyllaDB is booting without a setting that it was given, and must not get to serve.
    IgnoredSetting(String),
    /// ScyllaDB has ended, and a respawn would be in vain.
    Exited(String),
}

impl Failure {
    /// A sentence with ScyllaDB's own words.
    pub fn reason(&self) -> &str {
        let (Self::IgnoredSetting(reason) | Self::Exited(reason)) = self;
        reason
    }
}

/// Follows the log of the image's entrypoint, which has supervisord's and ScyllaDB's lines too.
#[derive(Clone, Debug, Default)]
pub struct LogReader {
    last_error: Option<String>,
    startup_failure: Option<String>,
    last_line: String,
    spawned: Option<Timestamp>,
    short_lives: u32,
}

impl LogReader {
    /// Takes the next line. `has_served` is whether ScyllaDB has served clients in this container.
    pub fn read(&mut self, line: &str, has_served: bool, now: Timestamp) -> Option<Failure> {
        let line = line.trim();
        if let Some(event) = supervisor_event(line) {
            return self.read_event(event, has_served, now);
        }
        if !line.is_empty() {
            self.last_line = shortened(line);
        }
        match scylla_entry(line) {
            Some((level, "init", text)) if !has_served && ignores_setting(level, text) => {
                let reason =
                    format!("ScyllaDB would run without a setting of scylla.yaml: {}", shortened(text));
                return Some(Failure::IgnoredSetting(reason));
            }
            Some(("ERROR", "init", text)) if text.starts_with("Startup failed") => {
                // This exception has no text, and follows the error that it stands for.
                let cause = self.last_error.take().filter(|_| text.contains("bad_configuration_error"));
                let words = text.split(" Backtrace: ").next().unwrap_or(text);
                self.startup_failure = Some(cause.unwrap_or_else(|| shortened(words)));
            }
            Some(("ERROR", _, text)) => self.last_error = Some(shortened(text)),
            Some((_, "raft_topology", text)) if text.contains("being banned") => {
                self.last_error = Some(shortened(text))
            }
            None if is_bare_error(line) => self.last_error = Some(shortened(line)),
            _ => {}
        }
        None
    }

    /// For an entrypoint that has ended by itself. Its status is 0 even then.
    pub fn set_up_failure(&self) -> Failure {
        Failure::Exited(format!("The image's entrypoint has failed: {}", self.last_line))
    }

    fn read_event(&mut self, event: &str, has_served: bool, now: Timestamp) -> Option<Failure> {
        if event.starts_with("spawned: 'scylla' ") {
            (self.spawned, self.last_error, self.startup_failure) = (Some(now), None, None);
        }
        let how = event.strip_prefix("exited: scylla (")?.split(';').next()?;
        // supervisord writes each of its lines twice.
        let was_short = now.duration_since(self.spawned.take()?).unsigned_abs() < SHORT_LIFE;
        self.short_lives = if was_short { self.short_lives + 1 } else { 0 };
        let reason = match (&self.startup_failure, &self.last_error) {
            (Some(cause), _) => format!("ScyllaDB can't start: {cause}"),
            // A crash at work is for supervisord to mend.
            _ if has_served && self.short_lives < MAX_SHORT_LIVES => return None,
            (None, Some(error)) => format!("ScyllaDB has ended ({how}). Its last error: {error}"),
            (None, None) => format!("ScyllaDB has ended ({how}), and logged no error"),
        };
        Some(Failure::Exited(reason))
    }
}

/// The text of `2026-01-02 03:04:05,678 WARN text`.
fn supervisor_event(line: &str) -> Option<&str> {
    let mut words = line.splitn(4, ' ');
    let (date, _time, _level) = (words.next()?, words.next()?, words.next()?);
    date.parse::<jiff::civil::Date>().ok().and(words.next())
}

/// The level, logger and text of `ERROR 2026-01-02 03:04:05,678 [shard 0:main] init - text`.
fn scylla_entry(line: &str) -> Option<(&str, &str, &str)> {
    let (head, text) = line.split_once(" - ")?;
    let (level, _) = head.split_once(' ')?;
    let is_level = ["ERROR", "WARN", "INFO", "DEBUG", "TRACE"].contains(&level);
    is_level.then_some((level, head.rsplit(' ').next()?, text))
}

/// ScyllaDB writes `<complaint> : <name>` for each entry of the file that it passes over.
fn ignores_setting(level: &str, text: &str) -> bool {
    let Some((complaint, name)) = text.rsplit_once(" : ") else { return false };
    let is_slip = |known: &&str| strsim::damerau_levenshtein(&name.to_lowercase(), known) <= 2;
    match level {
        "ERROR" => name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
        "WARN" => complaint == "Unknown option" && SECURITY_SETTINGS.iter().any(is_slip),
        _ => false,
    }
}

/// What the option parser and Seastar print before there is a logger.
fn is_bare_error(line: &str) -> bool {
    ["error: ", "FATAL: ", "Could not initialize seastar"].iter().any(|start| line.starts_with(start))
}

fn shortened(text: &str) -> String {
    text.chars().filter(|c| !c.is_control()).take(MAX_REASON).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPAWNED: &str = "2026-01-02 03:04:05,678 INFO spawned: 'scylla' with pid 27";
    const EXITED: &str = "2026-01-02 03:04:09,678 WARN exited: scylla (exit status 1; not expected)";

    fn init(level: &str, text: &str) -> String {
        format!("{level:<5} 2026-01-02 03:04:06,678 [shard 0:main] init - {text}")
    }

    fn first_failure(lines: &[&str], has_served: bool) -> Option<Failure> {
        let mut reader = LogReader::default();
        lines.iter().find_map(|line| reader.read(line, has_served, Timestamp::UNIX_EPOCH))
    }

    #[test]
    fn a_dropped_value_or_a_slip_in_a_security_setting_stops_the_boot() {
        for (level, text, stops) in [
            ("ERROR", "Invalid value for authenticator: got Nobody : authenticator", true),
            ("ERROR", "yaml-cpp: error at line 3, column 1: bad conversion : num_tokens", true),
            ("WARN", "Unknown option : authenticater", true),
            ("WARN", "Unknown option : Client_encryption_option", true),
            ("WARN", "Unknown option : start_rpc", false),
            ("WARN", "Option is deprecated : authorizer", false),
            ("ERROR", "Failed to load : it is not there", false),
        ] {
            let line = init(level, text);
            let failure = first_failure(&[SPAWNED, &line], false);
            assert_eq!(
                matches!(&failure, Some(Failure::IgnoredSetting(why)) if why.ends_with(text)),
                stops,
                "{text}"
            );
            assert_eq!(first_failure(&[SPAWNED, &line], true), None, "a member that serves stays up");
        }
    }

    #[test]
    fn a_failed_start_has_scylladbs_own_reason() {
        let (no_key, no_address) =
            (init("ERROR", "Startup failed: no /tls.key"), init("ERROR", "Bad configuration: no address"));
        let bare = init("ERROR", "Startup failed: bad_configuration_error (std::exception)");
        for (lines, words) in [
            (vec![&*no_address, &no_key], "ScyllaDB can't start: Startup failed: no /tls.key"),
            (vec![&no_address, &bare], "ScyllaDB can't start: Bad configuration: no address"),
            (
                vec!["error: unrecognised option '--x'", "", "Try --help."],
                "last error: error: unrecognised option '--x'",
            ),
            (
                vec!["INFO  2026-01-02 03:04:06,678 [shard 0:gms ] raft_topology - told of being banned"],
                "being banned",
            ),
            (vec![&no_address, SPAWNED], "ScyllaDB has ended (exit status 1), and logged no error"),
        ] {
            let failure = first_failure(&[&[SPAWNED], &lines[..], &[EXITED]].concat(), false).unwrap();
            assert!(failure.reason().ends_with(words), "{failure:?}");
        }
    }

    #[test]
    fn a_member_that_has_served_may_crash_but_not_over_and_over() {
        let other = "2026-01-02 03:04:09,678 WARN exited: scylla-housekeeping (exit status 1; not expected)";
        assert_eq!(first_failure(&[SPAWNED, other], false), None);
        assert_eq!(first_failure(&[SPAWNED, SPAWNED, EXITED, EXITED].repeat(2), true), None);
        assert!(first_failure(&[SPAWNED, EXITED].repeat(3), true).is_some());
        assert!(first_failure(&[SPAWNED, &init("ERROR", "Startup failed: no"), EXITED], true).is_some());
    }

    #[test]
    fn a_failed_set_up_is_told_by_its_last_line() {
        let mut reader = LogReader::default();
        for line in ["failed!", "Traceback (most recent call last):", "PermissionError: /etc/scylla.d", ""] {
            assert_eq!(reader.read(line, false, Timestamp::UNIX_EPOCH), None);
        }
        assert!(reader.set_up_failure().reason().ends_with("failed: PermissionError: /etc/scylla.d"));
    }
}
