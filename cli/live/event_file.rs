//! `--events` for a real run: each line is written as it happens, so the file can be followed.

use std::fs::File;
use std::io::{self, LineWriter, Write};
use std::path::PathBuf;

use fanout_core::{Event, EventKind};

use crate::exit::Error;

pub struct EventFile {
    path: PathBuf,
    /// The file, or the first error in writing it, which does not stop the run.
    file: io::Result<LineWriter<File>>,
}

impl EventFile {
    /// Opens the file, but empties it only once the run begins: it may be another try's.
    pub fn open(path: PathBuf) -> Result<Self, Error> {
        let file = File::options().append(true).create(true).open(&path);
        let file = file
            .map_err(|error| Error::Invalid(format!("cannot write {}: {error}", path.display())))?;
        Ok(Self { path, file: Ok(LineWriter::new(file)) })
    }

    pub fn write(&mut self, event: &Event) {
        if let Ok(file) = &mut self.file
            && let Err(error) = write_event(file, event)
        {
            self.file = Err(error);
        }
    }

    pub fn close(self) -> Result<(), Error> {
        let failed =
            |error| Error::Failed(format!("cannot write {}: {error}", self.path.display()));
        self.file.map(drop).map_err(failed)
    }
}

fn write_event(file: &mut LineWriter<File>, event: &Event) -> io::Result<()> {
    if matches!(event.kind, EventKind::RunStart { .. }) && file.get_ref().metadata()?.is_file() {
        file.get_ref().set_len(0)?;
    }
    serde_json::to_writer(&mut *file, event)?;
    file.write_all(b"\n")
}
