//! Which changes of version ScyllaDB supports.

use crate::scylla::Series;

/// Each release series, and those that it can be upgraded to. The furthest comes last.
const PATHS: [(Series, &[Series]); 11] = [
    ((5, 4), &[(6, 0)]),
    ((6, 0), &[(6, 1)]),
    ((6, 1), &[(6, 2)]),
    ((6, 2), &[(2025, 1)]),
    ((2024, 1), &[(2024, 2), (2025, 1)]),
    ((2024, 2), &[(2025, 1)]),
    ((2025, 1), &[(2025, 2), (2025, 4), (2026, 1)]),
    ((2025, 2), &[(2025, 3), (2025, 4), (2026, 1)]),
    ((2025, 3), &[(2025, 4), (2026, 1)]),
    ((2025, 4), &[(2026, 1)]),
    ((2026, 1), &[(2026, 2)]),
];

fn next_from(series: Series) -> Option<&'static [Series]> {
    PATHS.iter().find(|(from, _)| *from == series).map(|(_, next)| *next)
}

fn is_known(series: Series) -> bool {
    PATHS.iter().any(|(from, next)| *from == series || next.contains(&series))
}

/// Says why not, if the path is known to be unsupported. One with an unknown release passes.
pub(super) fn check(from: Series, to: Series) -> Result<(), String> {
    // Open-source and Enterprise releases were numbered apart, and people moved from one to the other.
    let is_numbered_by_year = |series: Series| series.0 > 2000;
    let changes_edition = is_numbered_by_year(from) != is_numbered_by_year(to) && from.max(to) < (2025, 1);
    if changes_edition && from < to {
        return Ok(());
    }
    if to < from {
        return Err(format!(
            "ScyllaDB can't be downgraded. Stay on {}.{}, or restore a backup",
            from.0, from.1
        ));
    }
    let (mut stops, mut at) = (Vec::new(), from);
    while let Some(next) = next_from(at).filter(|next| is_known(to) && !next.contains(&to)) {
        let Some(&stop) = next.iter().rfind(|stop| **stop < to) else { break };
        stops.push(format!("{}.{}", stop.0, stop.1));
        at = stop;
    }
    if stops.is_empty() { Ok(()) } else { Err(format!("Upgrade to {} first", stops.join(", and then to "))) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skipped_release_is_named() {
        for (from, to, advice) in [
            ((5, 4), (6, 2), "Upgrade to 6.0, and then to 6.1 first"),
            ((6, 2), (2026, 2), "Upgrade to 2025.1, and then to 2026.1 first"),
            ((2025, 1), (2025, 3), "Upgrade to 2025.2 first"),
            ((2024, 1), (2026, 1), "Upgrade to 2025.1 first"),
            ((2026, 1), (2025, 4), "ScyllaDB can't be downgraded. Stay on 2026.1, or restore a backup"),
        ] {
            assert_eq!(check(from, to), Err(advice.to_owned()));
        }
    }

    #[test]
    fn supported_and_unknown_paths_planner() {
        let listed = PATHS.iter().flat_map(|(from, next)| next.iter().map(|to| (*from, *to)));
        let unknown = [((2026, 1), (2027, 1)), ((2026, 2), (2026, 4)), ((5, 2), (5, 4)), ((5, 4), (2024, 1))];
        for (from, to) in listed.chain(unknown) {
            assert_eq!(check(from, to), Ok(()), "{from:?} to {to:?}");
        }
    }
}
