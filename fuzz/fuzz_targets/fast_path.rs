//! The fast path for text agrees with the general one.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // The comparison rewrites line ends, which would change archives and UTF-16.
    if let [options, text @ ..] = data
        && !matches!(text, [0x1f | 0x28 | 0x93 | 0x50..=0x5f | 0xfe | 0xff, ..])
    {
        graphmill::harness::check_paths_agree(text, *options);
    }
});
