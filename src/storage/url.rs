//! Paths that are URLs.

use std::io;
use std::path::{Path, PathBuf};

use crate::error::without_secrets;

/// A URL in its three parts. The key is as the store has it, with nothing escaped.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Url {
    pub scheme: String,
    pub bucket: String,
    pub key: String,
}

const SCHEMES: [&str; 6] = ["s3", "s3a", "gs", "az", "http", "https"];

/// Whether `path` starts with a scheme, be that one that is supported or not. Python's `pathlib` drops
/// a slash of it, which must not make it a local folder.
pub fn is_url(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    let len = bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    let (scheme, rest) = bytes.split_at(len);
    let is_known = || SCHEMES.iter().any(|it| scheme.eq_ignore_ascii_case(it.as_bytes()));
    (len > 1 && rest.starts_with(b"://")) || (rest.starts_with(b":/") && is_known())
}

/// The one spelling of a URL: with no `.`, no `..` and no needless slash.
pub fn normal_url(path: &Path) -> io::Result<PathBuf> {
    let Url { scheme, bucket, key } = Url::parse(path)?;
    Ok(format!("{scheme}://{bucket}/{key}").trim_end_matches('/').into())
}

impl Url {
    pub fn parse(path: &Path) -> io::Result<Url> {
        let invalid = |problem| io::Error::new(io::ErrorKind::InvalidInput, problem);
        let text = path.to_str().ok_or_else(|| invalid("a URL must be UTF-8"))?;
        let (scheme, rest) = text
            .split_once("://")
            .ok_or_else(|| invalid("a URL has two slashes after its scheme"))?;
        let scheme = scheme.to_ascii_lowercase();
        if !SCHEMES.contains(&&*scheme) {
            return Err(invalid("a URL starts with s3://, gs://, az:// or https://"));
        } else if without_secrets(path).as_os_str() != path.as_os_str() {
            // A file's name goes into messages and records.
            return Err(invalid("a URL may have no user and no query, since those hold secrets"));
        }
        let (bucket, rest) = rest.split_once('/').unwrap_or((rest, ""));
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-._:[]".contains(letter);
        if bucket.is_empty() || !bucket.chars().all(is_allowed) {
            return Err(invalid("it names no bucket or host"));
        }
        let mut names = Vec::new();
        for name in rest.split('/') {
            match name {
                "" | "." => {}
                ".." => drop(names.pop()),
                name => names.push(name),
            }
        }
        // Hadoop's name for it.
        let scheme = if scheme == "s3a" { "s3".into() } else { scheme };
        Ok(Url { scheme, bucket: bucket.into(), key: names.join("/") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_has_one_spelling() {
        let normal =
            |text: &str| normal_url(Path::new(text)).ok()?.into_os_string().into_string().ok();
        assert_eq!(normal("S3a://lake//a/./b/../c d/").unwrap(), "s3://lake/a/c d");
        assert_eq!(normal("gs://lake/").unwrap(), "gs://lake");
        assert_eq!([normal("s3:///a"), normal("https://me:secret@host/a")], [None, None]);
        assert!(!["a/s3://b", "c://d", "ab:/c"].iter().any(|it| is_url(Path::new(it))));
        assert!(is_url(Path::new("s3:/lake")) && normal("s3:/lake").is_none());
    }
}
