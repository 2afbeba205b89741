//! Manifests and clusters of the Go operator work here.
