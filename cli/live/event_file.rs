//! `--events` for a real run: each line is written as it happens, so the file can be followed.

use std::fs::File;
use std::io::{self, LineWriter, Write};
use std::path::{Path, PathBuf};

use fanout_core::{Event, EventKind};

use crate::{Error, output};

pub struct EventFile {
    path: PathBuf,
    /// The file, or the first error in writing it, which does not stop the run.
    file: io::Result<LineWriter<File>>,
}

impl EventFile {
    /// Opens the file, but empties it only once the run begins: it may be another try's.
    pub fn open(path: &Path) -> Result<Self, Error> {
        output::check_target(path, None)?;
        let file = File::options().append(true).create(true).open(path);
        let file = file.map_err(|cause| Error::unwritable(path, &cause))?;
        Ok(Self { path: path.to_owned(), file: Ok(LineWriter::new(file)) })
    }

    pub fn write(&mut self, event: &Event) {
        if let Ok(file) = &mut self.file
            && let Err(error) = write_event(file, event)
        {
            self.file = Err(error);
        }
    }

    pub fn close(self) -> Result<(), Error> {
        self.file.map(drop).map_err(|cause| Error::failed(Error::unwritable(&self.path, &cause)))
    }
}

fn write_event(file: &mut LineWriter<File>, event: &Event) -> io::Result<()> {
    if matches!(event.kind, EventKind::RunStart { .. }) && file.get_ref().metadata()?.is_file() {
        file.get_ref().set_len(0)?;
    }
    serde_json::to_writer(&mut *file, event)?;
    file.write_all(b"\n")
}
