//! How far an order has got with moving data, from ScyllaDB's gauges and its tablets' places.

use std::collections::BTreeMap;

use scylla_protocol::Progress;

/// The gauges of vnodes' ranges. Which of the two moves depends on whether the operation uses repair.
pub const RANGE_GAUGES: [&str; 2] = ["streaming_finished_percentage", "node_ops_finished_percentage"];
/// The gauge of the tablets that a node holds.
pub const TABLET_GAUGE: &str = "tablets_count";

/// The name, labels and value of each series in Prometheus' text format.
fn series(metrics: &str) -> impl Iterator<Item = (&str, &str, f64)> {
    metrics.lines().filter_map(|line| {
        let (name, rest) = line.strip_prefix("scylla_")?.split_once('{')?;
        let (labels, value) = rest.rsplit_once('}')?;
        Some((name, labels, value.trim().parse().ok()?))
    })
}

/// How many tablets the node holds, on all shards together.
pub fn tablets_held(metrics: &str) -> u32 {
    series(metrics).filter(|(name, ..)| *name == TABLET_GAUGE).map(|(.., count)| count).sum::<f64>() as u32
}

/// Remembers the most tablets that an order has had to move, since nothing else tells how many it began with.
#[derive(Default)]
pub struct Meter {
    most_tablets: u32,
}

impl Meter {
    /// `operation` is ScyllaDB's word for it, such as `bootstrap`. `None` while nothing is known to be moving.
    pub fn read(&mut self, tablets_left: u32, metrics: &str, operation: &str) -> Option<Progress> {
        self.most_tablets = self.most_tablets.max(tablets_left);
        let percent = |share: f64| (share * 100.0) as u8;
        if tablets_left > 0 {
            let moved = f64::from(self.most_tablets - tablets_left) / f64::from(self.most_tablets);
            return Some(Progress { percent: percent(moved), tablets_left: Some(tablets_left) });
        }
        let (label, mut by_gauge) = (format!("ops=\"{operation}\""), BTreeMap::<_, Vec<f64>>::new());
        // A gauge is at 1 before its work too, and on each shard that has none.
        for (name, labels, share) in series(metrics).filter(|(.., share)| *share < 1.0) {
            if RANGE_GAUGES.contains(&name) && labels.contains(&label) {
                by_gauge.entry(name).or_default().push(share);
            }
        }
        let means = by_gauge.values().map(|shares| shares.iter().sum::<f64>() / shares.len() as f64);
        means.map(percent).min().map(|percent| Progress { percent, tablets_left: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const METRICS: &str = r#"# TYPE scylla_tablets_count gauge
scylla_tablets_count{shard="0"} 3.000000
scylla_tablets_count{shard="1"} 4.000000
scylla_streaming_finished_percentage{ops="bootstrap",shard="0"} 0.250000
scylla_streaming_finished_percentage{ops="bootstrap",shard="1"} 1.000000
scylla_node_ops_finished_percentage{ops="replace",shard="0"} 0.500000
scylla_node_ops_finished_percentage{ops="replace",shard="1"} 0.750000
scylla_node_ops_finished_percentage{ops="decommission",shard="0"} 1.000000
"#;

    #[test]
    fn ranges_count_only_while_their_gauge_moves() {
        let percent = |operation| Meter::default().read(0, METRICS, operation).map(|found| found.percent);
        assert_eq!(["bootstrap", "replace", "decommission"].map(percent), [Some(25), Some(62), None]);
        assert_eq!(tablets_held(METRICS), 7);
    }

    #[test]
    fn tablets_count_down_from_the_most_that_were_left() {
        let mut meter = Meter::default();
        let percents = [8, 6, 1].map(|left| meter.read(left, METRICS, "replace").unwrap().percent);
        assert_eq!(percents, [0, 25, 87]);
    }
}
