//! Runs the program in a temporary folder, and reads what it wrote without the library's help.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// A temporary folder that commands run in.
pub struct Sandbox(TempDir);

/// How a command ended.
#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ended {
    fn from(output: Output) -> Ended {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ended {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ended {
    /// Requires success, and returns what was printed.
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout
    }

    /// Requires exit `code`, and one error message that has all the `words`.
    #[track_caller]
    pub fn failed(&self, code: i32, words: &[&str]) {
        assert_eq!(self.code, Some(code), "{self:?}");
        assert!(
            words.iter().all(|word| self.stderr.contains(word)),
            "{words:?} in {}",
            self.stderr
        );
        assert_eq!(
            self.stderr.lines().filter(|line| line.starts_with("error:")).count(),
            1,
            "{}",
            self.stderr
        );
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
    }
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// The program with `arguments`, which are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_graphmill"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        // The tests may themselves run under a scheduler.
        let of_schedulers = |name: &String| name.starts_with("SLURM_") || name.starts_with("OMPI_");
        for name in std::env::vars().map(|(name, _)| name).filter(of_schedulers) {
            command.env_remove(name);
        }
        command.env_remove("RUST_BACKTRACE").env_remove("GRAPHMILL_SECRET");
        command
    }

    pub fn attempt(&self, arguments: &str) -> Ended {
        self.command(arguments).output().unwrap().into()
    }

    /// As [`Sandbox::attempt`], with a fault that is written `HOW POINT WORKER`.
    pub fn attempt_with_fault(&self, arguments: &str, fault: &str) -> Ended {
        self.command(arguments).env("GRAPHMILL_TEST_FAULT", fault).output().unwrap().into()
    }

    /// As [`Sandbox::attempt`], but the program stands still before a `stage` until `act` is done.
    pub fn attempt_around(&self, arguments: &str, stage: &str, act: impl FnOnce(u32)) -> Ended {
        let mut command = self.command(arguments);
        command.env("GRAPHMILL_TEST_FAULT", format!("freeze {stage} 0"));
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut status = 0;
        // SAFETY: the child is ours, and `status` outlives the call.
        unsafe { libc::waitpid(child.id().cast_signed(), &raw mut status, libc::WUNTRACED) };
        assert!(libc::WIFSTOPPED(status), "it ended before {stage}");
        act(child.id());
        signal(child.id(), libc::SIGCONT);
        child.wait_with_output().unwrap().into()
    }

    /// As [`Sandbox::attempt`], after a shell has run `prelude`.
    pub fn attempt_after(&self, prelude: &str, arguments: &str) -> Ended {
        let program = self.command(arguments);
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{prelude}; exec \"$0\" \"$@\"")]).current_dir(self.0.path());
        shell.arg(program.get_program()).args(program.get_args()).output().unwrap().into()
    }

    /// Runs the program, requires success, and returns what it printed.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        self.attempt(arguments).succeeded()
    }

    #[track_caller]
    pub fn require_budget_kept(&self, output: &str) {
        // An unoptimised program has over twice the code, which the budget does not allow for.
        const UNOPTIMISED_CODE: u64 = 12 << 20;
        let run = self.json(&format!("{output}/run.json"));
        let bytes = |key: &str| run[key].as_u64().unwrap();
        assert!(
            bytes("peak_memory_bytes") <= bytes("memory_limit_bytes") + UNOPTIMISED_CODE,
            "{run}"
        );
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    /// A hash of each file of an output that must not depend on where the job ran.
    pub fn digest(&self, output: &str) -> BTreeMap<PathBuf, u64> {
        let root = self.path(output);
        let files = files_in(&root).into_iter().filter(|path| !path.ends_with("run.json"));
        let hash = |path: PathBuf| {
            (
                path.strip_prefix(&root).unwrap().into(),
                xxhash_rust::xxh3::xxh3_64(&fs::read(&path).unwrap()),
            )
        };
        files.map(hash).collect()
    }

    /// The same, without what manifests remember of how their tables were read.
    pub fn digest_but_input(&self, output: &str) -> BTreeMap<PathBuf, u64> {
        let mut digest = self.digest(output);
        for (path, hash) in
            digest.iter_mut().filter(|(path, _)| path.extension().is_some_and(|it| it == "json"))
        {
            let mut json = self.json(&format!("{output}/{}", path.display()));
            json.as_object_mut().map(|keys| keys.remove("input"));
            // So do the manifests of the graphs among a job's results, whose checksums it lists.
            if let Some(files) = json.get_mut("files").and_then(|it| it.as_object_mut()) {
                files.retain(|name, _| !name.ends_with("manifest.json"));
            }
            *hash = xxhash_rust::xxh3::xxh3_64(json.to_string().as_bytes());
        }
        digest
    }

    /// The names in a folder, hidden ones too, in order.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

/// Signals a child that has not been waited for.
pub fn signal(child: u32, signal: i32) {
    // SAFETY: this touches no memory.
    assert_eq!(unsafe { libc::kill(child.cast_signed(), signal) }, 0);
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}
