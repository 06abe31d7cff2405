//! Tests of the program as users run it. They are one binary, so that they link once.

mod cluster;
mod commands;
#[path = "../standin/choose.rs"]
mod driver;
mod faults;
mod gpu;
mod inputs;
mod layers;
mod locality;
mod masks;
mod memory;
mod model;
#[path = "../../src/formats/tests/parquet_file.rs"]
mod parquet_file;
mod pipelines;
mod promises;
mod random;
mod reader;
mod releases;
mod sparse;
mod steps;
mod stored;
mod support;
mod typed;
mod updates;
mod vectors;
