//! Turning words into the fields that a command would receive.

use crate::Refusal;
use crate::field::{Field, GLOB, Reach};
use crate::syntax::{Part, Word};
use crate::walk::Walk;

impl Walk<'_> {
    pub(crate) fn expand_all(&mut self, words: &[Word]) -> Result<Vec<Field>, Refusal> {
        let mut fields = Vec::new();
        for word in words {
            fields.extend(self.expand(word)?);
        }
        Ok(fields)
    }

    /// One field, as in an assignment or a redirection.
    pub(crate) fn expand_whole(&mut self, word: &Word) -> Result<Field, Refusal> {
        self.deeper(|walk| {
            let mut whole = Field::default();
            for part in word {
                append(&mut whole, &walk.value(part)?.0);
            }
            Ok(whole)
        })
    }

    fn expand(&mut self, word: &Word) -> Result<Vec<Field>, Refusal> {
        if is_assignment(word) {
            return Ok(vec![self.expand_whole(word)?]);
        }
        let (mut fields, mut open) = (Vec::new(), None::<Field>);
        for part in word {
            let (value, splits) = self.value(part)?;
            if !splits {
                append(open.get_or_insert_default(), &value);
                continue;
            }
            for (index, piece) in value.text.split(char::is_whitespace).enumerate() {
                if index > 0 {
                    fields.extend(open.take());
                }
                if !piece.is_empty() {
                    append(open.get_or_insert_default(), &globbed(value.with_text(piece)));
                }
            }
        }
        fields.extend(open);
        let braced =
            |part: &Part| matches!(part, Part::Text { text, quoted: false } if text.contains('{'));
        match word.iter().any(braced) {
            true => self.expand_braces(fields),
            false => Ok(fields),
        }
    }

    /// A part's value, and whether the shell splits it at blanks.
    fn value(&mut self, part: &Part) -> Result<(Field, bool), Refusal> {
        let (value, splits) = match part {
            Part::Text { text, quoted: true } => (Field::new(text), false),
            Part::Text { text, .. } => (globbed(Field::new(text)), false),
            Part::Variable { name, fallback, quoted } => {
                let (value, fallback) = (self.variable(name), self.expand_whole(fallback)?);
                let value = if value.text.is_empty() { fallback } else { value };
                (value, !quoted || name == "@")
            }
            Part::Output { script, quoted } => {
                let output = self.subshell(|walk| {
                    walk.scope.is_captured = true;
                    walk.script(script)
                })?;
                (output.with_text(output.text.trim_end_matches('\n')), !quoted)
            }
            Part::Opaque(inner) => {
                self.expand_whole(inner)?;
                (Field::unknown(), false)
            }
        };
        self.spend(value.text.len())?;
        Ok((value, splits))
    }

    fn expand_braces(&mut self, mut waiting: Vec<Field>) -> Result<Vec<Field>, Refusal> {
        let mut fields = Vec::new();
        waiting.reverse();
        while let Some(field) = waiting.pop() {
            let Some((before, choices, after)) = innermost_braces(&field.text) else {
                fields.push(field);
                continue;
            };
            for choice in choices.rsplit(',') {
                self.spend(field.text.len())?;
                waiting.push(field.with_text([before, choice, after].concat()));
            }
        }
        Ok(fields)
    }
}

pub(crate) fn is_assignment(word: &Word) -> bool {
    matches!(word.first(), Some(Part::Text { text, quoted: false }) if Field::new(text).assignment().is_some())
}

fn innermost_braces(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices('{').find_map(|(open, _)| {
        let inside = &text[open + 1..];
        let (choices, after) = inside.split_at(inside.find(['{', '}'])?);
        let after = after.strip_prefix('}').filter(|_| choices.contains(','))?;
        Some((&text[..open], choices, after))
    })
}

fn globbed(field: Field) -> Field {
    match field.text.contains(GLOB) {
        true => field.reaching(Reach::Matches),
        false => field,
    }
}

fn append(field: &mut Field, more: &Field) {
    field.text += &more.text;
    field.reach = field.reach.max(more.reach);
}
