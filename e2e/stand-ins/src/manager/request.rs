//! An API call, taken apart.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::reply::{Answer, malformed};

#[derive(Default)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// The path with `*` for each parameter. Empty if there is no such route.
    pub route: &'static str,
    /// An ID or a name.
    pub cluster: String,
    pub task_type: String,
    pub task_id: String,
    pub run: String,
    query: BTreeMap<String, String>,
    body: Vec<u8>,
}

/// The first that fits wins.
const ROUTES: [&str; 14] = [
    "/version",
    "/clusters",
    "/cluster/*",
    "/cluster/*/status",
    "/cluster/*/suspended",
    "/cluster/*/backups",
    "/cluster/*/backups/schema",
    "/cluster/*/tasks",
    "/cluster/*/tasks/*/target",
    "/cluster/*/task/*/*",
    "/cluster/*/task/*/*/start",
    "/cluster/*/task/*/*/stop",
    "/cluster/*/task/*/*/history",
    "/cluster/*/task/*/*/*",
];

impl Request {
    pub fn new(method: &str, path_and_query: &str, body: &[u8]) -> Self {
        let (path, query) = path_and_query.split_once('?').unwrap_or((path_and_query, ""));
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let local_path = path.strip_prefix("/api/v1").unwrap_or_default().trim_end_matches('/');
        let found = ROUTES.iter().find_map(|route| Some((*route, parameters(route, local_path)?)));
        let (route, parameters) = found.unwrap_or((if path == "/ping" { "ping" } else { "" }, Vec::new()));
        let parameter = |index: usize| parameters.get(index).copied().map(unescape).unwrap_or_default();
        Self {
            method: method.into(),
            path: path.into(),
            route,
            cluster: parameter(0),
            task_type: parameter(1),
            task_id: parameter(2),
            run: parameter(3),
            query: pairs.map(|(key, value)| (unescape(key), unescape(value))).collect(),
            body: body.into(),
        }
    }

    pub fn is_route(text: &str) -> bool {
        ROUTES.contains(&text)
    }

    pub fn endpoint(&self) -> (&str, &str) {
        (&self.method, self.route)
    }

    pub fn query(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    pub fn flag(&self, name: &str) -> Answer<bool> {
        match self.query(name) {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
            "" | "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
            other => Err(malformed(format!("strconv.ParseBool: parsing {other:?}: invalid syntax"))),
        }
    }

    pub fn json(&self) -> Answer<Value> {
        serde_json::from_slice(&self.body).map_err(malformed)
    }
}

/// Decodes as Go does, to which a null field is an absent one.
pub fn decode<T: DeserializeOwned>(mut value: Value) -> Answer<T> {
    let fields = value.as_object_mut().ok_or_else(|| malformed("json: cannot unmarshal into a struct"))?;
    fields.retain(|_, field| !field.is_null());
    serde_json::from_value(value).map_err(|error| malformed(format!("json: cannot unmarshal: {error}")))
}

fn parameters<'a>(route: &str, path: &'a str) -> Option<Vec<&'a str>> {
    let pairs = || route.split('/').zip(path.split('/'));
    let fits = route.split('/').count() == path.split('/').count()
        && pairs().all(|(wanted, given)| wanted == "*" || wanted == given);
    fits.then(|| pairs().filter(|(wanted, _)| *wanted == "*").map(|(_, given)| given).collect())
}

/// Manager reads a `+` as a space in paths too.
fn unescape(text: &str) -> String {
    percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
}
