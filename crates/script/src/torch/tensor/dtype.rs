//! The constants that describe a tensor: its element type, memory format and layout.

use super::{context, state};
use millpond_gpu_sim::{Category, DType};
use millpond_python::{Dict, NativeClass, Outcome, Payload, Value, Vm, classes, natives, raise};
use millpond_tensor::layout::MemoryFormat;

/// Each type, with its other name.
const DTYPES: [(DType, Option<&str>); 12] = [
    (DType::Bool, None),
    (DType::U8, None),
    (DType::I8, None),
    (DType::I16, Some("short")),
    (DType::I32, Some("int")),
    (DType::I64, Some("long")),
    (DType::F16, Some("half")),
    (DType::BF16, None),
    (DType::F32, Some("float")),
    (DType::F64, Some("double")),
    (DType::C64, Some("cfloat")),
    (DType::C128, Some("cdouble")),
];

const FORMATS: [(MemoryFormat, &str); 4] = [
    (MemoryFormat::Contiguous, "contiguous_format"),
    (MemoryFormat::Preserve, "preserve_format"),
    (MemoryFormat::ChannelsLast, "channels_last"),
    (MemoryFormat::ChannelsLast3d, "channels_last_3d"),
];

pub(super) struct DTypeObject(DType);
pub(super) struct MemoryFormatObject(pub MemoryFormat);
struct Strided;

pub(super) static DTYPE: NativeClass = NativeClass::new("torch", "dtype", &[DTYPE_MEMBERS])
    .doc(
        "The type of `torch.bool`, `uint8`, `int8`, `int16` (`short`), `int32` (`int`), `int64` \
         (`long`), `float16` (`half`), `bfloat16`, `float32` (`float`), `float64` (`double`), \
         `complex64` (`cfloat`) and `complex128` (`cdouble`).",
    )
    .partial();
pub(super) static MEMORY_FORMAT: NativeClass =
    NativeClass::new("torch", "memory_format", &[FORMAT_MEMBERS])
        .doc("The type of `torch.contiguous_format`, `preserve_format` and `channels_last`.");
pub(super) static LAYOUT: NativeClass =
    NativeClass::new("torch", "layout", &[LAYOUT_MEMBERS]).doc("The type of `torch.strided`.");

impl Payload for DTypeObject {
    fn class() -> &'static NativeClass {
        &DTYPE
    }
}

impl Payload for MemoryFormatObject {
    fn class() -> &'static NativeClass {
        &MEMORY_FORMAT
    }
}

impl Payload for Strided {
    fn class() -> &'static NativeClass {
        &LAYOUT
    }
}

/// The one object of each constant, so that `is` compares them.
pub(super) struct Constants {
    dtypes: [Value; 12],
    strided: Value,
}

fn with_constants<T>(vm: &Vm, pick: impl FnOnce(&Constants) -> T) -> T {
    pick(state(vm).constants.get_or_init(|| Constants {
        dtypes: DTYPES.map(|(dtype, _)| vm.object(DTypeObject(dtype))),
        strided: vm.object(Strided),
    }))
}

pub(crate) fn value_of(vm: &Vm, dtype: DType) -> Value {
    with_constants(vm, |constants| constants.dtypes[dtype as usize].clone())
}

pub(super) fn strided(vm: &Vm) -> Value {
    with_constants(vm, |constants| constants.strided.clone())
}

pub(super) fn is_strided(value: &Value) -> bool {
    value.payload::<Strided>().is_some()
}

pub(super) fn add_constants(vm: &Vm, globals: &Dict) {
    for (dtype, alias) in DTYPES {
        for name in [dtype.name()].into_iter().chain(alias) {
            globals.set(name, value_of(vm, dtype));
        }
    }
    for (format, name) in FORMATS {
        globals.set(name, vm.object(MemoryFormatObject(format)));
    }
    globals.set("strided", strided(vm));
}

/// Python's `bool`, `int`, `float` and `complex` name types too.
pub(super) fn dtype_in(value: &Value) -> Option<DType> {
    let Value::Class(class) = value else {
        return value.payload::<DTypeObject>().map(|object| object.0);
    };
    let builtins = [
        (&classes::BOOL, DType::Bool),
        (&classes::INT, DType::I64),
        (&classes::FLOAT, DType::F64),
        (&classes::COMPLEX, DType::C128),
    ];
    builtins.into_iter().find(|(native, _)| class.derives_from_native(native)).map(|pair| pair.1)
}

pub(super) fn expect(value: &Value) -> Outcome<DType> {
    match dtype_in(value) {
        Some(dtype) => Ok(dtype),
        None => {
            raise!(TypeError, "argument 'dtype' must be torch.dtype, not {}", value.type_name())
        }
    }
}

pub(super) fn memory_format_in(value: &Value) -> Option<MemoryFormat> {
    value.payload::<MemoryFormatObject>().map(|object| object.0)
}

natives!(
    const DTYPE_MEMBERS: Natives;

    fn __repr__(_: &Vm, this: &DTypeObject) -> Outcome<String> {
        Ok(format!("torch.{}", this.0.name()))
    }

    fn __deepcopy__(_: &Vm, this: Value, _memo: &Value) -> Outcome {
        Ok(this)
    }

    /// The bytes in one element.
    #[property]
    fn itemsize(_: &Vm, this: &DTypeObject) -> Outcome<u64> {
        Ok(this.0.size())
    }

    /// Whether it is a type of real floats.
    #[property]
    fn is_floating_point(_: &Vm, this: &DTypeObject) -> Outcome<bool> {
        Ok(this.0.category() == Category::Float)
    }

    /// Whether it is a type of complex numbers.
    #[property]
    fn is_complex(_: &Vm, this: &DTypeObject) -> Outcome<bool> {
        Ok(this.0.category() == Category::Complex)
    }

    /// Whether it has negative numbers.
    #[property]
    fn is_signed(_: &Vm, this: &DTypeObject) -> Outcome<bool> {
        Ok(this.0 > DType::U8)
    }
);

natives!(
    const FORMAT_MEMBERS: Natives;

    fn __repr__(_: &Vm, this: &MemoryFormatObject) -> Outcome<String> {
        Ok(format!("torch.{}", FORMATS[this.0 as usize].1))
    }
);

natives!(
    const LAYOUT_MEMBERS: Natives;

    fn __repr__(_: &Vm, _this: &Strided) -> Outcome<&'static str> {
        Ok("torch.strided")
    }
);

natives!(
    pub(super) const FUNCTIONS: Natives;

    /// The type of a floating-point tensor that names none.
    fn get_default_dtype(vm: &Vm) -> Outcome {
        Ok(value_of(vm, context(vm).default_dtype()))
    }

    /// Sets the type of a floating-point tensor that names none.
    fn set_default_dtype(vm: &Vm, d: &DTypeObject) -> Outcome<()> {
        if d.0.category() != Category::Float {
            return raise!(
                TypeError,
                "only floating-point types are supported as the default type"
            );
        }
        context(vm).set_default_dtype(d.0);
        Ok(())
    }

    /// The type that holds both.
    fn promote_types(vm: &Vm, type1: &DTypeObject, type2: &DTypeObject) -> Outcome {
        Ok(value_of(vm, type1.0.promote(type2.0)))
    }
);
