//! YAML in and out. The only product module that names a YAML library, so a swap stays here.

mod error;
pub(crate) mod tree;

use serde::Serialize;
use serde_json::{Map, Value};

pub use error::YamlError;

/// Reads one document whose top level is `key: value` pairs, as a config file's is.
///
/// A byte-order mark is skipped, anchors and `<<` merges are resolved, the last of two equal keys counts, and a
/// file with nothing but comments is an empty map. Values may be nested 64 deep, and take 8 MiB with aliases
/// written out, where each counts as 64 bytes and its text.
pub fn read_map(text: &str) -> Result<Map<String, Value>, YamlError> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let documents = match tree::read_documents(text, resolve) {
        Err(error) if error.is_syntax => return read_as_libyaml(text).ok_or(error),
        documents => documents?,
    };
    let mut values =
        documents.iter().map(|node| (node.line, node.to_value())).filter(|(_, value)| !value.is_null());
    let mistake = |message: &str, line| Err(YamlError::new(message, line));
    match (values.next(), values.next()) {
        (None, _) => Ok(Map::new()),
        (_, Some((line, _))) => mistake("a second document would be ignored: join the two", Some(line)),
        (Some((_, Value::Object(map))), None) => Ok(map),
        (Some(_), None) => mistake("expected `key: value` pairs at the top level", None),
    }
}

/// The Go operator takes some files that the standard doesn't, such as one with `"value"# comment`. This library
/// does too. It has no limits of its own, so it gets no file with an alias or many brackets.
fn read_as_libyaml(text: &str) -> Option<Map<String, Value>> {
    let may_have_alias = text.contains('&') && text.contains('*');
    (!may_have_alias && text.matches(['[', '{']).count() <= 256).then_some(())?;
    let document: serde_yaml::Value = serde_yaml::from_str(text).ok()?;
    serde_json::from_value(serde_json::to_value(document).ok()?).ok()
}

/// What an unquoted word is in YAML 1.2, which [`write`] follows too. Configs' fingerprints depend on this.
fn resolve(word: &str) -> Value {
    let may_be_typed = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.~".contains(&byte))
        && !word.starts_with(|first: char| first.is_ascii_alphabetic() && !"tfnTFN".contains(first));
    let read = may_be_typed.then(|| serde_yaml::from_str::<Value>(&format!("word: {word}")).ok());
    read.flatten().map_or_else(|| word.into(), |mut map| map["word"].take())
}

/// Writes one document.
pub fn write(value: &impl Serialize) -> Result<String, YamlError> {
    serde_yaml::to_string(value).map_err(|error| YamlError::new(error.to_string(), None))
}
