pub trait Number: Copy + Default + PartialEq {
    fn from_digits(value: u32) -> Self;
    fn apply(self, operator: char, other: Self) -> Self;

    fn is_zero(self) -> bool {
        self == Self::default()
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            #[inline]
            fn from_digits(value: u32) -> Self {
                value as $type
            }

            fn apply(self, operator: char, other: Self) -> Self {
                match operator {
                    '+' => self + other,
                    '-' => self - other,
                    '*' => self * other,
                    '/' => self / other,
                    _ => unreachable!("the parser made {operator}"),
                }
            }
        }
    )*};
}

numbers!(i32, i64, f64);
