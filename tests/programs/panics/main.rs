// A panic in the second round of a loop makes rustc's counts lose the first round.
fn sum(limit: i32) -> i32 {
    let mut total = 0;
    for round in 0..3 {
        total += match round {
            0 => 1,
            _ => check(limit),
        };
    }
    total
}

fn check(limit: i32) -> i32 {
    if limit == 7 {
        return 0;
    }
    assert!(limit < 100);
    limit
}

#[test]
fn small() {
    assert_eq!(sum(1), 3);
}

#[test]
fn seven() {
    assert_eq!(check(7), 0);
}

#[test]
#[should_panic]
fn large() {
    sum(100);
}

#[test]
fn failing() {
    sum(200);
}
