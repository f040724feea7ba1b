// A closure that only one argument runs.
fn main() {
    let pour = |name: &'static str| {
        println!("{name}");
    };
    if std::env::args().any(|word| word == "hot") {
        pour("tea");
    }
}
