//! Documents, with the line of every value. All of users' YAML is read here, within the same limits.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, Tag};
use serde_json::Value;

use super::error::YamlError;
use crate::error::excerpt;

pub(crate) const MAX_DEPTH: usize = 64;
/// Bound what aliases can make of a small file, in bytes of memory or thereabouts.
const MAX_WEIGHT: usize = 8 << 20;
const MAX_WEIGHT_OF_FILE: usize = 64 << 20;
const NODE_WEIGHT: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// That of its key, if it has one.
    pub line: usize,
    /// The first key that is set twice, here or below. It matters only in a document that is used.
    pub repeated_key: Option<Arc<YamlError>>,
    content: Arc<Content>,
    depth: usize,
    weight: usize,
}

#[derive(Debug)]
enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Map(BTreeMap<String, Node>),
}

impl Node {
    fn new(line: usize, content: Content) -> Result<Self, YamlError> {
        let (own, children): (usize, Vec<&Node>) = match &content {
            Content::Scalar(value) => (value.as_str().map_or(0, str::len), Vec::new()),
            Content::List(items) => (0, items.iter().collect()),
            Content::Map(fields) => (fields.keys().map(String::len).sum(), fields.values().collect()),
        };
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or_default();
        let weight = children.iter().fold(NODE_WEIGHT + own, |sum, child| sum.saturating_add(child.weight));
        check_size(line, depth, weight)?;
        let repeated_key = children.iter().find_map(|child| child.repeated_key.clone());
        Ok(Self { line, repeated_key, content: Arc::new(content), depth, weight })
    }

    pub fn to_value(&self) -> Value {
        match &*self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_value).collect(),
            Content::Map(fields) => fields.iter().map(|(key, node)| (key.clone(), node.to_value())).collect(),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        if let Content::Map(fields) = &*self.content { fields.get(key) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Content::Scalar(value) = &*self.content { value.as_str() } else { None }
    }

    pub fn items(&self) -> Option<&[Self]> {
        if let Content::List(items) = &*self.content { Some(items) } else { None }
    }

    /// The line of a field such as `spec.racks[0].name`, or of the nearest one above it that is written.
    pub fn line_of(&self, field: &str) -> usize {
        let field = field.trim_start_matches(['.', '[', ']']);
        let below = match &*self.content {
            Content::Scalar(_) => None,
            Content::List(items) => field
                .split_once(']')
                .and_then(|(index, rest)| Some((items.get(index.parse::<usize>().ok()?)?, rest))),
            // Keys may have dots of their own. Of those that fit, the longest sorts last.
            Content::Map(fields) => fields.iter().rev().find_map(|(key, node)| {
                let rest = field.strip_prefix(key.as_str())?;
                (rest.is_empty() || rest.starts_with(['.', '[', ']'])).then_some((node, rest))
            }),
        };
        below.map_or(self.line, |(node, rest)| node.line_of(rest))
    }
}

fn mistake(line: usize, message: impl Into<String>) -> YamlError {
    YamlError::new(message, Some(line))
}

fn too_deep(line: usize) -> YamlError {
    mistake(line, format!("values are nested more than {MAX_DEPTH} deep"))
}

fn check_size(line: usize, depth: usize, weight: usize) -> Result<(), YamlError> {
    if depth > MAX_DEPTH {
        Err(too_deep(line))
    } else if weight > MAX_WEIGHT {
        Err(mistake(
            line,
            format!("with its aliases written out, the document takes more than {} MiB", MAX_WEIGHT >> 20),
        ))
    } else {
        Ok(())
    }
}

/// `resolve` says what an unquoted word is.
pub(crate) fn read_documents(text: &str, resolve: fn(&str) -> Value) -> Result<Vec<Node>, YamlError> {
    let mut reader =
        Reader { parser: Parser::new_from_str(text), resolve, anchors: HashMap::new(), weight: 0 };
    let (mut documents, mut weight) = (Vec::new(), 0);
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd, _) => {}
            (_, line) if weight > MAX_WEIGHT_OF_FILE => {
                let most = MAX_WEIGHT_OF_FILE >> 20;
                return Err(mistake(
                    line,
                    format!("with its aliases written out, the file takes more than {most} MiB"),
                ));
            }
            start => documents.push(reader.node(start, 1)?),
        }
        weight += std::mem::take(&mut reader.weight);
    }
}

struct Reader<'a> {
    parser: Parser<'a, granit_parser::StrInput<'a>>,
    resolve: fn(&str) -> Value,
    anchors: HashMap<usize, Node>,
    /// Of the document so far, aliases included.
    weight: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, usize), YamlError> {
        loop {
            let Some(next) = self.parser.next() else { return Ok((Event::StreamEnd, 0)) };
            let (event, span) = next.map_err(|error| match error.kind() {
                ErrorKind::RecursionLimitExceeded => too_deep(error.marker().line()),
                _ => YamlError::in_syntax(error.info(), error.marker().line()),
            })?;
            if !matches!(event, Event::Comment(..) | Event::Anchor(..)) {
                return Ok((event, span.start.line()));
            }
        }
    }

    fn node(&mut self, (event, line): (Event<'a>, usize), depth: usize) -> Result<Node, YamlError> {
        self.weight += NODE_WEIGHT;
        check_size(line, depth, self.weight)?;
        let (anchor, content) = match event {
            Event::Alias(anchor) => {
                let node = self
                    .anchors
                    .get(&anchor)
                    .ok_or_else(|| mistake(line, "an alias is inside its own anchor"))?;
                self.weight += node.weight;
                return check_size(line, depth, self.weight).map(|()| Node { line, ..node.clone() });
            }
            Event::Scalar(text, style, anchor, tag) => {
                let is_text =
                    style != ScalarStyle::Plain || tag.as_deref().and_then(Tag::core_suffix) == Some("str");
                (anchor, Content::Scalar(if is_text { text.into() } else { (self.resolve)(&text) }))
            }
            Event::SequenceStart(_, anchor, _) => (anchor, Content::List(self.items(depth)?)),
            Event::MappingStart(_, anchor, _) => (anchor, Content::Map(self.fields(depth)?)),
            _ => return Err(mistake(line, "not valid YAML: a value is missing")),
        };
        let node = Node::new(line, content)?;
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Node>, YamlError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(items),
                start => items.push(self.node(start, depth + 1)?),
            }
        }
    }

    fn fields(&mut self, depth: usize) -> Result<BTreeMap<String, Node>, YamlError> {
        let (mut fields, mut merged) = (BTreeMap::<String, Node>::new(), Vec::new());
        loop {
            let key = match self.next()? {
                (Event::MappingEnd, _) => break,
                start => self.node(start, depth + 1)?,
            };
            let (start, line) = (self.next()?, key.line);
            let mut value = Node { line, ..self.node(start, depth + 1)? };
            let name = match &*key.content {
                Content::Scalar(Value::String(name)) => name.clone(),
                Content::Scalar(other) => other.to_string(),
                _ => return Err(mistake(line, "a key must be text. If this is a template, render it first")),
            };
            if name == "<<" {
                merged.extend_from_slice(value.items().unwrap_or(std::slice::from_ref(&value)));
                continue;
            }
            if let Some(first) = fields.get(&name) {
                let message = format!(
                    "{:?} is already set on line {}: keep one of the two",
                    excerpt(&name),
                    first.line
                );
                value.repeated_key = Some(Arc::new(mistake(line, message)));
            }
            fields.insert(name, value);
        }
        for source in merged {
            let Content::Map(more) = &*source.content else {
                return Err(mistake(source.line, "`<<` takes `key: value` pairs, or a list of them"));
            };
            more.iter().for_each(|(key, node)| _ = fields.entry(key.clone()).or_insert_with(|| node.clone()));
        }
        Ok(fields)
    }
}

/// What an unquoted word is. kubectl follows YAML 1.1, where `no` is false and `010` is eight.
pub(crate) fn as_kubectl(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        _ => number(text).unwrap_or_else(|| text.into()),
    }
}

fn number(text: &str) -> Option<Value> {
    let plain = text
        .starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c))
        .then(|| text.replace('_', "").to_ascii_lowercase())?;
    let (sign, digits) = plain.split_at(usize::from(plain.starts_with(['+', '-'])));
    let prefixes = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8), ("", 10)];
    let whole = prefixes.into_iter().find_map(|(prefix, radix)| {
        // A second sign, as in the range `0-5`, makes it text.
        let digits = digits.strip_prefix(prefix).filter(|digits| !digits.starts_with(['+', '-']))?;
        i64::from_str_radix(&format!("{sign}{digits}"), radix).ok()
    });
    whole.map(Value::from).or_else(|| {
        let number = plain.parse::<f64>().ok().filter(|number| number.is_finite())?;
        // JSON has one kind of number, so `3.0` reaches the API server as 3.
        Some(if number.fract() == 0.0 && number.abs() < 1e15 {
            (number as i64).into()
        } else {
            number.into()
        })
    })
}
