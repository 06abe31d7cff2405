//! Turns the cases' JSON into arguments on a device, and results back into JSON.

use std::ops::Range;

use graphmill::sparse::{
    Array, Coo, Device, Element, Error, Index, Parts, Sorted, Tensor, Weights,
};
use serde_json::{Value, json};

/// Why a case has no results.
#[derive(Debug)]
pub enum Refusal {
    Error(Error),
    /// An argument is negative where the library's type for it is unsigned. Holds the kind of error
    /// that stands for.
    ByType(&'static str),
    UnknownOperation,
}

pub type Result<T> = std::result::Result<T, Refusal>;

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        Refusal::Error(error)
    }
}

pub trait Number: Element {
    const DTYPE: &str;
    fn read(value: &Value) -> Self;
    fn write(self) -> Value;
}

macro_rules! numbers {
    ($($($ty:ty),+ => $read:expr, $write:expr;)+) => {$($(
        impl Number for $ty {
            const DTYPE: &str = stringify!($ty);
            fn read(value: &Value) -> Self {
                $read(value)
            }
            fn write(self) -> Value {
                $write(self)
            }
        }
    )+)+};
}

numbers! {
    u8, i32, i64 => |value| serde_json::from_value(Value::clone(value)).unwrap(), Value::from;
    f32, f64 =>
        |value: &Value| value.as_str().map_or(value.as_f64(), |s| s.parse().ok()).unwrap() as Self,
        |x: Self| write_float(Self::into(x));
}

fn write_float(x: f64) -> Value {
    if x.is_finite() { x.into() } else { x.to_string().to_lowercase().into() }
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

pub fn numbers<T: Number>(list: &Value) -> Vec<T> {
    items(list).map(T::read).collect()
}

pub fn size(value: &Value, if_negative: &'static str) -> Result<usize> {
    value.as_u64().map(|size| size as usize).ok_or(Refusal::ByType(if_negative))
}

pub fn sizes(list: &Value, if_negative: &'static str) -> Result<Vec<usize>> {
    items(list).map(|value| size(value, if_negative)).collect()
}

pub fn range(start: &Value, end: &Value) -> Result<Range<usize>> {
    Ok(size(start, "out_of_range")?..size(end, "out_of_range")?)
}

/// Reads arguments onto a device, and requires results to be there.
pub struct Codec<'a>(pub &'a Device);

impl Codec<'_> {
    /// An absent list is empty.
    pub fn array<T: Number>(&self, list: &Value) -> Array<T> {
        let items = if list.is_null() { Vec::new() } else { numbers(list) };
        Array::from(items).to_device(self.0).unwrap()
    }

    pub fn arrays<T: Number>(&self, lists: &Value) -> Vec<Array<T>> {
        items(lists).map(|list| self.array(list)).collect()
    }

    pub fn tensor<T: Number>(&self, tensor: &Value) -> Result<Tensor<T>> {
        Ok(Tensor::new(sizes(&tensor["shape"], "out_of_range")?, self.array(&tensor["values"]))?)
    }

    pub fn weights(&self, tensor: &Value) -> Option<Weights> {
        let values = &tensor["values"];
        Some(match tensor["dtype"].as_str()? {
            "u8" => Weights::new(self.array::<u8>(values)),
            "i32" => Weights::new(self.array::<i32>(values)),
            "i64" => Weights::new(self.array::<i64>(values)),
            "f32" => Weights::new(self.array::<f32>(values)),
            "f64" => Weights::new(self.array::<f64>(values)),
            other => panic!("weights of type {other}"),
        })
    }

    pub fn matrix<I: Index + Number>(&self, m: &Value) -> Result<Coo<I>> {
        Ok(Coo::from_parts(Parts {
            format: 1,
            shape: sizes(&m["shape"], "out_of_range")?.try_into().unwrap(),
            arrays: ["row", "col", "data"].map(|name| self.array(&m[name])),
            flags: ["row_sorted", "col_sorted"].map(|name| m[name] == true),
        })?)
    }

    pub fn write_array<T: Number>(&self, array: &Array<T>) -> Value {
        assert_eq!(array.device(), *self.0, "a result left the device");
        array.to_vec().unwrap().into_iter().map(T::write).collect()
    }

    pub fn write_tensor<T: Number>(&self, tensor: &Tensor<T>) -> Value {
        let values = self.write_array(tensor.values());
        json!({ "dtype": T::DTYPE, "shape": tensor.shape(), "values": values })
    }

    pub fn write_matrix<I: Index + Number>(&self, m: &Coo<I>) -> Value {
        json!({
            "dtype": I::DTYPE,
            "shape": m.shape(),
            "row": self.write_array(m.row()),
            "col": self.write_array(m.col()),
            "data": m.data().map(|data| self.write_array(data)),
            "row_sorted": m.sorted() >= Sorted::ByRow,
            "col_sorted": m.sorted() >= Sorted::ByRowAndCol,
        })
    }
}
