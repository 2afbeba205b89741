use std::str::FromStr;

use crate::ParseError;

/// A kernel setting, written as `fs.aio-max-nr=2097152`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sysctl {
    path: String,
    value: String,
}

impl Sysctl {
    /// The setting's file, relative to `/proc/sys`. It never leads out of there.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What to write to that file.
    pub fn value(&self) -> &str {
        &self.value
    }
}

impl FromStr for Sysctl {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let mistake =
            || ParseError::new(text, "a kernel setting", "write key=value, such as fs.aio-max-nr=2097152");
        let (key, value) = text.split_once('=').ok_or_else(mistake)?;
        // With slashes between the parts, a dot belongs to a name, such as an interface's.
        let parts: Vec<_> = key.trim().split(if key.contains('/') { '/' } else { '.' }).collect();
        let is_name = |part: &&str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        };
        let setting = Self { path: parts.join("/"), value: value.trim().to_owned() };
        parts.iter().all(is_name).then_some(setting).ok_or_else(mistake)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_names_a_file_under_proc_sys_and_nothing_else() {
        let setting: Sysctl = "net.ipv4.tcp_rmem = 4096 87380".parse().unwrap();
        assert_eq!((setting.path(), setting.value()), ("net/ipv4/tcp_rmem", "4096 87380"));
        assert_eq!(
            "net/ipv4/conf/eth0.1/arp=1".parse::<Sysctl>().unwrap().path(),
            "net/ipv4/conf/eth0.1/arp"
        );
        for text in ["fs.aio-max-nr", "=1", "fs/../../etc=1", "/etc/passwd=1", "fs..x=1", "a b=1"] {
            assert!(text.parse::<Sysctl>().is_err(), "{text}");
        }
    }
}
