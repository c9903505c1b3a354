use std::fs;
use std::sync::Arc;
use std::time::Duration;

use fanout_store::{Log, RunId, Store};
use tempfile::TempDir;

use crate::conformance::{id, journal};

fn place() -> (TempDir, Arc<dyn Store>) {
    let folder = TempDir::new().unwrap();
    let store = fanout_store::open(folder.path().join("runs").to_str().unwrap()).unwrap();
    (folder, store)
}

conformance!(place());

#[tokio::test]
async fn a_torn_line_is_never_read_and_is_written_over() {
    let (folder, store) = place();
    store.hold(&id("a")).await.unwrap();
    let torn = "whole\na line cut inside 字".as_bytes().split_last().unwrap().1;
    fs::write(folder.path().join("runs/a/journal.jsonl"), torn).unwrap();
    assert_eq!(journal(&*store, "a").await, "whole\n");

    let mut hold = store.hold(&id("a")).await.unwrap();
    hold.append(Log::Journal, "next\n").await.unwrap();
    assert_eq!(journal(&*store, "a").await, "whole\nnext\n");
}

#[tokio::test]
async fn the_users_own_folders_are_not_runs() {
    let (folder, store) = place();
    let source = folder.path().join("runs/src");
    fs::create_dir_all(&source).unwrap();
    fs::write(source.join("main.c"), "").unwrap();

    assert!(store.hold(&id("src")).await.is_err());
    assert!(store.remove(&id("src")).await.is_err());
    assert_eq!(store.list().await.unwrap(), []);
    assert!(source.join("main.c").exists());
}

#[cfg(unix)]
#[tokio::test]
async fn only_the_owner_can_read_a_run() {
    use std::os::unix::fs::PermissionsExt;

    let (folder, store) = place();
    let mut hold = store.hold(&id("a")).await.unwrap();
    hold.append(Log::Journal, "line\n").await.unwrap();
    hold.replace(Log::Summary, "line\n").await.unwrap();
    for path in ["runs/a", "runs/a/journal.jsonl", "runs/a/summary.jsonl"] {
        let mode = fs::metadata(folder.path().join(path)).unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{path}");
    }
}

#[test]
fn an_id_cannot_name_another_folder() {
    for text in ["", ".", "..", "../a", "a/b", "a\\b", "-a", "a b", &"a".repeat(129)] {
        assert!(text.parse::<RunId>().is_err(), "{text}");
    }
}

#[test]
fn a_mistyped_address_is_not_taken_for_a_folder() {
    for place in ["", "db:6379", "redis:/db", "mysql://db", "host=db password=x"] {
        assert!(fanout_store::open(place).is_err(), "{place}");
    }
    assert!(fanout_store::open("./db:6379").is_ok());
}

#[cfg(unix)]
#[tokio::test]
async fn a_slow_disk_holds_up_no_write_and_its_failure_is_reported() {
    let (folder, store) = place();
    let mut hold = store.hold(&id("a")).await.unwrap();
    hold.append(Log::Journal, "line\n").await.unwrap();
    // A pipe cannot be opened until it has a reader, and then cannot be synced.
    let path = folder.path().join("runs/a/journal.jsonl");
    fs::remove_file(&path).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());

    let renewed = tokio::time::timeout(Duration::from_secs(30), hold.renew()).await;
    let _reader = fs::File::open(&path).unwrap();
    renewed.unwrap().unwrap();
    assert!(hold.release().await.unwrap_err().to_string().contains("journal.jsonl"));
}
