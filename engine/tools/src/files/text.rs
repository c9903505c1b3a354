//! A file's text, and edits that leave every other byte of it as it was.

use bstr::ByteSlice;
use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use serde_json::Value;

use crate::ToolError;
use crate::arguments::Arguments;

/// Text without its byte order mark. UTF-16 is held as UTF-8; anything else as it is.
pub(super) struct Text {
    pub body: Vec<u8>,
    mark: Option<&'static Encoding>,
}

/// One replacement.
pub(super) struct Edit {
    pub old: String,
    new: String,
    everywhere: bool,
}

impl Edit {
    /// The call's own replacement, or the list in its `edits`.
    pub fn all(arguments: &Arguments) -> Result<Vec<Self>, ToolError> {
        // Some models send the list as a string of JSON.
        let edits = arguments.get("edits");
        let quoted = edits.and_then(|list| serde_json::from_str::<Value>(list.as_str()?).ok());
        match quoted.as_ref().or(edits).and_then(Value::as_array) {
            Some(edits) if !edits.is_empty() => {
                (edits.iter()).map(|edit| Self::one(&Arguments(edit.clone()))).collect()
            }
            _ => Ok(vec![Self::one(arguments)?]),
        }
    }

    fn one(arguments: &Arguments) -> Result<Self, ToolError> {
        Ok(Self {
            old: arguments.text("oldText")?.to_owned(),
            new: arguments.text("newText")?.to_owned(),
            everywhere: arguments.flag("replaceAll")?,
        })
    }
}

/// Git's rule: a zero byte near the start.
pub(super) fn is_binary(body: &[u8]) -> bool {
    body[..body.len().min(8_000)].contains(&0)
}

impl Text {
    /// `None` if the bytes are not text.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (mark, length) = Encoding::for_bom(bytes).unzip();
        let bytes = &bytes[length.unwrap_or(0)..];
        let body = match mark {
            Some(wide) if wide != UTF_8 => {
                let text = wide.decode_without_bom_handling_and_without_replacement(bytes)?;
                text.into_owned().into_bytes()
            }
            _ => bytes.to_vec(),
        };
        (!is_binary(&body)).then_some(Self { body, mark })
    }

    pub fn encode(&self) -> Vec<u8> {
        let Some(encoding) = self.mark else {
            return self.body.clone();
        };
        let marked = ["\u{feff}".as_bytes(), &self.body].concat();
        if encoding == UTF_8 {
            return marked;
        }
        let order = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        marked.to_str_lossy().encode_utf16().flat_map(order).collect()
    }

    /// Makes the replacement and counts its places, or says why it cannot be made.
    pub fn apply(&mut self, edit: &Edit) -> Result<usize, String> {
        if edit.old.is_empty() {
            return Err("`oldText` is empty; to create a file, use `write`".to_owned());
        }
        if edit.old == edit.new {
            return Err("`oldText` and `newText` are the same".to_owned());
        }
        if !edit.new.is_ascii() && !self.body.is_utf8() {
            let advice = "write only ASCII here, or convert the file with `iconv` first";
            return Err(format!("it is not UTF-8, so `newText` would mix two encodings; {advice}"));
        }
        let (old, new) = self.with_own_line_endings(edit);
        let Some(first) = self.body.find(&old) else {
            return Err("`oldText` was not found; copy it exactly, without line numbers".to_owned());
        };
        if !edit.everywhere && self.body[first + 1..].contains_str(&old) {
            let advice = "add surrounding lines to single one out, or set `replaceAll`";
            return Err(format!("`oldText` occurs more than once; {advice}"));
        }
        let places = self.body.find_iter(&old).count();
        if (self.body.len() + places * new.len()) as u64 > super::folder::MAX_FILE_BYTES {
            return Err("the result would be larger than 64 MiB".to_owned());
        }
        self.body = self.body.replace(old, new);
        Ok(places)
    }

    /// Models write `\n` whatever the file has.
    fn with_own_line_endings(&self, edit: &Edit) -> (String, String) {
        let crlf = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
        if self.body.contains_str("\r\n") && self.body.contains_str(crlf(&edit.old)) {
            (crlf(&edit.old), crlf(&edit.new))
        } else {
            (edit.old.clone(), edit.new.clone())
        }
    }
}
