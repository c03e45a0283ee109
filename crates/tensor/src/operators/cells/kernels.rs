//! The fused kernels of recurrent cells.

use crate::autograd::Backward;
use crate::prelude::*;

/// What one unit costs the budget of arithmetic.
const WORK: u64 = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cell {
    Lstm,
    Gru,
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-x))
}

/// Where one unit's figure lies among `count` for each unit, which are a layer's width apart.
fn place(unit: usize, width: usize, figure: usize, count: usize) -> usize {
    (unit / width * count + figure) * width + unit % width
}

impl Cell {
    pub fn pick<T>(self, lstm: T, gru: T) -> T {
        if self == Self::Lstm { lstm } else { gru }
    }

    /// One unit's new states, and the figures that it keeps.
    fn advance(self, [outer, inner]: [&[f64]; 2], state: f64) -> ([f64; 2], [f64; 5]) {
        let gate = |index: usize| sigmoid(outer[index] + inner[index]);
        if self == Self::Gru {
            let new = libm::tanh(outer[2] + gate(0) * inner[2]);
            return (
                [new + gate(1) * (state - new), 0.0],
                [gate(0), gate(1), new, state, inner[2]],
            );
        }
        let new = libm::tanh(outer[2] + inner[2]);
        let cell = gate(1) * state + gate(0) * new;
        ([gate(3) * libm::tanh(cell), cell], [gate(0), gate(1), new, gate(3), 0.0])
    }

    /// One unit's gradients: of both sets of gates, and of its state.
    fn retreat(self, kept: &[f64], [old, new]: [f64; 2], grads: [f64; 2]) -> ([[f64; 4]; 2], f64) {
        let slope = |gate: f64| gate * (1.0 - gate);
        let squash = 1.0 - kept[2] * kept[2];
        if self == Self::Gru {
            let of_new = grads[0] * (1.0 - kept[1]) * squash;
            let of_reset = of_new * kept[4] * slope(kept[0]);
            let of_kept = grads[0] * (old - kept[2]) * slope(kept[1]);
            let of_gates = [of_new, of_new * kept[0]].map(|last| [of_reset, of_kept, last, 0.0]);
            return (of_gates, grads[0] * kept[1]);
        }
        let shown = libm::tanh(new);
        let of_cell = grads[1] + grads[0] * kept[3] * (1.0 - shown * shown);
        let of_gates = [
            of_cell * kept[2] * slope(kept[0]),
            of_cell * old * slope(kept[1]),
            of_cell * kept[0] * squash,
            grads[0] * shown * slope(kept[3]),
        ];
        ([of_gates; 2], of_cell * kept[1])
    }

    pub fn launch(
        self,
        gates: &[Tensor; 2],
        state: &Tensor,
        biases: &[Option<Tensor>; 2],
        results: &[Tensor],
    ) -> Result<()> {
        let width = state.size(1)? as usize;
        let reads: Vec<&Tensor> =
            gates.iter().chain([state]).chain(biases.iter().flatten()).collect();
        let bias_places =
            [biases[0].as_ref().map(|_| 3), biases[1].as_ref().map(|_| reads.len() - 1)];
        let writes = Vec::from_iter(results);
        let launch = Launch::new(self.pick("lstm_cell", "gru_cell"), &reads, &writes);
        launch.costing(state.numel().saturating_mul(WORK)).run(move |operands| {
            let sums = [0, 1].map(|side| {
                let mut sums = operands.read::<f64>(side);
                let bias = bias_places[side].map(|at| operands.read::<f64>(at)).unwrap_or_default();
                sums.iter_mut().zip(bias.iter().cycle()).for_each(|(sum, term)| *sum += term);
                sums
            });
            let states = operands.read::<f64>(2);
            let [count, figures] = self.pick([4, 4], [3, 5]);
            let mut made = [states.clone(), states.clone()];
            let mut kept = vec![0.0; figures * states.len()];
            for (unit, &state) in states.iter().enumerate() {
                let own = |sums: &Vec<f64>| {
                    Vec::from_iter((0..count).map(|gate| sums[place(unit, width, gate, count)]))
                };
                let (new, values) = self.advance([&own(&sums[0]), &own(&sums[1])], state);
                [made[0][unit], made[1][unit]] = new;
                (0..figures).for_each(|at| kept[place(unit, width, at, figures)] = values[at]);
            }
            let last = self.pick(2, 1);
            (0..last).for_each(|result| operands.write(result, &made[result]));
            operands.write(last, &kept);
        })
    }

    /// `given` is what the forward pass kept, the old state, and an LSTM's new cell.
    pub fn backward(
        self,
        back: &Backward<'_>,
        given: [&Tensor; 3],
        has_bias: bool,
    ) -> Result<[Option<Tensor>; 5]> {
        let state = given[1];
        let width = state.size(1)? as usize;
        let [count, figures] = self.pick([4, 4], [3, 5]);
        let room = || state.options().empty(&[state.size(0)?, (count * width) as u64]);
        let of_outer = room()?;
        let of_inner = (self == Self::Gru).then(room).transpose()?;
        let of_state = state.options().empty(&state.shape())?;
        let grads = &back.grads()[..self.pick(2, 1)];
        let reads: Vec<&Tensor> = given.into_iter().chain(grads.iter().flatten()).collect();
        let has_grad = [0, 1].map(|output| grads.get(output).is_some_and(Option::is_some));
        let grad_places = [has_grad[0].then_some(3), has_grad[1].then_some(reads.len() - 1)];
        let writes: Vec<&Tensor> = [&of_state, &of_outer].into_iter().chain(&of_inner).collect();
        let launch =
            Launch::new(self.pick("lstm_cell_backward", "gru_cell_backward"), &reads, &writes);
        launch.costing(state.numel().saturating_mul(WORK)).run(move |operands| {
            let [kept, mut states, new] = [0, 1, 2].map(|input| operands.read::<f64>(input));
            let grads = grad_places.map(|at| at.map(|at| operands.read::<f64>(at)));
            let mut of_gates = [0, 1].map(|_| vec![0.0; count * states.len()]);
            for (unit, state) in states.iter_mut().enumerate() {
                let own =
                    Vec::from_iter((0..figures).map(|at| kept[place(unit, width, at, figures)]));
                let grads = grads.each_ref().map(|all| all.as_ref().map_or(0.0, |all| all[unit]));
                let (slopes, of_state) = self.retreat(&own, [*state, new[unit]], grads);
                *state = of_state;
                for (all, slopes) in of_gates.iter_mut().zip(slopes) {
                    (0..count).for_each(|gate| all[place(unit, width, gate, count)] = slopes[gate]);
                }
            }
            operands.write(0, &states);
            (0..self.pick(1, 2)).for_each(|side| operands.write(1 + side, &of_gates[side]));
        })?;
        let _uncast = state.context().enter(|thread| thread.autocast.suspend());
        let total =
            |of_gates: &Tensor| has_bias.then(|| of_gates.sum_over(&[0], false)).transpose();
        let of_first = total(&of_outer)?;
        let of_second = of_inner.as_ref().map_or(Ok(of_first.clone()), total)?;
        let of_inner = of_inner.unwrap_or_else(|| of_outer.clone());
        Ok([Some(of_outer), Some(of_inner), Some(of_state), of_first, of_second])
    }
}
