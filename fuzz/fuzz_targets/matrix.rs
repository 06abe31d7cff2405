//! Any bytes below a Matrix Market banner.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [options, kind, size, entries, body @ ..] = data else { return };
    let values = ["real", "integer", "pattern"][usize::from(kind % 3)];
    let symmetry = ["general", "symmetric", "skew-symmetric"][usize::from(kind / 3 % 3)];
    // The size line is built here too: a free one would mostly declare millions of nodes.
    let (rows, columns) = (size % 16, size / 16);
    let top = format!("%%MatrixMarket matrix coordinate {values} {symmetry}");
    let top = format!("{top}\n{rows} {columns} {}\n", entries % 16);
    // Reading the file as a list of nodes too would put a second kind of error after the first.
    graphmill::harness::check_shares_agree(&[top.as_bytes(), body].concat(), options & 0x3f);
});
