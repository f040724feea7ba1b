fn main() {
    println!("{}", parts::idle()); /* ran 0 */
}
