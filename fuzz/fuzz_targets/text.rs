//! Any bytes as delimited text: every way of sharing them out gives the same rows or error.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // Archives and the other formats have magic numbers, and targets of their own or none of ours.
    if let [options, text @ ..] = data
        && !matches!(text, [0x1f | 0x28 | 0x93 | 0x50..=0x5f, ..])
    {
        graphmill::harness::check_shares_agree(text, *options);
    }
});
