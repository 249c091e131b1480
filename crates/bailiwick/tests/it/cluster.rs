//! On PostgreSQL: setting up, several nodes, and moving tenants. What SQL can do is tested in the store's crate.

mod moving;
mod nodes;
mod setup;

use std::time::Duration;

use crate::support::{Cluster, Install};

fn install() -> Option<Install> {
    Cluster::new().map(|cluster| Install::on(Some(cluster), "none"))
}

/// On a server that the test may stop. That ends with the test program.
fn install_with_server() -> Option<(Install, &'static bailiwick_store::postgres::scratch::Server)> {
    let server = &*Box::leak(bailiwick_store::postgres::scratch::Server::own()?.into());
    Some((Install::on(Some(Cluster::on(server)), "none"), server))
}

#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let wait = || std::thread::sleep(Duration::from_millis(100));
    (0..900).find_map(|_| attempt().or_else(|| (wait(), None).1)).expect("it never happened")
}

/// How many rows a table has, for the superuser.
fn rows(cluster: &Cluster, table: &str) -> i64 {
    cluster.superuser().query_one(&format!("SELECT count(*) FROM bailiwick.{table}"), &[]).unwrap().get(0)
}
