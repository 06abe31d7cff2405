//! Reads job and config files, and says what is wrong with them and where.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toml::Spanned;

use super::variables::{self, Variables};
use crate::error::IoContext;
use crate::formats::STDIN;
use crate::storage::{Handle, is_url};
use crate::{Error, Result};

/// Far above any list of paths, and far below an edge file named by mistake.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// A key of a step, and what is wrong with it.
pub type BadKey = (String, String);

/// The file that a job came from, if any, for messages to quote. It makes no two jobs unequal.
#[derive(Debug, Default, Clone)]
pub struct Origin {
    path: PathBuf,
    text: Arc<str>,
}

impl PartialEq for Origin {
    fn eq(&self, _: &Origin) -> bool {
        true
    }
}

/// A file's steps, with the place of each and of its keys.
#[derive(Deserialize)]
struct Steps {
    step: Vec<Spanned<BTreeMap<Spanned<String>, Value>>>,
}

impl Origin {
    pub fn path(&self) -> Option<&Path> {
        Some(self.path.as_path()).filter(|path| !path.as_os_str().is_empty())
    }

    /// The TOML of some `keys` that were given in place of a file.
    #[cfg(feature = "python")]
    pub fn of_keys(keys: &Value) -> Result<Origin> {
        let text = toml::to_string(keys).map_err(|error| {
            Error::invalid(format!("the keys are not those of a job: {error}"), "check their types")
        })?;
        Ok(Origin { path: "<keys>".into(), text: text.into() })
    }

    pub fn read(path: &Path) -> Result<Origin> {
        let file = Handle::open(path).cannot("read", path)?;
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
        Ok(Origin { path: path.into(), text: text.into() })
    }

    /// With the `variables` put into its text.
    pub fn filled(self, variables: &Variables) -> Result<Origin> {
        // A path that has such a name is no variable.
        let is_literal = |text: &str| self.path.with_file_name("").join(text).exists();
        match variables::fill(&self.text, variables, is_literal) {
            Ok(text) => Ok(Origin { text: text.into(), ..self }),
            Err((at, name)) => {
                Err(self
                    .mistake(at, &format!("${{{name}}} has no value: pass `--set {name}=VALUE`")))
            }
        }
    }

    /// An `error` with the line of the condition that it is about, if it is about one of this file's.
    pub fn place(&self, mut error: Error) -> Error {
        if let Error::BadCondition { condition, place, .. } = &mut error {
            let mut strings =
                variables::tokens(&self.text).filter(|(_, text)| text.as_ref() == Some(condition));
            *place = strings.next().map_or(String::new(), |(span, _)| self.quote(span.start));
        }
        error
    }

    /// Makes the file's `paths` relative to it. The folder needs no escaping: the part of a glob
    /// that exists is taken literally.
    pub fn anchor<'a>(&self, paths: impl IntoIterator<Item = &'a mut PathBuf>) {
        let folder = self.path.parent().unwrap_or(Path::new(""));
        for path in paths.into_iter().filter(|path| *path != Path::new(STDIN) && !is_url(path)) {
            *path = folder.join(&path);
        }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            self.mistake(error.span().map_or(0, |span| span.start), error.message())
        })
    }

    /// Tries each step's keys with `parse`, which says which one is wrong, and how.
    pub fn check_steps<T>(&self, parse: fn(Map<String, Value>) -> Result<T, BadKey>) -> Result<()> {
        for (index, step) in self.steps().into_iter().enumerate() {
            let keys = step.into_inner().into_iter().map(|(key, value)| (key.into_inner(), value));
            parse(keys.collect()).map_err(|(key, problem)| {
                self.mistake(self.find(index, &key).unwrap_or(0), &problem)
            })?;
        }
        Ok(())
    }

    /// Lines that quote a key of the step at `index`, or its header if it leaves the key out.
    pub fn quote_step(&self, index: usize, key: &str) -> String {
        self.find(index, key).map_or(String::new(), |at| self.quote(at))
    }

    fn quote(&self, at: usize) -> String {
        let (line, text) = self.line(at);
        format!("\n  --> {}:{line}\n{line:>5} | {text}", self.path.display())
    }

    fn steps(&self) -> Vec<Spanned<BTreeMap<Spanned<String>, Value>>> {
        toml::from_str(&self.text).map_or(Vec::new(), |Steps { step }| step)
    }

    fn find(&self, index: usize, key: &str) -> Option<usize> {
        let step = self.steps().into_iter().nth(index)?;
        let keys = || step.get_ref().keys();
        let found =
            [key, "op"].into_iter().find_map(|key| keys().find(|known| known.get_ref() == key));
        Some(found.map_or(step.span(), Spanned::span).start)
    }

    /// The number and the text of the line with the byte `at`.
    fn line(&self, at: usize) -> (usize, String) {
        let before = self.text.bytes().take(at).filter(|&byte| byte == b'\n').count();
        (before + 1, self.text.lines().nth(before).unwrap_or_default().chars().take(200).collect())
    }

    fn mistake(&self, at: usize, message: &str) -> Error {
        let (line, text) = self.line(at);
        let problem = message.replace("unknown field", "unknown key");
        Error::JobFile { path: self.path.clone(), line, text, problem, nearest: nearest(message) }
    }
}

pub fn to_text(value: &impl Serialize) -> Result<String> {
    toml::to_string(value).map(|text| text.replace("${", "$${")).map_err(|error| {
        Error::invalid(
            format!("the job cannot be written as TOML: {error}"),
            "give paths that are valid UTF-8",
        )
    })
}

/// Serde quotes the unknown word first, and then those that it expected.
fn nearest(message: &str) -> Option<String> {
    let mut quoted = message.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    let unknown = quoted.next()?.to_lowercase();
    let scored = quoted.map(|known| (strsim::jaro_winkler(&unknown, known), known));
    let (score, known) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.7).then(|| known.into())
}
