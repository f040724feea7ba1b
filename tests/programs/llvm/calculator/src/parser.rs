use crate::lexer::{tokens, Token};
use crate::Error;
use std::iter::Peekable;

pub enum Expression {
    Literal(u32),
    Variable(String),
    Binary(char, Box<Expression>, Box<Expression>),
}

const LEVELS: [&str; 2] = ["+-", "*/"];

pub fn parse(text: &str) -> Result<Expression, Error> {
    binary(&mut tokens(text)?.into_iter().peekable(), 0)
}

fn binary<I: Iterator<Item = Token>>(rest: &mut Peekable<I>, level: usize) -> Result<Expression, Error> {
    if level == LEVELS.len() {
        return operand(rest);
    }
    let mut left = binary(rest, level + 1)?;

    loop {
        match rest.next_if(|token| matches!(token, Token::Symbol(c) if LEVELS[level].contains(*c))) {
            Some(Token::Symbol(operator)) => {
                left = Expression::Binary(operator, left.into(), binary(rest, level + 1)?.into())
            }
            _ => break Ok(left),
        }
    }
}

fn operand<I: Iterator<Item = Token>>(rest: &mut Peekable<I>) -> Result<Expression, Error> {
    match rest.next().ok_or(Error::EndOfInput)? {
        Token::Digits(value) => Ok(Expression::Literal(value)),
        Token::Name(name) => Ok(Expression::Variable(name)),
        Token::Symbol('(') => {
            let inner = binary(rest, 0)?;

            assert!(rest.next() == Some(Token::Symbol(')')), "unbalanced");
            Ok(inner)
        }
        Token::Symbol(c) => Err(Error::Unexpected(c)),
    }
}
