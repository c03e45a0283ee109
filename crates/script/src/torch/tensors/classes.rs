//! The classes of tensors, devices, element types and sizes, and their special methods.

use super::tensor::{DTYPES, Tensor, checked_bytes, dtype_named, sizes};
use super::{add, elementwise, indexing, printing, transfer};
use crate::session::{OrRaise, Simulated};
use millpond_gpu_sim::{DType, Kernel, Number, Place, View};
use millpond_python::{
    Arguments, Binary, Class, Dict, Fault, Members, Naming, Native, NativeClass, NativeKind,
    Object, Outcome, Payload, Rest, Value, Vm, classes, natives, ops, raise,
};
use std::cell::{Cell, OnceCell};
use std::rc::Rc;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Device {
    Cpu,
    /// There is one GPU, but `cuda` and `cuda:0` print and compare differently.
    Cuda {
        has_index: bool,
    },
}

/// A `torch.dtype`.
pub(super) struct Element(pub DType);

/// What a run keeps for its tensors.
#[derive(Default)]
pub(super) struct State {
    dtypes: [OnceCell<Value>; 12],
    /// The seed and the number of draws, for the CPU and for the device.
    pub generators: [Cell<(u64, u32)>; 2],
}

/// A context manager or decorator that has nothing to do here.
pub(super) struct Inert;

pub(super) static TENSOR: NativeClass =
    NativeClass::new("torch", "Tensor", &[|members| add(members, "Tensor"), SPECIAL, operators])
        .partial();
pub(super) static DEVICE: NativeClass =
    NativeClass::new("torch", "device", &[|members| add(members, "device"), DEVICE_MEMBERS])
        .doc("The CPU or the one GPU.")
        .partial();
pub(super) static DTYPE: NativeClass =
    NativeClass::new("torch", "dtype", &[|members| add(members, "dtype"), DTYPE_MEMBERS]).partial();
pub(super) static SIZE: NativeClass =
    NativeClass::new("torch", "Size", &[SIZE_MEMBERS]).base(&classes::TUPLE);
static INERT: NativeClass = NativeClass::new("torch", "context", &[|it| add(it, "context")]);

macro_rules! payloads {
    ($($type:ty => $class:ident),*) => {$(
        impl Payload for $type {
            fn class() -> &'static NativeClass {
                &$class
            }
        }
    )*};
}
payloads!(Device => DEVICE, Element => DTYPE, Inert => INERT);

impl Payload for Tensor {
    fn class() -> &'static NativeClass {
        &TENSOR
    }

    fn named(&self, naming: &Naming<'_>) {
        self.storage.name_after(naming.depth(), || naming.text().to_string());
    }
}

/// Declares a class of `torch.return_types`.
macro_rules! return_type {
    ($class:ident, $name:literal, $($field:literal),*) => {
        static $class: millpond_python::NativeClass = millpond_python::NativeClass::new(
            "torch.return_types",
            $name,
            &[|members| super::classes::add_fields(members, $name, &[$($field),*])],
        )
        .base(&millpond_python::classes::TUPLE);
    };
}
pub(super) use return_type;

pub(super) fn add_fields(members: &mut Members, name: &'static str, fields: &'static [&str]) {
    let items = |given: &Arguments| given.positional.first().and_then(Value::sequence);
    for (index, field) in fields.iter().enumerate() {
        let get = move |_: &Vm, given: Arguments| {
            Ok(items(&given).and_then(|all| all.get(index).cloned()).unwrap_or(Value::None))
        };
        members.add(Native::closure(field, get).with_kind(NativeKind::Property));
    }
    members.add(Native::async_closure("__repr__", move |vm, given| {
        Box::pin(async move {
            let mut parts = Vec::new();
            for (field, item) in fields.iter().zip(items(&given).unwrap_or_default()) {
                parts.push(format!("\n{field}={}", ops::repr(vm, &item).await?));
            }
            Ok(format!("torch.return_types.{name}({})", parts.join(",")).into())
        })
    }));
}

pub(super) fn add_constants(vm: &Vm, globals: &Dict) -> Outcome<()> {
    let aliases = ["short", "int", "long", "half", "float", "double", "cfloat", "cdouble"];
    for name in DTYPES.map(DType::name).into_iter().chain(aliases) {
        dtype_named(name).into_iter().for_each(|dtype| globals.set(name, vm.dtype(dtype)));
    }
    let constants = [("e", std::f64::consts::E), ("pi", std::f64::consts::PI)];
    for (name, value) in constants.into_iter().chain([("inf", f64::INFINITY), ("nan", f64::NAN)]) {
        globals.set(name, value);
    }
    globals.set("__version__", "2.16.0");
    Ok(())
}

pub(super) fn number_value(number: Number) -> Value {
    match number {
        Number::Bool(flag) => flag.into(),
        Number::Int(whole) => whole.into(),
        Number::Float(real) => real.into(),
        Number::Complex(complex) => complex.into(),
    }
}

pub(super) trait VmExt {
    fn dtype(&self, dtype: DType) -> Value;
    fn named_tuple(&self, class: &'static NativeClass, items: Vec<Value>) -> Value;
    /// Uninitialised and row-major. It bears the name of the operation until a variable takes it.
    fn new_tensor(&self, shape: &[u64], dtype: DType, place: Place, name: &str) -> Outcome<Tensor>;
    fn dispatch(&self, name: &str, out: &View, kernel: Kernel);
}

impl VmExt for Vm {
    fn dtype(&self, dtype: DType) -> Value {
        self.state::<State>().dtypes[dtype as usize]
            .get_or_init(|| self.object(Element(dtype)))
            .clone()
    }

    fn named_tuple(&self, class: &'static NativeClass, items: Vec<Value>) -> Value {
        Object::with_base(self.class(class), Value::tuple(items))
    }

    fn new_tensor(&self, shape: &[u64], dtype: DType, place: Place, name: &str) -> Outcome<Tensor> {
        checked_bytes(shape, dtype)?;
        let contents = self.simulation().allocate_view(place, dtype, shape, &format!("{name}(…)"));
        Ok(Tensor::new(self, contents.or_raise()?))
    }

    fn dispatch(&self, name: &str, _: &View, kernel: Kernel) {
        self.simulation().launch(name, kernel);
    }
}

pub(crate) trait ValueExt {
    fn tensor(&self) -> Outcome<&Tensor>;
    fn number(&self) -> Outcome<Number>;
    fn dtype_or(&self, default: DType) -> Outcome<DType>;
    fn device(&self) -> Outcome<Device>;
    fn flag(&self) -> bool;
    fn int_or(&self, default: i64) -> Outcome<i64>;
    fn float_or(&self, default: f64) -> Outcome<f64>;
}

impl ValueExt for Value {
    fn tensor(&self) -> Outcome<&Tensor> {
        self.payload()
            .map_or_else(|| raise!(TypeError, "expected a Tensor, not {}", self.type_name()), Ok)
    }

    fn number(&self) -> Outcome<Number> {
        Ok(match self.base() {
            Self::Bool(flag) => Number::Bool(*flag),
            Self::Int(_) | Self::BigInt(_) => Number::Int(self.int()?),
            Self::Float(real) => Number::Float(*real),
            Self::Complex(complex) => Number::Complex(**complex),
            _ => return raise!(TypeError, "expected a number, not {}", self.type_name()),
        })
    }

    fn dtype_or(&self, default: DType) -> Outcome<DType> {
        match (self, self.payload()) {
            (Self::Unbound | Self::None, _) => Ok(default),
            (_, Some(Element(dtype))) => Ok(*dtype),
            (Self::Class(class), _) if class.is_native(&classes::FLOAT) => Ok(DType::F64),
            (Self::Class(class), _) if class.is_native(&classes::INT) => Ok(DType::I64),
            (Self::Class(class), _) if class.is_native(&classes::BOOL) => Ok(DType::Bool),
            _ => {
                raise!(TypeError, "argument 'dtype' must be torch.dtype, not {}", self.type_name())
            }
        }
    }

    fn device(&self) -> Outcome<Device> {
        let another = || {
            Err(Fault::not_modelled(
                "A device other than the CPU and `cuda:0`",
                "There is one GPU.",
            ))
        };
        let others = ["cuda:", "meta", "mps", "xpu", "xla"];
        match (self, self.payload::<Device>()) {
            (_, Some(device)) => Ok(*device),
            (Self::Int(0), _) => Ok(Device::Cuda { has_index: true }),
            (Self::Int(_), _) => another(),
            (Self::Str(text), _) => match &**text {
                "cpu" | "cpu:0" => Ok(Device::Cpu),
                "cuda" | "cuda:0" => Ok(Device::Cuda { has_index: text.len() > 4 }),
                _ if others.iter().any(|kind| text.starts_with(kind)) => another(),
                _ => raise!(
                    RuntimeError,
                    "Expected one of cpu, cuda device type at start of device string: {text}"
                ),
            },
            _ => raise!(
                TypeError,
                "argument 'device' must be torch.device, not {}",
                self.type_name()
            ),
        }
    }

    fn flag(&self) -> bool {
        self.plain_truth().unwrap_or(true)
    }

    fn int_or(&self, default: i64) -> Outcome<i64> {
        self.given().map_or(Ok(default), Self::int)
    }

    fn float_or(&self, default: f64) -> Outcome<f64> {
        self.given().map_or(Ok(default), Self::float)
    }
}

fn operators(members: &mut Members) {
    use Binary::*;
    let mut add =
        |name: String, run: Box<dyn Fn(&Vm, &Value, &Value) -> Outcome<Option<Value>>>| {
            members.add(Native::closure(&name, move |vm, given| match &given.positional[..] {
                [left, right] => Ok(run(vm, left, right)?.unwrap_or(Value::NotImplemented)),
                _ => raise!(TypeError, "expected 1 argument"),
            }));
        };
    let names = "add sub mul matmul truediv mod pow lshift rshift or xor and floordiv".split(' ');
    let all = [Add, Sub, Mul, MatMul, Div, Mod, Pow, LShift, RShift, Or, Xor, And, FloorDiv];
    for (name, op) in names.zip(all) {
        use elementwise::operator;
        add(format!("__{name}__"), Box::new(move |vm, a, b| operator(vm, op, a, b, false)));
        add(format!("__r{name}__"), Box::new(move |vm, a, b| operator(vm, op, b, a, false)));
        add(format!("__i{name}__"), Box::new(move |vm, a, b| operator(vm, op, a, b, true)));
    }
    for name in ["eq", "ne", "lt", "le", "gt", "ge"] {
        add(
            format!("__{name}__"),
            Box::new(move |vm, a, b| elementwise::comparison(vm, name, a, b)),
        );
    }
}

/// A 0-d tensor of integers stands for its value, which must be read as `item` reads it.
async fn as_index(vm: &Vm, subscript: &Value) -> Outcome {
    let mut parts = match subscript {
        Value::Tuple(tuple) => tuple.items.clone(),
        _ => vec![subscript.clone()],
    };
    for part in &mut parts {
        if part.payload().is_some_and(Tensor::is_index) || matches!(part, Value::Unknown(_)) {
            *part = ops::index(vm, part).await?.into();
        }
    }
    Ok(Value::tuple(parts))
}

natives!(
    const SPECIAL: Natives;

    fn __new__(_: &Vm, _class: Rc<Class>, _data: Rest) -> Outcome {
        Err(Fault::not_modelled("Calling `torch.Tensor`", "Use `torch.tensor` or `torch.empty`."))
    }

    fn __hash__(_: &Vm, this: &Value) -> Outcome<i64> {
        Ok(this.id())
    }

    fn __neg__(vm: &Vm, this: &Value) -> Outcome {
        elementwise::unary(vm, "neg", this)
    }

    fn __pos__(_: &Vm, this: Value) -> Outcome {
        Ok(this)
    }

    fn __invert__(vm: &Vm, this: &Value) -> Outcome {
        elementwise::unary(vm, "bitwise_not", this)
    }

    fn __abs__(vm: &Vm, this: &Value) -> Outcome {
        elementwise::unary(vm, "abs", this)
    }

    fn __len__(_: &Vm, this: &Tensor) -> Outcome<u64> {
        this.view
            .shape
            .first()
            .map_or_else(|| raise!(TypeError, "len() of a 0-d tensor"), |n| Ok(*n))
    }

    async fn __bool__(vm: &Vm, this: &Tensor) -> Outcome<bool> {
        transfer::truth(vm, this).await
    }

    async fn __int__(vm: &Vm, this: &Tensor) -> Outcome {
        ops::call(vm, vm.class(&classes::INT).into(), [transfer::item(vm, this).await?]).await
    }

    async fn __float__(vm: &Vm, this: &Tensor) -> Outcome {
        ops::call(vm, vm.class(&classes::FLOAT).into(), [transfer::item(vm, this).await?]).await
    }

    async fn __complex__(vm: &Vm, this: &Tensor) -> Outcome {
        ops::call(vm, vm.class(&classes::COMPLEX).into(), [transfer::item(vm, this).await?]).await
    }

    async fn __index__(vm: &Vm, this: &Tensor) -> Outcome {
        if !this.is_index() {
            return raise!(
                TypeError,
                "only integer tensors of a single element can be converted to an index"
            );
        }
        transfer::item(vm, this).await
    }

    async fn __repr__(vm: &Vm, this: &Tensor) -> Outcome<String> {
        printing::describe(vm, this).await
    }

    async fn __format__(vm: &Vm, this: &Tensor, spec: &str) -> Outcome<String> {
        match (this.rank(), spec) {
            (0, _) => ops::format(vm, &transfer::item(vm, this).await?, spec).await,
            (_, "") => printing::describe(vm, this).await,
            _ => raise!(TypeError, "unsupported format string passed to Tensor.__format__"),
        }
    }

    async fn __getitem__(vm: &Vm, this: &Tensor, index: &Value) -> Outcome {
        indexing::index(vm, this, &as_index(vm, index).await?)
    }

    async fn __setitem__(vm: &Vm, this: &Tensor, index: &Value, value: &Value) -> Outcome<()> {
        indexing::assign(vm, this, &as_index(vm, index).await?, value)
    }

    async fn __iter__(vm: &Vm, this: &Tensor) -> Outcome {
        let Some(&rows) = this.view.shape.first() else {
            return raise!(TypeError, "iteration over a 0-d tensor");
        };
        vm.charge_items(rows)?;
        let rows = (0..rows).map(|row| indexing::index(vm, this, &row.into()));
        ops::iterate(vm, &Value::tuple(rows.collect::<Outcome<_>>()?)).await
    }

    async fn __contains__(vm: &Vm, this: &Value, item: &Value) -> Outcome<bool> {
        let matches = elementwise::apply(vm, "eq", &[this, item], None)?;
        ops::truth(vm, &ops::call_method(vm, &matches, "any", []).await?).await
    }
);

natives!(
    const DEVICE_MEMBERS: Natives;

    fn __new__(_: &Vm, class: Rc<Class>, r#type: &Value, index: Option<i64>) -> Outcome {
        let device = match (r#type.device()?, index) {
            (Device::Cuda { .. }, Some(index)) => Value::Int(index).device()?,
            (device, _) => device,
        };
        Ok(Object::with_payload(class, device).into())
    }

    fn __eq__(_: &Vm, this: &Device, other: &Value) -> Outcome<bool> {
        Ok(other.payload() == Some(this))
    }

    fn __hash__(_: &Vm, this: &Device) -> Outcome<i64> {
        Ok((*this != Device::Cpu).into())
    }

    fn __str__(_: &Vm, this: &Device) -> Outcome<&'static str> {
        Ok(match this {
            Device::Cpu => "cpu",
            Device::Cuda { has_index: true } => "cuda:0",
            Device::Cuda { has_index: false } => "cuda",
        })
    }

    fn __repr__(_: &Vm, this: &Device) -> Outcome<&'static str> {
        Ok(match this {
            Device::Cpu => "device(type='cpu')",
            Device::Cuda { has_index: true } => "device(type='cuda', index=0)",
            Device::Cuda { has_index: false } => "device(type='cuda')",
        })
    }
);

natives!(
    const DTYPE_MEMBERS: Natives;

    fn __repr__(_: &Vm, this: &Element) -> Outcome<String> {
        Ok(format!("torch.{}", this.0.name()))
    }
);

natives!(
    const SIZE_MEMBERS: Natives;

    /// The number of elements.
    fn numel(_: &Vm, this: &Value) -> Outcome<u64> {
        checked_bytes(&sizes(std::slice::from_ref(this))?, DType::U8)
    }

    async fn __getitem__(vm: &Vm, this: &Rc<millpond_python::Tuple>, index: &Value) -> Outcome {
        Ok(match ops::item(vm, &this.clone().into(), index).await? {
            part @ Value::Tuple(_) => Object::with_base(vm.class(&SIZE), part),
            size => size,
        })
    }

    fn __add__(vm: &Vm, this: &Value, other: &Rc<millpond_python::Tuple>) -> Outcome {
        let items = [this.sequence().unwrap_or_default(), other.items.clone()].concat();
        Ok(vm.named_tuple(&SIZE, items))
    }

    async fn __repr__(vm: &Vm, this: &Value) -> Outcome<String> {
        let sizes = Value::list(this.sequence().unwrap_or_default());
        Ok(format!("torch.Size({})", ops::repr(vm, &sizes).await?))
    }
);
