//! The fuzzers' seed for rustc, whose regions are explained in a way of their own.
#![no_std]

extern "C" {
    fn note(value: i32) -> i32;
}

fn twice(value: i32) -> i32 {
    if value & 1 == 1 {
        unsafe { note(value) };
    }
    2 * value
}

#[no_mangle]
pub unsafe fn run_small(mut count: i32) -> i32 {
    while count > 0 {
        match note(count) {
            0 => return twice(count),
            1 => continue,
            2 if note(3) > 0 => break,
            _ => count -= twice(count),
        }
        note(4);
    }
    count
}
