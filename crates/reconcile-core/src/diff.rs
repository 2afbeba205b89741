use std::collections::{BTreeMap, VecDeque};

/// What [`diff_by_key`] found for one item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing<D, O> {
    /// Desired, and not there.
    Missing(D),
    /// Desired and there. Whether it is up to date is the caller's question.
    Both(D, O),
    /// There, and not desired.
    Extra(O),
}

/// Pairs desired with observed items by key, never by position.
///
/// Desired items come first, then the extra ones, each in their given order. Items that share a
/// key pair up in order, so the second of two observed items with one key is extra.
pub fn diff_by_key<D, O, K: Ord>(
    desired: impl IntoIterator<Item = D>,
    observed: impl IntoIterator<Item = O>,
    desired_key: impl Fn(&D) -> K,
    observed_key: impl Fn(&O) -> K,
) -> Vec<Pairing<D, O>> {
    let mut unpaired: BTreeMap<K, VecDeque<(usize, O)>> = BTreeMap::new();
    for (position, item) in observed.into_iter().enumerate() {
        unpaired.entry(observed_key(&item)).or_default().push_back((position, item));
    }
    let mut pairings: Vec<_> = desired
        .into_iter()
        .map(|item| match unpaired.get_mut(&desired_key(&item)).and_then(VecDeque::pop_front) {
            Some((_, partner)) => Pairing::Both(item, partner),
            None => Pairing::Missing(item),
        })
        .collect();
    let mut extra: Vec<_> = unpaired.into_values().flatten().collect();
    extra.sort_unstable_by_key(|(position, _)| *position);
    pairings.extend(extra.into_iter().map(|(_, item)| Pairing::Extra(item)));
    pairings
}

#[cfg(test)]
mod tests {
    use super::Pairing::{Both, Extra, Missing};
    use super::*;

    #[test]
    fn pairs_by_key_and_sets_twins_aside() {
        let observed = [("z", 1), ("a", 2), ("b", 3), ("a", 4)];
        assert_eq!(
            diff_by_key(["b", "new", "a"], observed, |d| *d, |o| o.0),
            [Both("b", ("b", 3)), Missing("new"), Both("a", ("a", 2)), Extra(("z", 1)), Extra(("a", 4))]
        );
    }
}
