//! Whether a disruptive step is safe.

pub(crate) mod peers;
