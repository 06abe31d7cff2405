//! The fields of one row of text, whatever its syntax.

use memchr::memchr;

use super::lines::{count_line_ends, first_line};
use crate::formats::cell::Cell;
use crate::formats::columns::Columns;

/// It is refilled for each row.
#[derive(Debug, Default, Clone)]
pub struct Row {
    text: Vec<u8>,
    /// Where each field starts and ends in the text, without its quotes.
    fields: Vec<[u32; 2]>,
    /// How many lines it takes.
    pub lines: u64,
    /// The first field with text after its closing quote.
    pub stray_quote: Option<usize>,
    /// Quotes enclose some other field whole.
    pub has_quotes: bool,
    /// Why it breaks a syntax that is stricter than delimited text's.
    pub fault: Option<String>,
    /// It is an object, and so a row even without values.
    pub is_object: bool,
    /// The fields that hold an object's lists.
    pub lists: Vec<usize>,
    /// A key for weights that is not among the file's columns.
    pub late_weight: Option<String>,
}

impl Row {
    pub fn len(&self) -> usize {
        self.fields.len()
    }

    /// The number of fields up to the last that is not empty.
    #[inline]
    pub fn used_len(&self) -> usize {
        self.fields.iter().rposition(|[start, end]| start < end).map_or(0, |last| last + 1)
    }

    #[inline]
    pub fn field(&self, index: usize) -> &[u8] {
        let [start, end] = self.fields[index];
        &self.text[start as usize..end as usize]
    }

    pub fn get(&self, index: usize) -> Option<&[u8]> {
        (index < self.len()).then(|| self.field(index))
    }

    /// Its value in one of its file's `columns`, which is null beyond its end.
    #[inline]
    pub fn cell<'a>(&'a self, columns: &'a Columns, column: usize) -> Cell<'a> {
        match columns.implied(column) {
            Some(implied) => implied.cell(0),
            None => self.get(column).map_or(Cell::Null, Cell::Untyped),
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.field(index))
    }

    /// It holds nothing but delimiters, as a spreadsheet's empty rows do.
    pub fn is_blank(&self) -> bool {
        self.text.is_empty() && !self.is_object && self.fault.is_none()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.text.clear();
        self.fields.clear();
        self.lists.clear();
        self.lines = 1;
        self.stray_quote = None;
        self.has_quotes = false;
        self.fault = None;
        self.is_object = false;
        self.late_weight = None;
    }

    /// Adds a field, which is this text after any that [`Row::push_quoted`] has taken.
    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        let start = self.fields.last().map_or(0, |&[_, end]| end);
        self.text.extend_from_slice(text);
        self.fields.push([start, self.text.len() as u32]);
    }

    /// Gives it this `width`. New fields are empty, and may be set in any order.
    pub fn resize(&mut self, width: usize) {
        self.fields.resize(width, [0; 2]);
    }

    #[inline]
    pub fn set(&mut self, index: usize, text: &[u8]) {
        let start = self.text.len() as u32;
        self.text.extend_from_slice(text);
        self.fields[index] = [start, self.text.len() as u32];
    }

    /// Appends what the quotes that `text` starts with enclose, and returns what follows them.
    pub fn push_quoted<'a>(&mut self, mut text: &'a [u8], quote: u8) -> Option<&'a [u8]> {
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
