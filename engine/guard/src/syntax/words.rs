//! Quoting, and the expansions that a word can hold.

use super::{Parser, Part, Refusal, Word, ends_word, in_name};

impl Parser<'_> {
    pub(super) fn words(&mut self) -> Result<Vec<Word>, Refusal> {
        std::iter::from_fn(|| self.word().transpose()).collect()
    }

    /// `None` at an operator or the end.
    pub(super) fn word(&mut self) -> Result<Option<Word>, Refusal> {
        self.skip_blanks();
        let mut word = Word::new();
        while let Some(letter) = self.peek() {
            if self.eat("<(") || self.eat(">(") {
                let script = self.nested(|parser| parser.script_until(")"))?;
                word.push(Part::Opaque(vec![Part::Output { script, quoted: true }]));
            } else if letter == '(' && ends_with(&word, &['=', '!', '@', '?', '*', '+']) {
                word.push(Part::Opaque(self.nested(Self::list)?));
            } else if ends_word(letter) {
                break;
            } else if (word.is_empty() || ends_with(&word, &['='])) && self.eat("~") {
                word.push(self.tilde());
            } else {
                self.piece(&mut word)?;
            }
        }
        Ok((!word.is_empty()).then_some(word))
    }

    /// One character, quotation or expansion.
    fn piece(&mut self, word: &mut Word) -> Result<(), Refusal> {
        if self.eat("\\\n") {
        } else if self.eat("\\") {
            push(word, self.next().unwrap_or('\\'), true);
        } else if self.eat("'") {
            let text = self.take_while(|letter| letter != '\'').to_owned();
            self.expect("'")?;
            word.push(Part::Text { text, quoted: true });
        } else if self.eat("$'") {
            let text = self.escaped()?;
            word.push(Part::Text { text, quoted: true });
        } else if self.eat("\"") || self.eat("$\"") {
            word.extend(self.quoted(Some("\""))?);
        } else if let Some(part) = self.expansion(false)? {
            word.push(part);
        } else {
            let letter = self.next().ok_or_else(|| self.expected("a closing bracket"))?;
            push(word, letter, false);
        }
        Ok(())
    }

    pub(super) fn expansions_in(&mut self, text: &str) -> Result<Word, Refusal> {
        self.nested(|parser| Parser::new(text, parser.depth).quoted(None))
    }

    /// Text in which only `$`, backquotes and backslashes are special.
    fn quoted(&mut self, closer: Option<&str>) -> Result<Word, Refusal> {
        let mut word = vec![Part::Text { text: String::new(), quoted: true }];
        while !closer.is_some_and(|closer| self.eat(closer)) {
            if let Some(part) = self.expansion(true)? {
                word.push(part);
                continue;
            }
            match self.next() {
                Some('\\') if self.eat("\n") => {}
                Some('\\') if self.rest.starts_with(['$', '`', '"', '\\']) => {
                    push(&mut word, self.next().unwrap_or_default(), true);
                }
                Some(letter) => push(&mut word, letter, true),
                None if closer.is_some() => return Err(self.expected("a closing quote")),
                None => break,
            }
        }
        Ok(word)
    }

    fn expansion(&mut self, quoted: bool) -> Result<Option<Part>, Refusal> {
        if self.eat("`") {
            let script =
                self.nested(|parser| Parser::new(&parser.backquoted()?, parser.depth).whole())?;
            return Ok(Some(Part::Output { script, quoted }));
        }
        let starts = |letter| in_name(letter) || "({@*#?$!-".contains(letter);
        if !self.rest.strip_prefix('$').is_some_and(|rest| rest.starts_with(starts)) {
            return Ok(None);
        }
        self.next();
        Ok(Some(if let Some(sum) = self.arithmetic()? {
            Part::Opaque(sum)
        } else if self.eat("(") {
            // A line break inside does not start the here-documents opened outside.
            let outside = std::mem::take(&mut self.pending);
            let script = self.nested(|parser| parser.script_until(")"))?;
            self.pending.splice(..0, outside);
            Part::Output { script, quoted }
        } else if self.eat("{") {
            self.nested(|parser| parser.braced(quoted))?
        } else if self.rest.starts_with(|letter: char| in_name(letter) && !letter.is_numeric()) {
            variable(self.take_while(in_name), quoted)
        } else {
            variable(&self.next().unwrap_or_default().to_string(), quoted)
        }))
    }

    /// The inside of `${...}`.
    fn braced(&mut self, quoted: bool) -> Result<Part, Refusal> {
        let name = self.take_while(|letter| in_name(letter) || letter == '@').to_owned();
        let defaults = [":-", ":=", "-", "="].iter().any(|operator| self.eat(operator));
        let required = self.eat(":?") || self.eat("?");
        let plain = self.eat("%/}");
        let mut inner = Word::new();
        while !plain && !self.eat("}") {
            self.piece(&mut inner)?;
        }
        let fallback = match inner.is_empty() {
            _ if required => vec![Part::Opaque(inner)],
            false if !defaults => return Ok(Part::Opaque(inner)),
            _ => inner,
        };
        Ok(Part::Variable { name, fallback, quoted })
    }

    /// `((...))`, unless the brackets show it to be one subshell inside another.
    pub(super) fn arithmetic(&mut self) -> Result<Option<Word>, Refusal> {
        let Some(inside) = self.rest.strip_prefix("((") else {
            return Ok(None);
        };
        let mut open = 1;
        let end = inside.find(|letter| {
            open += i32::from(letter == '(') - i32::from(letter == ')');
            open == 0
        });
        let Some(end) = end.filter(|&end| inside[end..].starts_with("))")) else {
            return Ok(None);
        };
        self.rest = &inside[end + 2..];
        self.expansions_in(&inside[..end]).map(Some)
    }

    /// An array's elements or an extended glob's alternatives.
    fn list(&mut self) -> Result<Word, Refusal> {
        self.expect("(")?;
        let mut parts = Word::new();
        loop {
            self.skip_lines()?;
            match self.word()? {
                Some(word) => parts.extend(word),
                None if self.eat("|") => {}
                None => return self.expect(")").map(|()| parts),
            }
        }
    }

    fn tilde(&mut self) -> Part {
        if self.eat("+") {
            return variable("PWD", true);
        }
        match self.take_while(in_name) {
            "" => variable("HOME", true),
            user => Part::Text { text: format!("/home/{user}"), quoted: true },
        }
    }

    fn backquoted(&mut self) -> Result<String, Refusal> {
        let mut text = String::new();
        loop {
            match self.next().ok_or_else(|| self.expected("a closing backquote"))? {
                '`' => return Ok(text),
                '\\' if self.rest.starts_with(['`', '$', '\\']) => text.extend(self.next()),
                letter => text.push(letter),
            }
        }
    }

    /// The inside of `$'...'`.
    fn escaped(&mut self) -> Result<String, Refusal> {
        let mut text = String::new();
        loop {
            match self.next().ok_or_else(|| self.expected("a closing quote"))? {
                '\'' => return Ok(text),
                '\\' if self.eat("n") => text.push('\n'),
                '\\' if self.eat("t") => text.push('\t'),
                '\\' if self.eat("x") => text.extend(self.code(16, 2)),
                '\\' if self.eat("u") => text.extend(self.code(16, 4)),
                '\\' => text.extend(self.code(8, 3).or_else(|| self.next())),
                letter => text.push(letter),
            }
        }
    }

    fn code(&mut self, radix: u32, most: usize) -> Option<char> {
        let digits = self.rest.chars().take(most).take_while(|digit| digit.is_digit(radix));
        let (digits, rest) = self.rest.split_at(digits.count());
        self.rest = rest;
        char::from_u32(u32::from_str_radix(digits, radix).ok()?)
    }
}

fn variable(name: &str, quoted: bool) -> Part {
    let (name, fallback) = (name.to_owned(), Word::new());
    Part::Variable { name, fallback, quoted }
}

fn push(word: &mut Word, letter: char, quoted: bool) {
    match word.last_mut() {
        Some(Part::Text { text, quoted: same }) if *same == quoted => text.push(letter),
        _ => word.push(Part::Text { text: letter.into(), quoted }),
    }
}

fn ends_with(word: &Word, letters: &[char]) -> bool {
    matches!(word.last(), Some(Part::Text { text, quoted: false }) if text.ends_with(letters))
}
