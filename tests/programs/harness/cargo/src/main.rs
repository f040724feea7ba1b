fn main() {
    the_app::mark_d();
}

#[test]
fn unit() {
    the_app::mark_b();
}
