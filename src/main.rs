//! The `graphmill` program.

mod allocator;
mod huge_pages;

// The Python module brings the same one.
#[cfg_attr(not(feature = "python"), global_allocator)]
static ALLOCATOR: allocator::HugePages = allocator::HugePages;

fn main() -> std::process::ExitCode {
    allocator::return_large_blocks();
    graphmill::cli::main()
}
