//! Making tensors.

use super::classes::{Inert, State};
use super::prelude::*;
use super::tensor::{Tensor, check_rank, default_dtype, scalar_type, sizes};
use super::transfer::{copy_into, read_numbers};
use millpond_gpu_sim::{Category, DType, Dims, Kernel, MapOp, Number, Operand, Place, Sequence};

/// A signature with the options that every factory takes.
macro_rules! with_options {
    ($leading:literal) => {
        concat!($leading, ", dtype=None, device=None, pin_memory=False, requires_grad=False")
    };
}

pub(super) const ENTRIES: &[Entry] = &[
    function(
        "torch: empty zeros ones rand randn",
        with_options!("*sizes, size=None"),
        "A new tensor, filled as its name says. Only `empty` launches no kernel, and holds whatever its block last held.",
        |vm, a| make(vm, a, a.name(), &shape_of(a)?, None),
    ),
    function(
        "torch: full",
        with_options!("size, fill_value, *"),
        "A new tensor of one value.",
        |vm, a| make(vm, a, "full", &shape_of(a)?, None),
    ),
    function(
        "torch: empty_like zeros_like ones_like rand_like randn_like",
        with_options!("input, *"),
        "The same, with the shape, type and device of another.",
        make_like,
    ),
    function(
        "torch: full_like",
        with_options!("input, fill_value, *"),
        "The same, of one value.",
        make_like,
    ),
    function(
        "Tensor: new_empty new_zeros new_ones",
        with_options!("self, *sizes, size=None"),
        "A new tensor with this one's type and device.",
        |vm, a| {
            make(vm, a, a.name().trim_start_matches("new_"), &shape_of(a)?, Some(a[0].tensor()?))
        },
    ),
    function(
        "torch: randint",
        with_options!("low=0, high=None, size=None, *"),
        "Random integers.",
        randint,
    ),
    function("torch: eye", with_options!("n, m=None, *"), "An identity matrix.", |vm, a| {
        let shape = sizes(&[a[0].clone(), a[1].given().unwrap_or(&a[0]).clone()])?;
        generate(
            vm,
            "eye",
            allocate(vm, a, "eye", &shape, DType::F32, None)?,
            Sequence::Identity { rows: shape[0], columns: shape[1] },
        )
    }),
    function(
        "torch: arange",
        with_options!("start, end=None, step=1, *"),
        "Evenly spaced numbers.",
        arange,
    ),
    waiting(
        "torch: tensor",
        with_options!("data, *"),
        "A tensor of nested lists. On the device, this is a blocking copy.",
        |vm, a| Box::pin(from_data(vm, a)),
    ),
    function(
        "torch: manual_seed; torch.cuda: manual_seed manual_seed_all",
        "seed",
        "Restarts the random numbers. They repeat from run to run, but are not PyTorch's.",
        |vm, a| {
            let seed = a[0].int()? as u64;
            vm.state::<State>()
                .generators
                .iter()
                .skip(usize::from(a.owner() != "torch"))
                .for_each(|generator| generator.set((seed, 0)));
            Ok(Value::None)
        },
    ),
    function("Tensor: zero_", "self", "Fills with zeros.", |vm, a| {
        fill(vm, "zero_", a[0].tensor()?, Number::Int(0)).map(|()| a[0].clone())
    }),
    function("Tensor: fill_", "self, value", "Fills with a number.", |vm, a| {
        match &a[1] {
            own if let Ok(value) = own.tensor()
                && value.rank() == 0 =>
            {
                copy_into(vm, a[0].tensor()?, value, false)?
            }
            value => fill(vm, "fill_", a[0].tensor()?, value.number()?)?,
        }
        Ok(a[0].clone())
    }),
    function(
        "Tensor: normal_",
        "self, mean=0, std=1",
        "Fills with normal random numbers.",
        |vm, a| refill(vm, a, "randn", a[1].float_or(0.0)?, a[2].float_or(1.0)?),
    ),
    function(
        "Tensor: uniform_",
        "self, a=0, b=1",
        "Fills with uniform random numbers.",
        |vm, a| {
            refill(vm, a, "rand", a[1].float_or(0.0)?, a[2].float_or(1.0)? - a[1].float_or(0.0)?)
        },
    ),
    function(
        "torch: no_grad inference_mode",
        "mode=True",
        "A context or a decorator with no effect: there is no autograd.",
        |vm, a| {
            Ok(if matches!(a[0], Value::Function(_)) { a[0].clone() } else { vm.object(Inert) })
        },
    ),
    function("context: __enter__ __exit__", "self, *details", "", |_, _| Ok(Value::None)),
    function("context: __call__", "self, function", "", |_, a| Ok(a[1].clone())),
];

fn shape_of(a: &Args) -> Outcome<Dims> {
    match (&a["size"], &a.rest.positional[..]) {
        (Value::Unbound, []) => raise!(TypeError, "{}() is missing the argument 'size'", a.name()),
        (Value::Unbound, listed) => sizes(listed),
        (size, []) if size.sequence().is_some() => sizes(std::slice::from_ref(size)),
        (size, _) => {
            raise!(
                TypeError,
                "{}(): argument 'size' must be tuple of ints, not {}",
                a.name(),
                size.type_name()
            )
        }
    }
}

fn place(a: &Args, model: Option<&Tensor>) -> Outcome<Place> {
    if a["requires_grad"].flag() {
        return Err(Fault::not_modelled(
            "Autograd",
            "Leave out `requires_grad`, and write the backward pass with tensors.",
        ));
    }
    let on_device =
        a["device"].given().map_or(Ok(model.is_some_and(Tensor::is_cuda)), |device| {
            device.device().map(|d| d != Device::Cpu)
        })?;
    match (on_device, a["pin_memory"].flag()) {
        (true, true) => raise!(RuntimeError, "Only dense CPU tensors can be pinned"),
        (true, false) => Ok(Place::Device),
        (false, pinned) => Ok(if pinned { Place::Pinned } else { Place::Pageable }),
    }
}

fn allocate(
    vm: &Vm,
    a: &Args,
    name: &str,
    shape: &[u64],
    default: DType,
    model: Option<&Tensor>,
) -> Outcome<Tensor> {
    vm.new_tensor(
        shape,
        a["dtype"].dtype_or(model.map_or(default, |model| model.view.dtype))?,
        place(a, model)?,
        name,
    )
}

fn make(vm: &Vm, a: &Args, kind: &'static str, shape: &[u64], model: Option<&Tensor>) -> Outcome {
    let value = if kind == "full" {
        a["fill_value"].number()?
    } else {
        Number::Float(f64::from(kind == "ones"))
    };
    let tensor = allocate(vm, a, kind, shape, default_dtype(value.category()), model)?;
    let tensor = model.iter().fold(tensor, |tensor, model| {
        if a.name().ends_with("_like") { tensor.laid_out_like(&model.view) } else { tensor }
    });
    match kind {
        "empty" => Ok(tensor.into()),
        "rand" | "randn" => {
            random(vm, kind, &tensor).and_then(|sequence| generate(vm, kind, tensor, sequence))
        }
        _ => fill(vm, kind, &tensor, value).map(|()| tensor.into()),
    }
}

fn make_like(vm: &Vm, a: &Args) -> Outcome {
    let model = a[0].tensor()?;
    make(vm, a, a.name().trim_end_matches("_like"), &model.view.shape, Some(model))
}

pub(super) fn fill(vm: &Vm, name: &str, tensor: &Tensor, value: Number) -> Outcome<()> {
    let (dtype, size) = (tensor.view.dtype, value.to_f64());
    let bound = libm::exp2(8.0 * dtype.size() as f64 - f64::from(dtype != DType::U8));
    let fits = match dtype.category() {
        Category::Integer => {
            dtype == DType::I64 && value.category() == Category::Integer
                || (-bound..bound).contains(&size)
        }
        Category::Float => value.to_complex().im == 0.0,
        _ => true,
    };
    if !fits {
        return raise!(
            RuntimeError,
            "value cannot be converted to type {} without overflow",
            dtype.name()
        );
    }
    let value = if dtype == DType::Bool { Number::Bool(value.is_nonzero()) } else { value };
    vm.dispatch(name, &tensor.view, Kernel::fill(tensor.view.clone(), value));
    Ok(())
}

fn generate(vm: &Vm, name: &str, tensor: Tensor, sequence: Sequence) -> Outcome {
    vm.dispatch(name, &tensor.view, Kernel::Generate { sequence, out: tensor.view.clone() });
    Ok(tensor.into())
}

/// The next key of the generator that serves the tensor's device.
fn next_key(vm: &Vm, tensor: &Tensor) -> u32 {
    let state = vm.state::<State>();
    let generator = &state.generators[usize::from(tensor.is_cuda())];
    let (seed, draws) = generator.get();
    generator.set((seed, draws + 1));
    let place = (u64::from(draws) << 1 | u64::from(tensor.is_cuda())) + 1;
    let mixed = seed
        .wrapping_mul(0xd134_2543_de82_ef95)
        .wrapping_add(place.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    ((mixed ^ (mixed >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as u32
}

fn random(vm: &Vm, kind: &str, tensor: &Tensor) -> Outcome<Sequence> {
    if tensor.view.dtype.category() < Category::Float {
        return raise!(
            NotImplementedError,
            "\"{kind}\" not implemented for '{}'",
            scalar_type(tensor.view.dtype)
        );
    }
    let key = next_key(vm, tensor);
    Ok(if kind == "rand" { Sequence::Uniform { key } } else { Sequence::Normal { key } })
}

fn refill(vm: &Vm, a: &Args, kind: &str, shift: f64, scale: f64) -> Outcome {
    let tensor = a[0].tensor()?;
    generate(vm, a.name(), tensor.clone(), random(vm, kind, tensor)?)?;
    if (shift, scale) != (0.0, 1.0) {
        let out = tensor.view.clone();
        let inputs = vec![
            Operand::Number(Number::Float(shift)),
            Operand::Tensor(out.clone()),
            Operand::Number(Number::Float(scale)),
        ];
        vm.dispatch(
            a.name(),
            &tensor.view,
            Kernel::Map { op: MapOp::Add, compute: out.dtype, inputs, out },
        );
    }
    Ok(a[0].clone())
}

fn randint(vm: &Vm, a: &Args) -> Outcome {
    let given: Vec<&Value> = (0..3).filter_map(|index| a[index].given()).collect();
    let (low, high, size) = match given[..] {
        [high, size] => (0, high.int()?, size),
        [low, high, size] => (low.int()?, high.int()?, size),
        _ => {
            return raise!(
                TypeError,
                "randint() takes a high and a size, or a low, a high and a size"
            );
        }
    };
    if low >= high {
        return raise!(
            RuntimeError,
            "random_ expects 'from' to be less than 'to', but got from={low} >= to={high}"
        );
    }
    let tensor = allocate(vm, a, "randint", &sizes(std::slice::from_ref(size))?, DType::I64, None)?;
    let key = next_key(vm, &tensor);
    generate(vm, "randint", tensor, Sequence::Integers { key, low, count: high.abs_diff(low) })
}

fn arange(vm: &Vm, a: &Args) -> Outcome {
    let (start, end) = a[1].given().map_or((Ok(Number::Int(0)), &a[0]), |end| (a[0].number(), end));
    let (start, end, step) =
        (start?, end.number()?, a[2].given().map_or(Ok(Number::Int(1)), Value::number)?);
    let count = match (start, end, step) {
        _ if !step.is_nonzero() => return raise!(RuntimeError, "step must be nonzero"),
        _ if (end.to_f64() - start.to_f64()) * step.to_f64() < 0.0 => {
            return raise!(RuntimeError, "upper bound and lower bound inconsistent with step sign");
        }
        (Number::Int(start), Number::Int(end), Number::Int(step)) => {
            end.abs_diff(start).div_ceil(step.unsigned_abs())
        }
        _ => ((end.to_f64() - start.to_f64()) / step.to_f64()).ceil() as u64,
    };
    let category = [start, end, step]
        .into_iter()
        .fold(Category::Integer, |widest, number| widest.max(number.category()));
    generate(
        vm,
        "arange",
        allocate(vm, a, "arange", &[count], default_dtype(category), None)?,
        Sequence::Range { start, step },
    )
}

async fn from_data(vm: &Vm, a: &Args) -> Outcome {
    if let Ok(source) = a[0].tensor() {
        let tensor =
            allocate(vm, a, "tensor", &source.view.shape, source.view.dtype, Some(source))?;
        return copy_into(vm, &tensor, source, false).map(|()| tensor.into());
    }
    let is_nested =
        |value: &Value| matches!(value.base(), Value::List(_) | Value::Tuple(_) | Value::Range(_));
    let (mut shape, mut level) = (Dims::new(), vec![a[0].clone()]);
    while let Some(length) =
        level.first().filter(|first| is_nested(first)).and_then(Value::plain_length)
    {
        check_rank(shape.len() + 1)?;
        vm.charge_items(length.saturating_mul(level.len() as u64))?;
        for row in std::mem::take(&mut level) {
            match row.plain_length().filter(|_| is_nested(&row)) {
                Some(other) if other == length => level.extend(ops::collect(vm, &row).await?),
                Some(other) => {
                    return raise!(
                        ValueError,
                        "expected sequence of length {length} at dim {} (got {other})",
                        shape.len()
                    );
                }
                None => return raise!(TypeError, "not a sequence"),
            }
        }
        shape.push(length);
    }
    let mut numbers = Vec::with_capacity(level.len());
    for value in &level {
        match value {
            own if let Ok(tensor) = own.tensor()
                && tensor.view.numel() == 1 =>
            {
                numbers.extend(read_numbers(vm, tensor).await?.unwrap_or(vec![Number::Int(0)]))
            }
            _ => numbers.push(value.number()?),
        }
    }
    let inferred = default_dtype(
        numbers.iter().map(|number| number.category()).max().unwrap_or(Category::Float),
    );
    let (dtype, place) = (a["dtype"].dtype_or(inferred)?, place(a, None)?);
    let staged = vm.new_tensor(
        &shape,
        dtype,
        if place == Place::Device { Place::Pageable } else { place },
        "tensor",
    )?;
    vm.dispatch(
        "tensor",
        &staged.view,
        Kernel::Write { numbers: numbers.into(), out: staged.view.clone() },
    );
    if place != Place::Device {
        return Ok(staged.into());
    }
    let tensor = vm.new_tensor(&shape, dtype, place, "tensor")?;
    copy_into(vm, &tensor, &staged, false).map(|()| tensor.into())
}
