use calculator::Calculator;

fn main() {
    let mut whole = Calculator::<i64>::default();
    let mut real = Calculator::<f64>::default();

    for line in std::env::args().skip(1) {
        let outcome = std::panic::catch_unwind(|| calculator::parser::parse(&line).is_ok());

        if calculator::is_comment(&line) || outcome.is_err() {
            continue;
        }
        match whole.run(&line) {
            Ok(value) => println!("{value} {:?}", real.run(&line)),
            Err(error) => println!("{error}"),
        }
    }
}
