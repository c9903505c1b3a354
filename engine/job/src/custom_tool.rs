//! A tool that a Rust program adds to its run.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use fanout_provider::ToolSpec;
use fanout_toolspec::Tool;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{AnyError, structured};

/// The longest name that providers accept.
const MAX_NAME_BYTES: usize = 64;

type Output = Pin<Box<dyn Future<Output = Result<String, AnyError>> + Send>>;

/// A tool of your own. It runs in your process, with no guard or confinement.
#[derive(Clone)]
pub struct CustomTool {
    spec: Arc<ToolSpec>,
    may_change: bool,
    handler: Arc<dyn Fn(Value) -> Output + Send + Sync>,
}

impl CustomTool {
    /// A tool whose arguments have the JSON Schema `parameters`. The model reads what `handler`
    /// returns, errors included. Arguments that do not deserialize never reach it.
    pub fn new<Arguments, Work>(
        name: impl Into<String>,
        description: impl Into<String>,
        parameters: Value,
        handler: impl Fn(Arguments) -> Work + Send + Sync + 'static,
    ) -> Self
    where
        Arguments: DeserializeOwned,
        Work: Future<Output = Result<String, AnyError>> + Send + 'static,
    {
        let spec = ToolSpec { name: name.into(), description: description.into(), parameters };
        let handler = move |arguments| -> Output {
            let work = serde_json::from_value(arguments).map(&handler);
            Box::pin(async { work.map_err(|error| format!("bad arguments: {error}"))?.await })
        };
        Self { spec: Arc::new(spec), may_change: true, handler: Arc::new(handler) }
    }

    /// Declares that it changes nothing. Read-only agents may then have it, and a call that was cut
    /// off is simply made again.
    pub fn read_only(self) -> Self {
        Self { may_change: false, ..self }
    }

    /// The name that models call it by, and that plans list it by.
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// What a model is told of it.
    pub fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    /// Whether a call may change something.
    pub fn may_change(&self) -> bool {
        self.may_change
    }

    /// Makes one call.
    pub async fn call(&self, arguments: Value) -> Result<String, AnyError> {
        (self.handler)(arguments).await
    }

    /// Says why it cannot be offered beside the `earlier` ones, if it cannot.
    pub(crate) fn check(&self, earlier: &[Self]) -> Result<(), &'static str> {
        let name = self.name();
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.bytes().all(is_allowed) {
            Err("its name must be 1 to 64 letters, digits, `_` or `-`")
        } else if name.parse::<Tool>().is_ok() || structured::is_tool(name) {
            Err("a built-in tool has that name; choose another")
        } else if earlier.iter().any(|tool| tool.name() == name) {
            Err("it was added twice")
        } else if self.spec.parameters["type"] != "object" {
            Err(r#"the schema of its arguments must have "type": "object""#)
        } else {
            Ok(())
        }
    }
}

impl fmt::Debug for CustomTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CustomTool").field(&self.name()).finish()
    }
}
