//! Refusals that stand in for operators of other families. A tensor's own method takes precedence.

use crate::prelude::*;

pub(crate) trait Absent {
    fn scatter_(&self, _: i64, _: &Tensor, _: &Tensor) -> Result {
        Err(Error::not_modelled("`scatter_`", ""))
    }

    fn scatter_add_(&self, _: i64, _: &Tensor, _: &Tensor) -> Result {
        Err(Error::not_modelled("`scatter_add_`", ""))
    }

    fn gather(&self, _: i64, _: &Tensor) -> Result {
        Err(Error::not_modelled("`gather`", ""))
    }

    async fn masked_select(&self, _: &Tensor) -> Result {
        Err(Error::not_modelled("`masked_select`", ""))
    }
}

impl Absent for Tensor {}
