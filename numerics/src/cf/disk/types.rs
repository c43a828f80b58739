//! Between the types of the NetCDF library and Couplet's.

use netcdf::{
    AttributeValue,
    types::{FloatType, IntType, NcVariableType},
};

use crate::{
    cf::attributes::{Attributes, Value},
    element::DType,
};

/// NetCDF's `char`, for which the crate has no type of its own.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(in crate::cf) struct Character(#[allow(dead_code, reason = "the library reads it")] pub u8);

#[allow(unsafe_code)]
// SAFETY: the type is one byte, any value of which is a valid `NC_CHAR`.
unsafe impl netcdf::NcTypeDescriptor for Character {
    fn type_descriptor() -> NcVariableType {
        NcVariableType::Char
    }
}

macro_rules! conversions {
    ($($dtype:ident $type:ident $one:ident $many:ident),*) => {
        #[allow(clippy::unnecessary_cast)]
        impl Value {
            fn from_file(value: AttributeValue) -> Self {
                match value {
                    AttributeValue::Str(text) => Self::Text(text),
                    AttributeValue::Strs(lines) => Self::Text(lines.join("\n")),
                    $(
                        AttributeValue::$one(x) => Self::Numbers(DType::$dtype, vec![x as f64]),
                        AttributeValue::$many(xs) => {
                            Self::Numbers(DType::$dtype, xs.iter().map(|&x| x as f64).collect())
                        }
                    )*
                }
            }

            /// Numbers of a type that the file cannot `hold` become `f64`.
            pub(in crate::cf) fn to_file(&self, holds: impl Fn(DType) -> bool) -> AttributeValue {
                match self {
                    Self::Text(text) => AttributeValue::Str(text.clone()),
                    Self::Numbers(dtype, xs) if !holds(*dtype) => AttributeValue::Doubles(xs.clone()),
                    $(Self::Numbers(DType::$dtype, xs) => {
                        AttributeValue::$many(xs.iter().map(|&x| x as $type).collect())
                    })*
                }
            }
        }
    };
}
conversions!(
    I8 i8 Schar Schars, I16 i16 Short Shorts, I32 i32 Int Ints, I64 i64 Longlong Longlongs,
    U8 u8 Uchar Uchars, U16 u16 Ushort Ushorts, U32 u32 Uint Uints, U64 u64 Ulonglong Ulonglongs,
    F32 f32 Float Floats, F64 f64 Double Doubles
);

impl Attributes {
    /// Leaves out attributes of user-defined types, which CF does not have.
    pub(in crate::cf) fn from_file<'a>(
        attributes: impl Iterator<Item = netcdf::Attribute<'a>>,
    ) -> Self {
        let pair = |found: netcdf::Attribute| {
            Some((found.name().into(), Value::from_file(found.value().ok()?)))
        };
        attributes.filter_map(pair).collect()
    }
}

pub(in crate::cf) fn file_type(dtype: DType) -> NcVariableType {
    match dtype {
        DType::I8 => NcVariableType::Int(IntType::I8),
        DType::I16 => NcVariableType::Int(IntType::I16),
        DType::I32 => NcVariableType::Int(IntType::I32),
        DType::I64 => NcVariableType::Int(IntType::I64),
        DType::U8 => NcVariableType::Int(IntType::U8),
        DType::U16 => NcVariableType::Int(IntType::U16),
        DType::U32 => NcVariableType::Int(IntType::U32),
        DType::U64 => NcVariableType::Int(IntType::U64),
        DType::F32 => NcVariableType::Float(FloatType::F32),
        DType::F64 => NcVariableType::Float(FloatType::F64),
    }
}

/// The message of the NetCDF library, without the code that the crate wraps it in.
pub(in crate::cf) fn cause(error: netcdf::Error) -> String {
    match error {
        netcdf::Error::Netcdf(errno @ 1..) => std::io::Error::from_raw_os_error(errno).to_string(),
        other => other
            .to_string()
            .rsplit("NetCDF: ")
            .next()
            .unwrap_or_default()
            .into(),
    }
}
