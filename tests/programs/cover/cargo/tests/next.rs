#[test]
fn next() {
    assert_eq!(parts::next(1), 2);
}
