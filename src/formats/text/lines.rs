//! Where lines end: at LF, at CRLF, or at a CR on its own.

use memchr::{memchr_iter, memchr2};

/// The length of the first line, without and with its line end. `None` if that is not yet known,
/// because more text follows unless `is_last`.
#[inline]
pub fn first_line(text: &[u8], is_last: bool) -> Option<(usize, usize)> {
    let len = memchr2(b'\n', b'\r', text).unwrap_or(text.len());
    Some((len, len + line_end(&text[len..], is_last)?))
}

/// The length of the line end that `text` starts with. The end of the file is one of length 0.
#[inline]
pub fn line_end(text: &[u8], is_last: bool) -> Option<usize> {
    match text {
        [] | [b'\r'] if !is_last => None,
        [] => Some(0),
        [b'\r', b'\n', ..] => Some(2),
        _ => Some(1),
    }
}

/// The number of line ends in text that does not stop inside a CRLF.
pub fn count_line_ends(text: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}
