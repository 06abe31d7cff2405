//! Splits text into rows and fields. This is the definition of the syntax; `fast` must agree.
//!
//! Quoting is RFC 4180's. Beyond it, blanks around a field are no part of it, and a quote inside an
//! unquoted field is an ordinary character. The `csv` crate would not do: it knows no runs of
//! spaces, cannot trim outside quotes only, and accepts text after a closing quote.

use memchr::{memchr, memchr2};

use super::lines::{count_line_ends, first_line, line_end};
use crate::formats::options::{Comment, Delimiter};

/// The syntax of one file.
#[derive(Debug, Clone)]
pub struct Dialect {
    pub delimiter: Delimiter,
    pub quote: Option<u8>,
    /// `None` for the usual `#` and `%`.
    pub comment: Option<Comment>,
}

/// The fields of one row, unquoted. It is refilled for each row.
#[derive(Debug, Default, Clone)]
pub struct Row {
    text: Vec<u8>,
    ends: Vec<u32>,
    /// How many lines it takes.
    pub lines: u64,
    /// The first field with text after its closing quote.
    pub stray_quote: Option<usize>,
}

/// What some text starts with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Split {
    /// A row of this many bytes, with its line end.
    Row(usize),
    /// A comment of this many bytes, with its line end.
    Comment(usize),
    /// Something that goes on after the text. At the end of the file, that is an open quote.
    Unfinished,
}

impl Dialect {
    #[inline]
    pub fn is_comment(&self, line: &[u8]) -> bool {
        match &self.comment {
            None => matches!(line, [b'#' | b'%', ..]),
            Some(Comment::Prefix(prefix)) => line.starts_with(prefix.as_bytes()),
            Some(Comment::None) => false,
        }
    }

    /// False if no line of `text` can be a comment. It is quicker than asking of each.
    pub fn may_hold_comment(&self, text: &[u8]) -> bool {
        match &self.comment {
            None => memchr2(b'#', b'%', text).is_some(),
            Some(comment) => *comment != Comment::None,
        }
    }

    /// Takes what `text` starts with, and puts a row's fields in `row`. The file ends with `text`
    /// if `is_last`.
    #[inline]
    pub fn split(&self, text: &[u8], is_last: bool, row: &mut Row) -> Split {
        let split = if self.is_comment(text) {
            first_line(text, is_last).map(|(_, len)| Split::Comment(len))
        } else {
            self.split_fields(text, is_last, row).map(Split::Row)
        };
        split.unwrap_or(Split::Unfinished)
    }

    /// As [`Dialect::split`], but takes even a comment for a row. Returns its length.
    pub fn split_fields(&self, text: &[u8], is_last: bool, row: &mut Row) -> Option<usize> {
        row.clear();
        let [one, other] = self.separators();
        let is_padding = |byte| is_blank(byte) && self.delimiter != Delimiter::Byte(byte);
        let ends_field = |byte| byte == one || byte == other || byte == b'\n' || byte == b'\r';
        let mut rest = text;
        loop {
            rest = &rest[rest.iter().take_while(|&&byte| is_padding(byte)).count()..];
            let quote = self.quote.filter(|quote| rest.first() == Some(quote));
            if let Some(quote) = quote {
                rest = row.push_quoted(rest, quote)?;
            }
            let len = rest.iter().position(|&byte| ends_field(byte)).unwrap_or(rest.len());
            let plain = trim_blanks(&rest[..len]);
            if quote.is_some() && !plain.is_empty() {
                row.stray_quote.get_or_insert(row.len());
            }
            // Blanks at the end of a line are not a delimiter before an empty field.
            if quote.is_some() || !plain.is_empty() || self.delimiter != Delimiter::Spaces {
                row.text.extend_from_slice(plain);
                row.ends.push(row.text.len() as u32);
            }
            rest = &rest[len..];
            if let [] | [b'\n' | b'\r', ..] = rest {
                return Some(text.len() - rest.len() + line_end(rest, is_last)?);
            }
            rest = &rest[1..];
        }
    }

    /// The bytes that end a field within a line.
    pub fn separators(&self) -> [u8; 2] {
        match self.delimiter {
            Delimiter::Byte(byte) => [byte, byte],
            Delimiter::Spaces => [b' ', b'\t'],
        }
    }
}

impl Row {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The number of fields up to the last that is not empty.
    #[inline]
    pub fn used_len(&self) -> usize {
        match self.text.len() as u32 {
            0 => 0,
            total => self.ends.partition_point(|&end| end < total) + 1,
        }
    }

    #[inline]
    pub fn field(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start as usize..self.ends[index] as usize]
    }

    pub fn fields(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.field(index))
    }

    /// It holds nothing but delimiters, as a spreadsheet's empty rows do.
    pub fn is_blank(&self) -> bool {
        self.text.is_empty()
    }

    fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
        (self.lines, self.stray_quote) = (1, None);
    }

    /// Appends what the quotes that `text` starts with enclose, and returns what follows them.
    fn push_quoted<'a>(&mut self, mut text: &'a [u8], quote: u8) -> Option<&'a [u8]> {
        loop {
            let (inside, rest) = text[1..].split_at(memchr(quote, &text[1..])?);
            self.text.extend_from_slice(inside);
            if first_line(inside, false).is_some() || inside.ends_with(b"\r") {
                self.lines += count_line_ends(inside);
            }
            text = &rest[1..];
            if text.first() != Some(&quote) {
                return Some(text);
            }
            self.text.push(quote);
        }
    }
}

#[inline]
pub fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

#[inline]
pub fn trim_blanks(mut text: &[u8]) -> &[u8] {
    while let [b' ' | b'\t', rest @ ..] | [rest @ .., b' ' | b'\t'] = text {
        text = rest;
    }
    text
}
