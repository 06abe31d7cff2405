//! Keeps what a URL may hold of a secret out of messages.

use std::path::{Path, PathBuf};

/// A `path` without the user and the query that it has if it is a URL. A bucket's `?` is a wildcard,
/// unless a `name=` follows it.
pub fn without_secrets(path: &Path) -> PathBuf {
    let Some((scheme, rest)) = path.to_str().and_then(|text| text.split_once("://")) else {
        return path.into();
    };
    let is_on_web = scheme.to_ascii_lowercase().starts_with("http");
    let rest = match rest.split_once('?') {
        Some((before, query)) if is_on_web || starts_with_name(query) => before,
        _ => rest,
    };
    // A password may have a slash, which a bucket's name or a port would end at.
    let host = rest.split('/').next().unwrap_or_default();
    let has_password = host.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let has_user = host.contains('@') || (has_password && !host.starts_with('['));
    let rest = rest.split_once('@').filter(|_| has_user).map_or(rest, |(_, rest)| rest);
    format!("{scheme}://{rest}").into()
}

fn starts_with_name(query: &str) -> bool {
    let is_letter = |it: char| it.is_ascii_alphanumeric() || it == '-';
    query.split_once('=').is_some_and(|(name, _)| name.len() > 1 && name.chars().all(is_letter))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_users_and_queries_go() {
        let shown = |text: &str| without_secrets(text.as_ref()).display().to_string();
        assert_eq!(shown("HTTPS://me:secret@host/a?secret"), "HTTPS://host/a");
        assert_eq!(shown("s3://key:sec/ret@lake/a"), "s3://lake/a");
        assert_eq!(shown("az://lake/a?sv=1&sig=secret"), "az://lake/a");
        for plain in ["a?b=c", "s3://lake/part-?/day=1/a@b.csv", "http://host:80/a@b"] {
            assert_eq!(shown(plain), plain);
        }
    }
}
