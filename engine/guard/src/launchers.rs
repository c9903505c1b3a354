//! Commands that run other commands, change the shell's state, or print something predictable.

use std::path::Path;

use crate::Refusal;
use crate::field::{Field, Options, Reach, UNKNOWN, among, leading_options};
use crate::walk::{Outcome, Walk};

const SHELLS: [&str; 10] = ["sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh", "tcsh", "su"];

/// A program that runs its arguments: its options that take a value, and how many operands of
/// its own come before the command.
fn wrapper(program: &str) -> Option<(&'static str, usize)> {
    Some(match program {
        "sudo" | "doas" => ("-u -g -h -p -C -D -R -T -U --user --group --chdir", 0),
        "env" => ("-u -C -S --unset --chdir --split-string", 0),
        "builtin" | "command" | "nohup" | "setsid" | "busybox" | "npx" | "caffeinate" => ("", 0),
        "exec" => ("-a", 0),
        "nice" | "ionice" => ("-n -c --adjustment", 0),
        "time" | "stdbuf" | "strace" => ("-f -i -o -e", 0),
        "timeout" => ("-s -k --signal --kill-after", 1),
        "flock" => ("-w -E --timeout", 1),
        "chrt" | "taskset" | "chroot" => ("", 1),
        _ => return None,
    })
}

impl Walk<'_> {
    /// Follows what a command runs or sets, and returns what it prints.
    pub(crate) fn follow(&mut self, program: &str, arguments: &[Field]) -> Outcome {
        let options = Options(arguments);
        match program {
            "command" if Options(&arguments[..arguments.len().min(1)]).has("vV", &[]) => {}
            "builtin" | "command" => return self.invoke(leading_options(arguments, "").1),
            _ if let Some((valued, own)) = wrapper(program) => {
                return self.subshell(|walk| walk.wrapped(arguments, valued, own));
            }
            _ if SHELLS.contains(&program) => return self.subshell(|walk| walk.shell(arguments)),
            "eval" | "watch" => {
                return self.source(&Field::join(leading_options(arguments, "-n").1).text);
            }
            "trap" if let Some(action) = options.operands().next() => {
                self.subshell(|walk| walk.source(&action.text))?;
            }
            "xargs" | "parallel" => return self.xargs(arguments),
            "find" => return self.find(arguments),
            "git" => return self.subshell(|walk| walk.git(arguments)),
            "cd" | "pushd" => return Ok(self.change_folder(options.operands().next())),
            "popd" => return Ok(self.change_folder(Some(&Field::new("-")))),
            "mkdir" => {
                let made: Vec<_> = options.operands().map(|name| self.locate(&name.text)).collect();
                self.made.extend(made);
            }
            "export" | "local" | "declare" | "readonly" | "typeset" => self.assign(arguments),
            "set" if !options.after_dashes().is_empty() => {
                self.set_arguments(options.after_dashes())
            }
            "unset" => self.set_all(options, &Field::default()),
            "read" => {
                let line = self.scope.input.split().next().unwrap_or_else(Field::unknown);
                self.set_all(options, &line);
            }
            _ => {
                self.record_program(program, options);
                return Ok(self.printed(program, options));
            }
        }
        Ok(Field::unknown())
    }

    fn printed(&mut self, program: &str, options: Options<'_>) -> Field {
        let operands: Vec<Field> = options.operands().cloned().collect();
        let path = |field: &Field| Field::new(self.locate(&field.text).to_string_lossy());
        match (program, &operands[..]) {
            ("echo" | "printf", _) => {
                let own = |field: &&Field| field.is_option() || field.text.starts_with("%s");
                let words: Vec<_> = options.0.iter().skip_while(own).cloned().collect();
                let line = Field::join(&words);
                line.with_text(line.text.replace("\\n", "\n") + "\n")
            }
            ("which", [name]) => name.clone(),
            ("pwd", _) => self.variable("PWD"),
            ("cat" | "sort" | "uniq", []) | ("tee", _) => self.scope.input.clone(),
            ("ls", []) => Field::new("*").reaching(Reach::Matches),
            ("ls", [glob]) if glob.reach == Reach::Matches => glob.clone(),
            ("realpath" | "readlink", [name]) => path(name),
            ("dirname", [name]) if !name.text.contains(UNKNOWN) => {
                let parent = Path::new(&name.text).parent().unwrap_or(Path::new("/"));
                Field::new(Path::new(".").join(parent).to_string_lossy())
            }
            ("mktemp", _) => {
                let made = self.guard.temporary().unwrap_or("/tmp".into()).join("tmp.made");
                self.made.push(made.clone());
                Field::new(made.to_string_lossy())
            }
            _ => Field::unknown(),
        }
    }

    fn set_all(&mut self, names: Options<'_>, value: &Field) {
        let settings = names.operands().map(|name| (name.text.clone(), value.clone()));
        self.scope.variables.extend(settings);
    }

    fn change_folder(&mut self, target: Option<&Field>) -> Field {
        let target = match target {
            None => self.variable("HOME"),
            Some(target) if target.text == "-" => self.variable("OLDPWD"),
            Some(target) => target.clone(),
        };
        let old = self.variable("PWD");
        self.scope.variables.insert("OLDPWD".to_owned(), old);
        self.scope.here = self.locate(&target.text);
        Field::default()
    }

    fn wrapped(&mut self, arguments: &[Field], valued: &str, own: usize) -> Outcome {
        let (options, rest) = leading_options(arguments, valued);
        let rest = rest.get(own..).unwrap_or_default();
        for (name, value) in options {
            match name {
                "-C" | "-D" | "--chdir" => self.scope.here = self.locate(&value.text),
                "-S" | "--split-string" => {
                    return self.source(&format!("{} {}", value.text, Field::join(rest).text));
                }
                _ => {}
            }
        }
        let settings = rest.iter().take_while(|field| field.assignment().is_some());
        let (settings, command) = rest.split_at(settings.count());
        self.assign(settings);
        match command.first() {
            Some(first) if first.text == "-c" => self.shell(command),
            _ => self.invoke(command),
        }
    }

    fn shell(&mut self, arguments: &[Field]) -> Outcome {
        let inline = |field: &Field| Options(std::slice::from_ref(field)).has("c", &["command"]);
        let Some(at) = arguments.iter().position(inline) else {
            let reads_input =
                leading_options(arguments, "-o").1.is_empty() || Options(arguments).has("s", &[]);
            let input = std::mem::take(&mut self.scope.input);
            return match input.text.trim() {
                _ if !reads_input => {
                    self.record_program("sh", Options(leading_options(arguments, "-o").1));
                    Ok(Field::unknown())
                }
                text if text.starts_with(UNKNOWN) => Err(Refusal::Unseen),
                text => self.source(text),
            };
        };
        let rest = leading_options(&arguments[at..], "-o").1;
        self.set_arguments(rest.get(2..).unwrap_or_default());
        if let Some(name) = rest.get(1) {
            self.scope.variables.insert("0".to_owned(), name.clone());
        }
        self.source(rest.first().map_or("", |script| &script.text))
    }

    fn xargs(&mut self, arguments: &[Field]) -> Outcome {
        let valued = "-I -n -P -L -s -d -E -a -j --max-args --max-procs --delimiter";
        let (options, command) = leading_options(arguments, valued);
        let marker = options.iter().find(|(name, _)| *name == "-I");
        let marker = marker.map_or("{}", |(_, marker)| &marker.text);
        let mut items: Vec<_> = self.scope.input.split().collect();
        if items.is_empty() {
            items.push(Field::unknown());
        }
        match command.iter().any(|field| field.text.contains(marker)) {
            true => self.run_on_each(command, marker, &items),
            false => self.invoke(&[command, &items].concat()),
        }
    }

    /// `find` hands over everything beneath its starting points, unless a test narrows that.
    fn find(&mut self, arguments: &[Field]) -> Outcome {
        let flags = arguments.iter().take_while(|field| ["-H", "-L", "-P"].contains(&&*field.text));
        let arguments = &arguments[flags.count()..];
        let starts = arguments.iter().take_while(|field| !field.text.starts_with(['-', '(', '!']));
        let (starts, expression) = arguments.split_at(starts.count());
        let here = [Field::new(".")];
        let narrowed = narrows(expression);
        let found: Vec<_> = (if starts.is_empty() { &here } else { starts }.iter())
            .map(|start| {
                match narrowed && self.locate(&start.text).starts_with(&self.guard.folder) {
                    true => Field::unknown(),
                    false => start.clone().reaching(Reach::Tree),
                }
            })
            .collect();
        for (at, field) in expression.iter().enumerate() {
            match field.text.as_str() {
                "-delete" => {
                    self.judge("rm", Options(&found))?;
                    self.record_program("rm", Options(&found));
                }
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let mut commands =
                        expression[at + 1..].split(|end| end.text == ";" || end.text == "+");
                    self.run_on_each(commands.next().unwrap_or_default(), "{}", &found)?;
                }
                _ => {}
            }
        }
        Ok(Field::join(&found))
    }

    fn run_on_each(&mut self, command: &[Field], marker: &str, items: &[Field]) -> Outcome {
        for item in items {
            let mut filled = Vec::new();
            for field in command {
                let places = field.text.matches(marker).count();
                self.spend(field.text.len())?;
                self.spend(places * item.text.len())?;
                filled.push(match places {
                    0 => field.clone(),
                    _ => item.with_text(field.text.replace(marker, &item.text)),
                });
            }
            self.subshell(|walk| walk.invoke(&filled))?;
        }
        Ok(Field::unknown())
    }
}

/// Whether a test picks out some files before the first action. `! -name x` keeps nearly all.
fn narrows(expression: &[Field]) -> bool {
    const TESTS: &str = "-name -iname -path -ipath -wholename -regex -iregex -lname -newer \
                         -newermt -mtime -mmin -atime -ctime -size -empty -perm -xtype";
    let words: Vec<&str> = (expression.iter().map(|field| &*field.text))
        .take_while(|word| *word != "-delete" && !word.starts_with("-exec"))
        .collect();
    words.iter().enumerate().any(|(at, word)| {
        let negated = at > 0 && ["!", "-not"].contains(&words[at - 1]);
        let value = words.get(at + 1).copied();
        let test = among(word, TESTS) && value != Some("*");
        !negated && (test || (*word == "-type" && value == Some("l")))
    })
}
