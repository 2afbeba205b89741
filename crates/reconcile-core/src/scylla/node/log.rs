//! What ScyllaDB's log says about a start that went wrong, and about a topology change that this node holds up.
//!
//! The log is the only place that has it: ScyllaDB goes on with its default for a setting that it can't read.

/// A reason goes into a condition, and into an annotation of the member's Service.
const MAX_REASON: usize = 700;
/// A slip in one of these names leaves a cluster open. Other unknown names are let be, since an
/// upgrade of ScyllaDB makes some.
const SECURITY_SETTINGS: [&str; 5] = [
    "alternator_enforce_authorization",
    "authenticator",
    "authorizer",
    "client_encryption_options",
    "server_encryption_options",
];

/// Follows the log of one run of ScyllaDB.
#[derive(Clone, Debug, Default)]
pub struct LogReader {
    last_error: Option<String>,
    startup_failure: Option<String>,
    holds_barrier: bool,
}

impl LogReader {
    /// Takes the next line. Gives a reason if ScyllaDB is booting without a setting that it was given, and so must
    /// not get to serve. `has_served` is whether it has served clients already.
    pub fn read(&mut self, line: &str, has_served: bool) -> Option<String> {
        let line = line.trim();
        match scylla_entry(line) {
            Some((level, "init", text)) if !has_served && ignores_setting(level, text) => {
                return Some(format!(
                    "ScyllaDB would run without a setting of scylla.yaml: {}",
                    shortened(text)
                ));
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
            Some(("WARN", "raft_topology", text)) if text.contains("still waiting for stale versions") => {
                self.holds_barrier = true;
            }
            Some((_, "raft_topology", text)) if text.contains("stale versions released") => {
                self.holds_barrier = false;
            }
            None if is_bare_error(line) => self.last_error = Some(shortened(line)),
            _ => {}
        }
        None
    }

    /// Whether a topology change waits for a request on this node. ScyllaDB warns of that every five minutes.
    pub fn holds_barrier(&self) -> bool {
        self.holds_barrier
    }

    /// A sentence with ScyllaDB's own words, once it has ended by itself with this status.
    pub fn reason_of_exit(&self, status: u8) -> String {
        match (&self.startup_failure, &self.last_error) {
            (Some(cause), _) => format!("ScyllaDB can't start: {cause}"),
            (None, Some(error)) => {
                format!("ScyllaDB has ended (exit status {status}). Its last error: {error}")
            }
            (None, None) => format!("ScyllaDB has ended (exit status {status}), and logged no error"),
        }
    }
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

    fn init(level: &str, text: &str) -> String {
        format!("{level:<5} 2026-01-02 03:04:06,678 [shard 0:main] init - {text}")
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
            let failure = LogReader::default().read(&line, false);
            assert_eq!(failure.is_some_and(|why| why.ends_with(text)), stops, "{text}");
            assert_eq!(LogReader::default().read(&line, true), None, "a member that serves stays up");
        }
    }

    #[test]
    fn a_barrier_is_held_from_the_warning_until_its_release() {
        let mut reader = LogReader::default();
        for (level, text, is_held) in [
            ("INFO", "waiting for stale token metadata versions to be released", false),
            ("WARN", "still waiting for stale versions, stale versions (version: use_count): {10: 1}", true),
            ("INFO", "stale versions released, draining closing sessions", false),
        ] {
            let head = "2026-01-02 03:04:06,678 [shard 0: gms] raft_topology";
            reader.read(
                &format!("{level}  {head} - raft_topology_cmd::barrier_and_drain version 11: {text}"),
                true,
            );
            assert_eq!(reader.holds_barrier(), is_held, "{text}");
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
            (vec!["Scylla version 2026.1.3"], "ScyllaDB has ended (exit status 1), and logged no error"),
        ] {
            let mut reader = LogReader::default();
            lines.iter().for_each(|line| assert_eq!(reader.read(line, false), None));
            assert!(reader.reason_of_exit(1).ends_with(words), "{}", reader.reason_of_exit(1));
        }
    }
}
