//! The WGSL of each solver kernel, specialised by element type and size.

use crate::DType;

/// The columns in one block of a large factorisation or solve.
pub(super) const BLOCK: u32 = 16;
const GROUP: u32 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::gpu) enum Shader {
    Tiny { n: u32 },
    Rows { n: u32, inverts: bool },
    Panel { is_tall: bool },
    Triangle { in_place: bool },
    Update { in_place: bool },
    Move(&'static str),
}

const REAL: &str = "alias T = R;
const ONE: T = T(1);
fn size(a: T) -> R { return abs(a); }
fn times(a: T, b: T) -> T { return a * b; }
fn divide(a: T, b: T) -> T { return a / b; }
";

// Both sides of a division are scaled first, lest the squares overflow.
const COMPLEX: &str = "alias T = vec2<R>;
const ONE: T = T(1, 0);
fn size(a: T) -> R { return abs(a.x) + abs(a.y); }
fn times(a: T, b: T) -> T { return T(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
fn divide(a: T, b: T) -> T {
    let unit: T = b / size(b);
    return times(a / size(b), T(unit.x, -unit.y)) / (unit.x * unit.x + unit.y * unit.y);
}
";

impl Shader {
    pub fn entry_point(self) -> &'static str {
        match self {
            Self::Triangle { .. } => "triangle",
            Self::Update { .. } => "update",
            Self::Move(name) => name,
            _ => "main",
        }
    }

    fn group_size(self) -> u32 {
        match self {
            Self::Rows { n, .. } => GROUP / n * n,
            Self::Panel { is_tall: true } => 256,
            _ => GROUP,
        }
    }

    /// The groups that `count` threads or matrices need.
    pub(super) fn groups(self, count: u32) -> u32 {
        match self {
            Self::Rows { n, .. } => count.div_ceil(GROUP / n),
            Self::Panel { .. } => count,
            _ => count.div_ceil(GROUP),
        }
    }

    pub fn source(self, dtype: DType) -> String {
        let (template, n, flag) = match self {
            Self::Tiny { n } => (include_str!("tiny.wgsl"), n, false),
            Self::Rows { n, inverts } => (include_str!("rows.wgsl"), n, inverts),
            Self::Panel { .. } => (include_str!("panel.wgsl"), BLOCK, false),
            Self::Triangle { in_place } | Self::Update { in_place } => {
                (include_str!("blocks.wgsl"), BLOCK, in_place)
            }
            Self::Move(_) => (include_str!("moves.wgsl"), BLOCK, false),
        };
        let real = if dtype.real() == DType::F64 {
            "enable wgpu_f64;\nalias R = f64;"
        } else {
            "alias R = f32;"
        };
        let arithmetic = if dtype.real() == dtype { REAL } else { COMPLEX };
        let flag_name = if matches!(self, Self::Rows { .. }) { "INVERTS" } else { "IN_PLACE" };
        format!(
            "{real}\n{arithmetic}const N: u32 = {n};\nconst GROUP: u32 = {};\n\
             const {flag_name}: bool = {flag};\n{}{}",
            self.group_size(),
            include_str!("common.wgsl"),
            unrolled(template, n)
        )
    }
}

/// Expands each `#each`. What it repeats runs to the end of the first line that leaves no brace
/// open.
fn unrolled(mut text: &str, n: u32) -> String {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("#each ") {
        let (header, rest) = rest.split_once(": ").expect("a colon ends the header");
        let [name, from, to] = header.split(' ').collect::<Vec<_>>()[..] else {
            panic!("bad header: {header}")
        };
        let bound = |sum: &str| sum.split('+').map(|term| term.parse().unwrap_or(n)).sum::<u32>();
        let mut depth = 0;
        let is_end = |character: char| {
            depth += i32::from(character == '{') - i32::from(character == '}');
            character == '\n' && depth == 0
        };
        let (body, after) = rest.split_at(rest.find(is_end).expect("the braces close") + 1);
        expanded += before;
        for index in bound(from)..bound(to) {
            expanded += &unrolled(&body.replace(&format!("${name}"), &index.to_string()), n);
        }
        text = after;
    }
    expanded + text
}

#[cfg(test)]
mod tests {
    #[test]
    fn loops_nest_and_span_lines() {
        let template = "#each I 0 N: {\n#each J $I+1 N: f($I, $J);\n}\nend";
        assert_eq!(
            super::unrolled(template, 3),
            "{\nf(0, 1);\nf(0, 2);\n}\n{\nf(1, 2);\n}\n{\n}\nend"
        );
    }
}
