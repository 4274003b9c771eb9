//! Links the library so that it is never unloaded: ROCr closes its tools at shutdown, while our
//! threads and the wrappers that other tools saved live on.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
