// The entry of the Rust programs, which hands the arguments to the interpreter.
use std::ffi::{c_char, c_int, CString};

extern "C" {
    fn interpret(count: c_int, words: *const *mut c_char) -> c_int;
}

fn main() {
    let mut words = Vec::new();
    for word in std::env::args() {
        words.push(CString::new(word).unwrap().into_raw());
    }
    let count = words.len() as c_int;
    words.push(std::ptr::null_mut());
    unsafe { interpret(count, words.as_ptr()) };
}
