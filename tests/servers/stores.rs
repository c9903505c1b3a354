//! `fanout run` on real PostgreSQL and Redis servers.

#[path = "../../engine/store/tests/store/server.rs"]
mod server;

use std::process::Command;

use crate::harness::{Project, result_of};
use crate::mock::Mock;
use crate::run::{finish, project, run, signal, start, wait_for_event};
use server::{Kind, PASSWORD, Server};

const ORDERS: [&str; 3] = ["say one", "wait", "say three"];
const OUTPUT: &str = "one\n\nPartly done\n\nthree";

fn run_over_tls(project: &Project, mock: &Mock, server: &Server) -> Command {
    let mut command = run(project, mock);
    command.env("FANOUT_STORE", server.tls_url()).env("SSL_CERT_FILE", server.certificate());
    command
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis, which .ci/run installs"]
async fn a_run_that_died_on_one_machine_resumes_on_another() {
    for kind in [Kind::Postgres, Kind::Redis] {
        let (server, mock) = (Server::start(kind).await, Mock::start());
        let (here, there) = (project(&ORDERS), project(&ORDERS));
        let mut first = start(&here, &mut run_over_tls(&here, &mock, &server));
        assert_eq!(run_over_tls(&there, &mock, &server).output().unwrap().status.code(), Some(2));
        first.kill().unwrap();
        first.wait().unwrap();

        mock.release();
        let result = result_of(run_over_tls(&there, &mock, &server).arg("--json"), 0);
        assert_eq!(result["finalOutput"], OUTPUT);
        assert_eq!(mock.orders(), ["say one", "wait", "wait", "say three"]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis, which .ci/run installs"]
async fn a_run_waits_out_a_restart_of_its_store_and_loses_nothing() {
    for kind in [Kind::Postgres, Kind::Redis] {
        let (mut server, mock, project) =
            (Server::start(kind).await, Mock::start(), project(&ORDERS));
        let child = start(&project, &mut run_over_tls(&project, &mock, &server));
        server.crash();
        mock.release();
        wait_for_event(&project, "until the store is back");
        wait_for_event(&project, r#""type":"agent_start","agent":"a2""#);
        assert_eq!(mock.orders(), ORDERS[..2]);

        server.restart().await;
        let (result, stderr) = finish(child, 0);
        assert_eq!(result["finalOutput"], OUTPUT);
        assert!(!stderr.contains(PASSWORD));
        result_of(run_over_tls(&project, &mock, &server).arg("--json"), 0);
        assert_eq!(mock.orders(), ORDERS);
    }
}

#[tokio::test]
#[ignore = "needs Redis, which .ci/run installs"]
async fn a_second_ctrl_c_does_not_wait_for_the_store() {
    let (mut server, mock, project) =
        (Server::start(Kind::Redis).await, Mock::start(), project(&ORDERS));
    let child = start(&project, &mut run_over_tls(&project, &mock, &server));
    server.crash();
    signal(&child, "INT");
    wait_for_event(&project, "run_end");
    signal(&child, "INT");
    assert!(finish(child, 130).0.is_null(), "it left before it had a result to print");
}
