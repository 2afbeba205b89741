use std::fmt;
use std::str::FromStr;

use serde_json::Value;

/// A 128-bit BLAKE3 digest of a JSON value, whatever the order of its keys.
///
/// Store one beside what you wrote, and compare it with that of what you would write now. Unlike
/// the stored fields, it is not disturbed by the server's defaults and conversions. The encoding
/// never changes between releases.
///
/// ```
/// # use {reconcile_core::Fingerprint, serde_json::json};
/// let label = Fingerprint::of(&json!({"path": "/", "seconds": 30})).to_string();
/// assert_eq!(label.parse(), Ok(Fingerprint::of(&json!({"seconds": 30, "path": "/"}))));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint([u8; 16]);

impl Fingerprint {
    /// The fingerprint of `value`.
    pub fn of(value: &Value) -> Self {
        let mut encoded = Vec::with_capacity(1024);
        encode(value, &mut encoded);
        let mut digest = [0; 16];
        blake3::Hasher::new().update(&encoded).finalize_xof().fill(&mut digest);
        Self(digest)
    }
}

/// Each value is tagged and length-prefixed, so no two values share an encoding.
fn encode(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.push(b'0'),
        Value::Bool(flag) => out.push(if *flag { b't' } else { b'f' }),
        Value::Number(number) => encode_text(b'n', &number.to_string(), out),
        Value::String(text) => encode_text(b's', text, out),
        Value::Array(items) => {
            encode_header(b'[', items.len(), out);
            items.iter().for_each(|item| encode(item, out));
        }
        Value::Object(map) if map.keys().is_sorted() => encode_entries(map.iter(), out),
        Value::Object(map) => {
            // Another crate in the build may switch serde_json to insertion order.
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_unstable_by_key(|(key, _)| *key);
            encode_entries(entries.into_iter(), out);
        }
    }
}

fn encode_entries<'a>(entries: impl ExactSizeIterator<Item = (&'a String, &'a Value)>, out: &mut Vec<u8>) {
    encode_header(b'{', entries.len(), out);
    for (key, value) in entries {
        encode_text(b's', key, out);
        encode(value, out);
    }
}

fn encode_text(tag: u8, text: &str, out: &mut Vec<u8>) {
    encode_header(tag, text.len(), out);
    out.extend_from_slice(text.as_bytes());
}

fn encode_header(tag: u8, length: usize, out: &mut Vec<u8>) {
    out.push(tag);
    out.extend_from_slice(&(length as u64).to_le_bytes());
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Text that is not a [`Fingerprint`], such as another tool's hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a fingerprint is 32 hexadecimal digits")]
#[non_exhaustive]
pub struct InvalidFingerprint;

impl FromStr for Fingerprint {
    type Err = InvalidFingerprint;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.len() != 32 || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(InvalidFingerprint);
        }
        u128::from_str_radix(text, 16)
            .map(|digest| Self(digest.to_be_bytes()))
            .map_err(|_| InvalidFingerprint)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_encoding_is_frozen() {
        let value = json!({"b": [1, true, null], "a": "x"});
        assert_eq!(Fingerprint::of(&value).to_string(), "3676361be3ae12a60ada8dccfe83ba24");
    }

    #[test]
    fn values_that_read_alike_differ() {
        let values = [
            json!(["ab", "c"]),
            json!(["a", "bc"]),
            json!([["ab"], "c"]),
            json!({"ab": "c"}),
            json!("1"),
            json!(1),
            json!(null),
            json!([]),
            json!({}),
        ];
        let distinct: std::collections::HashSet<_> = values.iter().map(Fingerprint::of).collect();
        assert_eq!(distinct.len(), values.len());
    }

    #[test]
    fn only_its_own_text_parses() {
        let fingerprint = Fingerprint::of(&json!("x"));
        assert_eq!(fingerprint.to_string().parse(), Ok(fingerprint));
        for text in ["", "abc", "cmluZw==", &format!("+{}", "0".repeat(31))] {
            assert_eq!(text.parse::<Fingerprint>(), Err(InvalidFingerprint));
        }
    }
}
