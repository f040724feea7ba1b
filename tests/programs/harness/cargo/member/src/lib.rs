pub fn mark_f() {}

#[test]
fn unit() {
    mark_f();
}
