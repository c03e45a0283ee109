//! The Python language.
