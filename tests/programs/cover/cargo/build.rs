//! Builds native.c as the cc crate would.
use std::{env, process::Command};

fn main() {
    let out = env::var("OUT_DIR").unwrap();
    let script = format!(
        "${{CC:-cc}} -O2 -fPIC -c native.c -o {out}/native.o && ar rcs {out}/libnative.a {out}/native.o"
    );

    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    println!("cargo:rustc-link-search={out}");
    println!("cargo:rustc-link-lib=static=native");
    println!("cargo:rerun-if-changed=native.c");
    println!("cargo:rerun-if-env-changed=CC");
}
