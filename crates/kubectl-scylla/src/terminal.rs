//! Printing, and asking.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use reconcile_core::scylla::forecast::printable;

/// Prints a line. Unlike `println!`, it doesn't panic once the reader has gone.
pub fn say(text: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text.as_ref()))
}

pub fn warn(text: impl AsRef<str>) {
    _ = writeln!(io::stderr(), "{}", printable(text.as_ref()));
}

#[derive(clap::Args)]
pub struct Consent {
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
}

impl Consent {
    pub fn is_given(&self) -> bool {
        self.yes
    }

    pub fn ask(&self, question: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        ensure!(
            io::stdin().is_terminal(),
            "nothing was changed, since there is no terminal to ask at. Add --yes to go ahead"
        );
        write!(io::stderr(), "{} [y/N] ", printable(question))?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was changed");
        Ok(())
    }
}

/// Lays rows out in columns, as kubectl does. An empty cell shows a dash.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let dashed = |cell: String| if cell.is_empty() { "-".to_owned() } else { cell };
    let mut lines = vec![header.map(str::to_owned)];
    lines.extend(rows.into_iter().map(|row| row.map(dashed)));
    let widths: [_; N] =
        std::array::from_fn(|column| lines.iter().map(|row| row[column].chars().count()).max());
    let line = |row: &[String; N]| {
        let gap = |(cell, width): (&String, Option<usize>)| {
            cell.clone() + &" ".repeat(width.unwrap_or_default() + 3 - cell.chars().count())
        };
        row.iter().zip(widths).map(gap).collect::<String>().trim_end().to_owned()
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Such as `1.5 GiB`.
pub fn size(bytes: u64) -> String {
    match bytes.checked_ilog(1024).unwrap_or_default() {
        0 => format!("{bytes} B"),
        power => {
            let unit = b"KMGTPE"[power as usize - 1] as char;
            format!("{:.1} {unit}iB", bytes as f64 / 1024_u64.pow(power) as f64)
        }
    }
}

/// In one unit, as kubectl shows it: `40s`, `12m`, `3h` or `9d`.
pub fn age(since: Timestamp, now: Timestamp) -> String {
    let seconds = now.duration_since(since).as_secs().max(0);
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= 2 * length).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / length)
}

pub fn progress_bar(percent: u64) -> String {
    format!("[{:.<10}] {percent}%", "#".repeat(percent.min(100) as usize / 10))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_cannot_steer_the_terminal() {
        assert_eq!(printable("a\x1b[2J\rb\nc"), "a [2J b\nc");
    }

    #[test]
    fn sizes_take_the_largest_unit() {
        assert_eq!([0, 1023, 1536, u64::MAX].map(size), ["0 B", "1023 B", "1.5 KiB", "16.0 EiB"]);
    }
}
