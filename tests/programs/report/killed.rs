//! A test that is killed in its own thread, while the harness waits in the main one.
extern "C" {
    fn raise(signal: i32) -> i32;
}

#[test]
fn hangs() {
    unsafe { raise(9) };
}
