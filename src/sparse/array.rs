//! Typed lists of numbers, on any device.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use super::column::{Column, Word};
use super::{Device, Error, Result};

/// What an [`Array`] can hold: `u8`, `i32`, `i64`, `f32` or `f64`.
pub trait Element: Word + PartialEq + fmt::Debug {}

/// The type of a matrix's indices: `i32` or `i64`.
pub trait Index: Element + Into<i64> {}

/// The type of features: `f32` or `f64`.
pub trait Float: Element {}

impl Element for u8 {}
impl Element for i32 {}
impl Element for i64 {}
impl Element for f32 {}
impl Element for f64 {}
impl Index for i32 {}
impl Index for i64 {}
impl Float for f32 {}
impl Float for f64 {}

/// A list of numbers on some device. Clones share its memory.
///
/// A `Vec` becomes one with no copy. Operators also take slices and arrays, which they copy.
///
/// ```
/// # use graphmill::sparse::Array;
/// let ids = Array::from(vec![7, 3, 5]);
/// assert_eq!(ids.as_slice(), Some(&[7, 3, 5][..]));
/// assert_eq!(ids.into_vec()?, [7, 3, 5]);
/// # Ok::<(), graphmill::sparse::Error>(())
/// ```
#[derive(Clone)]
#[repr(transparent)]
pub struct Array<T> {
    pub(super) column: Column,
    element: PhantomData<T>,
}

impl<T: Element> Array<T> {
    /// The items of `column`, which must fit the type.
    pub(super) fn of(column: Column) -> Result<Self> {
        Ok(Array { column: column.cast(T::KIND)?, element: PhantomData })
    }

    /// A column that holds this type.
    pub(super) fn borrow(column: &Column) -> &Self {
        assert_eq!(column.kind(), T::KIND);
        // SAFETY: an array is a column and nothing more.
        unsafe { &*(&raw const *column).cast() }
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.column.len()
    }

    /// Whether it has no items.
    pub fn is_empty(&self) -> bool {
        self.column.is_empty()
    }

    /// Where it is.
    pub fn device(&self) -> Device {
        self.column.device()
    }

    /// The same items on `device`. Copies nothing if they are there already.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        Array::of(self.column.to_device(device)?)
    }

    /// Its items, unless it is on a GPU.
    pub fn as_slice(&self) -> Option<&[T]> {
        self.column.bytes().map(bytemuck::cast_slice)
    }

    /// The `CUdeviceptr` of its first item, if it is on a GPU. The items must not be changed.
    /// Kernels may still be writing them: call [`Device::synchronize`] before they are read, and
    /// keep the array until that is done.
    pub fn device_address(&self) -> Option<u64> {
        self.column.device_address()
    }

    /// A copy of its items in ordinary memory.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.clone().into_vec()
    }

    /// As [`Array::to_vec`], with no copy if it is on the CPU and has no clones.
    pub fn into_vec(self) -> Result<Vec<T>> {
        self.column.into_vec()
    }

    pub(super) fn items(&self) -> Result<Cow<'_, [T]>> {
        self.as_slice().map_or_else(|| self.to_vec().map(Cow::Owned), |items| Ok(items.into()))
    }
}

/// An argument, on the `device` that the operator runs on.
pub(super) fn bring<T: Element>(array: impl Into<Array<T>>, device: &Device) -> Result<Column> {
    array.into().column.to_device(device)
}

/// Requires `value` to fit the type of index.
pub(super) fn check_index<I: Index>(what: &'static str, value: u128) -> Result<()> {
    Error::check_fits(what, value, I::KIND.max() as u128)
}

impl<T: Element> From<Vec<T>> for Array<T> {
    fn from(items: Vec<T>) -> Self {
        Array { column: Column::from_vec(items), element: PhantomData }
    }
}

impl<T: Element> From<&[T]> for Array<T> {
    fn from(items: &[T]) -> Self {
        items.to_vec().into()
    }
}

impl<T: Element> From<&Vec<T>> for Array<T> {
    fn from(items: &Vec<T>) -> Self {
        items[..].into()
    }
}

impl<T: Element, const N: usize> From<&[T; N]> for Array<T> {
    fn from(items: &[T; N]) -> Self {
        items[..].into()
    }
}

impl<T: Element, const N: usize> From<[T; N]> for Array<T> {
    fn from(items: [T; N]) -> Self {
        items.to_vec().into()
    }
}

impl<T: Element> From<&Array<T>> for Array<T> {
    fn from(array: &Array<T>) -> Self {
        array.clone()
    }
}

/// Compares the items, wherever they are. An array that cannot be fetched equals nothing.
impl<T: Element> PartialEq for Array<T> {
    fn eq(&self, other: &Self) -> bool {
        other.items().is_ok_and(|items| *self == *items)
    }
}

impl<T: Element> PartialEq<[T]> for Array<T> {
    fn eq(&self, other: &[T]) -> bool {
        self.items().is_ok_and(|items| *items == *other)
    }
}

impl<T: Element, const N: usize> PartialEq<[T; N]> for Array<T> {
    fn eq(&self, other: &[T; N]) -> bool {
        *self == other[..]
    }
}

impl<T: Element> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.items() {
            Ok(items) => items.fmt(f),
            Err(error) => write!(f, "<{error}>"),
        }
    }
}
