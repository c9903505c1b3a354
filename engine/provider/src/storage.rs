//! Makes a message fit to store, so that a later try can send it again.

use serde_json::Value;

use crate::{Api, Block, Message, Reasoning};

impl Message {
    /// This message with `mask` applied to its texts, and with no reasoning that can be read.
    pub fn for_storage(&self, mask: impl Fn(&str) -> String) -> Self {
        let mut message = self.clone();
        match &mut message {
            Self::User(text) => *text = mask(text),
            Self::ToolResults(all) => all.iter_mut().for_each(|it| it.content = mask(&it.content)),
            Self::Assistant(turn) => turn.blocks.retain_mut(|block| {
                match block {
                    Block::Text(text) => *text = mask(text),
                    Block::ToolCall(call) => {
                        call.arguments.iter_mut().for_each(|it| mask_all(it, &mask))
                    }
                    Block::Reasoning(reasoning) => return reasoning.drop_text(),
                }
                true
            }),
        }
        message
    }
}

impl Reasoning {
    /// Leaves only what is signed or encrypted. Says whether the API will still take it back.
    fn drop_text(&mut self) -> bool {
        let fields = self.item.as_object_mut().into_iter().flatten();
        match self.api {
            // The signature covers the text, so a block is only valid whole.
            Api::Anthropic => return self.item["thinking"].as_str().is_none_or(str::is_empty),
            // Some servers want the field back, even empty.
            Api::OpenAi => fields.filter(|it| it.1.is_string()).for_each(|it| *it.1 = "".into()),
            Api::OpenAiResponses => {
                fields.filter_map(|it| it.1.as_array_mut()).for_each(Vec::clear);
            }
        }
        true
    }
}

fn mask_all(value: &mut Value, mask: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = mask(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_all(item, mask)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask_all(field, mask)),
        _ => {}
    }
}
