use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How members are restarted and moved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rollout {
    /// Pauses each rollout once this many members have restarted, until a person continues it or takes the edit
    /// back. Unset means no pause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause_after: Option<i32>,
    /// `Member` or `Rack`. With `Rack`, a rack's members restart together, and may be drained together, whenever
    /// every keyspace and Raft keep their quorum without that rack. Unset means `Member`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart_by: Option<RestartBy>,
    /// 1 or 0: how many extra members a rack gets while its members move to new volumes. With 0 it needs no extra
    /// Node, and is one member short for a while. Unset means 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_surge: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the field's docs say what each means")]
pub enum RestartBy {
    Member,
    Rack,
}
