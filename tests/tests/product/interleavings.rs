//! The race detector and the search, against a brute-force walk of every interleaving of small
//! random programs.
//!
//! The walk shares nothing with the simulator: it knows no clocks, only that a stream runs its
//! queue in order.

use millpond_core::recording::HazardKind;
use millpond_script::{Options, explore};
use millpond_tests::run;
use proptest::prelude::*;
use std::collections::{BTreeSet, HashSet};

const STREAMS: usize = 3;
/// Slices of a 4×4 tensor, and the elements in each as bits.
const PARTS: [(&str, u16); 7] = [
    ("[:]", 0xffff),
    ("[:2]", 0x00ff),
    ("[2:]", 0xff00),
    ("[:, ::2]", 0x5555),
    ("[:, 1::2]", 0xaaaa),
    ("[1:3, 1:3]", 0x0660),
    ("[::3, 3]", 0x8008),
];
const CONTIGUOUS_PARTS: usize = 3;
/// Two device tensors, and a pinned one.
const PINNED: usize = 2;
const PRELUDE: &str = "import torch
s = [torch.cuda.current_stream(), torch.cuda.Stream(), torch.cuda.Stream()]
t = [torch.ones(4, 4, device='cuda'), torch.ones(4, 4, device='cuda'), torch.ones(4, 4, \
    pin_memory=True)]
torch.cuda.synchronize()
";

#[derive(Debug, Clone, Copy)]
enum Line {
    Fill {
        stream: usize,
        tensor: usize,
        part: usize,
    },
    Copy {
        stream: usize,
        from: usize,
        to: usize,
        part: usize,
    },
    HostFill {
        part: usize,
    },
    Wait {
        stream: usize,
        on: usize,
    },
    Synchronize {
        stream: usize,
    },
    /// Frees a tensor and makes another in its block.
    Replace {
        tensor: usize,
    },
}

fn programs(longest: usize) -> impl Strategy<Value = Vec<Line>> {
    let stream = || 0..STREAMS;
    let part = || 0..PARTS.len();
    let line = prop_oneof![
        3 => (stream(), 0..PINNED, part())
            .prop_map(|(stream, tensor, part)| Line::Fill { stream, tensor, part }),
        3 => (stream(), 0..3usize, 1..3usize, part()).prop_map(|(stream, from, by, part)| {
            let to = (from + by) % 3;
            // Any other part crosses by way of temporaries, which the walk does not know.
            let part = if from == PINNED || to == PINNED { part % CONTIGUOUS_PARTS } else { part };
            Line::Copy { stream, from, to, part }
        }),
        1 => part().prop_map(|part| Line::HostFill { part }),
        3 => (stream(), stream()).prop_map(|(stream, on)| Line::Wait { stream, on }),
        1 => stream().prop_map(|stream| Line::Synchronize { stream }),
        1 => (0..PINNED).prop_map(|tensor| Line::Replace { tensor }),
    ];
    prop::collection::vec(line, 2..=longest)
}

fn source(program: &[Line]) -> String {
    let lines = program.iter().enumerate().map(|(index, line)| match *line {
        Line::Fill { stream, tensor, part } => {
            format!("with s[{stream}]: t[{tensor}]{}.fill_({})\n", PARTS[part].0, index + 2)
        }
        Line::Copy { stream, from, to, part } => {
            format!(
                "with s[{stream}]: t[{to}]{0}.copy_(t[{from}]{0}, non_blocking=True)\n",
                PARTS[part].0
            )
        }
        Line::HostFill { part } => format!("t[{PINNED}]{}.fill_({})\n", PARTS[part].0, index + 2),
        Line::Wait { stream, on } => format!("s[{stream}].wait_stream(s[{on}])\n"),
        Line::Synchronize { stream } => format!("s[{stream}].synchronize()\n"),
        Line::Replace { tensor } => {
            format!(
                "t[{tensor}] = None; t[{tensor}] = torch.full((4, 4), {}.0, device='cuda')\n",
                index + 2
            )
        }
    });
    format!(
        "{PRELUDE}{}torch.cuda.synchronize()\nprint([x.tolist() for x in t])\n",
        lines.collect::<String>()
    )
}

impl Line {
    /// `None` is the host.
    fn stream(self) -> Option<usize> {
        match self {
            Self::Fill { stream, .. } | Self::Copy { stream, .. } | Self::Wait { stream, .. } => {
                Some(stream)
            }
            Self::Replace { .. } => Some(0),
            Self::HostFill { .. } | Self::Synchronize { .. } => None,
        }
    }

    /// Tensor, elements, and whether they are written.
    fn accesses(self) -> Vec<(usize, u16, bool)> {
        match self {
            Self::Fill { tensor, part, .. } => vec![(tensor, PARTS[part].1, true)],
            Self::Copy { from, to, part, .. } => {
                vec![(from, PARTS[part].1, false), (to, PARTS[part].1, true)]
            }
            Self::HostFill { part } => vec![(PINNED, PARTS[part].1, true)],
            Self::Replace { tensor } => vec![(tensor, 0xffff, true)],
            _ => Vec::new(),
        }
    }
}

type Memory = [[usize; 16]; 3];

/// Every pair (a, b) with a before b in the program that some interleaving runs the other way
/// round, and every final memory.
fn walk(program: &[Line]) -> (BTreeSet<(usize, usize)>, HashSet<Memory>) {
    let mut reversed = BTreeSet::new();
    let mut finals = HashSet::new();
    let mut seen = HashSet::new();
    let mut frontier: Vec<(u32, Memory)> = vec![(0, [[1; 16]; 3])];
    while let Some((done, memory)) = frontier.pop() {
        let is_done = |index: usize| done & 1 << index != 0;
        finals.extend((0..program.len()).all(is_done).then_some(memory));
        for (index, &line) in program.iter().enumerate().filter(|&(index, _)| !is_done(index)) {
            let awaited = match line {
                Line::Wait { on: stream, .. } | Line::Synchronize { stream } => Some(stream),
                _ => None,
            };
            // The host must have got this far, and the line's own queue and any awaited one must be
            // clear.
            let blocks = |earlier: usize| {
                [None, line.stream(), awaited].contains(&program[earlier].stream())
            };
            if (0..index).any(|earlier| !is_done(earlier) && blocks(earlier)) {
                continue;
            }
            reversed.extend(
                (0..index).filter(|&earlier| !is_done(earlier)).map(|earlier| (earlier, index)),
            );
            let mut next = memory;
            for (tensor, elements, _) in line.accesses().into_iter().filter(|access| access.2) {
                let value = |element: usize| {
                    if let Line::Copy { from, .. } = line {
                        memory[from][element]
                    } else {
                        index + 2
                    }
                };
                (0..16)
                    .filter(|element| elements & 1 << element != 0)
                    .for_each(|element| next[tensor][element] = value(element));
            }
            frontier.extend(Some((done | 1 << index, next)).filter(|&state| seen.insert(state)));
        }
    }
    (reversed, finals)
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(3),
        failure_persistence: None,
        ..Default::default()
    }
}

fn index_of(line: u32) -> usize {
    line as usize - PRELUDE.lines().count() - 1
}

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn no_hazard_is_missed_and_none_invented(program in programs(9)) {
        let (reversed, _) = walk(&program);
        let mut races = BTreeSet::new();
        for &(a, b) in &reversed {
            for (x, y) in program[a]
                .accesses()
                .into_iter()
                .flat_map(|x| program[b].accesses().into_iter().map(move |y| (x, y)))
            {
                let is_reused = program[a + 1..=b]
                    .iter()
                    .any(|line| matches!(*line, Line::Replace { tensor } if tensor == x.0));
                let kind = match program[b].stream() {
                    _ if is_reused => HazardKind::ReuseRace,
                    Some(_) => HazardKind::StreamRace,
                    None => HazardKind::HostRace,
                };
                races
                    .extend((x.0 == y.0 && x.1 & y.1 != 0 && (x.2 || y.2)).then_some((b, a, kind)));
            }
        }
        let recording = run(&source(&program)).recording;
        let line_of = |op| index_of(recording.op(op).line);
        let reported: BTreeSet<_> = recording
            .hazards()
            .iter()
            .map(|hazard| (line_of(hazard.second.op), line_of(hazard.first.op), hazard.kind))
            .collect();
        prop_assert!(reported.is_subset(&races), "invented: {:?}", reported.difference(&races));
        // Where a later access covers an earlier one and follows it, only the later is named.
        for &(b, a, _) in races.difference(&reported) {
            let is_stood_for = |&(other, named, _): &(usize, usize, _)| {
                other == b && (named == a || (a < named && !reversed.contains(&(a, named))))
            };
            prop_assert!(reported.iter().any(is_stood_for), "missed: {a} and {b}");
        }

        let ops = (0..).zip(recording.ops()).filter(|(id, op)| {
            (5..5 + program.len() as u32).contains(&op.line) && !recording.uses_by(*id).is_empty()
        });
        let ops: Vec<u32> = ops.map(|(id, _)| id).collect();
        for (a, b) in
            ops.iter().flat_map(|&a| ops.iter().map(move |&b| (a, b))).filter(|(a, b)| a < b)
        {
            prop_assert_eq!(
                recording.order(a, b).is_none(),
                reversed.contains(&(line_of(a), line_of(b)))
            );
        }
    }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn an_exhaustive_search_finds_a_wrong_value_if_there_can_be_one(program in programs(5)) {
        let found =
            pollster::block_on(explore(&source(&program), &Options::default(), 5_000, None));
        prop_assert!(found.is_exhaustive());
        prop_assert_eq!(found.witness.is_some(), walk(&program).1.len() > 1);
    }
}
