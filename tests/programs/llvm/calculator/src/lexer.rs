use crate::Error;

#[derive(Debug, PartialEq)]
pub enum Token {
    Digits(u32),
    Name(String),
    Symbol(char),
}

pub fn tokens(text: &str) -> Result<Vec<Token>, Error> {
    let mut rest = text.chars().peekable();
    let mut found = Vec::new();

    'tokens: while let Some(c) = rest.next() {
        found.push(match c {
            ' ' | '\t' => continue,
            '#' => break 'tokens,
            '+' | '-' | '*' | '/' | '(' | ')' => Token::Symbol(c),
            _ if c.is_alphanumeric() || c == '_' => {
                let mut word = String::from(c);

                while let Some(next) = rest.next_if(|c| c.is_alphanumeric()) {
                    word.push(next);
                }
                word.parse().map_or(Token::Name(word), Token::Digits)
            }
            _ => return Err(Error::Unexpected(c)),
        });
    }
    Ok(found)
}
