//! Paths that are URLs.

use std::io;
use std::path::{Path, PathBuf};

/// A URL in its three parts. The key is as the store has it, with nothing escaped.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Url {
    pub scheme: String,
    pub bucket: String,
    pub key: String,
}

/// Whether `path` starts with a scheme, be that one that is supported or not.
pub fn is_url(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    let len = bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    len > 1 && bytes[len..].starts_with(b"://")
}

/// The one spelling of a URL: with no `.`, no `..` and no needless slash.
pub fn normal_url(path: &Path) -> io::Result<PathBuf> {
    let Url { scheme, bucket, key } = Url::parse(path)?;
    Ok(format!("{scheme}://{bucket}/{key}").trim_end_matches('/').into())
}

impl Url {
    pub fn parse(path: &Path) -> io::Result<Url> {
        let invalid = |problem| io::Error::new(io::ErrorKind::InvalidInput, problem);
        let text = path.to_str().and_then(|text| text.split_once("://"));
        let (scheme, rest) = text.ok_or_else(|| invalid("a URL must be UTF-8"))?;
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
        Ok(Url { scheme: scheme.to_ascii_lowercase(), bucket: bucket.into(), key: names.join("/") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_has_one_spelling() {
        let normal =
            |text: &str| normal_url(Path::new(text)).ok()?.into_os_string().into_string().ok();
        assert_eq!(normal("S3://lake//a/./b/../c d/").unwrap(), "s3://lake/a/c d");
        assert_eq!(normal("gs://lake/").unwrap(), "gs://lake");
        assert_eq!([normal("s3:///a"), normal("https://me:secret@host/a")], [None, None]);
        assert!(!["a/s3://b", "c://d", "s3:/b"].iter().any(|it| is_url(Path::new(it))));
    }
}
