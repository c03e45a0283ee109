use millpond_core::linalg::*;
use std::rc::Rc;

fn inverse(shape: &[u64], element_size: u64) -> Problem {
    Problem::new(Job::Inverse, shape, element_size).unwrap()
}

fn temporaries(problem: Problem) -> Vec<(Role, u64)> {
    let allocation = |action| {
        if let Action::Allocate { role, bytes } = action { Some((role, bytes)) } else { None }
    };
    problem.actions().into_iter().filter_map(allocation).collect()
}

#[test]
fn shapes_are_checked_rank_first_and_empty_ones_need_nothing() {
    let complaint = |shape: &[u64]| Problem::new(Job::Inverse, shape, 4).unwrap_err().to_string();
    assert_eq!(complaint(&[]), "Input must have rank >= 2, got 0");
    assert_eq!(complaint(&[2]), "Input must have rank >= 2, got 1");
    assert_eq!(complaint(&[0, 2, 3]), "Input matrices must be squares, got2 != 3");
    assert_eq!([inverse(&[0, 2, 2], 4).actions(), inverse(&[2, 0, 0], 4).actions()], [[], []]);
}

#[test]
fn the_path_follows_the_order_and_the_batch() {
    let paths = [(31, 1000), (32, 1), (32, 32), (32, 33)]
        .map(|(n, batch)| inverse(&[batch, n, n], 4).path().letter());
    assert_eq!(paths, ['A', 'C', 'C', 'B']);
    assert_eq!(inverse(&[3, 11, 32, 32], 4).path(), Path::Batched);
}

#[test]
fn each_path_has_tensorflows_temporaries() {
    for (problem, owned, device, host) in [
        (inverse(&[2, 3, 3], 4), 7, 136, 40),
        (inverse(&[33, 32, 32], 4), 9, 140_448, 792),
        (inverse(&[2, 64, 64], 8), 6 + 2, 66_064, 48),
    ] {
        let all = temporaries(problem);
        let total = |is_pinned| {
            let counted = all
                .iter()
                .filter(|(role, _)| *role != Role::Workspace && role.is_pinned() == is_pinned);
            counted.map(|(_, bytes)| bytes).sum::<u64>()
        };
        assert_eq!(all.iter().filter(|(role, _)| *role != Role::InfoCopy).count(), owned);
        assert_eq!((total(false), total(true)), (device, host));
    }
}

#[test]
fn only_an_owning_solver_holds_every_temporary_to_the_end() {
    for (shape, owns, held) in
        [([2, 64, 64], true, 10), ([2, 64, 64], false, 8), ([33, 32, 32], false, 8)]
    {
        let mut solver = Solver::new(owns);
        let block = Rc::new(());
        for action in inverse(&shape, 4).actions() {
            match action {
                Action::Allocate { role, .. } => solver.adopt(role, block.clone()),
                Action::Unneeded(slot) => solver.let_go(slot),
                _ => {}
            }
        }
        assert_eq!(Rc::strong_count(&block) - 1, held);
        drop(solver);
        assert_eq!(Rc::strong_count(&block), 1);
    }
}

#[test]
fn a_zero_pivot_is_reported_before_an_illegal_argument() {
    let check = |first: [i32; 2], second: [i32; 2]| {
        check_infos(&[("getrf", first.to_vec()), ("getrs", second.to_vec())])
            .map_err(|error| error.to_string())
    };
    assert_eq!(check([0, 0], [0, 0]), Ok(()));
    assert_eq!(check([-1, 0], [0, 3]).unwrap_err(), "Input is not invertible.");
    assert_eq!(
        check([0, -4], [-2, 0]).unwrap_err(),
        "Got info = -4 for batch index 1, expected info = 0. Debug_info = getrf"
    );
}

#[test]
fn stages_end_in_the_factors_whatever_was_looked_at_before() {
    let mut values: Vec<f32> =
        (0..40 * 40u32).map(|i| (i.wrapping_mul(2_654_435_761) >> 20) as f32 - 2048.0).collect();
    let matrix = Matrices::new(vec![40, 40], Elements::F32(values.clone())).unwrap();
    let mut stages = Stages::new(matrix.clone());
    let mut pivots = vec![0; 40];
    lu::getrf(&mut values, &mut pivots);
    assert_eq!(stages.at(stages.last()).entries.elements(), &Elements::F32(values));
    for (column, pivot) in pivots.into_iter().enumerate().rev() {
        let [before, search] = [0, 1].map(|offset| stages.at(3 * column + offset));
        assert_eq!((search.phase, search.pivot_row + 1), (Phase::Search, pivot as usize));
        assert_eq!(search.entries, before.entries);
    }
    assert_eq!(stages.at(0).entries, matrix);
}
