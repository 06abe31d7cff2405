//! Makes flags of the keys of job and config files. A flag's name and its help are its key's.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::LazyLock;

use bytesize::ByteSize;
use clap::builder::{PossibleValue, ValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueEnum, value_parser};
use schemars::{JsonSchema, Schema};
use serde_json::json;

use crate::follow::{Follow, View};
use crate::formats::{
    BadRows, Choice, Comment, Delimiter, Encoding, Feature, Format, Input, NpyEdges, Quote,
};
use crate::graph::{Column, Direction, Domain, Dtype, RowLimit, WeightType};
use crate::plan::{
    Balance, Config, DeviceChoice, Duplicates, Export, ExportFormat, Layout, Missing, Order,
    Partition, Repeated, Unmatched,
};
use crate::steps::catalog::{Combine, Reduce, Sampler, Unmapped};
use std::time::Duration;

const READING: &str = "Reading";
const WHERE: &str = "Where to run";
const NONE: Option<&str> = None;

use crate::{Condition, EdgeType, Stored};

/// Gives clap the words of each [`Choice`].
macro_rules! choices {
    ($($choice:ty),*) => {$(
        impl ValueEnum for $choice {
            fn value_variants<'a>() -> &'a [Self] {
                static ALL: LazyLock<Vec<$choice>> = LazyLock::new(|| {
                    let parse = |(word, _)| serde_json::from_value(json!(word)).ok();
                    <$choice>::words().into_iter().filter_map(parse).collect()
                });
                &ALL
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                let (word, about) = Self::words().into_iter().find(|(word, _)| json!(self) == *word)?;
                Some(about.iter().fold(PossibleValue::new(word), |value, it| value.help(as_help(it))))
            }
        }
    )*};
}

choices!(
    BadRows,
    Balance,
    Combine,
    DeviceChoice,
    Direction,
    Domain,
    Dtype,
    Duplicates,
    ExportFormat
);
choices!(Layout, Missing, NpyEdges, Order, Partition, Reduce, Repeated, Sampler, Unmapped);
choices!(Format, Stored, Unmatched, View, WeightType);

macro_rules! parser {
    ($value:ty) => {
        value_parser!($value)
    };
    ($value:ty, $parser:path) => {
        $parser
    };
}

/// Gives a struct a flag for each listed field, with the type of its values and perhaps their parser.
/// What follows `=>` adjusts the flag. The other fields are those of the expression after `..`.
macro_rules! flags {
    (
        $name:ident $(..$rest:expr)?, $finish:expr, $heading:expr;
        $($field:ident: $value:ty $(as $parser:path)? $(=> $($method:ident($($argument:expr),*)).+)?,)*
    ) => {
        impl Args for $name {
            fn augment_args(command: Command) -> Command {
                let schema = $name::json_schema(&mut Default::default());
                let flags = [$(
                    flag(&schema, stringify!($field), parser!($value $(, $parser)?).into())
                        .help_heading($heading)
                        $($(.$method($($argument),*))+)?,
                )*];
                $finish(command.args(flags))
            }

            fn augment_args_for_update(command: Command) -> Command {
                Self::augment_args(command)
            }
        }

        impl FromArgMatches for $name {
            fn from_arg_matches(given: &ArgMatches) -> Result<Self, clap::Error> {
                Ok($name { $($field: Field::<$value>::of(given, stringify!($field)),)* $(..$rest)? })
            }

            fn update_from_arg_matches(&mut self, given: &ArgMatches) -> Result<(), clap::Error> {
                $(if given.contains_id(stringify!($field)) {
                    self.$field = Field::<$value>::of(given, stringify!($field));
                })*
                Ok(())
            }
        }
    };
}

flags! {
    Input ..Input::default(), |command: Command| command.arg(no_header_flag()), READING;
    paths: PathBuf => long(NONE).value_name("INPUT").action(ArgAction::Append).num_args(1..).help_heading(NONE),
    format: Format,
    src: Column => value_name("COLUMN"),
    dst: Column => value_name("COLUMN"),
    relation: Column => value_name("COLUMN"),
    edge_type: EdgeType => long("type").value_name("SRC:RELATION:DST"),
    filter: Condition => long("where").value_name("SQL").allow_hyphen_values(true),
    features: Feature => long("edge-features").value_name("COLUMN,...").action(ArgAction::Append).value_delimiter(','),
    weight: Column => value_name("COLUMN"),
    no_weights: bool => conflicts_with_all(["weight", "weight_type"]),
    weight_type: WeightType => value_name("TYPE"),
    decimal_comma: bool,
    nodes: PathBuf => value_name("FILE"),
    bad_rows: BadRows => value_name("RULE"),
    max_bad_rows: RowLimit => value_name("N|N%"),
    min_rows: u64 => value_name("N"),
    delimiter: Delimiter,
    quote: Quote => value_name("CHAR"),
    comment: Comment => value_name("PREFIX").allow_hyphen_values(true),
    encoding: Encoding,
    skip_rows: u64 => value_name("N"),
    ragged: bool,
    npy_edges: NpyEdges => value_name("AXIS"),
    header: bool => action(ArgAction::Set).num_args(0).default_missing_value("true")
        .default_value_if("no_header", "true", "false").help("The first row names the columns"),
}

flags! {
    Config, |command: Command| command.next_help_heading(WHERE), WHERE;
    workers: usize => value_name("N"),
    device: DeviceChoice,
    memory: u64 as parse_size => value_name("SIZE"),
    temp_dir: PathBuf => value_name("DIR"),
    checkpoint: PathBuf => value_name("DIR"),
    processes: usize => value_name("N"),
    hosts: String => value_name("HOST:PORT,...").action(ArgAction::Append).value_delimiter(','),
    rank: usize => value_name("K"),
    port: u16,
    peer_timeout: Duration as humantime::parse_duration => value_name("TIME"),
    secret_file: PathBuf => value_name("FILE"),
    encrypt: bool => action(ArgAction::Set).num_args(0..=1).require_equals(true).default_missing_value("true").value_name("BOOL"),
    instance_credentials: bool,
    upload_part: u64 as parse_size => value_name("SIZE"),
}

flags! {
    Export, std::convert::identity, NONE;
    to: ExportFormat => value_name("FORMAT").required(true),
    path: PathBuf => short('o').long("output").required(true),
    graphbolt: bool,
    graphbolt_only: bool,
    no_weights: bool,
    labels: String => value_name("FEATURE"),
    node_type: String => long("type").value_name("TYPE"),
    overwrite: bool,
}

flags! {
    Follow, std::convert::identity, NONE;
    dir: PathBuf => long(NONE).required(true),
    source: PathBuf => long(NONE).required(true),
    once: bool,
    batch: NonZeroUsize => value_name("N").default_value("10000"),
    top: u16 => value_name("N").default_value("10"),
    fold_changes: usize => value_name("N").default_value("250000"),
    fold_every: Duration as humantime::parse_duration => value_name("TIME").default_value("60s"),
    keep: usize => value_name("N").default_value("1"),
    missing: Missing => value_name("RULE").default_value("fail"),
    view: View,
}

/// The flag for a `field` of the struct with this `schema`. One for a `bool` takes no value.
fn flag(schema: &Schema, field: &'static str, parser: ValueParser) -> Arg {
    let key = match field {
        "filter" => "where".into(),
        "edge_type" | "node_type" => "type".into(),
        _ => field.replace('_', "-"),
    };
    let about = schema.as_value()["properties"][&key]["description"].as_str().unwrap_or_default();
    let flag = Arg::new(field).help(as_help(about)).long(key);
    match parser.type_id() == ValueParser::bool().type_id() {
        true => flag.action(ArgAction::SetTrue).value_parser(parser),
        false => flag.value_name(field.to_uppercase()).ignore_case(true).value_parser(parser),
    }
}

fn as_help(description: &str) -> String {
    description.trim_end_matches('.').replace('\n', " ")
}

/// A field that a flag's values of type `T` fill.
trait Field<T> {
    fn of(given: &ArgMatches, id: &str) -> Self;
}

impl<T: Clone + Send + Sync + 'static> Field<T> for Vec<T> {
    fn of(given: &ArgMatches, id: &str) -> Self {
        given.get_many(id).into_iter().flatten().cloned().collect()
    }
}

impl<T: Clone + Send + Sync + 'static> Field<T> for Option<T> {
    fn of(given: &ArgMatches, id: &str) -> Self {
        given.get_one(id).cloned()
    }
}

impl<T: Clone + Send + Sync + 'static> Field<T> for T {
    fn of(given: &ArgMatches, id: &str) -> Self {
        given.get_one(id).cloned().expect("it is required, or has a default")
    }
}

/// `--no-header` has no field of its own: it sets `header` to `Some(false)`.
fn no_header_flag() -> Arg {
    Arg::new("no_header")
        .long("no-header")
        .action(ArgAction::SetTrue)
        .conflicts_with("header")
        .help("The first row is an edge")
        .help_heading(READING)
}

fn parse_size(text: &str) -> Result<u64, String> {
    text.parse::<ByteSize>()
        .map(|size| size.as_u64())
        .map_err(|_| "expected a size such as 512MiB or 8GiB".into())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        input: Input,
    }

    fn flags(line: &str) -> Input {
        Flags::try_parse_from(["build"].into_iter().chain(line.split(' '))).unwrap().input
    }

    #[test]
    fn flags_and_job_files_say_the_same() {
        let given = flags(
            "a.csv --src From --dst 3 --weight-type F32 --bad-rows SKIP --delimiter ; --quote none \
             --comment // --encoding latin1 --skip-rows 2 --ragged --npy-edges rows --no-header",
        );
        let job = r#"
            paths = ["a.csv"]
            src = "From"
            dst = 3
            weight-type = "F32"
            bad-rows = "Skip"
            delimiter = "Semicolon"
            quote = "NONE"
            comment = "//"
            encoding = "Windows-1252"
            skip-rows = 2
            ragged = true
            npy-edges = "Rows"
            header = false"#;
        assert_eq!(toml::from_str::<Input>(job).unwrap(), given);
        assert_eq!(toml::from_str::<Input>(&toml::to_string(&given).unwrap()).unwrap(), given);
    }

    #[test]
    fn the_header_is_unset_unless_a_flag_sets_it() {
        assert_eq!(flags("a").header, None);
        assert_eq!(flags("--header a").header, Some(true));
        assert_eq!(flags("--no-header a").header, Some(false));
        assert!(Flags::try_parse_from(["build", "--header", "--no-header"]).is_err());
    }

    #[test]
    fn flags_win_over_the_job_file() {
        let mut input = flags("a --src 1 --dst 2 --header --no-weights");
        input.overlay(flags("--dst 3 --no-header --weight w"));
        assert_eq!(input, flags("a --src 1 --dst 3 --no-header --weight w"));
    }
}
