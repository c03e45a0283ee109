//! The matrices that the workbench offers, and the visitor's changes to them.

use super::state::Input;
use crate::draft::Draft;
use crate::shelf::{Matrices, Shelf};
use crate::state::Shared;

const OWN: &str = "My matrix";
/// What a matrix of one's own holds before it is edited.
pub const BLANK: &str = "1  2\n3  4\n";
pub const TITLES: [&str; 8] = [
    "Pivoting",
    "A batch with a singular matrix",
    "Rounding hides a zero pivot",
    "Hilbert 8 × 8: try f32",
    "Complex",
    "Fill-in, 48 × 48",
    "Banded, 200 × 200",
    OWN,
];

fn table<T: ToString>(n: usize, entry: impl Fn(usize, usize) -> T) -> String {
    let row = |i| (0..n).map(|j| entry(i, j).to_string()).collect::<Vec<_>>().join("  ") + "\n";
    (0..n).map(row).collect()
}

/// The five-point Laplacian of a grid 20 wide.
fn laplacian() -> String {
    let neighbours = (1..=200).flat_map(|i: u32| {
        [(!i.is_multiple_of(20)).then_some(i + 1), (i <= 180).then_some(i + 20)]
            .map(|j| Some((i, j?)))
    });
    let entries = (1..=200)
        .map(|i| format!("{i} {i} 4\n"))
        .chain(neighbours.flatten().map(|(i, j)| format!("{j} {i} -1\n")));
    let entries: Vec<String> = entries.collect();
    format!(
        "%%MatrixMarket matrix coordinate real symmetric\n200 200 {}\n{}",
        entries.len(),
        entries.concat()
    )
}

pub fn example(title: &str) -> Option<String> {
    Some(match TITLES.iter().position(|known| *known == title) {
        Some(0) => "0   2   1   4\n1   1   0   2\n4  -2   3   0\n2   5  -1   1\n".to_owned(),
        Some(1) => "2  1\n1  3\n\n1  2\n2  4\n\n0  1\n1  0\n".to_owned(),
        Some(2) => {
            "# Row 3 is twice row 2 less row 1.\n0.1  0.2  0.3\n0.4  0.5  0.6\n0.7  0.8  0.9\n"
                .to_owned()
        }
        Some(3) => table(8, |i, j| format!("1/{:<2}", i + j + 1)),
        Some(4) => "3     1    0\n2+2i  1    i\n0     1-i  2\n".to_owned(),
        Some(5) => table(48, |i, j| {
            if i == j { 3.0 } else { f64::from(u8::from((i * 7 + j * j) % 23 == 0)) * 5.0 }
        }),
        Some(6) => laplacian(),
        _ => return None,
    })
}

/// The examples, and then the visitor's own.
pub fn titles() -> Vec<String> {
    let own = Matrices::names().into_iter().filter(|name| !TITLES.contains(&name.as_str()));
    TITLES.map(str::to_owned).into_iter().chain(own).collect()
}

pub fn open(title: &str) -> Input {
    let text = Matrices::open(title);
    Input::Text(Shared::new(Draft::new(title, text.clone())), Shared(text.into()))
}

pub fn is_edited_example(title: &str) -> bool {
    title != OWN && TITLES.contains(&title) && Matrices::saved(title).is_some()
}
