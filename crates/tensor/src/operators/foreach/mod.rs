//! Operators on whole lists of tensors, which optimisers use.
//!
//! Lists that are alike take PyTorch's fast path, which is one kernel. Any others take the plain
//! operator for each tensor. Both allocate just the results.

pub(super) mod fused;
mod lists;
pub(super) mod norm;
pub(super) mod scaling;

use super::elementwise::arithmetic::{add_scaled, mul, sub_scaled};
use super::elementwise::blends::{addcdiv, addcmul, lerp};
use super::elementwise::bounds::{clamp_max, clamp_min};
use super::elementwise::division::div;
use super::elementwise::powers::pow;
use super::elementwise::unary;
use crate::prelude::*;
use lists::{Each, Results, check_lists, for_each, is_fast};

macro_rules! lists {
    (unary { $($unary:literal $unary_:literal $function:ident,)* }
     binary { $($binary:literal $binary_:literal $pairwise:ident,)* }
     scaled { $($scaled:literal $scaled_:literal $with_alpha:ident,)* }
     ternary { $($ternary:literal $ternary_:literal $threefold:ident,)* }) => {
        lists! {
            $([$unary $unary_] () [] |tensor, [], to| unary::$function(tensor, to);)*
            $([$binary $binary_] (other: Vec<Tensor>) [other]
                |tensor, [other], to| $pairwise(tensor, other, to);
            [$binary $binary_] (scalars: Vec<Number>) [scalars]
                |tensor, [other], to| $pairwise(tensor, other, to);
            [$binary $binary_] (scalar: Operand) [scalar]
                |tensor, [other], to| $pairwise(tensor, other, to);)*
            $([$scaled $scaled_] (other: Vec<Tensor>; alpha: Number = Number::Int(1)) [other]
                |tensor, [other], to| $with_alpha(tensor, other, alpha, to);
            [$scaled $scaled_] (scalars: Vec<Number>) [scalars]
                |tensor, [other], to| $with_alpha(tensor, other, Number::Int(1), to);
            [$scaled $scaled_] (other: Operand; alpha: Number = Number::Int(1)) [other]
                |tensor, [other], to| $with_alpha(tensor, other, alpha, to);)*
            $([$ternary $ternary_]
                (tensor1: Vec<Tensor>, tensor2: Vec<Tensor>, scalars: Vec<Number>)
                [tensor1, tensor2, scalars]
                |tensor, others, to| with_value($threefold, tensor, others, to);
            [$ternary $ternary_]
                (tensor1: Vec<Tensor>, tensor2: Vec<Tensor>, value: Number = Number::Int(1))
                [tensor1, tensor2, Operand::Number(value)]
                |tensor, others, to| with_value($threefold, tensor, others, to);)*
            ["_foreach_lerp" "_foreach_lerp_"] (tensors1: Vec<Tensor>, weights: Vec<Tensor>)
                [tensors1, weights] towards;
            ["_foreach_lerp" "_foreach_lerp_"] (tensors1: Vec<Tensor>, weight: Vec<Number>)
                [tensors1, weight] towards;
            ["_foreach_lerp" "_foreach_lerp_"] (tensors1: Vec<Tensor>, weight: Number)
                [tensors1, Operand::Number(weight)] towards;
        }
    };
    ($([$name:literal $in_place:literal]
       ($($own:ident: $type:ty $(= $default:expr)?),*
        $(; $keyword:ident: $keyword_type:ty = $keyword_default:expr)?)
       [$($other:expr),*] $step:expr;)*) => {
        pub(super) const OPERATORS: &[Operator] = &[$(
            operator!($name, TORCH, "",
                (tensors: Vec<Tensor> $(, $own: $type $(= $default)?)*
                 $(; $keyword: $keyword_type = $keyword_default)?) =>
                for_each($name, tensors, [$(Each::from($other)),*], Results::New, &$step)),
            operator!($in_place, TORCH, "",
                (tensors: Vec<Tensor> $(, $own: $type $(= $default)?)*
                 $(; $keyword: $keyword_type = $keyword_default)?) =>
                for_each($in_place, tensors, [$(Each::from($other)),*], Results::InPlace, &$step)),
        )*];
    };
}

lists! {
    unary {
        "_foreach_neg" "_foreach_neg_" neg,
        "_foreach_abs" "_foreach_abs_" abs,
        "_foreach_sign" "_foreach_sign_" sign,
        "_foreach_reciprocal" "_foreach_reciprocal_" reciprocal,
        "_foreach_sqrt" "_foreach_sqrt_" sqrt,
        "_foreach_rsqrt" "_foreach_rsqrt_" rsqrt,
        "_foreach_exp" "_foreach_exp_" exp,
        "_foreach_log" "_foreach_log_" log,
        "_foreach_tanh" "_foreach_tanh_" tanh,
        "_foreach_sigmoid" "_foreach_sigmoid_" sigmoid,
    }
    binary {
        "_foreach_mul" "_foreach_mul_" mul,
        "_foreach_div" "_foreach_div_" div,
        "_foreach_pow" "_foreach_pow_" pow,
        "_foreach_maximum" "_foreach_maximum_" clamp_min,
        "_foreach_minimum" "_foreach_minimum_" clamp_max,
        "_foreach_clamp_min" "_foreach_clamp_min_" clamp_min,
        "_foreach_clamp_max" "_foreach_clamp_max_" clamp_max,
    }
    scaled {
        "_foreach_add" "_foreach_add_" add_scaled,
        "_foreach_sub" "_foreach_sub_" sub_scaled,
    }
    ternary {
        "_foreach_addcmul" "_foreach_addcmul_" addcmul,
        "_foreach_addcdiv" "_foreach_addcdiv_" addcdiv,
    }
}

/// Those that have only one form.
pub(super) const SINGLES: &[Operator] = &[
    operator!("_foreach_zero_", TORCH, "", (tensors: Vec<Tensor>) =>
        for_each("_foreach_zero_", tensors, [], Results::InPlace, &|tensor, [], _| tensor.zero_())),
    operator!("_foreach_copy_", TORCH, "",
        (tensors: Vec<Tensor>, src: Vec<Tensor>, non_blocking: bool = false) =>
        copy(tensors, src, non_blocking)),
    operator!("_foreach_pow", TORCH, "", (base: Number, exponent: Vec<Tensor>) => {
        let is_fast = is_fast(&exponent, &[Each::Same(Operand::Number(base))]);
        for_each("_foreach_pow", exponent, [], Results::New, &|exponent, [], to| match is_fast {
            true => Elementwise::new("pow", &[exponent])?.preceded_by(base).to(to).map(MapOp::Pow),
            false => pow(&base, exponent, to),
        })
    }),
];

fn towards(start: &Tensor, [end, weight]: &[Operand; 2], to: &Destination) -> Result {
    lerp(start, &end.tensor().expect("it comes from a list of tensors"), weight, to)
}

fn with_value(
    function: fn([&Tensor; 3], Number, &Destination) -> Result,
    tensor: &Tensor,
    others: &[Operand; 3],
    to: &Destination,
) -> Result {
    let [Operand::Tensor(first), Operand::Tensor(second), Operand::Number(value)] = others else {
        unreachable!("they come from two lists of tensors, and numbers");
    };
    function([tensor, first, second], *value, to)
}

fn copy(targets: Vec<Tensor>, sources: Vec<Tensor>, non_blocking: bool) -> Result<Output> {
    let sources = [Each::Tensors(sources)];
    check_lists(&targets, &sources)?;
    let is_fast = is_fast(&targets, &sources);
    for_each("_foreach_copy_", targets, sources, Results::InPlace, &|target, [source], to| {
        let source = source.tensor().expect("it comes from a list of tensors");
        match is_fast {
            true => {
                Op::untracked(to, || Elementwise::new("copy", &[&source])?.to(to).map(MapOp::Copy))
            }
            false => target.copy_from(&source, non_blocking),
        }
    })
}
