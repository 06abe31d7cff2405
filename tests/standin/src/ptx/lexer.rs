//! Splits PTX text into words and punctuation, leaving out comments.

pub struct Lexer<'a> {
    rest: &'a str,
    /// The line of the token that [`Lexer::peek`] returns.
    pub line: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut lexer = Lexer { rest: text, line: 1 };
        lexer.skip_blanks();
        lexer
    }

    /// The next token, which is empty at the end. An opcode is one word with its modifiers.
    pub fn peek(&self) -> &'a str {
        let in_word = |c: char| c.is_ascii_alphanumeric() || "_$%.".contains(c);
        match self.rest.find(|c| !in_word(c)) {
            Some(0) => &self.rest[..self.rest.ceil_char_boundary(1)],
            Some(end) => &self.rest[..end],
            None => self.rest,
        }
    }

    pub fn take(&mut self) -> Result<&'a str, String> {
        let token = self.peek();
        if token.is_empty() {
            return Err("the text ends too soon".into());
        }
        self.rest = &self.rest[token.len()..];
        self.skip_blanks();
        Ok(token)
    }

    /// Takes the next token if it is `token`.
    pub fn accept(&mut self, token: &str) -> bool {
        self.peek() == token && self.take().is_ok()
    }

    pub fn expect(&mut self, token: &str) -> Result<(), String> {
        match self.take()? {
            found if found == token => Ok(()),
            found => Err(format!("expected `{token}`, found `{found}`")),
        }
    }

    /// Takes an integer, or the bits of a float such as `0f3F800000`.
    pub fn number(&mut self) -> Result<u64, String> {
        let negative = self.accept("-");
        let token = self.take()?;
        let digits = token.trim_end_matches('U');
        let magnitude = match digits.split_at_checked(2) {
            Some(("0x" | "0f" | "0d", hex)) => u64::from_str_radix(hex, 16).ok(),
            Some((start, _)) if start.starts_with('0') => None,
            _ => digits.parse().ok(),
        };
        let magnitude = magnitude.ok_or_else(|| format!("expected a number, found `{token}`"))?;
        Ok(if negative { magnitude.wrapping_neg() } else { magnitude })
    }

    /// The text from here to the end of the statement.
    pub fn statement(&self) -> &'a str {
        self.rest.split(';').next().unwrap_or_default()
    }

    pub fn skip_statement(&mut self) -> Result<(), String> {
        while self.take()? != ";" {}
        Ok(())
    }

    fn skip_blanks(&mut self) {
        loop {
            let trimmed = self.rest.trim_ascii_start();
            self.line += self.rest[..self.rest.len() - trimmed.len()].matches('\n').count();
            self.rest = trimmed;
            if !trimmed.starts_with("//") {
                return;
            }
            self.rest = &trimmed[trimmed.find('\n').unwrap_or(trimmed.len())..];
        }
    }
}
