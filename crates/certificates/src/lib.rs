//! Makes the keys and certificates that the cluster planner asks for.
