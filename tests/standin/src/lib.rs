//! A stand-in for the CUDA driver: it interprets PTX on the CPU and checks every access.
//!
//! It lets tests run the shipped kernels, through unmodified cudarc, on a machine with no GPU. It
//! is never part of the product. Each layer builds on those above it:
//!
//! - [`ptx`] decodes a module once, and refuses what it does not know.
//! - [`memory`] holds allocations, with a shadow that finds races and uninitialised reads.
//! - [`machine`] runs a launch, 32 lanes at a time, in an order drawn from a seed.
//! - [`driver`] adds devices and lazy streams, and exports the C interface.
//!
//! [`settings`] lists the environment variables that choose the devices and inject failures.

mod driver;
mod machine;
mod memory;
mod ptx;
mod random;
mod settings;
#[cfg(test)]
mod tests;
