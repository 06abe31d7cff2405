//! The reference cases of `tests/vectors`, or of the folder that `GRAPHMILL_VECTORS` names.

mod operators;
mod statistics;
mod values;

use std::fs;
use std::path::PathBuf;

use graphmill::sparse::{Device, Error};
use serde_json::{Value, json};

use crate::sparse::gpu;

#[test]
fn on_the_cpu() {
    check_all(&Device::CPU);
}

#[test]
fn on_the_gpu() {
    check_all(&gpu());
}

fn check_all(device: &Device) {
    let own = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vectors");
    let folder = std::env::var_os("GRAPHMILL_VECTORS").map_or(own.into(), PathBuf::from);
    let paths = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.filter(|path| path.extension().is_some_and(|end| end == "json"));
    let read = |path| serde_json::from_slice::<Vec<Value>>(&fs::read(path).unwrap()).unwrap();
    let cases: Vec<Value> = files.flat_map(read).collect();
    assert!(!cases.is_empty(), "no cases in {}", folder.display());

    let failure = |case: &Value| Some(format!("{}: {}", case["name"], check(case, device).err()?));
    let failures: Vec<_> = cases.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{} of {}:\n{}", failures.len(), cases.len(), failures.join("\n"));
    println!("{} cases passed on {device}", cases.len());
}

fn check(case: &Value, device: &Device) -> Result<(), String> {
    let (op, inputs, expected) = (case["op"].as_str().unwrap(), &case["inputs"], &case["expected"]);
    if !expected["trials"].is_null() {
        return statistics::check(op, inputs, expected, device);
    }
    let found = match operators::run(op, inputs, device) {
        Ok(results) => results,
        Err(values::Refusal::UnknownOperation) => return Err(format!("unknown operation {op}")),
        Err(values::Refusal::ByType(kind)) => json!({ "error": kind }),
        Err(values::Refusal::Error(error)) => json!({ "error": kind(&error) }),
    };
    let agrees = match found["variate"].as_f64() {
        Some(r) => expected["above"].as_f64() < Some(r) && Some(r) <= expected["at_most"].as_f64(),
        None => same(&found, expected, 0.0),
    };
    agrees.then_some(()).ok_or_else(|| format!("found {found}, expected {expected}"))
}

fn kind(error: &Error) -> String {
    let kind = match error {
        Error::OutOfRange { .. } | Error::UnknownId { .. } => "out_of_range",
        Error::LengthMismatch { .. } | Error::ShapeMismatch { .. } => "length_mismatch",
        Error::DuplicateId { .. } => "duplicate_id",
        Error::Overflow { .. } => "overflow",
        Error::InvalidArgument { .. } => "invalid_argument",
        Error::BadFormat { .. } => "bad_format",
        other => return other.to_string(),
    };
    kind.into()
}

/// Equality, with floats to a relative `tolerance`, which is 0 but for LABOR's importances.
fn same(found: &Value, expected: &Value, tolerance: f64) -> bool {
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => {
            let tolerance = |key: &str| if key == "importances" { 1e-3 } else { tolerance };
            found.keys().eq(expected.keys())
                && found.iter().all(|(key, value)| same(value, &expected[key], tolerance(key)))
        }
        (Value::Array(found), Value::Array(expected)) => {
            found.len() == expected.len()
                && found.iter().zip(expected).all(|(a, b)| same(a, b, tolerance))
        }
        (Value::Number(found), Value::Number(expected)) if found.is_f64() => {
            let [found, expected] = [found, expected].map(|number| number.as_f64().unwrap());
            (found - expected).abs() <= tolerance * expected.abs()
        }
        _ => found == expected,
    }
}
