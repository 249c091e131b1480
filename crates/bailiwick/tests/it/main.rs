//! The product from outside: through the HTTP routes in process, and through the real binary.
//! One program, because each further one would have to be linked.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod access;
mod docs;
mod records;
mod scim;
mod sign_in;
mod support;
