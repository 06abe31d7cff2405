//! The driver's result codes.

use std::ffi::CStr;

/// The values of `CUresult` that the stand-in returns.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    InvalidValue = 1,
    OutOfMemory = 2,
    NoDevice = 100,
    InvalidDevice = 101,
    InvalidContext = 201,
    InvalidPtx = 218,
    InvalidHandle = 400,
    NotFound = 500,
    IllegalAddress = 700,
    LaunchFailed = 719,
    NotSupported = 801,
    Unknown = 999,
}

pub type Result<T = ()> = std::result::Result<T, Status>;

impl Status {
    /// Says on standard error what the code alone cannot.
    pub fn because(self, why: impl std::fmt::Display) -> Self {
        eprintln!("stand-in GPU: {why}");
        self
    }

    pub fn describe(code: u32) -> &'static CStr {
        let known = [
            (Status::OutOfMemory, c"out of memory"),
            (Status::NoDevice, c"no device"),
            (Status::Unknown, c"an injected failure"),
        ];
        let found = known.into_iter().find(|&(status, _)| status as u32 == code);
        found.map_or(c"the stand-in found a misuse", |(_, text)| text)
    }
}
