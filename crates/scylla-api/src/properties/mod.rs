//! Seeded property tests of the parsers. Each holds one against a second reading of the same text.

mod cron;
mod values;
mod yaml;

use fastrand::Rng;

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Texts of up to seven pieces. Pieces of a language reach far more of its parser than random letters do.
fn texts(pieces: &[&str], count: usize) -> impl Iterator<Item = String> {
    let mut random = Rng::with_seed(1);
    (0..count).map(move |_| (0..random.usize(..8)).map(|_| pick(&mut random, pieces)).collect())
}

/// Checks that `parse` takes exactly the texts that `oracle` does, and that the two agree on them.
#[track_caller]
fn agree<T: std::fmt::Debug, U: std::fmt::Debug>(
    pieces: &[&str],
    parse: impl Fn(&str) -> Option<T>,
    oracle: impl Fn(&str) -> Option<U>,
    is_same: impl Fn(&T, &U) -> bool,
) {
    let mut accepted = 0;
    for text in texts(pieces, 20_000) {
        match (parse(&text), oracle(&text)) {
            (Some(ours), Some(theirs)) if is_same(&ours, &theirs) => accepted += 1,
            (None, None) => {}
            (ours, theirs) => panic!("{text:?} reads as {ours:?}, and should as {theirs:?}"),
        }
    }
    assert!(accepted > 100, "only {accepted} texts were accepted");
}
