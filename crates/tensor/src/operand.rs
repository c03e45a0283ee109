//! What can stand on either side of an operator.

use crate::Tensor;
use millpond_gpu_sim::Number;

#[derive(Debug, Clone)]
pub enum Operand {
    Tensor(Tensor),
    /// It takes no memory, and yields to any tensor of its category when types are promoted.
    Number(Number),
}

/// A tensor, a number, or a tensor that may be absent.
pub trait Source {
    /// `None` if it is absent.
    fn operand(&self) -> Option<Operand>;

    fn tensor(&self) -> Option<Tensor> {
        match self.operand()? {
            Operand::Tensor(tensor) => Some(tensor),
            Operand::Number(_) => None,
        }
    }
}

macro_rules! sources {
    ($($type:ty => |$value:ident| $operand:expr,)*) => {$(
        impl Source for $type {
            fn operand(&self) -> Option<Operand> {
                let $value = self;
                Some($operand)
            }
        }
    )*};
}

sources! {
    Tensor => |tensor| Operand::Tensor(tensor.clone()),
    Operand => |operand| operand.clone(),
    Number => |number| Operand::Number(*number),
    f64 => |real| Operand::Number(Number::Float(*real)),
    i64 => |whole| Operand::Number(Number::Int(*whole)),
    i32 => |whole| Operand::Number(Number::Int((*whole).into())),
    bool => |flag| Operand::Number(Number::Bool(*flag)),
}

impl<T: Source> Source for Option<T> {
    fn operand(&self) -> Option<Operand> {
        self.as_ref()?.operand()
    }
}

impl<T: Source + ?Sized> Source for &T {
    fn operand(&self) -> Option<Operand> {
        (**self).operand()
    }
}
