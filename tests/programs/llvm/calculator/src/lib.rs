//! A calculator that uses most of Rust's ways to branch: generics, closures, macros and `?`.
pub mod lexer;
pub mod number;
pub mod parser;

use number::Number;
use parser::Expression;
use std::collections::HashMap;
use std::fmt;

#[derive(Debug, Clone, PartialEq)]
pub enum Error {
    Unexpected(char),
    EndOfInput,
    Unknown(String),
    DivisionByZero,
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Error::Unexpected(c) if c.is_control() => write!(out, "a control character"),
            Error::Unexpected(c) => write!(out, "unexpected {c}"),
            Error::Unknown(name) => write!(out, "unknown {name}"),
            Error::EndOfInput | Error::DivisionByZero => write!(out, "{self:?}"),
        }
    }
}

#[derive(Default)]
pub struct Calculator<N> {
    variables: HashMap<String, N>,
}

impl<N: Number> Calculator<N> {
    pub fn run(&mut self, line: &str) -> Result<N, Error> {
        let Some((name, rest)) = line.split_once('=') else {
            return self.evaluate(&parser::parse(line)?);
        };
        let value = self.run(rest)?;

        self.variables.insert(name.trim().to_owned(), value);
        Ok(value)
    }

    fn evaluate(&self, expression: &Expression) -> Result<N, Error> {
        Ok(match expression {
            Expression::Literal(value) => N::from_digits(*value),
            Expression::Variable(name) => *self.variables.get(name).ok_or_else(|| {
                // A closure that only some instances run.
                Error::Unknown(name.clone())
            })?,
            Expression::Binary(operator, left, right) => {
                let (left, right) = (self.evaluate(left)?, self.evaluate(right)?);

                if *operator == '/' && right == N::default() {
                    return Err(Error::DivisionByZero);
                }
                left.apply(*operator, right)
            }
        })
    }

    pub fn never_instantiated(&self) -> Vec<N> {
        self.variables.values().map(|value| *value).collect()
    }
}

pub async fn never_polled(line: &str) -> bool {
    line.is_empty() || line.starts_with('#')
}

/// Only the program uses this, so the library records it as unused.
#[inline]
pub fn is_comment(line: &str) -> bool {
    line.is_empty() || line.starts_with('#')
}
