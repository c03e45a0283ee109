//! Sums of products over chosen dimensions, arranged as matrix products.

use crate::prelude::*;

fn sizes_along(tensor: &Tensor, dims: &[i64]) -> Vec<i64> {
    let sizes = tensor.sizes();
    dims.iter().map(|&dim| sizes[dim as usize]).collect()
}

fn span(tensor: &Tensor, dims: &[i64]) -> i64 {
    sizes_along(tensor, dims).iter().product()
}

/// Sums the product of two tensors of one rank over some dimensions, which stay with size 1.
pub(super) fn sum_of_products(left: &Tensor, right: &Tensor, summed: &[i64]) -> Result {
    if summed.is_empty() {
        return left.mul(right);
    }
    let mut left = left.clone();
    let mut right = right.clone();
    let [mut shared, mut rows, mut columns] = [const { Vec::new() }; 3];
    for dim in 0..left.rank() as i64 {
        let sizes = [left.size(dim)?, right.size(dim)?];
        match (summed.contains(&dim), sizes) {
            (true, [1, 1]) => {}
            (true, [_, 1]) => left = left.sum_over(&[dim], true)?,
            (true, [1, _]) => right = right.sum_over(&[dim], true)?,
            (false, [1, _]) => columns.push(dim),
            (false, [_, 1]) => rows.push(dim),
            (_, [own, other]) if own != other => {
                fail!(Runtime, "non-broadcast dimensions must match");
            }
            (true, _) => {}
            (false, _) => shared.push(dim),
        }
    }
    // Changing sides makes the result row-major, if that can be had.
    if columns.last().zip(rows.first()).is_some_and(|(column, row)| column < row) {
        std::mem::swap(&mut left, &mut right);
        std::mem::swap(&mut rows, &mut columns);
    }
    let order = [&shared[..], &rows, summed, &columns].concat();
    let sizes = [
        sizes_along(&left, &shared),
        sizes_along(&left, &rows),
        vec![1; summed.len()],
        sizes_along(&right, &columns),
    ];
    let count = span(&left, &shared);
    let depth = span(&left, summed);
    left = left.permute(&order)?.reshape(&[count, span(&left, &rows), depth])?;
    right = right.permute(&[&shared[..], summed, &columns, &rows].concat())?.reshape(&[
        count,
        depth,
        span(&right, &columns),
    ])?;
    let mut way_back: Vec<i64> = (0..order.len() as i64).collect();
    way_back.sort_by_key(|&place| order[place as usize]);
    left.bmm(&right)?.view(&sizes.concat())?.permute(&way_back)
}

pub(super) fn inner(left: &Tensor, right: &Tensor) -> Result {
    if left.rank() == 0 || right.rank() == 0 {
        return left.mul(right);
    }
    if left.size(-1)? != right.size(-1)? {
        fail!(
            Runtime,
            "inner() the last dimension must match on both input tensors but got shapes {:?} and \
             {:?}",
            left.shape(),
            right.shape()
        );
    }
    table::autocast("_tensordot", [left, right], |[left, right]| {
        tensordot([left, right], [&[-1], &[-1]])
    })
}

pub(super) fn kron(left: &Tensor, right: &Tensor) -> Result {
    let rank = left.rank().max(right.rank());
    let [outer, inner] =
        [left, right].map(|side| [&vec![1; rank - side.rank()][..], &side.sizes()].concat());
    let blocks = left.unsafe_view(&outer.iter().flat_map(|&size| [size, 1]).collect::<Ints>())?;
    let within = right.unsafe_view(&inner.iter().flat_map(|&size| [1, size]).collect::<Ints>())?;
    let sizes: Ints = outer.iter().zip(&inner).map(|(a, &b)| a.saturating_mul(b)).collect();
    let products = blocks.mul(&within)?;
    products.contiguous()?.unsafe_view(&sizes)
}

pub(super) fn tensordot(inputs: [&Tensor; 2], dims: [&[i64]; 2]) -> Result {
    if dims[0].len() != dims[1].len() {
        fail!(Runtime, "both dimension lists should have same length");
    }
    if inputs[0].dtype() != inputs[1].dtype() {
        fail!(Runtime, "both inputs should have same dtype");
    }
    let dtype = inputs[0].dtype();
    let [mut left, mut right] = inputs.map(Tensor::clone);
    for (&first, &second) in dims[0].iter().zip(dims[1]) {
        match [inputs[0].size(first)?, inputs[1].size(second)?] {
            [_, 1] => left = left.sum_over(&[first], true)?.to_dtype(dtype)?,
            [1, _] => right = right.sum_over(&[second], true)?.to_dtype(dtype)?,
            [own, other] if own != other => fail!(
                Runtime,
                "contracted dimensions need to match, but first has size {own} in dim {first} and \
                 second has size {other} in dim {second}"
            ),
            _ => {}
        }
    }
    let [rows, left_summed] = partition(&left, dims[0])?;
    let [columns, right_summed] = partition(&right, dims[1])?;
    let sizes = [sizes_along(&left, &rows), sizes_along(&right, &columns)].concat();
    let height = span(&left, &rows);
    let depth = span(&left, &left_summed);
    let width = span(&right, &columns);
    left = left.permute(&[rows, left_summed].concat())?;
    let right_order = [right_summed, columns].concat();
    if [height, width] != [1, 1] {
        left = left.reshape(&[height, depth])?;
        right = right.permute(&right_order)?.reshape(&[depth, width])?;
        return left.mm(&right)?.reshape(&sizes);
    }
    right = right.permute(&right_order)?;
    if left.is_contiguous() && right.is_contiguous() {
        return left.flatten(0, -1)?.dot(&right.flatten(0, -1)?)?.reshape(&sizes);
    }
    let products = left.squeeze_dims(None)?.mul(right.squeeze_dims(None)?)?;
    products.sum()?.to_dtype(dtype)?.reshape(&sizes)
}

/// The dimensions that stay, and those that are summed.
fn partition(tensor: &Tensor, summed: &[i64]) -> Result<[Vec<i64>; 2]> {
    let summed = layout::dimensions(summed, tensor.rank())?;
    let kept = (0..tensor.rank()).filter(|dim| !summed.contains(dim));
    Ok([kept.map(|dim| dim as i64).collect(), summed.iter().map(|&dim| dim as i64).collect()])
}

pub(super) fn bilinear(inputs: [&Tensor; 2], weight: &Tensor, bias: Option<&Tensor>) -> Result {
    check_bilinear(inputs, weight, bias)?;
    let flat = |input: &Tensor| input.reshape(&[-1, input.size(-1)? as i64]);
    let flats = [flat(inputs[0])?, flat(inputs[1])?];
    let sizes = [&inputs[0].sizes()[..inputs[0].rank() - 1], &weight.sizes()[..1]].concat();
    // The four dimensions are the batch, the outputs, and the features of each input.
    let absent = [&[1, 3][..], &[0], &[1, 2], &[2, 3]];
    let result = trilinear([&flats[0], weight, &flats[1]], absent)?.reshape(&sizes)?;
    bias.map_or(Ok(result.clone()), |bias| result.add(bias))
}

fn check_bilinear(inputs: [&Tensor; 2], weight: &Tensor, bias: Option<&Tensor>) -> Result<()> {
    let named = ["input1", "input2", "weight", "bias"].into_iter();
    let named = named.zip(inputs.into_iter().chain([weight]).chain(bias));
    if named.clone().any(|(_, tensor)| tensor.dtype() != weight.dtype()) {
        let describe = |(name, tensor): (&str, &Tensor)| {
            format!("{name}: {}", types::cpp_name(tensor.dtype()))
        };
        let dtypes = named.map(describe).collect::<Vec<_>>().join(", ");
        fail!(Runtime, "All tensors must have the same dtype, got {dtypes}");
    }
    let [first, second] = inputs.map(Tensor::shape);
    if first.len() != second.len() {
        let ranks = format!("{} and {}", first.len(), second.len());
        fail!(Runtime, "bilinear(): input dimensions do not match: got {ranks}");
    }
    if let Some(dim) = (0..first.len().saturating_sub(1)).find(|&dim| first[dim] != second[dim]) {
        let sizes = format!("{} and {}", first[dim], second[dim]);
        fail!(Runtime, "bilinear(): input batch dimensions do not match at dim {dim}: got {sizes}");
    }
    for (number, input) in (1..).zip(inputs) {
        let [own, wanted] = [input.size(-1)?, weight.size(number)?];
        if own != wanted {
            fail!(
                Runtime,
                "bilinear(): input{number} size does not match weight size: got {own} but expected \
                 {wanted}"
            );
        }
    }
    if weight.rank() != 3 {
        fail!(Runtime, "bilinear(): weight must be 3D, got {}D", weight.rank());
    }
    let wanted = weight.size(0)?;
    match bias.map(|bias| bias.size(0)).transpose()? {
        Some(own) if own != wanted => fail!(
            Runtime,
            "bilinear(): bias size does not match weight size: got {own} but expected {wanted}"
        ),
        _ => Ok(()),
    }
}

/// Which of four dimensions each of three factors lacks, and last which their sum lacks.
type Absent = [&'static [i64]; 4];

/// A factor's gradient is the same sum, with that factor and the result changing places.
fn trilinear(factors: [&Tensor; 3], absent: Absent) -> Result {
    let mut op = Op::new("TrilinearBackward0", &[factors[0], factors[1], factors[2]])?;
    let mut saved = Vec::new();
    for (place, factor) in factors.into_iter().enumerate() {
        let is_needed = op.tracks((place + 1) % 3) || op.tracks((place + 2) % 3);
        saved.push(op.save(is_needed.then_some(factor))?);
    }
    op.finish(
        || sum_of_triples(factors, absent),
        move |back| {
            let gradient = |wanted: usize| {
                let factor = |place: usize| match place == wanted {
                    true => Ok(back.grad().clone()),
                    false => back.tensor(saved[place])?.conj(),
                };
                let mut absent = absent;
                absent.swap(wanted, 3);
                trilinear([&factor(0)?, &factor(1)?, &factor(2)?], absent)
            };
            (0..3).map(|input| back.when(input, || gradient(input))).collect::<Result<Vec<_>>>()
        },
    )
}

/// It takes one output feature at a time, which keeps the temporaries small.
fn sum_of_triples(factors: [&Tensor; 3], absent: Absent) -> Result {
    const LOOPED: i64 = 1;
    let spread = |place: usize| {
        absent[place].iter().try_fold(factors[place].clone(), |factor, &dim| factor.unsqueeze(dim))
    };
    let factors = [spread(0)?, spread(1)?, spread(2)?];
    let size = |dim: i64| {
        let holder = (0..3).rfind(|&place| !absent[place].contains(&dim));
        holder.map_or(0, |place| factors[place].shape()[dim as usize])
    };
    let shape = [0, 1, 2, 3].map(|dim| if absent[3].contains(&dim) { 1 } else { size(dim) });
    let total = factors[0].options().zeros(&shape)?;
    let summed = absent[3].iter().copied().filter(|&dim| dim != LOOPED);
    let (early, late): (Vec<i64>, Vec<i64>) = summed.partition(|dim| absent[2].contains(dim));
    let has_terms = factors.iter().all(|factor| factor.numel() > 0);
    for turn in 0..if has_terms { size(LOOPED) as i64 } else { 0 } {
        let part = |whole: &Tensor, place: usize| match absent[place].contains(&LOOPED) {
            true => Ok(whole.clone()),
            false => whole.narrow(LOOPED, turn, 1),
        };
        let mut sum = sum_of_products(&part(&factors[0], 0)?, &part(&factors[1], 1)?, &early)?;
        sum = sum_of_products(&sum, &part(&factors[2], 2)?, &late)?;
        part(&total, 3)?.add_(&sum)?;
    }
    Ok(total.squeeze_dims(Some(absent[3]))?.data())
}
