//! Whether one run does the work of another, wherever and whenever it does it.

use crate::seeds::hash;
use millpond_core::recording::{NEVER, Op, OpKind, Recording};
use millpond_core::units::{bytes, count, duration};
use millpond_script::Run;
use std::collections::BTreeMap;

/// Bringing results to the host is left out: [`missing_value`] judges that, however they are
/// fetched.
fn is_work(recording: &Recording, id: u32, op: &Op) -> bool {
    let name = recording.text(op.name);
    op.finished != NEVER
        && match op.kind {
            OpKind::Kernel => true,
            OpKind::Copy => name != "copy to host",
            OpKind::HostWork => {
                name == "sleep" || recording.uses_by(id).iter().any(|access| access.writes == 1)
            }
            _ => false,
        }
}

/// Each op that is work, with a hash of its kind, its size, its length and the same of the ops that
/// made its inputs. So working on dummies is other work, while another stream, block or order, or
/// working in place, is not.
fn pedigrees(recording: &Recording) -> Vec<(&Op, u64)> {
    let mut makers = vec![0; recording.allocations().len()];
    let mut found = Vec::new();
    for (id, op) in (0..).zip(recording.ops()).filter(|&(id, op)| is_work(recording, id, op)) {
        let blocks = |writes: u32| {
            let uses = recording.uses_by(id).iter().filter(move |access| access.writes == writes);
            uses.map(|access| access.allocation as usize)
        };
        let mut inputs: Vec<u64> = blocks(0).map(|block| makers[block]).collect();
        inputs.sort_unstable();
        inputs.dedup();
        // `ones`, `full` and `fill_` are one thing.
        let name =
            if inputs.is_empty() { "" } else { recording.text(op.name).trim_end_matches('_') };
        let figures = [op.kind as u64, op.bytes, op.end - op.start].into_iter().chain(inputs);
        let pedigree =
            figures.fold(hash(0, name.as_bytes()), |sum, figure| hash(sum, &figure.to_le_bytes()));
        blocks(1).for_each(|block| makers[block] = pedigree);
        found.push((op, pedigree));
    }
    found
}

/// The first of `wanted` for which `done` has no key left over.
fn first_lacking<T>(
    wanted: impl IntoIterator<Item = (T, u64)>,
    done: impl Iterator<Item = u64>,
) -> Option<T> {
    let mut spare = BTreeMap::<u64, i64>::new();
    done.for_each(|key| *spare.entry(key).or_default() += 1);
    wanted.into_iter().find_map(|(item, key)| {
        let left = spare.entry(key).or_default();
        *left -= 1;
        (*left < 0).then_some(item)
    })
}

pub(crate) fn missing_work(model: &Recording, recording: &Recording) -> Option<String> {
    let op = first_lacking(
        pedigrees(model),
        pedigrees(recording).into_iter().map(|(_, pedigree)| pedigree),
    )?;
    let size = if op.bytes > 0 { bytes(op.bytes) } else { duration(op.end - op.start) };
    let name = model.text(op.name);
    let line = op.line;
    Some(format!(
        "The {name} of {size} on line {line} of the starting program is missing, or has other \
         inputs."
    ))
}

pub(crate) fn missing_request(model: &Recording, recording: &Recording) -> Option<String> {
    let wanted = model.allocations().iter().map(|block| (block, block.requested));
    let block = first_lacking(wanted, recording.allocations().iter().map(|block| block.requested))?;
    Some(format!(
        "The request for {} bytes on line {} of the starting program is missing.",
        count(block.requested),
        block.line
    ))
}

/// Other values may be read in between, as when a student prints something to see what is going on.
pub(crate) fn missing_value(model: &Run, run: &Run) -> Option<String> {
    let mut read = run.values_read();
    let is_same = |a: f64, b: f64| a == b || (a.is_nan() && b.is_nan());
    let (index, value) = model
        .values_read()
        .enumerate()
        .find(|&(_, wanted)| !read.any(|value| is_same(value, wanted)))?;
    Some(format!("Result {} should be {value}, and no tensor gave that in its turn.", index + 1))
}

/// Such a run has gaps among the values that it read.
pub(crate) fn unknown_value(run: &Run, whose: &str) -> Option<String> {
    let line = run.first_unknown_line?;
    Some(format!("Line {line} of {whose} reads unknown values, which cannot be compared."))
}
