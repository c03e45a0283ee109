//! Finding the form of an operator that a call's arguments fit.

use super::object::tensor_in;
use super::{device, dtype, generator};
use millpond_gpu_sim::Category;
use millpond_python::{Arguments, Unknown, Value};
use millpond_tensor::table::{Kind, Operator, Parameter};
use smallvec::SmallVec;

/// The keywords that a parameter of [`Kind::Creation`] stands for.
pub(super) const CREATION_KEYWORDS: [&str; 5] =
    ["dtype", "device", "pin_memory", "requires_grad", "layout"];

/// One way to call an entry of the table.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub operator: &'static Operator,
    pub is_method: bool,
    pub is_in_place: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strictness {
    Exact,
    /// A tensor of one element may stand for a number.
    Converting,
}

/// What a call gives for one parameter.
#[derive(Clone, Copy)]
pub(super) enum Given<'a> {
    Nothing,
    One(&'a Value),
    /// The items of a list, one by one.
    Several(&'a [Value]),
}

pub(super) struct Call<'a> {
    pub form: Form,
    /// One for each parameter.
    pub given: SmallVec<[Given<'a>; 6]>,
    /// In the order of [`CREATION_KEYWORDS`].
    pub creation: [Option<&'a Value>; 5],
}

impl Form {
    fn parameters(self) -> &'static [Parameter] {
        self.operator.parameters
    }

    fn slot_of_kind(self, kind: Kind) -> Option<usize> {
        self.parameters().iter().position(|parameter| parameter.kind == kind)
    }

    /// Where a method's object goes. It is not the first in `where`.
    fn object_slot(self) -> usize {
        self.parameters().iter().position(|parameter| parameter.name == "input").unwrap_or(0)
    }

    /// The parameters that positional arguments fill, in order.
    fn positional_slots(self) -> impl Iterator<Item = usize> {
        let object = self.is_method.then(|| self.object_slot());
        let count = self.parameters().iter().take_while(|it| !it.is_keyword_only).count();
        object.into_iter().chain((0..count).filter(move |&slot| Some(slot) != object))
    }

    /// The list whose items may be given one by one, as in `view(2, 3)`.
    pub fn gathering_slot(self) -> Option<usize> {
        let last = self.positional_slots().last()?;
        let is_alone = self.positional_slots().count() == 1 + usize::from(self.is_method);
        let parameter = &self.parameters()[last];
        let gathers = match parameter.kind {
            Kind::Ints => is_alone,
            Kind::Tensors => is_alone || parameter.name == "operands",
            _ => false,
        };
        gathers.then_some(last)
    }

    fn slot_named(self, keyword: &str) -> Option<usize> {
        let numpy_name = match keyword {
            "axis" => "dim",
            "keepdims" => "keepdim",
            other => other,
        };
        let named = |parameter: &Parameter| match parameter.kind {
            Kind::Creation => false,
            Kind::Destination => keyword == "out" && !self.is_in_place,
            _ => parameter.name.trim_start_matches("r#") == numpy_name,
        };
        self.parameters().iter().position(named)
    }

    fn creation_keyword(self, keyword: &str) -> Option<usize> {
        self.slot_of_kind(Kind::Creation)?;
        CREATION_KEYWORDS.iter().position(|&name| name == keyword)
    }

    pub fn takes(self, keyword: &str) -> bool {
        self.slot_named(keyword).or(self.creation_keyword(keyword)).is_some()
    }
}

impl<'a> Call<'a> {
    pub fn matching(form: Form, arguments: &'a Arguments, strictness: Strictness) -> Option<Self> {
        let given = SmallVec::from_elem(Given::Nothing, form.parameters().len());
        let mut call = Self { form, given, creation: [None; 5] };
        let mut rest = &arguments.positional[..];
        for slot in form.positional_slots() {
            let Some((first, others)) = rest.split_first() else { break };
            (call.given[slot], rest) = match form.gathering_slot() == Some(slot) {
                true if first.given().is_some() && !is_list(first) => {
                    (Given::Several(rest), &[][..])
                }
                _ => (Given::One(first), others),
            };
        }
        rest.is_empty().then_some(())?;
        for (keyword, value) in &arguments.keywords {
            match form.slot_named(keyword) {
                Some(slot) if matches!(call.given[slot], Given::Nothing) => {
                    call.given[slot] = Given::One(value);
                }
                Some(_) => return None,
                None => call.creation[form.creation_keyword(keyword)?] = value.given(),
            }
        }
        if form.is_in_place {
            call.given[form.slot_of_kind(Kind::Destination)?] = call.given[form.object_slot()];
        }
        let mut pairs = form.parameters().iter().zip(&call.given);
        pairs.all(|(parameter, &given)| fits(parameter, given, strictness)).then_some(call)
    }
}

fn is_list(value: &Value) -> bool {
    matches!(value.base(), Value::List(_) | Value::Tuple(_))
}

fn fits(parameter: &Parameter, given: Given<'_>, strictness: Strictness) -> bool {
    let is_implicit = matches!(parameter.kind, Kind::Creation | Kind::Destination);
    let item_kind = match parameter.kind {
        Kind::Ints => Some(Kind::Int),
        Kind::Tensors => Some(Kind::Tensor),
        Kind::Numbers => Some(Kind::Number),
        _ => None,
    };
    let all_fit = |items: &[Value]| {
        item_kind.is_some_and(|kind| items.iter().all(|item| is_of(kind, item, strictness)))
    };
    match given {
        Given::Nothing => parameter.default.is_some() || is_implicit,
        Given::Several(items) => all_fit(items),
        Given::One(_) if parameter.kind == Kind::Indices => true,
        Given::One(Value::None) => parameter.accepts_none || is_implicit,
        Given::One(value) => match value.sequence() {
            Some(items) => all_fit(&items),
            None if parameter.kind == Kind::Ints => is_of(Kind::Int, value, strictness),
            None => is_of(parameter.kind, value, strictness),
        },
    }
}

/// The kind of a Python number.
pub(super) fn category_of(value: &Value) -> Option<Category> {
    match value.base() {
        Value::Bool(_) | Value::Unknown(Unknown::Bool) => Some(Category::Bool),
        Value::Int(_) | Value::BigInt(_) | Value::Unknown(Unknown::Int) => Some(Category::Integer),
        Value::Float(_) | Value::Unknown(Unknown::Float) => Some(Category::Float),
        Value::Complex(_) => Some(Category::Complex),
        _ => None,
    }
}

fn is_of(kind: Kind, value: &Value, strictness: Strictness) -> bool {
    let converts = strictness == Strictness::Converting;
    let single = tensor_in(value)
        .filter(|tensor| converts && !tensor.requires_grad() && tensor.numel() == 1)
        .map(|tensor| tensor.dtype().category());
    let category = category_of(value).or(single);
    match kind {
        Kind::Tensor | Kind::Destination => tensor_in(value).is_some(),
        Kind::Operand => tensor_in(value).is_some() || category.is_some(),
        Kind::Number => category.is_some(),
        Kind::Int => category == Some(Category::Integer),
        Kind::Float => category.is_some_and(|category| category < Category::Complex),
        Kind::Bool => {
            category == Some(Category::Bool) || (converts && matches!(value, Value::Int(0 | 1)))
        }
        Kind::Text => matches!(value.base(), Value::Str(_)),
        Kind::DType => dtype::dtype_in(value).is_some(),
        Kind::Device => device::may_name_one(value),
        Kind::MemoryFormat => dtype::memory_format_in(value).is_some(),
        Kind::Generator => generator::generator_in(value).is_some(),
        Kind::Ints | Kind::Tensors | Kind::Numbers | Kind::Indices | Kind::Creation => false,
    }
}
