//! Takes values out of Arrow's arrays.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_buffer::i256;
use arrow_schema::{DataType, Field, TimeUnit};

use crate::formats::columnar::{ColumnType, Meaning, Tick, Values};
use crate::graph::Dtype;

/// Appends the value at an index, which is not null.
type Push<'a> = Box<dyn Fn(usize, &mut Values) + 'a>;

pub fn column_type(field: &Field) -> ColumnType {
    let (items, is_list) = match field.data_type() {
        DataType::List(items) | DataType::LargeList(items) | DataType::FixedSizeList(items, _) => {
            (&**items, true)
        }
        _ => (field, false),
    };
    let is_uuid = items.extension_type_name() == Some("arrow.uuid");
    let meaning = meaning(items.data_type()).map(|own| if is_uuid { Meaning::Uuid } else { own });
    ColumnType { meaning, is_list, name: field.data_type().to_string().to_lowercase() }
}

fn meaning(data_type: &DataType) -> Option<Meaning> {
    use DataType::*;
    Some(match data_type {
        Null => Meaning::Integer { bytes: 4, is_signed: true },
        Boolean => Meaning::Boolean,
        Float16 => Meaning::Float(Dtype::F16),
        Float32 => Meaning::Float(Dtype::F32),
        Float64 => Meaning::Float(Dtype::F64),
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            Meaning::Decimal((*scale).into())
        }
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            Meaning::Text
        }
        Date32 | Date64 | Timestamp(..) => Meaning::Time,
        Dictionary(_, values) => return meaning(values),
        other if other.is_integer() => Meaning::Integer {
            bytes: other.primitive_width()?,
            is_signed: other.is_signed_integer(),
        },
        _ => return None,
    })
}

/// Replaces `values` with those of an `array`, whose type is readable and has this `meaning`.
pub fn decode(array: &dyn Array, meaning: Meaning, values: &mut Values) {
    values.clear();
    if array.logical_null_count() == 0 && copy_plain(array, values) {
        return;
    }
    let Some((items, bounds)) = lists(array) else {
        let push = pusher(array, meaning);
        let nulls = array.logical_nulls();
        for row in 0..array.len() {
            let is_present = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
            values.presence.push(is_present.into());
            if is_present {
                push(row, values);
            }
        }
        return;
    };
    let push = pusher(items, meaning);
    let nulls = items.logical_nulls();
    for (row, list) in bounds.into_iter().enumerate() {
        if array.is_null(row) || list.is_empty() {
            values.presence.push(0);
            values.repeats.push(0);
            continue;
        }
        for item in list.clone() {
            let is_present = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(item));
            values.presence.push(is_present.into());
            values.repeats.push((item > list.start).into());
            if is_present {
                push(item, values);
            }
        }
    }
}

/// The fast path, for the usual types of ids and weights. Says whether an array has one.
fn copy_plain(array: &dyn Array, values: &mut Values) -> bool {
    fn copy<T: ArrowPrimitiveType>(
        array: &dyn Array,
        values: &mut Values,
        word: fn(T::Native) -> u64,
    ) -> bool {
        let numbers = array.as_primitive_opt::<T>().map(|array| array.values().iter());
        numbers.map(|numbers| values.words.extend(numbers.map(|&it| word(it)))).is_some()
    }
    copy::<Int64Type>(array, values, |value| value as u64)
        || copy::<Int32Type>(array, values, |value| value as u64)
        || copy::<Float64Type>(array, values, f64::to_bits)
        || copy::<Float32Type>(array, values, |value| f64::from(value).to_bits())
}

/// If an array is one of lists: their items, and which of those each list holds.
fn lists(array: &dyn Array) -> Option<(&dyn Array, Vec<Range<usize>>)> {
    let (items, ends): (_, Vec<_>) = if let Some(lists) = array.as_list_opt::<i32>() {
        (lists.values(), lists.offsets().iter().map(|&end| end as usize).collect())
    } else if let Some(lists) = array.as_list_opt::<i64>() {
        (lists.values(), lists.offsets().iter().map(|&end| end as usize).collect())
    } else {
        let lists = array.as_fixed_size_list_opt()?;
        let length = lists.value_length() as usize;
        (lists.values(), (0..=array.len()).map(|row| row * length).collect())
    };
    Some((items.as_ref(), ends.windows(2).map(|list| list[0]..list[1]).collect()))
}

fn pusher<'a>(array: &'a dyn Array, meaning: Meaning) -> Push<'a> {
    use DataType::*;
    let text = |get: Box<dyn Fn(usize) -> &'a [u8] + 'a>| -> Push<'a> {
        match meaning {
            Meaning::Uuid => Box::new(move |at, values| values.push_uuid(get(at))),
            _ => Box::new(move |at, values| values.push_text(get(at))),
        }
    };
    match *array.data_type() {
        Boolean => Box::new(|at, values| values.words.push(array.as_boolean().value(at).into())),
        Int8 => words::<Int8Type>(array, |value| value as u64),
        Int16 => words::<Int16Type>(array, |value| value as u64),
        Int32 => words::<Int32Type>(array, |value| value as u64),
        Int64 => words::<Int64Type>(array, |value| value as u64),
        UInt8 => words::<UInt8Type>(array, u64::from),
        UInt16 => words::<UInt16Type>(array, u64::from),
        UInt32 => words::<UInt32Type>(array, u64::from),
        UInt64 => words::<UInt64Type>(array, u64::from),
        Float16 => words::<Float16Type>(array, |value| value.to_f64().to_bits()),
        Float32 => words::<Float32Type>(array, |value| f64::from(value).to_bits()),
        Float64 => words::<Float64Type>(array, f64::to_bits),
        Decimal32(_, scale) => decimals::<Decimal32Type>(array, scale, i256::from),
        Decimal64(_, scale) => decimals::<Decimal64Type>(array, scale, i256::from),
        Decimal128(_, scale) => decimals::<Decimal128Type>(array, scale, i256::from_i128),
        Decimal256(_, scale) => decimals::<Decimal256Type>(array, scale, i256::from),
        Date32 => times::<Date32Type>(array, Tick::Day),
        Date64 => times::<Date64Type>(array, Tick::Milli),
        Timestamp(TimeUnit::Second, _) => times::<TimestampSecondType>(array, Tick::Second),
        Timestamp(TimeUnit::Millisecond, _) => {
            times::<TimestampMillisecondType>(array, Tick::Milli)
        }
        Timestamp(TimeUnit::Microsecond, _) => {
            times::<TimestampMicrosecondType>(array, Tick::Micro)
        }
        Timestamp(TimeUnit::Nanosecond, _) => times::<TimestampNanosecondType>(array, Tick::Nano),
        Utf8 => text(Box::new(|at| array.as_string::<i32>().value(at).as_bytes())),
        LargeUtf8 => text(Box::new(|at| array.as_string::<i64>().value(at).as_bytes())),
        Utf8View => text(Box::new(|at| array.as_string_view().value(at).as_bytes())),
        Binary => text(Box::new(|at| array.as_binary::<i32>().value(at))),
        LargeBinary => text(Box::new(|at| array.as_binary::<i64>().value(at))),
        BinaryView => text(Box::new(|at| array.as_binary_view().value(at))),
        FixedSizeBinary(_) => text(Box::new(|at| array.as_fixed_size_binary().value(at))),
        Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let dictionary = array.as_any_dictionary();
            let keys = dictionary.normalized_keys();
            let push = pusher(dictionary.values(), meaning);
            Box::new(move |at, values| push(keys[at], values))
        }
        _ => Box::new(|_, _| unreachable!("an array of any other type has only nulls")),
    }
}

fn words<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    word: impl Fn(T::Native) -> u64 + 'a,
) -> Push<'a> {
    let array = array.as_primitive::<T>();
    Box::new(move |at, values| values.words.push(word(array.value(at))))
}

fn times<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array, tick: Tick) -> Push<'_> {
    words::<T>(array, move |ticks| tick.to_micros(ticks.into()))
}

fn decimals<T: ArrowPrimitiveType>(
    array: &dyn Array,
    scale: i8,
    widen: fn(T::Native) -> i256,
) -> Push<'_> {
    let array = array.as_primitive::<T>();
    Box::new(move |at, values| values.push_decimal(widen(array.value(at)), scale.into()))
}
