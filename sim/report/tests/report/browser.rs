use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::{awkward_scenario, report, run_report};

/// Opens a report at this width and in this theme, and gives what `measure.html` finds.
fn measure(html: &str, width: u32, is_dark: bool) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let frame = folder.path().join("measure.html");
    fs::write(folder.path().join("report.html"), html).unwrap();
    fs::write(&frame, include_str!("measure.html")).unwrap();
    let is_root = frame.metadata().unwrap().uid() == 0;
    let output = Command::new(env::var_os("CHROMIUM").unwrap_or("chromium".into()))
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"])
        .args(["--disable-background-networking", "--disable-component-update"])
        .args(["--allow-file-access-from-files", "--dump-dom"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(format!("--blink-settings=preferredColorScheme={}", u8::from(!is_dark)))
        .arg(format!("file://{}#{width}", frame.display()))
        .output()
        .expect("chromium is on the PATH, or named by CHROMIUM");
    let dom = String::from_utf8_lossy(&output.stdout);
    let findings = dom.split_once("<output>").and_then(|(_, rest)| rest.split_once("</output>"));
    serde_json::from_str(findings.unwrap_or_else(|| panic!("{output:?}")).0).unwrap()
}

#[test]
#[ignore = "needs Chromium, which .ci/run installs"]
fn a_report_reads_well_in_light_and_dark_and_on_a_phone() {
    assert_reads_well(&report(&awkward_scenario()), 10, 0);
}

#[test]
#[ignore = "needs Chromium, which .ci/run installs"]
fn a_runs_report_reads_as_well_and_unfolds_to_every_output() {
    assert_reads_well(&run_report(&awkward_scenario()), 3, 60);
}

fn assert_reads_well(html: &str, charts: u32, outputs: u32) {
    for (width, is_dark) in [(1280, false), (1280, true), (360, false), (360, true)] {
        let found = measure(html, width, is_dark);
        let number = |key: &str| found[key].as_f64().unwrap();
        assert_eq!(found["isDark"], is_dark, "{found}");
        assert!(number("pageWidth") <= f64::from(width), "the page scrolls sideways: {found}");
        assert!(number("leastContrast") >= 4.5 && number("leastFontSize") >= 11.0, "{found}");
        assert!(number("verdictBottom") < 640.0, "the verdict is not on the first screen: {found}");
        assert_eq!(found["drawnCharts"], charts, "{found}");
        assert_eq!(found["unfoldedOutputs"], outputs, "{found}");
        for count in ["injectedElements", "overlappingLabels"] {
            assert_eq!(found[count], 0, "{count}: {found}");
        }
    }
}
