//! ScyllaDB's log format, which the sidecar and the tests read.

use std::fmt::Display;

use jiff::Timestamp;

pub fn write(level: &str, logger: &str, text: impl Display) {
    let now = Timestamp::now().strftime("%Y-%m-%d %H:%M:%S,%3f");
    eprintln!("{level:<5} {now} [shard 0:main] {logger} - {text}");
}

pub fn info(logger: &str, text: impl Display) {
    write("INFO", logger, text);
}
