//! The entrypoint's own flags, and how they become the database's.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

const ZERO_OR_ONE: [&str; 3] = ["developer-mode", "overprovisioned", "io-setup"];
const INTERPRETED: [&str; 8] = [
    "seeds",
    "cpuset",
    "listen-address",
    "rpc-address",
    "alternator-address",
    "endpoint-snitch",
    "dc",
    "rack",
];
const HANDED_ON: [&str; 13] = [
    "memory",
    "reserve-memory",
    "smp",
    "broadcast-address",
    "broadcast-rpc-address",
    "api-address",
    "alternator-port",
    "alternator-https-port",
    "alternator-write-isolation",
    "authenticator",
    "authorizer",
    "cluster-name",
    "replace-node-first-boot",
];

#[derive(Debug, Default)]
pub struct Arguments {
    own: BTreeMap<String, String>,
    unknown: Vec<String>,
}

impl Arguments {
    /// Follows Python's argparse: the last of a repeated flag wins.
    pub fn parse(args: &[String]) -> Result<Self> {
        let mut parsed = Self::default();
        let mut args = args.iter().peekable();
        while let Some(arg) = args.next() {
            let (flag, inline) =
                arg.split_once('=').map_or((&**arg, None), |(flag, value)| (flag, Some(value)));
            let name = flag.strip_prefix("--").unwrap_or_default();
            if name == "disable-version-check" {
                continue;
            }
            if !ZERO_OR_ONE.iter().chain(&INTERPRETED).chain(&HANDED_ON).any(|own| *own == name) {
                parsed.unknown.push(arg.clone());
                continue;
            }
            let Some(value) =
                inline.or_else(|| args.next_if(|next| !next.starts_with('-')).map(String::as_str))
            else {
                bail!("argument {flag}: expected one argument");
            };
            ensure!(
                !ZERO_OR_ONE.contains(&name) || matches!(value, "0" | "1"),
                "argument {flag}: invalid choice: '{value}' (choose from '0', '1')"
            );
            parsed.own.insert(name.to_owned(), value.to_owned());
        }
        Ok(parsed)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.own.get(name).map(String::as_str)
    }

    pub fn names_location(&self) -> bool {
        self.get("dc").or(self.get("rack")).is_some()
    }

    /// The database's arguments as one string, with nothing escaped.
    pub fn for_database(&self, listen: &str) -> String {
        let seeds = self.get("seeds").or(self.get("broadcast-address")).unwrap_or(listen);
        let snitch =
            self.get("endpoint-snitch").or(self.names_location().then_some("GossipingPropertyFileSnitch"));
        let mut words = vec![
            format!("--listen-address {listen}"),
            format!("--rpc-address {}", self.get("rpc-address").unwrap_or(listen)),
            format!("--alternator-address {}", self.get("alternator-address").unwrap_or(listen)),
            format!("--seed-provider-parameters seeds={seeds}"),
        ];
        words.extend(snitch.map(|snitch| format!("--endpoint-snitch {snitch}")));
        words.extend(HANDED_ON.iter().filter_map(|name| Some(format!("--{name} {}", self.get(name)?))));
        if self.get("overprovisioned").map_or(self.get("cpuset").is_none(), |value| value == "1") {
            words.push("--overprovisioned".into());
        }
        words.push("--blocked-reactor-notify-ms 999999999".into());
        words.extend(self.unknown.iter().cloned());
        words.join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Arguments> {
        Arguments::parse(&line.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn unknown_arguments_reach_the_database_unescaped() {
        let line = parse("--smp 1 --a=$(b) --smp=2 --c d").unwrap().for_database("::");
        assert!(line.contains("--smp 2 ") && !line.contains("--smp 1"), "{line}");
        assert!(line.ends_with(" --a=$(b) --c d"), "{line}");
    }

    #[test]
    fn a_node_without_seeds_seeds_itself() {
        let line = parse("--broadcast-address=10.0.0.1").unwrap().for_database("0.0.0.0");
        assert!(line.contains("seeds=10.0.0.1 "), "{line}");
    }

    #[test]
    fn own_flags_need_a_valid_value() {
        assert!(parse("--overprovisioned --smp=1").is_err());
        assert!(parse("--developer-mode=true").is_err());
    }
}
