pub fn mark_a() {}
pub fn mark_b() {}
pub fn mark_c() {}
pub fn mark_d() {}

/// ```
/// the_app::mark_e();
/// ```
pub fn mark_e() {}

#[test]
fn unit() {
    mark_a();
}
