//! Any bytes as the header and data of a NumPy array.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [options, kind, rows, columns, rest @ ..] = data else { return };
    let file = if *kind >= 128 {
        [b"\x93NUMPY", rest].concat()
    } else {
        // A well-formed header, which the fuzzer would take long to find by itself.
        let descr = ["|i1", "<u2", ">i4", "<i8", ">u8", "<f4", "|O", "<U1"][usize::from(kind % 8)];
        let order = if kind & 8 == 0 { "False" } else { "True" };
        let shape = (rows % 8, columns % 8);
        let header =
            format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape:?}}}");
        [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), rest].concat()
    };
    graphmill::harness::check_shares_agree(&file, *options);
});
