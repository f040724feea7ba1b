use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

#[test]
fn answers_until_it_is_killed() {
    let mut server = Command::new(env!("CARGO_BIN_EXE_squares"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut answers = BufReader::new(server.stdout.take().unwrap()).lines();

    for (question, answer) in [(7, "49"), (8, "64")] {
        writeln!(server.stdin.as_mut().unwrap(), "{question}").unwrap();
        assert_eq!(answers.next().unwrap().unwrap(), answer);
    }
    server.kill().unwrap();
    server.wait().unwrap();
}
