//! Rust programs that leave calls open. Each argument runs one case, in functions of its own.
//!
//! A comment "NAME: N" says that the line runs N times in the case NAME.
use std::collections::HashMap;
use std::future::Future;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::task::{Context, Poll, Waker};

extern "C" {
    fn raise(signal: i32) -> i32;
    fn fork() -> i32;
    fn waitpid(pid: i32, status: *mut i32, options: i32) -> i32;
}

#[inline(never)]
fn die_if(is_time: bool) {
    if is_time {
        unsafe { raise(9) };
    }
}

#[inline(never)]
fn leave_if(is_time: bool) {
    if is_time {
        std::process::exit(0);
    }
}

fn handle(request: u32, table: &mut HashMap<u32, u32>, last: u32) -> Result<u32, String> {
    *table.entry(request % 3).or_insert(0) += 1; // server: 5
    die_if(request == last); // server: 5
    Ok(request * 2) // server: 4
}

fn serve(last: u32) -> Result<(), String> {
    let mut table = HashMap::new(); // server: 1
    let mut request = 0; // server: 1
    loop {
        if request > 100 { // server: 5
            break; // server: 0
        }
        let answer = handle( // server: 5
            request, // server: 5
            &mut table, // server: 5
            last, // server: 5
        )?;
        println!("{answer}"); // server: 4
        request += 1; // server: 4
    }
    println!("saving state"); // server: 0
    Ok(()) // server: 0
}

fn turn_forever(last: u32) -> ! {
    let mut turn = 0; // endless: 1
    loop {
        turn += 1; // endless: 3
        if turn % 2 == 0 { // endless: 3
            println!("even"); // endless: 1
        }
        die_if(turn == last); // endless: 3
        println!("turned"); // endless: 2
    }
}

/// The only end is the exit, but each addition has a check that cannot return either.
fn add_up(values: &[u8]) {
    let mut sum = 0; // check: 1
    let mut index = 0; // check: 1
    loop {
        if sum > 200 { // check: 3
            std::process::exit(1); // check: 0
        }
        sum += values[index]; // check: 3
        index += 1; // check: 2
    }
}

fn each<T>(items: &[T], mut action: impl FnMut(&T)) {
    for item in items {
        action(item);
    }
}

fn chain(last: i32) {
    let total: i32 = (0..10) // closure: 1
        .filter(|number| number % 2 == 0)
        .map(|number| {
            each(&[number], |item| leave_if(*item == last));
            number + 1 // closure: 2
        })
        .sum();
    let five = 5; // closure: 0
    println!("{total} {five}"); // closure: 0
}

fn is_fine(number: usize) -> bool {
    if number == 2 { // assert: 3
        std::process::abort(); // assert: 1
    }
    true // assert: 2
}

fn assert_all(count: usize) {
    let mut number = 0; // assert: 1
    while number < count { // assert: 3
        assert!( // assert: 3
            is_fine(number), // assert: 3
            "{number} is not fine"
        );
        number += 1; // assert: 2
    }
    println!("all fine"); // assert: 0
}

struct Guard(bool);

impl Drop for Guard {
    fn drop(&mut self) {
        die_if(self.0); // drop: 2
    }
}

fn guard(fates: &[bool]) {
    for &is_fatal in fates {
        let _guard = Guard(is_fatal); // drop: 2
        if is_fatal { // drop: 2
            continue; // drop: 1
        }
        println!("harmless"); // drop: 1
    }
    println!("dropped"); // drop: 0
}

fn start_workers(count: usize) {
    let mut pids = Vec::new(); // fork: 1
    for number in 0..count {
        let pid = unsafe { fork() }; // fork: 3
        match pid { // fork: 6
            -1 => panic!("no fork"), // fork: 0
            0 => {
                leave_if(number < count); // fork: 3
                println!("stayed"); // fork: 0
            }
            _ => pids.push(pid), // fork: 3
        }
    }
    while let Some(pid) = pids.pop() { // fork: 4
        unsafe { waitpid(pid, std::ptr::null_mut(), 0) }; // fork: 3
    }
}

async fn pause() {
    let mut is_ready = true;
    std::future::poll_fn(|_| {
        is_ready = !is_ready;
        if is_ready { Poll::Ready(()) } else { Poll::Pending }
    })
    .await
}

async fn work(last: u32) {
    let mut turn = 0; // async: 1
    loop {
        println!("waiting"); // async: 3
        pause().await;
        if turn > 100 { // async: 3
            println!("tired"); // async: 0
        }
        die_if(turn == last); // async: 3
        turn += 1; // async: 2
    }
}

fn poll_work(last: u32) {
    let mut future = std::pin::pin!(work(last)); // async: 1
    let mut context = Context::from_waker(Waker::noop());
    while future.as_mut().poll(&mut context).is_pending() {} // async: 4
    println!("polled"); // async: 0
}

/// std starts a command by posix_spawn(), or by fork() if the command has a user.
fn run(program: &str, user: Option<u32>) -> io::Result<usize> {
    let mut command = Command::new(program);
    if let Some(user) = user {
        command.uid(user);
    }
    let output = command.output()?;
    match output.status.code() {
        Some(0) => Ok(output.stdout.len()),
        _ => Err(io::Error::other("failed")),
    }
}

fn run_commands() {
    each(&[None, Some(0)], |&user| {
        assert_eq!(run("echo", user).unwrap(), 1);
        assert!(run("false", user).is_err());
        assert!(run("/no/such/program", user).is_err());
    });
}

fn main() {
    let number = std::hint::black_box(4);
    match std::env::args().nth(1).unwrap().as_str() {
        "server" => serve(number).unwrap(),
        "endless" => turn_forever(number - 1),
        "check" => {
            std::panic::set_hook(Box::new(|_| std::process::abort()));
            add_up(std::hint::black_box(&[1, 2]))
        }
        "closure" => chain(number as i32),
        "assert" => assert_all(number as usize),
        "drop" => guard(std::hint::black_box(&[false, true, false])),
        "fork" => start_workers(number as usize - 1),
        "async" => poll_work(number - 2),
        _ => run_commands(),
    }
}
