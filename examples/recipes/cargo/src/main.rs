//! Answers each number on its input with the square, until it is killed.

fn square(number: i64) -> i64 {
    number * number
}

fn serve() {
    for line in std::io::stdin().lines() {
        let number = line.unwrap().parse().unwrap();
        println!("{}", square(number));
    }
}

fn main() {
    serve();
}

#[test]
fn squares_a_negative_number() {
    assert_eq!(square(-3), 9);
}
