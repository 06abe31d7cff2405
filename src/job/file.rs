//! Reads job and config files, and says what is wrong with them and where.

use std::io::Read;
use std::path::Path;

use clap::ValueEnum;
use encoding_rs_io::DecodeReaderBytes;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};

use crate::error::IoContext;
use crate::{Error, Result};

/// Far above any list of paths, and far below an edge file named by mistake.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Parses a TOML file. Also returns the folder that its paths are relative to.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<(T, &Path)> {
    let file = std::fs::File::open(path).cannot("read", path)?;
    let mut text = String::new();
    DecodeReaderBytes::new(file)
        .take(MAX_FILE_BYTES + 1)
        .read_to_string(&mut text)
        .cannot("read", path)?;
    if text.len() as u64 > MAX_FILE_BYTES {
        let problem =
            format!("{} is larger than a job or config file can be (16 MiB)", path.display());
        return Err(Error::invalid(problem, "edge files go to `graphmill build`"));
    }
    let parsed = toml::from_str(&text).map_err(|error| locate(path, &text, &error))?;
    Ok((parsed, path.parent().unwrap_or(Path::new(""))))
}

pub fn to_text(value: &impl Serialize) -> Result<String> {
    toml::to_string(value).map_err(|error| {
        Error::invalid(
            format!("the job cannot be written as TOML: {error}"),
            "give paths that are valid UTF-8",
        )
    })
}

fn locate(path: &Path, text: &str, error: &toml::de::Error) -> Error {
    let at = error.span().map_or(0, |span| span.start.min(text.len()));
    let line = text.as_bytes()[..at].iter().filter(|&&byte| byte == b'\n').count();
    Error::JobFile {
        path: path.into(),
        line: line + 1,
        text: text.lines().nth(line).unwrap_or_default().chars().take(200).collect(),
        problem: error.message().replace("unknown field", "unknown key"),
        nearest: nearest(error.message()),
    }
}

/// Serde quotes the unknown word first, and then those that it expected.
fn nearest(message: &str) -> Option<String> {
    let mut quoted = message.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    let unknown = quoted.next()?.to_lowercase();
    let scored = quoted.map(|known| (strsim::jaro_winkler(&unknown, known), known));
    let (score, known) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.7).then(|| known.into())
}

/// Reads one of an option's values as the command line does, in any letter case.
pub fn any_case<'de, D: Deserializer<'de>, T: ValueEnum>(deserializer: D) -> Result<T, D::Error> {
    parse_value(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

/// Reads a list of values, or one string of them with commas between.
pub fn any_case_list<'de, D: Deserializer<'de>, T: ValueEnum>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a list of strings")]
    enum Words {
        List(Vec<String>),
        Joined(String),
    }
    let words = match Words::deserialize(deserializer)? {
        Words::List(words) => words,
        Words::Joined(words) => words.split(',').map(String::from).collect(),
    };
    words.iter().map(|word| parse_value(word).map_err(D::Error::custom)).collect()
}

fn parse_value<T: ValueEnum>(word: &str) -> Result<T, String> {
    T::from_str(word.trim(), true).map_err(|_| {
        let known = T::value_variants().iter().filter_map(T::to_possible_value);
        let known: Vec<_> = known.map(|value| format!("`{}`", value.get_name())).collect();
        format!("unknown value `{word}`, expected one of {}", known.join(", "))
    })
}
