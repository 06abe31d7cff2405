//! A vector in one cell: `0.5, 0.25`, `[0.5, 0.25]`, or `[0.5 0.25]` as NumPy prints it.

use std::borrow::Cow;

/// The items of a cell.
pub fn items(cell: &[u8]) -> impl Iterator<Item = &[u8]> {
    let inside = inside(cell).unwrap_or(cell).trim_ascii();
    let has_marks = inside.iter().any(|byte| b",;".contains(byte));
    let items =
        inside.split(
            move |byte| if has_marks { b",;".contains(byte) } else { byte.is_ascii_whitespace() },
        );
    items.map(|item| unwrapped(item.trim_ascii())).filter(move |item| has_marks || !item.is_empty())
}

/// Whether a list of numbers is surely meant as one. `1,5`, `1,234.5` and `555 0100` may not be.
pub fn is_evident(cell: &[u8]) -> bool {
    let lengths: Vec<_> = items(cell)
        .map(|item| item.split(|&byte| byte == b'.').next().map_or(0, <[u8]>::len))
        .collect();
    let points = cell.iter().filter(|&&byte| byte == b'.').count();
    let has_spaced_commas = cell.windows(2).any(|pair| pair == b", ");
    let could_be_one_number =
        points < 2 && (lengths.len() == 2 || lengths.iter().skip(1).all(|&digits| digits == 3));
    inside(cell).is_some()
        || has_spaced_commas
        || (lengths.len() > 1 && !could_be_one_number && (cell.contains(&b',') || points > 0))
}

/// The labels in a cell: `a|b`, or a list as JSON, Python or PostgreSQL writes it. A cell without any
/// has one that is empty.
pub fn labels<'a>(cell: &'a [u8], separator: Option<&str>) -> Vec<Cow<'a, [u8]>> {
    let listed =
        cell.starts_with(b"[").then(|| serde_json::from_slice::<Vec<String>>(cell).ok()).flatten();
    let mut labels: Vec<Cow<[u8]>> = match (listed, str::from_utf8(inside(cell).unwrap_or(cell))) {
        (Some(labels), _) => labels.into_iter().map(|label| label.into_bytes().into()).collect(),
        (None, Err(_)) => vec![cell.into()],
        (None, Ok(text)) => {
            let quotes: &[char] = if inside(cell).is_some() { &['\'', '"'] } else { &[] };
            let bare = |label: &'a str| label.trim().trim_matches(quotes).as_bytes().into();
            match separator.filter(|_| inside(cell).is_none()) {
                Some(separator) => text.split(separator).map(bare).collect(),
                None => text.split([',', ';', '|']).map(bare).collect(),
            }
        }
    };
    labels.retain(|label| !label.is_empty());
    labels.resize(labels.len().max(1), Cow::default());
    labels
}

pub fn is_empty(cell: &[u8]) -> bool {
    inside(cell).is_some_and(|inside| inside.trim_ascii().is_empty())
}

fn inside(cell: &[u8]) -> Option<&[u8]> {
    match unwrapped(cell.trim_ascii()) {
        [b'[', inside @ .., b']'] | [b'{', inside @ .., b'}'] => Some(inside),
        // Accountants put a single negative number in these.
        [b'(', inside @ .., b')'] if inside.windows(2).any(|pair| pair == b", ") => Some(inside),
        _ => None,
    }
}

/// Whether a cell has nothing but numbers in brackets that nest, which no vector does.
pub fn is_nested(cell: &[u8]) -> bool {
    matches!(cell, [b'[' | b'(', ..])
        && cell.iter().all(|byte| b"0123456789+-.eE[](), ".contains(byte))
        && cell[1..].contains(&b'[')
}

/// What Python prints inside `np.float64(...)`, `array(...)` and `tensor(...)`.
fn unwrapped(text: &[u8]) -> &[u8] {
    let is_wrapped =
        [&b"np."[..], b"array(", b"tensor("].iter().any(|start| text.starts_with(start));
    let inner = || text.strip_suffix(b")")?.splitn(2, |&byte| byte == b'(').nth(1);
    if is_wrapped { inner().unwrap_or(text) } else { text }
}
