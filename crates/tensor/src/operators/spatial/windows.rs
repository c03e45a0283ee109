//! The windows of pooling, and PyTorch's checks of them.

use crate::prelude::*;

/// As a call gives them. A list of one number stands for all dimensions.
pub(super) struct Request {
    pub kernel: Ints,
    /// Empty for windows that just touch.
    pub stride: Ints,
    pub padding: Ints,
    pub dilation: Ints,
    /// Whether a last window may hang over the end.
    pub ceil_mode: bool,
}

/// The windows along one dimension.
#[derive(Clone, Copy)]
pub(super) struct Windows {
    pub size: i64,
    pub count: i64,
    pub kernel: i64,
    stride: i64,
    padding: i64,
    dilation: i64,
}

impl Windows {
    fn start(self, place: u64) -> i64 {
        place as i64 * self.stride - self.padding
    }

    /// Those of a window's elements that are not padding.
    pub fn elements(self, place: u64) -> Vec<usize> {
        let start = self.start(place);
        let first = if start < 0 { start.rem_euclid(self.dilation) } else { start };
        let end = (start + (self.kernel - 1) * self.dilation + 1).min(self.size);
        (first..end).step_by(self.dilation as usize).map(|at| at as usize).collect()
    }

    /// How many elements a window has, padding included.
    pub fn padded_length(self, place: u64) -> i64 {
        self.kernel.min(self.size + self.padding - self.start(place))
    }
}

fn crossed(channels: i64, sizes: impl Iterator<Item = i64>) -> String {
    sizes.fold(channels.to_string(), |text, size| format!("{text}x{size}"))
}

impl Request {
    /// The same for images of one row, after the checks for sequences.
    pub fn for_one_row(self, name: &str, input: &Tensor) -> Result<Self> {
        let shape = input.shape();
        if !(2..=3).contains(&shape.len()) || shape[shape.len() - 2..].contains(&0) {
            fail!(
                Runtime,
                "{name}: Expected 2D or 3D (batch mode) tensor with optional 0 dim batch size for \
                 input, but got:{shape:?}"
            );
        }
        let stride = if self.stride.is_empty() { &self.kernel } else { &self.stride };
        let pair = |argument: &str, list: &Ints, of_row: i64| match list[..] {
            [only] => Ok(Ints::from_slice(&[of_row, only])),
            _ => fail!(
                Runtime,
                "{name}() argument '{argument}' should contain one int (got {})",
                list.len()
            ),
        };
        Ok(Self {
            kernel: pair("kernel_size", &self.kernel, 1)?,
            stride: pair("stride", stride, 1)?,
            padding: pair("padding", &self.padding, 0)?,
            dilation: pair("dilation", &self.dilation, 1)?,
            ceil_mode: self.ceil_mode,
        })
    }

    /// For a request that [`Self::for_one_row`] gave.
    pub fn check_length(&self, size: i64) -> Result<()> {
        let lists = [&self.kernel, &self.stride, &self.padding, &self.dilation];
        let [kernel, stride, padding, dilation] = lists.map(|list| i64::from(list[1] as i32));
        match self.counted(Windows { size, count: 0, kernel, stride, padding, dilation })?.count {
            count @ ..=0 => fail!(Runtime, "max_pool1d() Invalid computed output size: {count}"),
            _ => Ok(()),
        }
    }

    pub fn windows(&self, name: &str, input: &Tensor, dims: usize) -> Result<Vec<Windows>> {
        let stride = if self.stride.is_empty() { &self.kernel } else { &self.stride };
        let lists = [&self.kernel, stride, &self.padding, &self.dilation];
        for (argument, list) in
            ["kernel_size", "stride", "padding", "dilation"].into_iter().zip(lists)
        {
            if list.len() != 1 && list.len() != dims {
                let count = if dims == 2 { "two" } else { "three" };
                fail!(
                    Runtime,
                    "{name}: {argument} must either be a single int, or a tuple of {count} ints"
                );
            }
            if list.iter().any(|&value| i32::try_from(value).is_err()) {
                fail!(Runtime, "integer out of range");
            }
        }
        let sizes = input.sizes();
        let [least, most] = [dims + 1, dims + 2];
        if !(least..=most).contains(&sizes.len()) {
            fail!(Runtime, "non-empty {least}D or {most}D (batch mode) tensor expected for input");
        }
        let own = &sizes[sizes.len() - least..];
        let along = |dim: usize| {
            let [kernel, stride, padding, dilation] =
                lists.map(|list| list[dim.min(list.len() - 1)]);
            self.counted(Windows {
                size: own[dim + 1],
                count: 0,
                kernel,
                stride,
                padding,
                dilation,
            })
        };
        let all = (0..dims).map(along).collect::<Result<Vec<_>>>()?;
        check_positive("kernel size", "k", all.iter().map(|it| it.kernel).collect())?;
        check_positive("stride", "d", all.iter().map(|it| it.stride).collect())?;
        check_positive("dilation", "dilation", all.iter().map(|it| it.dilation).collect())?;
        if own.contains(&0) {
            fail!(
                Runtime,
                "Expected {least}D or {most}D (batch mode) tensor with optional 0 dim batch size \
                 for input, but got:{sizes:?}"
            );
        }
        if name == "avg_pool3d" && all.iter().any(|it| it.size < it.kernel) {
            let [sizes, kernel] = [
                all.iter().map(|it| it.size).collect::<Ints>(),
                all.iter().map(|it| it.kernel).collect(),
            ];
            fail!(
                Runtime,
                "input image ({}) smaller than kernel size ({})",
                labelled("", &sizes),
                labelled("k", &kernel)
            );
        }
        if all.iter().any(|it| it.count < 1) {
            fail!(
                Runtime,
                "Given input size: ({}). Calculated output size: ({}). Output size is too small",
                crossed(own[0], all.iter().map(|it| it.size)),
                crossed(own[0], all.iter().map(|it| it.count))
            );
        }
        Ok(all)
    }

    fn counted(&self, windows: Windows) -> Result<Windows> {
        let Windows { size, kernel, stride, padding, dilation, .. } = windows;
        if stride == 0 {
            fail!(Runtime, "stride should not be zero");
        }
        if padding < 0 {
            fail!(Runtime, "pad must be non-negative, but got pad: {padding}");
        }
        let span = (kernel - 1) * dilation + 1;
        if padding > span / 2 {
            fail!(
                Runtime,
                "pad should be at most half of effective kernel size, but got pad={padding}, \
                 kernel_size={kernel} and dilation={dilation}"
            );
        }
        let overhang = if self.ceil_mode { stride - 1 } else { 0 };
        let count = size.saturating_add(2 * padding - span + overhang).div_euclid(stride) + 1;
        let starts_outside = self.ceil_mode && (count - 1) * stride >= size.saturating_add(padding);
        Ok(Windows { count: count - i64::from(starts_outside), ..windows })
    }
}

/// Such as `kH: 2 kW: 3`.
fn labelled(prefix: &str, values: &[i64]) -> String {
    let sides = ["T", "H", "W"][3 - values.len()..].iter().zip(values);
    sides.map(|(side, value)| format!("{prefix}{side}: {value}")).collect::<Vec<_>>().join(" ")
}

fn check_positive(what: &str, prefix: &str, values: Ints) -> Result<()> {
    if values.iter().any(|&value| value <= 0) {
        fail!(Runtime, "{what} should be greater than zero, but got {}", labelled(prefix, &values));
    }
    Ok(())
}
