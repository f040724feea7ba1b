extern "C" {
    fn native(number: i32) -> i32;
}

pub fn next(number: i32) -> i32 {
    unsafe { native(number) } /* ran 1 */
}

/// ```
/// assert_eq!(parts::identity(3), 3);
/// ```
pub fn identity<T>(value: T) -> T {
    value /* ran 1 */
}

pub fn idle() -> i32 {
    outside::two() /* ran 0 */
}

#[cfg(feature = "extra")]
pub fn extra() -> i32 {
    3
}

derive::same! {
    #[cfg(not(from_config))]
    compile_error!("the flags of .cargo/config.toml are lost");
}
