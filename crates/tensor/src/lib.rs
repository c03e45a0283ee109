//! Tensors, operators and autograd.
