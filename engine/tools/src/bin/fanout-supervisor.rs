//! The supervisor as a program of its own, for a host whose `main` cannot call `supervisor::init`.

fn main() -> std::process::ExitCode {
    fanout_tools::supervisor::init();
    eprintln!("fanout's tools start this program, once it is named by `supervisor::set_program`");
    std::process::ExitCode::FAILURE
}
