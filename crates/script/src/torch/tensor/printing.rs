//! A tensor as PyTorch prints it.

use super::object::{TENSOR, TensorObject};
use super::{context, numbers, state};
use crate::session::OrRaise;
use millpond_gpu_sim::{Category, Dims, Number};
use millpond_python::text::{fixed, scientific};
use millpond_python::{Handle, Outcome, Vm, natives, ops, raise};
use millpond_tensor::layout::Layout;
use millpond_tensor::{Device, Tensor, types};
use std::rc::Rc;

#[derive(Clone, Copy)]
pub(super) struct PrintOptions {
    precision: usize,
    line_width: usize,
    /// Above this many elements, only the edges of each dimension are shown.
    threshold: u64,
    edge: u64,
    /// `None` chooses by the values.
    is_scientific: Option<bool>,
}

impl Default for PrintOptions {
    fn default() -> Self {
        Self { precision: 4, line_width: 80, threshold: 1_000, edge: 3, is_scientific: None }
    }
}

natives!(
    pub(super) const MEMBERS: Natives;

    async fn __repr__(vm: &Vm, this: Handle<TensorObject>) -> Outcome<String> {
        let class = this.object().class();
        let is_plain = Rc::ptr_eq(&class, &vm.class(&TENSOR)) || &*class.name() == "Parameter";
        let prefix = if is_plain { "tensor(".to_owned() } else { format!("{}(", class.name()) };
        describe(vm, &this, &prefix).await
    }

    async fn __format__(vm: &Vm, this: Handle<TensorObject>, spec: &str) -> Outcome<String> {
        if this.rank() == 0 && !this.is_meta() {
            return ops::format(vm, &numbers::item(&this).await?, spec).await;
        }
        if !spec.is_empty() {
            return raise!(TypeError, "unsupported format string passed to Tensor.__format__");
        }
        ops::str(vm, &this.value()).await
    }
);

natives!(
    pub(super) const FUNCTIONS: Natives;

    /// Changes how tensors are printed.
    fn set_printoptions(
        vm: &Vm,
        precision: Option<i64>,
        threshold: Option<f64>,
        edgeitems: Option<i64>,
        linewidth: Option<i64>,
        profile: Option<&str>,
        sci_mode: Option<bool>,
    ) -> Outcome<()> {
        let standard = PrintOptions::default();
        let earlier = match profile {
            Some("default") => standard,
            Some("short") => PrintOptions { precision: 2, edge: 2, ..standard },
            Some("full") => PrintOptions { threshold: u64::MAX, ..standard },
            _ => state(vm).print_options.get(),
        };
        state(vm).print_options.set(PrintOptions {
            precision: precision.map_or(earlier.precision, |digits| digits.clamp(0, 400) as usize),
            line_width: linewidth
                .map_or(earlier.line_width, |width| width.clamp(1, 1 << 30) as usize),
            threshold: threshold.map_or(earlier.threshold, |count| count as u64),
            edge: edgeitems.map_or(earlier.edge, |count| count.clamp(1, 1 << 30) as u64),
            is_scientific: sci_mode,
        });
        Ok(())
    }
);

/// One notation and one width for a set of real numbers.
struct Column {
    is_whole: bool,
    is_scientific: bool,
    precision: usize,
    width: usize,
}

impl Column {
    fn fitting(values: impl Iterator<Item = f64>, options: PrintOptions) -> Self {
        let values: Vec<f64> = values.filter(|value| value.is_finite() && *value != 0.0).collect();
        let least = values.iter().fold(f64::INFINITY, |least, value| least.min(value.abs()));
        let most = values.iter().fold(0f64, |most, value| most.max(value.abs()));
        let is_whole = values.iter().all(|value| value.fract() == 0.0);
        let is_wide = most / least > 1000.0 || most > 1e8 || (!is_whole && least < 1e-4);
        let is_scientific = options.is_scientific.unwrap_or(is_wide);
        let column = Self { is_whole, is_scientific, precision: options.precision, width: 0 };
        let width = values.iter().map(|&value| column.show(value).len()).max();
        Self { width: width.unwrap_or(1), ..column }
    }

    fn show(&self, value: f64) -> String {
        let text = match (self.is_scientific, self.is_whole && value.is_finite()) {
            (true, _) => scientific(value, self.precision),
            (_, true) => fixed(value, 0) + ".",
            _ => fixed(value, self.precision),
        };
        format!("{text:>0$}", self.width)
    }
}

/// The text of each number, and the width by which lines are broken.
fn cells(numbers: &[Number], category: Category, options: PrintOptions) -> (Vec<String>, usize) {
    if category < Category::Float {
        let text = |number: &Number| match number {
            Number::Bool(true) => "True".to_owned(),
            Number::Bool(false) => "False".to_owned(),
            whole => whole.to_i64().to_string(),
        };
        let width = numbers.iter().map(|number| text(number).len()).max().unwrap_or(1);
        return (numbers.iter().map(|number| format!("{:>width$}", text(number))).collect(), width);
    }
    let real = Column::fitting(numbers.iter().map(|number| number.to_f64()), options);
    if category == Category::Float {
        return (numbers.iter().map(|number| real.show(number.to_f64())).collect(), real.width);
    }
    let imaginary = Column::fitting(numbers.iter().map(|number| number.to_complex().im), options);
    let text = |number: &Number| {
        let tail = imaginary.show(number.to_complex().im);
        let sign = if tail.trim_start().starts_with('-') { "" } else { "+" };
        format!("{}{sign}{}j", real.show(number.to_f64()), tail.trim_start())
    };
    (numbers.iter().map(text).collect(), real.width + imaginary.width + 1)
}

/// How many entries a dimension shows, and whether its middle is left out.
#[derive(Clone, Copy)]
struct Shown {
    count: usize,
    is_cut: bool,
}

fn arrange(
    cells: &[String],
    dims: &[Shown],
    indent: usize,
    cell_width: usize,
    line_width: usize,
) -> String {
    let Some((own, inner)) = dims.split_first() else { return cells[0].clone() };
    let arranged = |part| arrange(part, inner, indent + 1, cell_width, line_width);
    let mut parts: Vec<String> = cells.chunks(cells.len() / own.count).map(arranged).collect();
    if own.is_cut {
        parts.insert(own.count / 2, if inner.is_empty() { " ..." } else { "..." }.to_owned());
    }
    if inner.is_empty() {
        let per_line = (line_width.saturating_sub(indent) / (cell_width + 2)).max(1);
        parts = parts.chunks(per_line).map(|line| line.join(", ")).collect();
    }
    let separator = format!(",{}{}", "\n".repeat(inner.len().max(1)), " ".repeat(indent + 1));
    format!("[{}]", parts.join(&separator))
}

async fn body(vm: &Vm, tensor: &Tensor, indent: usize, options: PrintOptions) -> Outcome<String> {
    let whole = tensor.layout();
    let mut edges = Layout { offset: whole.offset, shape: Dims::new(), strides: Dims::new() };
    let mut dims = Vec::new();
    for (size, stride) in whole.dims() {
        let is_cut = whole.numel() > options.threshold && size > 2 * options.edge;
        if is_cut {
            edges.shape.push(2);
            edges.strides.push((size - options.edge) * stride);
        }
        edges.shape.push(if is_cut { options.edge } else { size });
        edges.strides.push(stride);
        dims.push(Shown { count: if is_cut { 2 * options.edge } else { size } as usize, is_cut });
    }
    let count = edges.numel();
    vm.charge_items(count)?;
    vm.charge(30 * count)?;
    let numbers = Tensor::new(tensor.storage(), tensor.dtype(), edges).read().await.or_raise()?;
    let (cells, width) = match numbers {
        Some(numbers) => cells(&numbers, tensor.dtype().category(), options),
        None => (vec!["?".to_owned(); count as usize], 1),
    };
    Ok(arrange(&cells, &dims, indent, width, options.line_width))
}

/// What follows the numbers.
fn suffixes(vm: &Vm, tensor: &Tensor) -> impl Iterator<Item = String> {
    let is_empty = tensor.numel() == 0;
    let category =
        if is_empty || tensor.is_meta() { Category::Float } else { tensor.dtype().category() };
    let is_implied = tensor.dtype() == types::default_for(category, &context(vm));
    let sizes: Vec<String> = tensor.shape().iter().map(u64::to_string).collect();
    let comma = if sizes.len() == 1 { "," } else { "" };
    let history = match tensor.grad_fn() {
        Some(edge) => Some(format!("grad_fn=<{}>", edge.node.name())),
        None => tensor.requires_grad().then(|| "requires_grad=True".to_owned()),
    };
    let suffixes = [
        (tensor.device() != Device::Cpu).then(|| format!("device='{}'", tensor.device())),
        (tensor.is_meta() || (is_empty && sizes.len() != 1))
            .then(|| format!("size=({}{comma})", sizes.join(", "))),
        (!is_implied).then(|| format!("dtype=torch.{}", tensor.dtype().name())),
        history,
    ];
    suffixes.into_iter().flatten()
}

async fn describe(vm: &Vm, tensor: &Tensor, prefix: &str) -> Outcome<String> {
    let options = state(vm).print_options.get();
    let indent = prefix.len();
    let mut text = match tensor.numel() {
        _ if tensor.is_meta() => format!("{prefix}..."),
        0 => format!("{prefix}[]"),
        _ => format!("{prefix}{}", body(vm, tensor, indent, options).await?),
    };
    let mut line_length = text.rsplit('\n').next().map_or(0, str::len) + 2;
    for suffix in suffixes(vm, tensor) {
        if line_length + suffix.len() + 2 > options.line_width {
            text += &format!(",\n{}{suffix}", " ".repeat(indent));
            line_length = indent + suffix.len();
        } else {
            text += &format!(", {suffix}");
            line_length += suffix.len() + 2;
        }
    }
    Ok(text + ")")
}
