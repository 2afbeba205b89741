//! The `data` of a Secret.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};

/// A value of a Secret, if it is text.
pub(crate) fn secret_text(encoded: &Value) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(encoded.as_str()?).ok()?).ok()
}

/// The `data` of a Secret with these files.
pub(crate) fn secret_data<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Map<String, Value> {
    files.into_iter().map(|(name, text)| (name.to_owned(), BASE64_STANDARD.encode(text).into())).collect()
}
