//! Parses integer ids, eight digits at a time.
//!
//! Only text that round-trips is an integer: `7` and `-7`, but not `07`, `+7`, `-0` or `7.0`.

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// The value of an id that fits `i64` or `u64` and is written as that value would be.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i128> {
    let (sign, digits) = match text {
        b"0" => return Some(0),
        [b'-', digits @ ..] => (-1, digits),
        _ => (1, text),
    };
    if !matches!(digits, [b'1'..=b'9', ..]) {
        return None;
    }
    let (words, rest) = digits.as_chunks::<8>();
    let mut value = 0u64;
    for &word in words {
        let eight = eight_digits(u64::from_le_bytes(word) ^ ZEROS)?;
        value = value.checked_mul(100_000_000)?.checked_add(eight)?;
    }
    for &byte in rest {
        let digit = char::from(byte).to_digit(10)?;
        value = value.checked_mul(10)?.checked_add(digit.into())?;
    }
    Some(sign * i128::from(value)).filter(|&value| value >= i64::MIN.into())
}

/// As [`parse_integer`] for the first `len` bytes of `word`, if they are one to eight digits.
/// Nothing in it branches on `len`, which varies unpredictably from row to row.
#[inline(always)]
pub fn parse_short_integer(word: [u8; 8], len: usize) -> Option<u64> {
    if !(1..=8).contains(&len) | ((word[0] == b'0') & (len > 1)) {
        return None;
    }
    // The shift drops what follows the id, and puts zeros in front of it.
    eight_digits((u64::from_le_bytes(word) ^ ZEROS) << (64 - 8 * len))
}

/// Joins eight digit values, the most significant in the lowest byte, if each is below ten.
#[inline(always)]
fn eight_digits(digits: u64) -> Option<u64> {
    if (digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080 != 0 {
        return None;
    }
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn model(text: &str) -> Option<i128> {
        let fits = |value: &i128| (i128::from(i64::MIN)..=u64::MAX.into()).contains(value);
        text.parse::<i128>().ok().filter(|value| value.to_string() == text).filter(fits)
    }

    #[test]
    fn only_text_that_round_trips_is_an_integer() {
        let limits = [i64::MIN.into(), i64::MAX.into(), u64::MAX.into()];
        let powers = (0..24).flat_map(|exponent| [10i128.pow(exponent), -(7 << (3 * exponent))]);
        let values = powers.chain(limits).flat_map(|value| [value - 1, value, value + 1]);
        let mut texts = vec![String::new()];
        for text in values.map(|value| value.to_string()) {
            for at in 0..=text.len() {
                let odd = ["", "0", "-", "+", "/", ":", ".", " ", "é"];
                texts.extend(odd.map(|odd| format!("{}{odd}{}", &text[..at], &text[at..])));
            }
        }
        for text in texts {
            assert_eq!(parse_integer(text.as_bytes()), model(&text), "{text:?}");
            let word = *format!("{text}\t1234567").as_bytes().first_chunk().unwrap();
            let short = model(&text).filter(|&value| value >= 0 && text.len() <= 8);
            assert_eq!(parse_short_integer(word, text.len()).map(i128::from), short, "{text:?}");
        }
    }
}
