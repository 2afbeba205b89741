//! The ScyllaCluster API: its types, its checks, and the names and labels of the objects under it.
//!
//! Input is checked twice. The API server refuses most mistakes, by the rules in the CRD. A
//! controller then reads a spec with [`decode_spec`] and [`validate`], which also catch what those
//! rules can't express, and whatever was stored before the rules were.

#![warn(missing_docs)]

mod crd;
mod decode;
mod error;
pub mod labels;
mod limits;
pub mod manifest;
pub mod names;
mod scylla_args;
pub mod v1;
mod validate;
mod values;
pub mod yaml;

pub use decode::decode_spec;
pub use error::{FieldError, ParseError};
pub use scylla_args::{Flag, parse_scylla_args};
pub use validate::validate;
pub use values::{ByteSize, Cron, Quantity, StartDate, Sysctl, TaskDuration, TimeZoneName, Version};
