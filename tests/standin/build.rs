//! Gives the library the driver's soname, so that a process which has loaded it by path gets it
//! again when it asks for `libcuda.so`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so");
}
