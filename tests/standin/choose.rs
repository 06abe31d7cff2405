//! Which CUDA driver graphmill's tests run on. Its unit and integration tests both include this.

use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

/// Whether `GRAPHMILL_TEST_GPU=real` asks for the machine's own driver, not the stand-in.
pub fn wants_real_driver() -> bool {
    match std::env::var("GRAPHMILL_TEST_GPU").as_deref() {
        Ok("real") => true,
        Ok("standin") | Err(_) => false,
        Ok(other) => panic!("GRAPHMILL_TEST_GPU is {other:?}, expected `real` or `standin`"),
    }
}

/// The folder that holds the stand-in as `libcuda.so`. The first use builds it.
pub static STANDIN_FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/with-standin-gpu");
    let mut command = Command::new(script);
    let output = command.args(["printenv", "LD_LIBRARY_PATH"]).env_remove("LD_LIBRARY_PATH");
    let output = output.output().expect("the script runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("the path is UTF-8").trim_end().into()
});

/// Makes the chosen driver the one that this process finds.
pub fn load() {
    if !wants_real_driver() {
        // Once it is loaded, its soname makes it the answer when cudarc asks for `libcuda.so`.
        let path = STANDIN_FOLDER.join("libcuda.so").into_os_string().into_vec();
        let path = CString::new(path).unwrap();
        // SAFETY: the path ends in a NUL, and the library has no initialisers of its own.
        assert!(!unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) }.is_null());
    }
}
