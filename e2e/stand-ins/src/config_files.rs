//! The `-c` files of Manager and its agent.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::host;

pub fn named_in(args: &[String], default: &str) -> Result<Vec<String>> {
    let mut files = Vec::new();
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let list = match arg.split_once('=') {
            Some(("-c" | "--config-file", list)) => list,
            None if arg == "-c" || arg == "--config-file" => {
                args.next().with_context(|| format!("flag needs an argument: {arg}"))?
            }
            _ => bail!("unknown flag or command: {arg}"),
        };
        files.extend(list.split(',').map(str::to_owned));
    }
    Ok(if files.is_empty() { vec![default.into()] } else { files })
}

/// Lays the files that exist over `config`, key by key.
pub fn load(mut config: Value, files: &[String]) -> Result<Value> {
    for file in files.iter().map(Path::new).filter(|file| file.is_file()) {
        merge(&mut config, host::read_yaml(file)?.into());
    }
    Ok(config)
}

fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => *base = over,
    }
}

/// Go takes `:port` for every interface.
pub fn listen_address(text: &str) -> String {
    if text.starts_with(':') { format!("{}{text}", host::every_interface()) } else { text.to_owned() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn later_files_win_key_by_key_and_missing_ones_are_skipped() {
        let dir = tempfile::tempdir().unwrap();
        let path = |name| dir.path().join(name).display().to_string();
        std::fs::write(path("a"), "auth_token: old\nscylla: {api_address: 127.0.0.1}").unwrap();
        std::fs::write(path("b"), "auth_token: new\nscylla: {api_port: 1}").unwrap();
        let args =
            ["-c".into(), path("a"), "-c".into(), path("absent"), format!("--config-file={}", path("b"))];

        let config = load(Value::Null, &named_in(&args, "unused").unwrap()).unwrap();

        assert_eq!(config["auth_token"], "new");
        assert_eq!(config["scylla"], json!({"api_address": "127.0.0.1", "api_port": 1}));
    }
}
