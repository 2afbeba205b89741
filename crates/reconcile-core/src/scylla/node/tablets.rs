//! Whether a dead host's tablets have somewhere to go. ScyllaDB finds out only after it has banned the host.

use std::collections::BTreeMap;
use std::net::IpAddr;

/// Whether the replica on `dead` has another host to go to. `replicas` are those of one tablet, and `racks`
/// has the rack of each host in the dead one's datacenter.
///
/// ScyllaDB moves a replica to another rack only if that rack then has no more of them than the fullest has now.
pub fn has_place(replicas: &[IpAddr], dead: IpAddr, racks: &BTreeMap<IpAddr, String>) -> bool {
    let load = |rack: &String| replicas.iter().filter(|host| racks.get(host) == Some(rack)).count();
    let fullest = racks.values().map(load).max().unwrap_or_default();
    let mut free = racks.iter().filter(|(host, _)| !replicas.contains(host));
    !replicas.contains(&dead) || free.any(|(_, rack)| racks.get(&dead) == Some(rack) || load(rack) < fullest)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first host is dead, and the first `count` have the replicas.
    fn fits(racks: &str, count: u8) -> bool {
        let host = |number| IpAddr::from([10, 0, 0, number]);
        let racks = (0..).map(host).zip(racks.chars().map(String::from)).collect();
        has_place(&Vec::from_iter((0..count).map(host)), host(0), &racks)
    }

    #[test]
    fn a_replica_needs_a_free_host_that_crowds_no_rack() {
        assert!(fits("aaa", 2) && !fits("aaa", 3));
        assert!(fits("abc", 2) && fits("aba", 2) && !fits("abb", 2));
        assert!(fits("aabb", 3));
    }
}
