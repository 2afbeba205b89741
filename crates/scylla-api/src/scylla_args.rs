use std::fmt;

use crate::FieldError;
use crate::error::excerpt;

/// Flags that say who a member is and which ring it joins. Only the operator sets them.
const IDENTITY_FLAGS: [&str; 14] = [
    "--api-address",
    "--api-port",
    "--broadcast-address",
    "--broadcast-rpc-address",
    "--cluster-name",
    "--dc",
    "--endpoint-snitch",
    "--rack",
    "--replace-address",
    "--replace-address-first-boot",
    "--replace-node-first-boot",
    "--seeds",
    "--seed-provider-class-name",
    "--seed-provider-parameters",
];

/// Flags for the addresses that ScyllaDB binds. An empty one leaves the choice to the operator.
pub(crate) const BIND_FLAGS: [&str; 2] = ["--listen-address", "--rpc-address"];

/// What a value may have beside letters and digits. A Pod of the Go operator or of an earlier release hands its
/// flags to a shell, and Kubernetes expands `$(NAME)` in any Pod's.
const SAFE_PUNCTUATION: &str = "_=.,:/+@%-";

/// One command-line flag for ScyllaDB. It prints as one word: `--name=value` or `--name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flag {
    /// The name, with its dashes.
    pub name: String,
    /// The value, unless the flag is bare.
    pub value: Option<String>,
}

impl fmt::Display for Flag {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => write!(formatter, "{}={value}", self.name),
            None => formatter.write_str(&self.name),
        }
    }
}

/// Splits `spec.scyllaArgs` into flags, by a shell's quoting rules.
///
/// Refuses what would not reach ScyllaDB as plain text, and flags that set a member's identity.
///
/// ```
/// let flags = scylla_api::parse_scylla_args("--smp 2 --abort-on-seastar-bad-alloc")?;
/// assert_eq!(flags[0].to_string(), "--smp=2");
/// assert_eq!(flags[1].value, None);
/// # Ok::<(), scylla_api::FieldError>(())
/// ```
pub fn parse_scylla_args(text: &str) -> Result<Vec<Flag>, FieldError> {
    parse(text).map_err(|message| FieldError::new("spec.scyllaArgs", message))
}

fn parse(text: &str) -> Result<Vec<Flag>, String> {
    let mut words = split_words(text)?.into_iter().peekable();
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        let flag = match word.split_once('=') {
            _ if !word.starts_with("--") => return Err(explain_stray_word(&word, flags.last())),
            Some((name, value)) => Flag { name: name.to_owned(), value: Some(value.to_owned()) },
            None => Flag { name: word, value: words.next_if(|next| !looks_like_flag(next)) },
        };
        if flag.value.as_deref() == Some("") && BIND_FLAGS.contains(&flag.name.as_str()) {
            continue;
        }
        check_name(&flag.name)?;
        check_value(&flag)?;
        flags.push(flag);
    }
    Ok(flags)
}

fn split_words(text: &str) -> Result<Vec<String>, String> {
    // A shell would take `#` for a comment, and silently drop the flags after it.
    if let Some((before, _)) = text.split_once('#') {
        let flag = before.split_whitespace().rfind(|word| word.starts_with("--"));
        return Err(explain_character(
            flag.and_then(|flag| flag.split('=').next()).unwrap_or("the text"),
            '#',
        ));
    }
    shlex::split(text)
        .ok_or_else(|| "a quote is left open, or a backslash comes last: close or remove it".into())
}

/// `-1` and `-.5` are values.
fn looks_like_flag(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|rest| rest.starts_with(|c: char| c == '-' || c.is_alphabetic()))
}

fn check_name(name: &str) -> Result<(), String> {
    let bare = name.strip_prefix("--").unwrap_or(name);
    let well_formed = bare.starts_with(|c: char| c.is_ascii_alphanumeric())
        && bare.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if !well_formed {
        return Err(format!("{:?} is not a flag's name: write --name or --name=value", excerpt(name)));
    }
    // ScyllaDB takes any unambiguous start of a flag's name for that flag.
    let dashed = name.replace('_', "-");
    match IDENTITY_FLAGS.iter().find(|identity| identity.starts_with(&dashed)) {
        Some(identity) if *identity == name => {
            Err(format!("the operator sets {name} for each member: remove it"))
        }
        Some(identity) => Err(format!("{name} can stand for {identity}, which the operator sets: remove it")),
        None => Ok(()),
    }
}

fn check_value(Flag { name, value }: &Flag) -> Result<(), String> {
    let is_switch = ["--developer-mode", "--io-setup", "--overprovisioned"].contains(&name.as_str());
    if is_switch && !matches!(value.as_deref(), Some("0" | "1")) {
        return Err(format!("{name} takes only 0 or 1: write {name}=1"));
    }
    let Some(value) = value else { return Ok(()) };
    if value.is_empty() {
        return Err(format!("{} has an empty value: give it one, or remove the flag", excerpt(name)));
    }
    match value.chars().find(|c| !c.is_ascii_alphanumeric() && !SAFE_PUNCTUATION.contains(*c)) {
        Some(character) => Err(explain_character(name, character)),
        None => Ok(()),
    }
}

fn explain_character(flag: &str, character: char) -> String {
    format!(
        "{} has {character:?}, but only letters, digits and {SAFE_PUNCTUATION} are safe in a flag: \
         put the setting in scylla.yaml, in the rack's scyllaConfig ConfigMap",
        excerpt(flag)
    )
}

fn explain_stray_word(word: &str, previous: Option<&Flag>) -> String {
    let word = excerpt(word);
    if looks_like_flag(&word) {
        let short = word.split(|c: char| c == '=' || c.is_ascii_digit()).next().unwrap_or(&word);
        let long = match short {
            "-c" => "--smp",
            "-m" => "--memory",
            "-W" => "--workdir",
            _ => "with two dashes",
        };
        return format!("{word:?} is a short flag: write the long form, {long}");
    }
    match previous {
        Some(flag) => {
            format!(
                "{word:?} follows {}, which has its value: repeat the flag for each value",
                excerpt(&flag.name)
            )
        }
        None => format!("{word:?} is not a flag: write --name or --name=value"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_flag_becomes_one_word() {
        for (text, expected) in [
            (" \n", ""),
            ("--aa --bb 1 --cc=2 --dd", "--aa --bb=1 --cc=2 --dd"),
            ("--aa -1 --bb -.5", "--aa=-1 --bb=-.5"),
            ("--aa 'x' \"--bb=y\"\n--cc=\"z\"", "--aa=x --bb=y --cc=z"),
            ("--logger-log-level raft=debug:gossip=trace", "--logger-log-level=raft=debug:gossip=trace"),
            ("--smp 2 --cpuset 0-1,4 --memory 2G", "--smp=2 --cpuset=0-1,4 --memory=2G"),
            ("--rpc-address '' --api-doc-dir /x", "--api-doc-dir=/x"),
        ] {
            let words: Vec<_> = parse_scylla_args(text).unwrap().iter().map(Flag::to_string).collect();
            assert_eq!(words.join(" "), expected);
        }
    }

    #[test]
    fn refusals_name_the_flag_and_the_fix() {
        for (text, culprit, fix) in [
            ("--ok 1 --aa $(echo x)", "--aa has '$'", "scyllaConfig"),
            ("--aa 'x y'", "--aa has ' '", "scyllaConfig"),
            ("--aa=`x`", "--aa has '`'", "scyllaConfig"),
            ("--aa=1 # --bb", "--aa has '#'", "scyllaConfig"),
            ("--aa;b", "--aa;b", "--name=value"),
            ("--", "\"--\"", "--name=value"),
            ("smp=2", "smp=2", "--name=value"),
            ("--aa=", "--aa", "give it one"),
            ("--aa 'x", "quote", "close"),
            ("--aa x y", "follows --aa", "repeat the flag"),
            ("--bare -c 2", "-c", "--smp"),
            ("-m2G", "-m2G", "--memory"),
            ("--seeds=10.0.0.1", "--seeds", "remove it"),
            ("--clu x", "--cluster-name", "remove it"),
            ("--broadcast_address x", "--broadcast-address", "remove it"),
            ("--replace-address-first-boot x", "--replace-address-first-boot", "remove it"),
            ("--seed-provider-parameters seeds=x", "--seed-provider-parameters", "remove it"),
        ] {
            let error = parse_scylla_args(text).unwrap_err();
            assert_eq!(error.field, "spec.scyllaArgs");
            assert!(error.message.contains(culprit) && error.message.contains(fix), "{text}: {error}");
        }
    }

    #[test]
    fn the_switches_take_a_digit() {
        assert!(parse_scylla_args("--overprovisioned 1").is_ok());
        for text in ["--overprovisioned", "--developer-mode=true"] {
            assert!(parse_scylla_args(text).unwrap_err().message.contains("0 or 1"), "{text}");
        }
    }

    #[test]
    fn whatever_is_accepted_means_nothing_to_a_shell() {
        let pieces =
            ["--aa", " --bb", " --aa=", " ", "=", "x", "-1", "'", "\"", "\\", "$", ";", "*", "\n", "é", "#"];
        let mut random = fastrand::Rng::with_seed(3);
        let mut accepted = 0;
        for _ in 0..50_000 {
            let text: String = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            for flag in parse_scylla_args(&text).unwrap_or_default() {
                let word = flag.to_string();
                assert!(word.chars().all(|c| "abx1-=".contains(c)), "{text:?} gave {word:?}");
                assert_eq!(parse_scylla_args(&word).unwrap(), [flag]);
                accepted += 1;
            }
        }
        assert!(accepted > 1000, "only {accepted} flags were accepted");
    }
}
