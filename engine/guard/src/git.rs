//! Git commands that destroy history on a remote, or work that is in no commit.

use crate::Refusal;
use crate::field::{Field, Options, Reach, UNKNOWN, among, leading_options};
use crate::walk::{Outcome, Walk};

impl Walk<'_> {
    pub(crate) fn git(&mut self, arguments: &[Field]) -> Outcome {
        let valued = "-C -c --git-dir --work-tree --namespace --config-env";
        let (globals, rest) = leading_options(arguments, valued);
        let Some((verb, rest)) = rest.split_first() else {
            return Ok(Field::unknown());
        };
        let mut tree = self.variable("GIT_WORK_TREE");
        let alias = format!("alias.{}=", verb.text);
        for (name, value) in globals {
            match name {
                "-C" => self.scope.here = self.locate(&value.text),
                "--work-tree" => tree = value,
                "-c" if let Some(meaning) = value.text.strip_prefix(&alias) => {
                    let command =
                        (meaning.strip_prefix('!')).map_or(format!("git {meaning}"), str::to_owned);
                    return self.source(&format!("{command} {}", Field::join(rest).text));
                }
                _ => {}
            }
        }
        self.record_program("git", Options(&arguments[arguments.len() - rest.len() - 1..]));
        let private = self.guard.is_private(&self.locate(&tree.text));
        self.git_verb(&verb.text, Options(rest), private)
    }

    fn git_verb(&mut self, verb: &str, options: Options<'_>, private: bool) -> Outcome {
        let action = options.action();
        let in_worktree = self.guard.in_own_worktree(&self.scope.here);
        let changes_stash = verb == "stash" && !["list", "show", "create"].contains(&action);
        match verb {
            _ if options.0.first().is_some_and(|first| first.text == "--help") => {}
            "push" if forces(options) => return Err(Refusal::ForcedPush),
            _ if changes_stash && in_worktree => return Err(Refusal::SharedStash),
            // A worktree starts with the user's uncommitted work, and what it loses is merged.
            _ if in_worktree && self.restores_from_history(verb, options) => {
                return Err(discarding(verb, options));
            }
            "config" if !private && let Some(key) = program_setting(options) => {
                return Err(Refusal::GitSetup(key.to_owned()));
            }
            // Whichever tree it runs in, it deletes another.
            "worktree" if action == "remove" && options.has("f", &["force"]) => {
                return Err(Refusal::Discards("worktree remove --force".to_owned()));
            }
            "submodule" if action == "foreach" => {
                let after = options.0.iter().skip_while(|field| field.text != "foreach").skip(1);
                let command: Vec<_> =
                    after.skip_while(|field| field.is_option()).cloned().collect();
                return self.source(&Field::join(&command).text);
            }
            _ if !private
                && ((changes_stash && action != "apply") || self.discards(verb, options)) =>
            {
                return Err(discarding(verb, options));
            }
            "rev-parse" if options.has("", &["show-toplevel"]) => {
                return Ok(Field::new(self.guard.folder.to_string_lossy()));
            }
            "ls-files" if action.is_empty() => return Ok(Field::new(".").reaching(Reach::Tree)),
            _ => {}
        }
        Ok(Field::unknown())
    }

    fn discards(&self, verb: &str, options: Options<'_>) -> bool {
        let forced = options.has("f", &["force"]);
        let dry = is_dry(options);
        match verb {
            "reset" => options.has("", &["hard", "merge"]),
            "clean" => !dry,
            "restore" => options.has("W", &["worktree"]) || !options.has("S", &["staged"]),
            "switch" => forced || options.has("", &["discard-changes"]),
            // In `-bfix`, the `f` is part of a name.
            "checkout" if options.0.first().is_some_and(|first| first.text.starts_with("-b")) => {
                Options(&options.0[1..]).has("f", &["force"])
            }
            "checkout" => forced || self.checks_out_paths(options),
            "rm" => forced && !dry && !options.has("", &["cached"]),
            "read-tree" => options.has("u", &[]) && options.has("", &["reset"]),
            "checkout-index" | "submodule" => forced,
            _ => false,
        }
    }

    /// Whether it overwrites files with those of a commit other than `HEAD`.
    fn restores_from_history(&self, verb: &str, options: Options<'_>) -> bool {
        let is_older = |source: &Field| !source.text.ends_with("HEAD");
        let operands: Vec<_> = options.operands().collect();
        let names_source = match (verb, &operands[..]) {
            ("restore", _) => options.has("s", &["source"]) && options.0.iter().all(is_older),
            ("checkout", [source, paths @ ..]) => {
                paths.len() >= options.after_dashes().len().max(1)
                    && is_older(source)
                    && !self.locate(&source.text).exists()
            }
            _ => false,
        };
        names_source && self.discards(verb, options)
    }

    /// `git checkout` switches branch, unless it is given paths.
    fn checks_out_paths(&self, options: Options<'_>) -> bool {
        let is_path = |operand: &Field| {
            operand.text.contains(['*', UNKNOWN])
                || operand.text.starts_with([':', '.'])
                || self.locate(&operand.text).exists()
        };
        !options.has("bB", &["orphan"])
            && (options.has("p", &["patch", "ours", "theirs", "pathspec-from-file"])
                || !options.after_dashes().is_empty()
                || options.operands().count() > 1
                || options.operands().any(is_path))
    }
}

fn discarding(verb: &str, options: Options<'_>) -> Refusal {
    let command = format!("{verb} {}", Field::join(options.0).text);
    Refusal::Discards(command.trim_end().chars().take(80).collect())
}

/// The key, if `git config` sets one that is not plain.
fn program_setting(config: Options<'_>) -> Option<&str> {
    let [.., key, _value] = config.operands().collect::<Vec<_>>()[..] else {
        return None;
    };
    let sets = key.text.contains('.') && !config.has("f", &["file", "get-all", "unset-all"]);
    (sets && !is_plain_setting(&key.text)).then_some(&key.text)
}

/// Whether a git setting, whatever its value, can name no program and no more settings.
///
/// Git gains settings with each release, so this lists the plain ones and not the others.
pub fn is_plain_setting(key: &str) -> bool {
    const SECTIONS: &str = "user author committer branch color advice pull push fetch index \
        rerere status log extensions feature pack";
    const KEYS: &str = "core.repositoryformatversion core.filemode core.bare core.symlinks \
        core.logallrefupdates core.ignorecase core.precomposeunicode core.autocrlf core.eol \
        core.quotepath core.sparsecheckout core.sparsecheckoutcone core.untrackedcache \
        remote.url remote.pushurl remote.fetch remote.push remote.promisor remote.tagopt \
        remote.partialclonefilter remote.mirror remote.gh-resolved submodule.url \
        submodule.active submodule.branch commit.gpgsign tag.gpgsign init.defaultbranch gc.auto \
        merge.ff merge.conflictstyle rebase.autostash rebase.autosquash safe.directory \
        lfs.repositoryformatversion lfs.access";
    let key = key.to_lowercase();
    let mut parts = key.split('.');
    let (section, name) = (parts.next().unwrap_or_default(), parts.next_back().unwrap_or_default());
    among(section, SECTIONS) || among(&format!("{section}.{name}"), KEYS)
}

/// In `-e.env`, the `n` is part of a value.
fn is_dry(options: Options<'_>) -> bool {
    let letters =
        |field: &Field| field.with_text(field.text.split(['e', 'o']).next().unwrap_or_default());
    let flags: Vec<_> = options.0.iter().map(letters).collect();
    Options(&flags).has("n", &[]) || options.has("", &["dry-run"])
}

fn forces(push: Options<'_>) -> bool {
    let long = ["force-with-lease", "mirror", "delete", "prune"];
    let by_refspec = push.operands().any(|refspec| refspec.text.starts_with(['+', ':']));
    (push.has("fd", &long) || by_refspec) && !is_dry(push)
}
