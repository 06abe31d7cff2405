//! The `graphmill` program.

mod allocator;
mod huge_pages;

#[global_allocator]
static ALLOCATOR: allocator::HugePages = allocator::HugePages;

fn main() -> std::process::ExitCode {
    allocator::return_large_blocks();
    graphmill::cli::main()
}
