//! What the system counts as this process's memory.

/// The most memory that this process has had resident.
pub fn peak_resident_bytes() -> u64 {
    // Linux's `ru_maxrss` also counts the program that this one was started from.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kib = status.lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<u64>().ok()
    });
    kib.unwrap_or(0) << 10
}

/// Gives the system back what the allocator keeps of small blocks that were freed.
pub fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: this touches only free memory.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Unmaps the program's code, so that only what runs from now on is resident. The system maps it in
/// large pieces, and a job's start touches most of those.
pub fn release_idle_code() {
    let maps = std::fs::read_to_string("/proc/self/smaps").unwrap_or_default();
    let own_code = |line: &str| {
        let [range, "r-xp", ..] = Vec::from_iter(line.split_whitespace())[..] else {
            return None;
        };
        let (start, end) = range.split_once('-')?;
        let code = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        code.contains(&(release_idle_code as *const ()).addr()).then_some(code)
    };
    let mut lines = maps.lines();
    let Some(code) = lines.find_map(own_code) else { return };
    // Such pages would be lost, as those with a debugger's breakpoints.
    if lines.find_map(|line| line.strip_prefix("Anonymous:")).is_some_and(|it| it.trim() == "0 kB")
    {
        // SAFETY: all the pages are as their file has them, so each comes back as it was.
        unsafe { libc::madvise(code.start as *mut _, code.len(), libc::MADV_DONTNEED) };
    }
}
