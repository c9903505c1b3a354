//! Agent types: Markdown files that give an agent its prompt, tools and model.

mod frontmatter;

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use self::frontmatter::Frontmatter;
use crate::{Access, Tool};

const BUILT_IN: [&str; 5] = [
    include_str!("built_in/claude.md"),
    include_str!("built_in/general-purpose.md"),
    include_str!("built_in/Explore.md"),
    include_str!("built_in/Plan.md"),
    include_str!("built_in/code-reviewer.md"),
];
/// Under the home folder, and under the project. Later ones win.
const FOLDERS: [&str; 5] =
    [".claude/agents", ".pi/agent/agents", ".pi/agents", ".pi/ultracode/agents", ".fanout/agents"];
const MAX_FILE_BYTES: u64 = 1 << 20;

/// A named kind of agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentType {
    /// What `agentType` calls it.
    pub name: String,
    /// Takes the place of the role's prompt, unless it is empty.
    pub prompt: String,
    /// Its tools; `None` leaves them to the role. Other programs' tools are left out.
    pub tools: Option<Vec<Tool>>,
    /// It may change no file, through the shell either.
    pub read_only: bool,
    /// Its model; `None` leaves it to the run.
    pub model: Option<String>,
    /// Its reasoning effort.
    pub thinking: Option<String>,
    /// Its file; `None` if it is built in.
    pub file: Option<PathBuf>,
}

/// Why an agent's type cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
pub enum AgentTypeError {
    /// No type has the name.
    #[error("unknown agent type `{name}`; the types are {}", known.join(", "))]
    Unknown {
        /// The name asked for.
        name: String,
        /// The names there are.
        known: Vec<String>,
    },
    /// The type's file cannot be used.
    #[error("{}: {cause}", file.display())]
    Unreadable {
        /// The file.
        file: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
}

/// The types that a run can use.
#[derive(Clone, Debug)]
pub struct AgentTypes {
    /// Strongest first. A broken file matters only to the agent that asks for it.
    entries: Vec<(String, Result<AgentType, AgentTypeError>)>,
}

impl AgentTypes {
    /// Loads the built-in types, then the user's, then those of each folder from the
    /// repository's root down to `project`. Later ones replace earlier ones of the same name.
    pub fn load(project: Option<&Path>, home: Option<&Path>) -> Self {
        let built_in = BUILT_IN.iter().filter_map(|text| AgentType::parse(text, None).ok());
        let built_in: Vec<_> = built_in.collect();
        let above = || project.into_iter().flat_map(Path::ancestors);
        let depth = above().position(|folder| folder.join(".git").exists());
        let projects: Vec<_> = above().take(depth.unwrap_or(0) + 1).collect();
        let files = (home.into_iter().chain(projects.into_iter().rev()))
            .flat_map(|base| FOLDERS.map(|folder| base.join(folder)))
            .flat_map(|folder| markdown_files(&folder));
        let loaded = files.map(|file| match AgentType::read(&file) {
            Ok(kind) => (kind.name.clone(), Ok(kind.replacing(&built_in))),
            Err(cause) => (stem(&file), Err(AgentTypeError::Unreadable { file, cause })),
        });
        let named = built_in.iter().map(|kind| (kind.name.clone(), Ok(kind.clone())));
        let mut entries: Vec<_> = named.chain(loaded).collect();
        entries.reverse();
        Self { entries }
    }

    /// Finds a type by its exact name, or else in any letter case. A plugin's prefix, as in
    /// `plugin:name`, may be missing from the type's own name.
    pub fn get(&self, name: &str) -> Result<&AgentType, AgentTypeError> {
        let short = name.rsplit(':').next().unwrap_or(name);
        let found = [name, short].into_iter().find_map(|wanted| {
            let entries = || self.entries.iter();
            (entries().find(|(name, _)| name == wanted))
                .or_else(|| entries().find(|(name, _)| name.eq_ignore_ascii_case(wanted)))
        });
        let Some((_, entry)) = found else {
            // The name may be inside a file that could not be read.
            let shown = |(name, entry): &(String, Result<_, AgentTypeError>)| {
                entry.as_ref().map_or_else(|error| format!("{name} ({error})"), |_| name.clone())
            };
            let mut known: Vec<_> = self.entries.iter().map(shown).collect();
            known.sort();
            known.dedup();
            let name = name.to_owned();
            return Err(AgentTypeError::Unknown { name, known });
        };
        entry.as_ref().map_err(Clone::clone)
    }
}

impl AgentType {
    /// What an agent of this type may do, given its `own` list of tools and its `role`'s.
    /// Only listing `write` or `edit` itself frees an agent from a read-only type.
    pub fn access(&self, own: Option<&[Tool]>, role: &[Tool]) -> Access {
        Access {
            tools: own.or(self.tools.as_deref()).unwrap_or(role).to_vec(),
            read_only: self.read_only && !own.is_some_and(any_writes),
        }
    }

    fn read(file: &Path) -> Result<Self, String> {
        if file.metadata().is_ok_and(|found| found.len() > MAX_FILE_BYTES) {
            return Err("it is larger than 1 MiB".to_owned());
        }
        let bytes = std::fs::read(file).map_err(|error| error.to_string())?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed || text.contains('\0') {
            return Err("it is not UTF-8 text; save it as UTF-8".to_owned());
        }
        // A lone carriage return ends a line too.
        Self::parse(&text.replace("\r\n", "\n").replace('\r', "\n"), Some(file))
    }

    fn parse(text: &str, file: Option<&Path>) -> Result<Self, String> {
        let (fields, body) =
            Frontmatter::split(text).ok_or("the frontmatter has no closing `---` line")?;
        let named = |key| fields.list(key).map(|names| known_tools(&names));
        let mut tools = named("tools").or_else(|| named("allowedtools"));
        if let Some(denied) = named("disallowedtools") {
            (tools.get_or_insert(Tool::ALL.into())).retain(|tool| !denied.contains(tool));
        }
        let read_only = match fields.word("readonly").map(|word| word.to_lowercase()).as_deref() {
            Some("true" | "yes") => true,
            Some("false" | "no") => false,
            Some(other) => return Err(format!("`readOnly` is `{other}`, not true or false")),
            None => fields.is("permissionmode", "plan") || tools.as_deref().is_some_and(only_looks),
        };
        if read_only {
            (tools.get_or_insert(Tool::ALL.into())).retain(|tool| !tool.writes());
        }
        Ok(Self {
            name: fields.word("name").or(file.map(stem)).unwrap_or_default(),
            prompt: fields.text("systemprompt").unwrap_or(body),
            tools,
            read_only,
            model: fields.word("model").filter(|_| !fields.is("model", "inherit")),
            thinking: fields.word("thinking").or_else(|| fields.word("effort")),
            file: file.map(Path::to_owned),
        })
    }

    /// The user's own `Explore` stays read-only, unless its file lists its tools.
    fn replacing(mut self, built_in: &[Self]) -> Self {
        let same = |kind: &&Self| kind.read_only && kind.name.eq_ignore_ascii_case(&self.name);
        if let Some(original) = built_in.iter().find(same)
            && self.tools.is_none()
        {
            self.tools.clone_from(&original.tools);
            self.read_only = true;
        }
        self
    }
}

fn any_writes(tools: &[Tool]) -> bool {
    tools.iter().any(|tool| tool.writes())
}

/// Other programs have no read-only shell, so this is how their files describe a scout or a
/// reviewer. With a shell and no way to search, it is more likely one that builds or commits.
fn only_looks(tools: &[Tool]) -> bool {
    !any_writes(tools) && tools.iter().any(|tool| matches!(tool, Tool::Grep | Tool::Find))
}

fn known_tools(names: &[String]) -> Vec<Tool> {
    let all = names.iter().any(|name| name == "*" || name.eq_ignore_ascii_case("all"));
    let listed = |tool: &Tool| all || names.iter().any(|name| name.parse().ok() == Some(*tool));
    Tool::ALL.into_iter().filter(listed).collect()
}

fn markdown_files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let walker = WalkDir::new(folder).follow_links(true).max_depth(4).sort_by_file_name();
    (walker.into_iter().flatten())
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md")))
        .filter(|path| path.is_file())
}

fn stem(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
