//! Reads an option's values from a job file as the command line does, in any letter case.

use clap::ValueEnum;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

pub fn any_case<'de, D: Deserializer<'de>, T: ValueEnum>(deserializer: D) -> Result<T, D::Error> {
    parse_value(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

pub fn any_case_option<'de, D: Deserializer<'de>, T: ValueEnum>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    any_case(deserializer).map(Some)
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
