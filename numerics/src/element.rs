//! The ten element types, and the one place where a run-time type becomes a generic one.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

mod sealed {
    /// What the library needs of an element, out of its users' sight.
    pub trait Number: Sized {
        /// The nearest `f64`.
        fn to_f64(self) -> f64;
        /// `value as Self`: integers are truncated and saturate.
        fn cast_f64(value: f64) -> Self;
        /// Exact for integers.
        fn to_i128(self) -> i128;
        /// `value as Self`: integers wrap.
        fn cast_i128(value: i128) -> Self;
    }
}

/// A type that the cells of a field can have: `i8` to `u64`, `f32` or `f64`.
pub trait Element:
    sealed::Number + bytemuck::Pod + PartialOrd + Default + fmt::Debug + fmt::Display + Send + Sync
{
    /// This type as a value.
    const DTYPE: DType;
}

macro_rules! element_types {
    ($($variant:ident $type:ident),*) => {
        /// An [`Element`] type as a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub enum DType {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant),*
        }

        impl DType {
            /// All ten types.
            pub const ALL: [Self; 10] = [$(Self::$variant),*];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($type)),*
                }
            }
        }

        $(
            impl Element for $type {
                const DTYPE: DType = DType::$variant;
            }

            impl sealed::Number for $type {
                #[inline(always)]
                fn to_f64(self) -> f64 {
                    self as f64
                }
                #[inline(always)]
                fn cast_f64(value: f64) -> Self {
                    value as Self
                }
                #[inline(always)]
                fn to_i128(self) -> i128 {
                    self as i128
                }
                #[inline(always)]
                fn cast_i128(value: i128) -> Self {
                    value as Self
                }
            }
        )*
    };
}
element_types!(I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64);

/// Evaluates an expression with a type alias for the [`Element`] that a [`DType`] names.
///
/// ```
/// # use numerics as couplet;
/// let dtype = couplet::DType::I16;
/// assert_eq!(couplet::with_dtype!(dtype, T => size_of::<T>()), 2);
/// ```
#[macro_export]
macro_rules! with_dtype {
    ($dtype:expr, $alias:ident => $body:expr) => {
        $crate::with_dtype!(@each $dtype, $alias, $body,
            I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64)
    };
    (@each $dtype:expr, $alias:ident, $body:expr, $($variant:ident $type:ident),*) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $alias = $type;
                $body
            })*
        }
    };
}

impl DType {
    /// Bytes per element.
    #[inline]
    pub fn size(self) -> usize {
        with_dtype!(self, T => size_of::<T>())
    }

    /// Whether this is `f32` or `f64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for DType {
    type Err = Error;

    /// Reads `f64` and its kin, and NumPy's names for them.
    fn from_str(text: &str) -> Result<Self> {
        let short = text.trim().to_lowercase();
        let short = short.replace("float", "f").replace("uint", "u");
        let short = short.replace("int", "i");
        let found = Self::ALL.into_iter().find(|dtype| dtype.name() == short);
        found.ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            Error::invalid(format!("{text:?} is no element type; use one of {names}"))
        })
    }
}

impl From<DType> for String {
    fn from(dtype: DType) -> Self {
        dtype.to_string()
    }
}

impl TryFrom<String> for DType {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

/// A sentinel as an array of this type holds it, or NaN if there is none. 1e20 is not an `f32`.
#[inline(always)]
pub fn stored_sentinel(sentinel: Option<f64>, dtype: DType) -> f64 {
    match sentinel {
        Some(sentinel) if dtype == DType::F32 => f64::from(sentinel as f32),
        _ => sentinel.unwrap_or(f64::NAN),
    }
}

/// Whether a value counts as missing: NaN always does, and so does the sentinel.
#[inline(always)]
pub fn is_missing<T: Element>(value: T, sentinel: Option<f64>) -> bool {
    let value = value.to_f64();
    value.is_nan() || value == stored_sentinel(sentinel, T::DTYPE)
}

/// A slice of elements whose type is known at run time.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    /// The elements' type.
    pub dtype: DType,
    /// Aligned for `dtype`.
    pub bytes: &'a [u8],
}

impl<'a> Cells<'a> {
    /// The same elements, without their type.
    pub fn new<T: Element>(values: &'a [T]) -> Self {
        Self {
            dtype: T::DTYPE,
            bytes: bytemuck::cast_slice(values),
        }
    }

    /// The number of elements.
    #[inline]
    #[expect(clippy::len_without_is_empty, reason = "no caller asks that")]
    pub fn len(self) -> usize {
        self.bytes.len() >> self.dtype.size().ilog2()
    }

    /// Some of the elements.
    #[inline]
    pub fn slice(self, range: std::ops::Range<usize>) -> Self {
        let size = self.dtype.size();
        Self {
            bytes: &self.bytes[range.start * size..range.end * size],
            ..self
        }
    }

    /// The elements, for the `T` that `dtype` names.
    pub fn typed<T: Element>(self) -> &'a [T] {
        debug_assert_eq!(self.dtype, T::DTYPE);
        bytemuck::cast_slice(self.bytes)
    }
}

/// The mutable form of [`Cells`].
pub struct CellsMut<'a> {
    /// The elements' type.
    pub dtype: DType,
    /// Aligned for `dtype`.
    pub bytes: &'a mut [u8],
}

impl<'a> CellsMut<'a> {
    /// The same elements, without their type.
    pub fn new<T: Element>(values: &'a mut [T]) -> Self {
        Self {
            dtype: T::DTYPE,
            bytes: bytemuck::cast_slice_mut(values),
        }
    }

    /// The number of elements.
    #[inline]
    #[expect(clippy::len_without_is_empty, reason = "no caller asks that")]
    pub fn len(&self) -> usize {
        self.bytes.len() >> self.dtype.size().ilog2()
    }

    /// The elements, for the `T` that `dtype` names.
    pub fn typed<T: Element>(&mut self) -> &mut [T] {
        debug_assert_eq!(self.dtype, T::DTYPE);
        bytemuck::cast_slice_mut(self.bytes)
    }
}
