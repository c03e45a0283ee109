//! One program, so that it is linked once and slow tests run beside the others.

mod accessibility;
mod bad_input;
mod classroom;
mod concurrency;
mod docs;
mod explain;
mod interleavings;
mod lapack;
mod navigation;
mod page;
mod pipelines;
mod scenarios;
mod search;
mod snapshots;
mod solver;
mod traces;
mod views;
