//! Manifests as people and `helm template` write them, checked as the API server would check them.
//!
//! ```
//! use scylla_api::manifest::Manifests;
//!
//! let text = "apiVersion: scylla.scylladb.com/v1\nkind: ScyllaCluster\nmetadata: {name: db}\nspec:\n  verison: x\n";
//! let mistakes = Manifests::default().read("db.yaml", text.as_bytes()).unwrap_err();
//! assert_eq!(mistakes.to_string(), "db.yaml:5: spec.verison: there is no such field: write version");
//! ```

mod edits;
mod schema;
#[cfg(test)]
mod tests;

use std::fmt;
use std::io::Read;

use serde_json::Value;

use crate::v1::ScyllaClusterSpec;
use crate::yaml::tree::{self, Node};
use crate::{FieldError, decode_spec, validate};
use schema::MAX_MISTAKES;

const MAX_BYTES: usize = 4 << 20;
const API_VERSION: &str = "scylla.scylladb.com/v1";

/// What is wrong with the input: a line of text for each mistake, with its file, line and field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct Mistakes(Vec<String>);

impl Mistakes {
    fn one(place: impl fmt::Display, message: impl fmt::Display) -> Self {
        Self(vec![format!("{place}: {message}")])
    }
}

/// The ScyllaClusters in some files, and the ConfigMaps and Secrets beside them.
#[derive(Default)]
pub struct Manifests {
    clusters: Vec<ClusterManifest>,
    configs: Vec<Value>,
}

/// A ScyllaCluster that could be created, and where it is written.
pub struct ClusterManifest {
    file: String,
    source: Node,
    object: Value,
}

impl Manifests {
    /// Adds a file of up to 4 MiB, with values nested up to 64 deep.
    pub fn read(&mut self, file: &str, input: impl Read) -> Result<(), Mistakes> {
        let text = decode(input).map_err(|why| Mistakes::one(file, why))?;
        // Files that were joined by `cat` have a byte-order mark each.
        let text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
        let documents = tree::read_documents(&text, tree::as_kubectl)
            .map_err(|error| Mistakes::one(format_args!("{file}:{}", error.line().unwrap_or(1)), error))?;
        let mut mistakes = Vec::new();
        documents.iter().for_each(|document| self.add(file, document, &mut mistakes));
        mistakes.truncate(MAX_MISTAKES);
        if mistakes.is_empty() { Ok(()) } else { Err(Mistakes(mistakes)) }
    }

    fn add(&mut self, file: &str, document: &Node, mistakes: &mut Vec<String>) {
        let field = |name| document.get(name).and_then(Node::text).unwrap_or_default();
        let listed = document.get("items").filter(|_| field("kind").ends_with("List")).unwrap_or(document);
        if let Some(items) = listed.items() {
            return items.iter().for_each(|item| self.add(file, item, mistakes));
        }
        if let Some(error) = document.repeated_key.as_ref().filter(|_| field("kind") == "ScyllaCluster") {
            return mistakes.push(format!("{file}:{}: {error}", error.line().unwrap_or(1)));
        }
        let mut manifest =
            ClusterManifest { file: file.to_owned(), source: document.clone(), object: document.to_value() };
        let errors = match (field("apiVersion"), field("kind")) {
            _ if manifest.object.is_null() || mistakes.len() >= MAX_MISTAKES => return,
            ("v1", "ConfigMap" | "Secret") => return self.configs.push(manifest.object),
            (API_VERSION, "ScyllaCluster") => self.check(&mut manifest.object),
            (API_VERSION, _) => vec![FieldError::new("kind", "write ScyllaCluster")],
            (_, "ScyllaCluster") => vec![FieldError::new("apiVersion", format!("write {API_VERSION}"))],
            (_, "") => vec![FieldError::new("kind", "is missing, so this is not a Kubernetes manifest")],
            _ => return,
        };
        match manifest.blame(errors) {
            Ok(()) => self.clusters.push(manifest),
            Err(more) => mistakes.extend(more.0),
        }
    }

    fn check(&self, cluster: &mut Value) -> Vec<FieldError> {
        let errors = schema::apply(cluster);
        if !errors.is_empty() {
            return errors;
        }
        let place = |object: &Value| ["namespace", "name"].map(|part| object["metadata"][part].clone());
        match self.clusters.iter().find(|earlier| place(&earlier.object) == place(cluster)) {
            Some(earlier) => {
                let message =
                    format!("this cluster is already at {}:{}: keep one", earlier.file, earlier.source.line);
                vec![FieldError::new("metadata.name", message)]
            }
            None => check_spec(cluster),
        }
    }

    /// In the order in which they were read.
    pub fn clusters(&self) -> &[ClusterManifest] {
        &self.clusters
    }

    /// As they are written, unchecked.
    #[doc(hidden)]
    pub fn configs(&self) -> &[Value] {
        &self.configs
    }
}

fn check_spec(cluster: &Value) -> Vec<FieldError> {
    let name = cluster["metadata"]["name"].as_str().unwrap_or_default();
    decode_spec(&cluster["spec"])
        .map_or_else(|error| vec![error], |spec| [validate(name, &spec), check_hosts(&spec)].concat())
}

/// The API server refuses these. A controller only says that no member has such a host.
fn check_hosts(spec: &ScyllaClusterSpec) -> Vec<FieldError> {
    let is_id = |host: &str| {
        host.split('-').map(str::len).eq([8, 4, 4, 4, 12])
            && host.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f' | '-'))
    };
    let wrong = spec.decommission_hosts.iter().enumerate().filter(|(_, host)| !is_id(host));
    let fix = "write a host ID in lower case, as status.memberStatuses has it";
    wrong.map(|(index, _)| FieldError::new(format!("spec.decommissionHosts[{index}]"), fix)).collect()
}

impl ClusterManifest {
    /// With the CRD's defaults filled in.
    pub fn object(&self) -> &Value {
        &self.object
    }

    /// Whether the file itself has this field of the spec.
    #[doc(hidden)]
    pub fn has_spec_field(&self, name: &str) -> bool {
        self.source.get("spec").is_some_and(|spec| spec.get(name).is_some())
    }

    /// Checks the step from the stored ScyllaCluster to `edited`, which is what this manifest makes of it.
    #[doc(hidden)]
    pub fn check_edit(&self, stored: &Value, edited: &Value) -> Result<(), Mistakes> {
        let errors = check_spec(edited);
        self.blame(if errors.is_empty() { edits::check(stored, edited) } else { errors })
    }

    /// Gives each error its place in the file.
    #[doc(hidden)]
    pub fn blame(&self, errors: Vec<FieldError>) -> Result<(), Mistakes> {
        let mut located: Vec<_> =
            errors.iter().map(|error| (self.source.line_of(&error.field), error)).collect();
        located.sort_by_key(|(line, _)| *line);
        let lines = located
            .into_iter()
            .take(MAX_MISTAKES)
            .map(|(line, error)| format!("{}:{line}: {error}", self.file));
        if errors.is_empty() { Ok(()) } else { Err(Mistakes(lines.collect())) }
    }
}

/// UTF-8, or the UTF-16 that PowerShell writes.
fn decode(input: impl Read) -> Result<String, String> {
    let mut bytes = Vec::new();
    input
        .take(MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| format!("can't be read: {error}"))?;
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map_err(|_| "starts as UTF-16, and is not: save it as UTF-8".to_owned())
    };
    match bytes[..] {
        _ if bytes.len() > MAX_BYTES => {
            Err(format!("is larger than {} MiB: leave out other objects", MAX_BYTES >> 20))
        }
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes),
        _ => str::from_utf8(&bytes).map(str::to_owned).map_err(|error| {
            let line = 1 + bytes[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count();
            format!("line {line} is not UTF-8: save the file as UTF-8")
        }),
    }
}
