//! Lists, pipelines, compound commands and redirections.

use std::cell::OnceCell;
use std::rc::Rc;

use super::{
    Command, Ending, HereDocument, Kind, Parser, Part, Pipeline, Redirect, Refusal, Script, Word,
    ends_word,
};

const CLOSERS: [&str; 8] = ["}", "then", "elif", "else", "fi", "do", "done", "esac"];

impl Parser<'_> {
    /// Pipelines, up to whatever closes the enclosing construct.
    pub(super) fn script(&mut self) -> Result<Script, Refusal> {
        let mut script = Script::new();
        loop {
            self.skip_lines()?;
            if self.rest.is_empty()
                || self.rest.starts_with([')', ';'])
                || CLOSERS.iter().any(|closer| self.at_keyword(closer))
            {
                return Ok(script);
            }
            script.push(self.pipeline()?);
        }
    }

    fn pipeline(&mut self) -> Result<Pipeline, Refusal> {
        while ["!", "time -p", "time", "coproc"].iter().any(|prefix| self.keyword(prefix)) {}
        let mut commands = vec![self.nested(Self::command)?];
        while !self.rest.starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines()?;
            commands.push(self.nested(Self::command)?);
        }
        let ending = if self.eat("&&") {
            Ending::And
        } else if self.eat("&") {
            Ending::Background
        } else {
            let ends_case = self.rest.starts_with(";;") || self.rest.starts_with(";&");
            let _ = self.eat("||") || (!ends_case && self.eat(";"));
            Ending::Other
        };
        Ok(Pipeline { commands, ending })
    }

    fn command(&mut self) -> Result<Command, Refusal> {
        let Some(kind) = self.compound()? else {
            return self.simple();
        };
        let mut redirects = Vec::new();
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
        }
        Ok(Command { kind, redirects })
    }

    fn compound(&mut self) -> Result<Option<Kind>, Refusal> {
        self.skip_blanks();
        Ok(Some(if let Some(sum) = self.arithmetic()? {
            Kind::Words(vec![sum])
        } else if self.eat("(") {
            Kind::Subshell(self.script_until(")")?)
        } else if self.keyword("{") {
            Kind::Group(self.script_until("}")?)
        } else if self.keyword("[[") {
            Kind::Words(self.test()?)
        } else if self.keyword("if") {
            Kind::Group(self.branches()?)
        } else if self.keyword("case") {
            Kind::Group(self.cases()?)
        } else if self.keyword("while") || self.keyword("until") {
            let condition = self.script_until("do")?;
            let body = self.script_until("done")?;
            Kind::While { condition, body }
        } else if self.keyword("for") || self.keyword("select") {
            self.for_loop()?
        } else if self.keyword("function") {
            let name = self.name();
            self.function(name)?
        } else {
            return Ok(None);
        }))
    }

    fn simple(&mut self) -> Result<Command, Refusal> {
        let (mut words, mut redirects) = (Vec::new(), Vec::new());
        loop {
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else if let Some(word) = self.word()? {
                words.push(word);
            } else {
                break;
            }
        }
        let kind = match &words[..] {
            [name] if self.rest.starts_with('(') => self.function(literal(name))?,
            [] if redirects.is_empty() => return Err(self.expected("a command")),
            _ => Kind::Simple(words),
        };
        Ok(Command { kind, redirects })
    }

    fn function(&mut self, name: String) -> Result<Kind, Refusal> {
        self.skip_blanks();
        let inside = self.rest.strip_prefix('(').map(str::trim_start);
        if let Some(rest) = inside.and_then(|inside| inside.strip_prefix(')')) {
            self.rest = rest;
        }
        self.skip_lines()?;
        let body = Rc::new(self.nested(Self::command)?);
        Ok(Kind::Function { name, body })
    }

    fn branches(&mut self) -> Result<Script, Refusal> {
        let mut script = self.script()?;
        while ["then", "elif", "else"].iter().any(|word| self.keyword(word)) {
            script.extend(self.script()?);
        }
        self.expect("fi").map(|()| script)
    }

    fn cases(&mut self) -> Result<Script, Refusal> {
        let mut script = vec![unrun(self.word()?.into_iter().collect())];
        self.skip_lines()?;
        self.expect("in")?;
        loop {
            self.skip_lines()?;
            if self.keyword("esac") {
                return Ok(script);
            }
            self.eat("(");
            let mut patterns = self.words()?;
            while self.eat("|") {
                patterns.extend(self.words()?);
            }
            self.expect(")")?;
            script.push(unrun(patterns));
            script.extend(self.script()?);
            let _ = self.eat(";;&") || self.eat(";;") || self.eat(";&");
        }
    }

    fn for_loop(&mut self) -> Result<Kind, Refusal> {
        let name = self.name();
        self.skip_lines()?;
        let values = match self.keyword("in") {
            true => self.words()?,
            false => vec![vec![Part::Opaque(self.arithmetic()?.unwrap_or_default())]],
        };
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        let body = if self.keyword("{") {
            self.script_until("}")?
        } else {
            self.expect("do")?;
            self.script_until("done")?
        };
        Ok(Kind::For { name, values, body })
    }

    /// The inside of `[[ ]]`, where operators are not the shell's.
    fn test(&mut self) -> Result<Vec<Word>, Refusal> {
        let mut words = Vec::new();
        while !self.keyword("]]") {
            match self.word()? {
                Some(word) => words.push(word),
                None => drop(self.next().ok_or_else(|| self.expected("`]]`"))?),
            }
        }
        Ok(words)
    }

    fn redirect(&mut self) -> Result<Option<Redirect>, Refusal> {
        const OPERATORS: [&str; 12] =
            ["<<<", "<<-", "<<", "&>>", "&>", ">>", ">|", ">&", "<>", "<&", ">", "<"];
        self.skip_blanks();
        let rest = self.rest.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let operator = OPERATORS.into_iter().find(|known| rest.starts_with(known));
        let Some(operator) = operator.filter(|known| !rest[known.len()..].starts_with('(')) else {
            return Ok(None);
        };
        self.rest = &rest[operator.len()..];
        let before = self.rest;
        let word = self.word()?.ok_or_else(|| self.expected("a file name"))?;
        let spelling = &before[..before.len() - self.rest.len()];
        Ok(Some(match operator {
            "<<<" => Redirect::Text(Rc::new(OnceCell::from(word))),
            "<<" | "<<-" => {
                let text = Rc::new(OnceCell::new());
                self.pending.push(HereDocument {
                    delimiter: literal(&word),
                    expands: !spelling.contains(['\'', '"', '\\']),
                    strips_tabs: operator == "<<-",
                    text: text.clone(),
                });
                Redirect::Text(text)
            }
            ">&" if spelling.trim().chars().all(|it| it.is_ascii_digit() || it == '-') => {
                Redirect::Descriptor
            }
            "<" | "<&" => Redirect::Read(word),
            _ => Redirect::Write { target: word, appends: operator.ends_with(">>") },
        }))
    }

    fn here_document(&mut self, document: HereDocument) -> Result<(), Refusal> {
        let mut text = String::new();
        while !self.rest.is_empty() {
            if document.strips_tabs {
                self.take_while(|letter| letter == '\t');
            }
            let line = self.take_while(|letter| letter != '\n');
            self.next();
            if line == document.delimiter {
                break;
            }
            text.extend([line, "\n"]);
        }
        let word = match document.expands {
            true => self.expansions_in(&text)?,
            false => vec![Part::Text { text, quoted: true }],
        };
        document.text.get_or_init(|| word);
        Ok(())
    }

    pub(super) fn script_until(&mut self, closer: &str) -> Result<Script, Refusal> {
        let script = self.script()?;
        self.expect(closer).map(|()| script)
    }

    fn name(&mut self) -> String {
        self.skip_blanks();
        self.take_while(|letter| !ends_word(letter)).to_owned()
    }

    fn at_keyword(&self, keyword: &str) -> bool {
        (self.rest.strip_prefix(keyword))
            .is_some_and(|rest| rest.chars().next().is_none_or(ends_word))
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.at_keyword(keyword) && self.eat(keyword)
    }

    pub(super) fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.take_while(|letter| letter != '\n');
        }
    }

    pub(super) fn skip_lines(&mut self) -> Result<(), Refusal> {
        self.skip_blanks();
        while self.eat("\n") {
            for document in std::mem::take(&mut self.pending) {
                self.here_document(document)?;
            }
            self.skip_blanks();
        }
        Ok(())
    }
}

fn unrun(words: Vec<Word>) -> Pipeline {
    let (kind, redirects) = (Kind::Words(words), Vec::new());
    Pipeline { commands: vec![Command { kind, redirects }], ending: Ending::Other }
}

/// A word in a place where the shell removes quotes but expands nothing.
fn literal(word: &Word) -> String {
    let spell = |part: &Part| match part {
        Part::Text { text, .. } => text.clone(),
        Part::Variable { name, .. } => format!("${name}"),
        Part::Output { .. } | Part::Opaque(_) => String::new(),
    };
    word.iter().map(spell).collect()
}
