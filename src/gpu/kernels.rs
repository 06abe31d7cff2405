//! The embedded PTX, and one typed launcher for each kernel in it.
//!
//! The driver checks neither the number nor the types of a launch's arguments, so a test holds the
//! table below to the PTX and to its source. Every kernel's first parameter is a count, from which
//! its launcher works out the grid. A launcher is unsafe because nothing bounds a kernel's
//! accesses: its requirements are in `kernels/`, above its definition.

use cudarc::driver::{CudaSlice, LaunchArgs, PushKernelArg};

use super::Result;
use super::stream::Stream;
use super::tiles::{BLOCK_THREADS, SCAN_TILE, SORT_THREADS, SORT_TILE, SURVEY_TILE};

/// One file of `kernels/`. Its name is also that of its family in the counts of launches.
pub struct Module {
    pub name: &'static str,
    pub ptx: &'static str,
    pub kernels: &'static [Kernel],
}

pub struct Kernel {
    pub name: &'static str,
    /// Items for each block.
    pub tile: usize,
    /// Threads in each block.
    pub threads: usize,
    /// The name and Rust type of each parameter after the count.
    #[cfg(test)]
    pub parameters: &'static [(&'static str, &'static str)],
}

/// What can be passed to a kernel.
pub trait Argument {
    fn push_to<'a>(&'a mut self, launch: &mut LaunchArgs<'a>);
}

impl Argument for u32 {
    fn push_to<'a>(&'a mut self, launch: &mut LaunchArgs<'a>) {
        launch.arg(&*self);
    }
}

impl Argument for u64 {
    fn push_to<'a>(&'a mut self, launch: &mut LaunchArgs<'a>) {
        launch.arg(&*self);
    }
}

impl<T> Argument for In<'_, T> {
    fn push_to<'a>(&'a mut self, launch: &mut LaunchArgs<'a>) {
        launch.arg(*self);
    }
}

impl<T> Argument for Out<'_, T> {
    fn push_to<'a>(&'a mut self, launch: &mut LaunchArgs<'a>) {
        launch.arg(&mut **self);
    }
}

/// A `const T*`.
type In<'a, T> = &'a CudaSlice<T>;
/// A `T*`.
type Out<'a, T> = &'a mut CudaSlice<T>;

/// Two local numbers.
pub type Edge = [u32; 2];
/// The row and column at which a bucket starts.
pub type Start = [u64; 2];
/// An id and its number, in the reindexing table.
pub type Slot = [u64; 2];

/// Declares modules of `kernel[items for each block, threads](parameters after the count)`.
/// Both sizes are `BLOCK_THREADS` where they are left out.
macro_rules! modules {
    ($($MODULE:ident = $module:literal {
        $($kernel:ident$([$tile:expr $(, $threads:expr)?])?($($name:ident: $ty:ty),*);)+
    })+) => {
        pub const MODULES: &[&Module] = &[$(&$MODULE),+];
        $(
            static $MODULE: Module = Module {
                name: $module,
                ptx: include_str!(concat!("../../kernels/ptx/", $module, ".ptx")),
                kernels: &[$($kernel::KERNEL),+],
            };
            $(
                mod $kernel {
                    use super::*;
                    pub const KERNEL: Kernel = Kernel {
                        name: stringify!($kernel),
                        tile: [$($tile,)? BLOCK_THREADS][0],
                        threads: [$($($threads,)?)? BLOCK_THREADS][0],
                        #[cfg(test)]
                        parameters: &[$((stringify!($name), stringify!($ty))),*],
                    };
                }

                #[allow(clippy::too_many_arguments)]
                pub unsafe fn $kernel(
                    stream: &Stream, count: usize, $(mut $name: $ty),*
                ) -> Result<()> {
                    let arguments: &mut [&mut dyn Argument] = &mut [$(&mut $name),*];
                    // SAFETY: the parameters are the kernel's, and the caller promises the rest.
                    unsafe { stream.launch(&$MODULE, &$kernel::KERNEL, count, arguments) }
                }
            )+
        )+
    };
}

/// The modules that a job cannot do without. Any others are loaded by their first launch.
pub const JOB_MODULES: &[&Module] =
    &[&COALESCE, &CSR, &FLATTEN, &GATHER, &HASH, &REINDEX, &SCAN, &SORT];

modules! {
    COALESCE = "coalesce" {
        coalesce_mark(keys: In<u64>, bits: u64, words: Out<u32>, counts: Out<u32>);
        coalesce_count(bounds: In<u32>, lengths: Out<u64>);
        coalesce_merge(
            bounds: In<u32>, weights: In<u64>, rule: u32, merged: Out<u64>, overflowed: Out<u32>
        );
    }
    CSR = "csr" {
        csr_rows(bounds: In<u32>, keys: In<u64>, col_bits: u32, rows: Out<u64>);
        csr_cols(col_bits: u32, keys: Out<u64>);
    }
    FLATTEN = "flatten" {
        flatten_keys(
            edges: In<Edge>, numbers: In<u64>, num_buckets: u32, starts: In<Start>, col_bits: u32,
            keys: Out<u64>, tags: Out<u64>
        );
        flatten_group(tags: In<u64>, keys: In<u64>, grouped: Out<u64>, origins: Out<u32>);
        flatten_offsets(num_tags: u32, tags: In<u64>, offsets: Out<u32>);
    }
    GATHER = "gather" {
        gather_identity(index: Out<u32>);
        gather_u64(index: In<u32>, column: In<u64>, gathered: Out<u64>);
    }
    HASH = "hash" {
        hash_u64(seed: u64, ids: Out<u64>);
    }
    REINDEX = "reindex" {
        reindex_bid(ids: In<u64>, known: u32, capacity: u32, table: Out<Slot>, slots: Out<u32>);
        reindex_mark(
            slots: In<u32>, known: u32, table: In<Slot>, locals: Out<u32>, words: Out<u32>,
            counts: Out<u32>
        );
        reindex_number(
            ids: In<u64>, slots: In<u32>, known: u32, words: In<u32>, before: In<u32>,
            table: Out<Slot>, distinct: Out<u64>, locals: Out<u32>
        );
    }
    SCAN = "scan" {
        scan_u32[SCAN_TILE](values: Out<u32>, progress: Out<u64>, total: Out<u32>);
        scan_positions(words: In<u32>, before: In<u32>, positions: Out<u32>);
    }
    SORT = "sort" {
        sort_varying[SURVEY_TILE](keys: In<u64>, varying: Out<u64>);
        sort_histogram[SURVEY_TILE](keys: In<u64>, bits: u64, bins: Out<u32>);
        sort_bins[1](bins: Out<u32>);
        sort_keys[SORT_TILE, SORT_THREADS](
            pass: u32, shift: u32, width: u32, bins: In<u32>, progress: Out<u32>, keys: In<u64>,
            keys_out: Out<u64>
        );
        sort_pairs[SORT_TILE, SORT_THREADS](
            pass: u32, shift: u32, width: u32, bins: In<u32>, progress: Out<u32>, keys: In<u64>,
            keys_out: Out<u64>, values: In<u32>, values_out: Out<u32>
        );
    }
}
