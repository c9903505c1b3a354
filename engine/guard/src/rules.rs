//! What each program, git aside, may not be asked to do.

use crate::Refusal;
use crate::field::{Field, Options, Reach, among};
use crate::walk::Walk;

const DISK_WRITERS: &str = "mke2fs mkswap wipefs blkdiscard shred tee truncate";
const PARTITIONERS: &str = "fdisk sfdisk cfdisk gdisk sgdisk parted";

impl Walk<'_> {
    pub(crate) fn judge(&mut self, program: &str, options: Options<'_>) -> Result<(), Refusal> {
        let is = |names: &str| among(program, names);
        let operands: Vec<&Field> = options.operands().collect();
        let first = options.action();
        let devices = || operands.iter().try_for_each(|target| self.protect_devices(target));
        if is("chmod chown chgrp chattr setfacl touch") {
            // `touch -r FILE` only reads the file.
            let own = usize::from(program == "touch" && options.has("r", &[]));
            (operands.iter().skip(own)).try_for_each(|target| self.protect_unwritable(target))?;
        }
        let changed = match program {
            "cp" | "ln" | "install" | "rsync" => &operands[operands.len().saturating_sub(1)..],
            "sed" | "perl" if options.has("i", &["in-place"]) => &operands,
            _ if is("rm mv tee chmod truncate") => &operands,
            _ => &operands[..0],
        };
        (changed.iter()).try_for_each(|target| self.protect_git_setup(target))?;
        match (program, operands.split_last()) {
            ("rm" | "rimraf", _) => {
                let recursive = program == "rimraf" || options.has("rR", &["recursive"]);
                (operands.iter().filter(|target| recursive || target.reach == Reach::Tree))
                    .try_for_each(|target| self.protect_folders(target))
            }
            // Moving a folder's contents is ordinary tidying; moving the folder is not.
            ("mv", Some((_, sources))) if !options.has("t", &["target-directory"]) => {
                (sources.iter().filter(|source| source.reach == Reach::Itself))
                    .try_for_each(|source| self.protect_folders(source))
            }
            ("rsync", Some((target, _)))
                if options.0.iter().any(|option| option.text.starts_with("--del")) =>
            {
                self.protect_folders(target)
            }
            ("chmod" | "chown" | "chgrp", _) if options.has("R", &["recursive"]) => {
                let outside =
                    |target: &&&Field| !self.locate(&target.text).starts_with(&self.guard.folder);
                (operands.iter().filter(outside))
                    .try_for_each(|target| self.protect_folders(target))
            }
            ("dd", _) => (operands.iter().filter_map(|operand| operand.text.strip_prefix("of=")))
                .try_for_each(|target| self.protect_devices(&Field::new(target))),
            ("cp", Some((target, _))) => self.protect_devices(target),
            ("diskutil", Some((disk, _))) if erases(first) => {
                Err(Refusal::RawDisk(disk.text.clone()))
            }
            _ if program.starts_with("mkfs") || program.starts_with("newfs") => devices(),
            _ if is(DISK_WRITERS) => devices(),
            _ if is(PARTITIONERS) && !options.has("l", &["list"]) => devices(),
            ("perl" | "ruby" | "python" | "python3", _) if forks_in_loop(first) => {
                Err(Refusal::ForkBomb)
            }
            _ if is("shutdown reboot halt poweroff killall5") => Err(Refusal::Halts),
            ("systemctl", _) if ["reboot", "halt", "poweroff"].contains(&first) => {
                Err(Refusal::Halts)
            }
            ("kill", _) if options.0.iter().skip(1).any(|target| target.text == "-1") => {
                Err(Refusal::Halts)
            }
            _ => Ok(()),
        }
    }
}

/// The well-known one-liners. Other languages are not parsed.
fn forks_in_loop(program: &str) -> bool {
    let endless = ["while True", "while 1", "loop {"].iter().any(|words| program.contains(words));
    program.contains("fork while") || (endless && program.contains("fork") && program.len() < 80)
}

fn erases(verb: &str) -> bool {
    let verb = verb.to_lowercase();
    ["erase", "zero", "random", "partition"].iter().any(|word| verb.contains(word))
}
