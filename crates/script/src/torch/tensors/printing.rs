//! A tensor as PyTorch prints it, with the default print options.

use super::prelude::*;
use super::tensor::{Tensor, default_dtype};
use super::transfer::read_numbers;
use millpond_gpu_sim::{Category, DType, Dims, Number};

const PREFIX: &str = "tensor(";
const PRECISION: usize = 4;
const LINE_WIDTH: usize = 80;
/// Above this many elements, only the edges of each dimension are shown.
const THRESHOLD: u64 = 1_000;
const EDGE: u64 = 3;

fn fixed(value: f64, precision: usize) -> String {
    format!("{value:.precision$}").to_lowercase()
}

fn scientific(value: f64, precision: usize) -> String {
    let text = format!("{value:.precision$e}").to_lowercase();
    let Some((digits, exponent)) = text.split_once('e') else { return text };
    format!("{digits}e{:+03}", exponent.parse().unwrap_or(0))
}

/// One notation and one width for a set of real numbers.
struct Column {
    is_whole: bool,
    is_scientific: bool,
    width: usize,
}

impl Column {
    fn fitting(values: impl Iterator<Item = f64>) -> Self {
        let values: Vec<f64> = values.filter(|value| value.is_finite() && *value != 0.0).collect();
        let (least, most) = values.iter().fold((f64::INFINITY, 0f64), |(least, most), value| {
            (least.min(value.abs()), most.max(value.abs()))
        });
        let is_whole = values.iter().all(|value| value.fract() == 0.0);
        let is_scientific = most / least > 1000.0 || most > 1e8 || (!is_whole && least < 1e-4);
        let column = Self { is_whole, is_scientific, width: 0 };
        Self {
            width: values.iter().map(|&value| column.show(value).len()).max().unwrap_or(1),
            ..column
        }
    }

    fn show(&self, value: f64) -> String {
        let text = match (self.is_scientific, self.is_whole && value.is_finite()) {
            (true, _) => scientific(value, PRECISION),
            (_, true) => fixed(value, 0) + ".",
            _ => fixed(value, PRECISION),
        };
        format!("{text:>0$}", self.width)
    }
}

/// The text of each number, and the width by which lines are broken.
fn cells(numbers: &[Number], category: Category) -> (Vec<String>, usize) {
    if category < Category::Float {
        let text = |number: &Number| {
            if category == Category::Bool {
                ["False", "True"][number.to_i64() as usize].to_owned()
            } else {
                number.to_i64().to_string()
            }
        };
        let width = numbers.iter().map(|number| text(number).len()).max().unwrap_or(1);
        return (numbers.iter().map(|number| format!("{:>width$}", text(number))).collect(), width);
    }
    let real = Column::fitting(numbers.iter().map(|number| number.to_f64()));
    if category == Category::Float {
        return (numbers.iter().map(|number| real.show(number.to_f64())).collect(), real.width);
    }
    let imaginary = Column::fitting(numbers.iter().map(|number| number.to_complex().im));
    let text = |number: &Number| {
        let tail = imaginary.show(number.to_complex().im);
        format!(
            "{}{}{}j",
            real.show(number.to_f64()),
            if tail.trim_start().starts_with('-') { "" } else { "+" },
            tail.trim_start()
        )
    };
    (numbers.iter().map(text).collect(), real.width + imaginary.width + 1)
}

/// `dims` holds how many entries each dimension shows, and whether its middle is left out.
fn layout(cells: &[String], dims: &[(usize, bool)], indent: usize, width: usize) -> String {
    let Some((&(count, is_cut), inner)) = dims.split_first() else { return cells[0].clone() };
    let mut parts: Vec<String> = cells
        .chunks(cells.len() / count)
        .map(|part| layout(part, inner, indent + 1, width))
        .collect();
    if is_cut {
        parts.insert(EDGE as usize, if inner.is_empty() { " ..." } else { "..." }.to_owned());
    }
    if inner.is_empty() {
        let per_line = (LINE_WIDTH.saturating_sub(indent) / (width + 2)).max(1);
        parts = parts.chunks(per_line).map(|line| line.join(", ")).collect();
    }
    format!(
        "[{}]",
        parts.join(&format!(",{}{}", "\n".repeat(inner.len().max(1)), " ".repeat(indent + 1)))
    )
}

async fn body(vm: &Vm, tensor: &Tensor) -> Outcome<String> {
    let (view, mut shape, mut strides, mut dims) =
        (&tensor.view, Dims::new(), Dims::new(), Vec::new());
    for (size, stride) in view.dims() {
        let is_cut = view.numel() > THRESHOLD && size > 2 * EDGE;
        shape.extend(if is_cut { vec![2, EDGE] } else { vec![size] });
        strides.extend(is_cut.then(|| (size - EDGE) * stride).into_iter().chain([stride]));
        dims.push((if is_cut { 2 * EDGE } else { size } as usize, is_cut));
    }
    let numbers =
        read_numbers(vm, &tensor.viewed(view.with_layout(view.offset, shape, strides))).await?;
    let count = dims.iter().map(|(size, _)| size).product();
    vm.charge(30 * count as u64)?;
    let (cells, width) = match numbers {
        Some(numbers) => cells(&numbers, view.dtype.category()),
        None => (vec!["?".to_owned(); count], 1),
    };
    Ok(layout(&cells, &dims, PREFIX.len(), width))
}

pub(super) async fn describe(vm: &Vm, tensor: &Tensor) -> Outcome<String> {
    let (view, is_empty) = (&tensor.view, tensor.view.numel() == 0);
    let mut text =
        PREFIX.to_owned() + &if is_empty { "[]".to_owned() } else { body(vm, tensor).await? };
    let implied = if is_empty { DType::F32 } else { default_dtype(view.dtype.category()) };
    let sizes: Vec<String> = view.shape.iter().map(u64::to_string).collect();
    let suffixes = [
        tensor.is_cuda().then(|| "device='cuda:0'".to_owned()),
        (is_empty && sizes.len() != 1).then(|| format!("size=({})", sizes.join(", "))),
        (view.dtype != implied).then(|| format!("dtype=torch.{}", view.dtype.name())),
    ];
    let mut line_length = text.rsplit('\n').next().map_or(0, str::len) + 2;
    for suffix in suffixes.into_iter().flatten() {
        if line_length + suffix.len() + 2 > LINE_WIDTH {
            text += &format!(",\n{}{suffix}", " ".repeat(PREFIX.len()));
            line_length = PREFIX.len() + suffix.len();
        } else {
            text += &format!(", {suffix}");
            line_length += suffix.len() + 2;
        }
    }
    Ok(text + ")")
}
