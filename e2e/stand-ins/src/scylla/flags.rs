//! The database's command line, with the refusals of Boost's option parser.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

/// The real list of options is too long to track, so this one name stands for all that aren't on it.
const UNKNOWN: &str = "no-such-flag";
const SWITCHES: [&str; 4] = ["overprovisioned", "poll-mode", "abort-on-seastar-bad-alloc", "relaxed-dma"];
const REPEATABLE: [&str; 3] = ["logger-log-level", "experimental-features", "data-file-directories"];

/// A flag without a value maps to the empty string, and a repeated one to its values with commas between.
pub type Flags = BTreeMap<String, String>;

pub fn parse(args: &[String]) -> Result<Flags> {
    let mut flags = Flags::new();
    let mut args = args.iter().peekable();
    while let Some(arg) = args.next() {
        let (name, inline) = split(arg)?;
        let well_formed = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
        ensure!(well_formed && name != UNKNOWN, "unrecognised option '{arg}'");
        let value = if SWITCHES.contains(&name) {
            ensure!(inline.is_none(), "option '--{name}' does not take any arguments");
            None
        } else {
            inline.or_else(|| args.next_if(|next| is_value(next)).map(String::as_str))
        };
        let value = value.unwrap_or_default();
        match flags.get_mut(name) {
            None => drop(flags.insert(name.to_owned(), value.to_owned())),
            Some(values) if REPEATABLE.contains(&name) => *values = format!("{values},{value}"),
            Some(_) => bail!("option '--{name}' cannot be specified more than once"),
        }
    }
    Ok(flags)
}

fn split(arg: &str) -> Result<(&str, Option<&str>)> {
    if let Some(long) = arg.strip_prefix("--") {
        return Ok(long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value))));
    }
    let (name, rest) = match arg.split_at_checked(2) {
        Some(("-c", rest)) => ("smp", rest),
        Some(("-m", rest)) => ("memory", rest),
        _ if arg.starts_with('-') => bail!("unrecognised option '{arg}'"),
        _ => bail!("too many positional options have been specified on the command line: '{arg}'"),
    };
    Ok((name, (!rest.is_empty()).then_some(rest)))
}

fn is_value(arg: &str) -> bool {
    !arg.starts_with('-') || arg.parse::<f64>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_line(line: &str) -> Result<Flags> {
        parse(&line.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn every_spelling_of_a_flag_is_read() {
        let flags = parse_line("--a=b=c --d e --bare --overprovisioned -c2 --f -1").unwrap();
        let pairs: Vec<_> = flags.iter().map(|(name, value)| format!("{name}:{value}")).collect();
        assert_eq!(pairs, ["a:b=c", "bare:", "d:e", "f:-1", "overprovisioned:", "smp:2"]);
    }

    #[test]
    fn malformed_lines_are_refused() {
        for (line, fragment) in [
            ("--no-such-flag=1", "unrecognised option"),
            ("--smp 1 --smp=2", "more than once"),
            ("--a b c", "too many positional options"),
            ("--overprovisioned=1", "does not take any arguments"),
        ] {
            let error = parse_line(line).unwrap_err().to_string();
            assert!(error.contains(fragment), "{line}: {error}");
        }
    }
}
