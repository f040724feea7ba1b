use std::process::Command;

#[test]
fn calls() {
    the_app::mark_c();
}

/// The program runs once the shell that started it is gone, so no ancestor leads to this test.
#[test]
fn starts_an_orphan() {
    let script = r#"(while kill -0 $$; do :; done; "$0") &"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_the-app")]);
    let mut child = shell.stdout(std::process::Stdio::piped()).spawn().unwrap();
    let mut output = child.stdout.take().unwrap();
    child.wait().unwrap();
    std::io::copy(&mut output, &mut std::io::sink()).unwrap();
}
