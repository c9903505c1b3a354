//! `fanout run` on real PostgreSQL and Redis servers.

use std::process::Command;

use fanout_testkit::store_server::{Kind, PASSWORD, Server};

use crate::harness::{Project, finish, output_of, result_of, signal, stop};
use crate::run::{begin, orders, project, run, servant};
use crate::scripted::Model;

const ORDERS: [&str; 3] = ["say one", "wait", "say three"];
const OUTPUT: &str = "one\n\nPartly done\n\nthree";

fn run_over_tls(project: &Project, model: &Model, server: &Server) -> Command {
    let mut command = run(project, model);
    command.env("FANOUT_STORE", server.tls_url()).env("SSL_CERT_FILE", server.certificate());
    command
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis, which .ci/run installs"]
async fn a_run_that_died_on_one_machine_resumes_on_another() {
    for kind in [Kind::Postgres, Kind::Redis] {
        let (server, model) = (Server::start(kind).await, servant());
        let (here, there) = (project(&ORDERS), project(&ORDERS));
        let first = begin(&here, &mut run_over_tls(&here, &model, &server));
        output_of(&mut run_over_tls(&there, &model, &server), 2);
        stop(first, "KILL");

        model.release();
        let result = result_of(run_over_tls(&there, &model, &server).arg("--json"), 0);
        assert_eq!(result["finalOutput"], OUTPUT);
        assert_eq!(orders(&model), ["say one", "wait", "wait", "say three"]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis, which .ci/run installs"]
async fn a_run_waits_out_a_restart_of_its_store_and_loses_nothing() {
    for kind in [Kind::Postgres, Kind::Redis] {
        let (mut server, model, project) = (Server::start(kind).await, servant(), project(&ORDERS));
        let child = begin(&project, &mut run_over_tls(&project, &model, &server));
        server.crash();
        model.release();
        project.wait_for_event("until the store is back");
        project.wait_for_event(r#""type":"agent_end","agent":"a1""#);
        // Time for a call that should not go out.
        project.sh("sleep 0.3");
        assert_eq!(orders(&model), ORDERS[..2]);

        server.restart().await;
        let (result, stderr) = finish(child, 0);
        assert_eq!(result.parse::<serde_json::Value>().unwrap()["finalOutput"], OUTPUT);
        assert!(!stderr.contains(PASSWORD));
        result_of(run_over_tls(&project, &model, &server).arg("--json"), 0);
        assert_eq!(orders(&model), ORDERS);
    }
}

#[tokio::test]
#[ignore = "needs Redis, which .ci/run installs"]
async fn a_second_ctrl_c_does_not_wait_for_the_store() {
    let (mut server, model, project) =
        (Server::start(Kind::Redis).await, servant(), project(&ORDERS));
    let child = begin(&project, &mut run_over_tls(&project, &model, &server));
    server.crash();
    signal(&child, "INT");
    project.wait_for_event("run_end");
    signal(&child, "INT");
    assert!(finish(child, 130).0.is_empty(), "it left before it had a result to print");
}
