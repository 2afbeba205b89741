/// An unsigned decimal number, held exactly: `digits` × 10^`exponent`.
#[derive(Clone, Copy)]
pub(super) struct Decimal {
    digits: i128,
    exponent: i32,
}

impl Decimal {
    /// Reads a number such as `12`, `1.5` or `.5` off the front of `text`, and returns the rest too.
    pub(super) fn take(text: &str) -> Option<(Self, &str)> {
        let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let (number, rest) = text.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let fraction = fraction.trim_end_matches('0');
        let digits = format!("0{whole}{fraction}").parse().ok()?;
        Some((Self { digits, exponent: -i32::try_from(fraction.len()).ok()? }, rest))
    }

    /// The number × `factor` × 10^`exponent`, rounded up. `None` when that overflows.
    pub(super) fn scale(self, factor: i128, exponent: i32) -> Option<i128> {
        let value = self.digits.checked_mul(factor)?;
        let exponent = self.exponent.saturating_add(exponent);
        match 10_i128.checked_pow(exponent.unsigned_abs()) {
            _ if value == 0 => Some(0),
            power if exponent >= 0 => value.checked_mul(power?),
            Some(power) => Some(value / power + i128::from(value % power != 0)),
            None => Some(1),
        }
    }
}
