//! Tests of the program as users run it. They are one binary, so that they link once.

mod support;
