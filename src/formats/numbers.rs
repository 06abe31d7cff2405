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
    let (head, words) = digits.as_rchunks::<8>();
    let mut value = match digits.first_chunk() {
        Some(&word) if !head.is_empty() => eight_digits(align_digits(word, head.len())?)?,
        _ => head.iter().try_fold(0, |value, &byte| {
            Some(10 * value + u64::from(char::from(byte).to_digit(10)?))
        })?,
    };
    for &word in words {
        let eight = eight_digits(u64::from_le_bytes(word) ^ ZEROS)?;
        value = value.checked_mul(100_000_000)?.checked_add(eight)?;
    }
    Some(sign * i128::from(value)).filter(|&value| value >= i64::MIN.into())
}

/// The first half of parsing a short id, which is the first `len` bytes of `word`: its bytes as
/// eight digit values, if it has one to eight and no leading zero. Nothing branches on `len`
/// itself, which varies unpredictably from row to row.
#[inline(always)]
pub fn align_digits(word: [u8; 8], len: usize) -> Option<u64> {
    if !(1..=8).contains(&len) || (word[0] == b'0' && len > 1) {
        return None;
    }
    // The shift drops what follows the id, and puts zeros in front of it.
    Some((u64::from_le_bytes(word) ^ ZEROS) << (64 - 8 * len))
}

/// The second half: replaces each word with its value, or fails if any byte is no digit. It is a
/// loop of its own, without branches, so that it compiles to vector code.
#[inline(always)]
pub fn join_digits(words: &mut [u64]) -> Option<()> {
    let mut overflow = 0;
    for word in words {
        overflow |= word.wrapping_add(0x7676_7676_7676_7676) | *word;
        let [high, low] = [*word as u32, (*word >> 32) as u32].map(|four| {
            let pairs = (four.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff;
            u64::from(pairs.wrapping_mul(100 << 16 | 1) >> 16)
        });
        *word = high * 10_000 + low;
    }
    (overflow & 0x8080_8080_8080_8080 == 0).then_some(())
}

#[inline(always)]
fn eight_digits(digits: u64) -> Option<u64> {
    let mut word = [digits];
    join_digits(&mut word).map(|()| word[0])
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
            let parsed = align_digits(word, text.len()).and_then(eight_digits);
            assert_eq!(parsed.map(i128::from), short, "{text:?}");
        }
    }
}
