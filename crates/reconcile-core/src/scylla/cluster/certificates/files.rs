//! What a certificate's Secret or a CA's ConfigMap should hold.

use serde_json::{Map, Value};

use crate::scylla::certificate::{Credential, KeyPair};
use crate::scylla::{ObjectKey, secret_data};

/// What one Secret or ConfigMap should hold.
pub struct Files<'w> {
    pub key: ObjectKey,
    pub content: Content<'w>,
    /// Whether it holds something else now.
    pub is_new: bool,
}

#[derive(Clone, Hash)]
pub enum Content<'w> {
    /// Each with the names of its two files. They are encoded only for a write.
    Pairs(Vec<([&'static str; 2], &'w KeyPair)>),
    Data(Map<String, Value>),
}

impl Content<'_> {
    pub fn into_data(self) -> Map<String, Value> {
        match self {
            Self::Pairs(pairs) => secret_data(pairs.into_iter().flat_map(|([certificate, key], pair)| {
                [(certificate, pair.certificate.as_str()), (key, pair.key.expose())]
            })),
            Self::Data(data) => data,
        }
    }
}

impl<'w> Files<'w> {
    pub fn secret<const N: usize>(
        key: ObjectKey,
        pairs: [([&'static str; 2], Option<&'w Credential>); N],
        is_new: bool,
    ) -> Self {
        let pairs = pairs.into_iter().filter_map(|(names, credential)| Some((names, &credential?.pair)));
        Self { key, content: Content::Pairs(pairs.collect()), is_new }
    }
}
