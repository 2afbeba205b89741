//! CEL rules, and the pieces of expressions that several of them share.

use serde::Serialize;

/// One entry of `x-kubernetes-validations`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Rule {
    rule: String,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_expression: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    field_path: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    optional_old_self: bool,
}

impl Rule {
    /// Refuses an object with `message` unless `rule` holds.
    pub fn new(rule: impl Into<String>, message: impl Into<String>) -> Self {
        Self { rule: rule.into(), message: message.into(), ..Self::default() }
    }

    /// Blames a field below the node that has the rule.
    pub fn blaming(self, field: &str) -> Self {
        Self { field_path: Some(format!(".{field}")), ..self }
    }

    /// A rule that no rack of `racks` is `wrong`. That expression calls the rack `r`, and the
    /// message names the first one.
    pub fn no_rack(unless: &str, racks: &str, wrong: &str, message: &str) -> Self {
        let first = format!("{racks}.filter(r, {wrong})[0].name");
        Self {
            message_expression: Some(format!("\"rack %s: {message}\".format([{first}])")),
            ..Self::new(format!("{unless} || !{racks}.exists(r, {wrong})"), message)
        }
    }

    /// Runs a rule that reads `oldSelf` on creation too, where `oldSelf` is an empty optional.
    pub fn also_on_create(self) -> Self {
        Self { optional_old_self: true, ..self }
    }
}

pub(super) const DNS_LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";

/// Whether every field along `path`, such as `self.a.b`, is there.
pub(super) fn has(path: &str) -> String {
    let ends = path.match_indices('.').map(|(at, _)| at).chain([path.len()]).skip(1);
    let tests = ends.map(|end| &path[..end]).filter(|field| !field.ends_with(')'));
    format!("({})", tests.map(|field| format!("has({field})")).collect::<Vec<_>>().join(" && "))
}

/// The value at `path`, or `fallback`. CEL's own `orValue` hides a string's length from the cost
/// estimate, which then rejects the CRD.
pub(super) fn get(path: &str, fallback: &str) -> String {
    format!("({} ? {path} : {fallback})", has(path))
}

/// The string at `path`, or an empty one.
pub(super) fn text(path: &str) -> String {
    get(path, "''")
}

/// Whether all of `text` matches `pattern`.
pub(super) fn matches(text: &str, pattern: &str) -> String {
    format!("{text}.matches('^({pattern})$')")
}

/// Whether `text` is a DNS subdomain, its length aside.
pub(super) fn is_dns_name(text: &str) -> String {
    matches(text, &format!("{DNS_LABEL}([.]{DNS_LABEL})*"))
}

/// Whether `text` is a quantity above zero and within Kubernetes' range.
pub(super) fn is_capacity(text: &str) -> String {
    // The pattern keeps vast exponents, which are slow to expand, from the parser.
    let plausible = matches(text, "[+]?[0-9.]+([a-zA-Z]*|[eE][-+]?[0-9]{1,2})");
    format!(
        "({plausible} && isQuantity({text}) && quantity({text}).isGreaterThan(quantity('0')) \
         && quantity({text}).isLessThan(quantity('8Ei')))"
    )
}
