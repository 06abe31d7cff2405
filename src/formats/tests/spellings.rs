//! Random graphs in every spelling of text, and random text that is no graph at all.

use std::io::Write;

use flate2::write::GzEncoder;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::{read, seeded};
use crate::formats::harness::{Edge, check_paths_agree, check_shares_agree};

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

#[derive(Debug, Clone)]
struct Spelling {
    delimiter: &'static str,
    line_end: &'static str,
    /// Which of source, target, weight and a remark each column holds.
    order: Vec<usize>,
    storage: usize,
    quotes_all: bool,
    has_title: bool,
    has_clutter: bool,
    has_last_line_end: bool,
}

prop_compose! {
    fn spellings()(
        delimiter in select(&[",", "\t", ";", "|", " ", "   ", " \t", ", ", " | "][..]),
        line_end in select(&["\n", "\r\n", "\r"][..]),
        order in Just(vec![0, 1, 2, 3]).prop_shuffle(),
        storage in 0..9usize,
        [quotes_all, has_title, has_clutter, has_last_line_end] in any::<[bool; 4]>(),
    ) -> Spelling {
        Spelling {
            delimiter, line_end, order, storage,
            quotes_all, has_title, has_clutter, has_last_line_end,
        }
    }
}

impl Spelling {
    fn write(&self, edges: &[(String, String, f64)]) -> Vec<u8> {
        let mut lines = vec!["# made up".to_owned()];
        if self.has_title {
            lines.extend(["Links".into(), String::new()]);
        }
        lines.push(self.row(["Source", "TARGET", "weight", "remark"]));
        for (index, (src, dst, weight)) in edges.iter().enumerate() {
            lines.push(self.row([src, dst, &format!("{weight:?}"), "-"]));
            if self.has_clutter && index % 2 == 0 {
                lines.push(["", "% a \"comment", &self.delimiter.repeat(3)][index % 3].into());
            }
        }
        if self.has_last_line_end {
            lines.push(String::new());
        }
        self.store(&lines.join(self.line_end))
    }

    fn row(&self, fields: [&str; 4]) -> String {
        let special = |c| ",;| \t\r\n\"#%".contains(c);
        let written = self.order.iter().map(|&column| match fields[column] {
            field if self.quotes_all || field.contains(special) => {
                format!("\"{}\"", field.replace('"', "\"\""))
            }
            field => field.into(),
        });
        written.collect::<Vec<_>>().join(self.delimiter)
    }

    fn store(&self, text: &str) -> Vec<u8> {
        let marked = format!("\u{feff}{text}");
        let (front, back) = marked.as_bytes().split_at(marked.len() / 2);
        match self.storage {
            0 => marked.into(),
            1 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            2 => gzip(&marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()),
            3 => [gzip(front), gzip(b""), gzip(back)].concat(),
            4 => [zstd(front), zstd(back)].concat(),
            _ => text.into(),
        }
    }
}

fn graphs() -> impl Strategy<Value = Vec<(String, String, f64)>> {
    let ids = select(
        &["[1-9][0-9]{0,11}", "-?[0-9]{1,20}", "[a-cé7]{1,9}", "[a7é,;| \t\r\n\"#%]{1,6}"][..],
    );
    ids.prop_flat_map(|id| vec((id, id, -1e9..1e9), 1..12))
}

/// Rows of one shape, as the fast path takes them, with a few pieces put in at random.
fn near_tables() -> impl Strategy<Value = String> {
    let rows = [
        "1,22,3\n",
        "1\t22\r\n",
        " 1  22 3 \n",
        "a;é;3\r\n",
        "1 b\n",
        "4|5|6|\n",
        "\"a\",\"2\",3\n",
        "\"1\" 2\n",
    ];
    let row = select(rows.to_vec());
    let pieces = [
        "\n",
        "\r",
        ",",
        "\t",
        " ",
        ";",
        "#",
        "\"",
        "0",
        "-",
        "x",
        "123456789",
        "9223372036854775808",
    ];
    (row, 1..40usize, vec((0..400usize, select(pieces.to_vec())), 0..4)).prop_map(
        |(row, count, edits)| {
            let mut text = row.repeat(count);
            for (at, piece) in edits {
                text.insert_str(text.floor_char_boundary(at % (text.len() + 1)), piece);
            }
            text
        },
    )
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_spelling_reads_back_at_every_split_point(graph in graphs(), spelling in spellings()) {
        let contents = read(spelling.write(&graph), "").unwrap().contents;
        let expected = (0..).zip(graph).map(|(row, (src, dst, weight))| {
            Edge { row, src, dst, weight: Some(weight.to_bits()) }
        });
        prop_assert_eq!(contents.edges, expected.collect::<Vec<_>>());
    }

    #[test]
    fn the_fast_path_agrees_with_the_general_one(text in near_tables(), options: u8) {
        check_paths_agree(text.as_bytes(), options & 0x7f);
    }

    #[test]
    fn shares_agree_on_any_text(text in "[12a,,\t \n\n\r\"#]{0,60}", options: u8) {
        check_shares_agree(text.as_bytes(), options);
    }
}
