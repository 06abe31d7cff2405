//! The cases that give a sampler's distribution.

use graphmill::sparse::{Device, Index};
use serde_json::Value;

use super::operators::sampler;
use super::values::{Codec, Number, numbers};
use crate::sparse::entries;

/// The seeds that the CPU tries, and the first few, for which a GPU must pick the same.
const TRIALS: u64 = 20_000;
const GPU_TRIALS: u64 = 2;

pub fn check(op: &str, inputs: &Value, expected: &Value, device: &Device) -> Result<(), String> {
    let check = if inputs["m"]["dtype"] == "i32" { check_as::<i32> } else { check_as::<i64> };
    check(op, inputs, expected, device)
}

fn check_as<I: Index + Number>(
    op: &str,
    inputs: &Value,
    expected: &Value,
    device: &Device,
) -> Result<(), String> {
    let on = |device| sampler::<I>(op, inputs, &Codec(device)).map_err(|why| format!("{why:?}"));
    let sample = on(&Device::CPU)?;
    if device.is_gpu() {
        let twin = on(device)?;
        let differs = (0..GPU_TRIALS).find(|&seed| twin(seed).unwrap() != sample(seed).unwrap());
        return differs.map_or(Ok(()), |seed| Err(format!("the devices differ for seed {seed}")));
    }

    let all = entries(&Codec(device).matrix::<I>(&inputs["m"]).unwrap());
    let rows: Vec<i64> = numbers(&inputs["rows"]);
    let per_row = &expected["picks_per_row"];
    let per_row = (!per_row.is_null()).then(|| numbers::<i64>(per_row));
    let replace = inputs["replace"] == true;
    let mut tally = vec![0; all.len()];
    for seed in 0..TRIALS {
        // Each pick as the place of its row in `rows`, and its own in the matrix.
        let locate = |pick: [i64; 3]| {
            rows.iter().position(|&row| row == pick[0]).zip(all.iter().position(|&e| e == pick))
        };
        let picks = entries(&sample(seed).unwrap()).into_iter().map(locate);
        let picks: Vec<_> = picks.collect::<Option<_>>().ok_or("a pick is no candidate")?;
        let count = |row| picks.iter().filter(|pick| pick.0 == row).count() as i64;
        if !picks.is_sorted_by(|a, b| a < b || (replace && a == b))
            || per_row.as_ref().is_some_and(|counts| !(0..rows.len()).map(count).eq(counts.clone()))
        {
            return Err(format!("seed {seed} picks {picks:?}"));
        }
        picks.iter().for_each(|pick| tally[pick.1] += 1);
    }

    let n = TRIALS as f64;
    let measured = 1.0 / n + 1.0 / f64::read(&expected["trials"]);
    for (name, spread) in [("measured_mean", measured), ("exact_mean", 1.0 / n)] {
        for (e, &picks) in expected[name].as_array().into_iter().flatten().zip(&tally) {
            let (e, mean) = (f64::read(e), f64::from(picks) / n);
            if (mean - e).abs() > 5.0 * (e * spread).sqrt() {
                return Err(format!("a mean of {mean} against a {name} of {e}"));
            }
        }
    }
    Ok(())
}
