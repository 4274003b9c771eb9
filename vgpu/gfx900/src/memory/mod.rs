//! The instructions that touch memory. Each encoding works out a lane's address in its own way, and
//! `access` then does the same there for all of them.

mod access;
pub mod buffer;
pub mod flat;
pub mod lds;
pub mod scalar;
mod vector_codes;
