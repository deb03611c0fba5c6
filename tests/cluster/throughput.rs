//! A measurement, not a test: `make test-cluster ARGS='--ignored --nocapture'`.

use std::time::Instant;

use crate::cluster::{Cluster, HOSTS};
use crate::world::unit;

const UNITS: usize = 48;
const SLEEP: usize = 4;
const JOBS: usize = 4;

#[test]
#[ignore = "measures, and takes minutes"]
fn throughput_from_one_host_to_three() {
    let units: Vec<_> = (0..UNITS)
        .map(|n| unit(&format!("u{n}")).also(&format!("sleep {SLEEP}")))
        .collect();
    for hosts in 1..=HOSTS.len() {
        // One more order than there are places, on each host, so that none waits for the coordinator.
        let cluster = Cluster::new(&format!("jobs = {}", hosts * (JOBS + 1)), &units);
        let _workers: Vec<_> = HOSTS[..hosts]
            .iter()
            .map(|name| cluster.worker(name, JOBS))
            .collect();
        let started = Instant::now();
        cluster.run().wait().exits(0);
        let (took, ideal) = (
            started.elapsed().as_secs_f64(),
            UNITS * SLEEP / (hosts * JOBS),
        );
        assert_eq!(cluster.landed().len(), UNITS);
        assert_eq!(cluster.remote_refs(), "refs/fanout/plan/base");
        println!(
            "{hosts} of 3 hosts: {took:.1} s, {:.0} units a minute; sleep alone takes {ideal} s",
            UNITS as f64 * 60.0 / took
        );
    }
}
