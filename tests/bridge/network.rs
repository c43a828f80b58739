//! Two hosts that are network namespaces, joined by a veth pair. These tests need root.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use crate::{
    cluster::{COUPLET, puppet},
    data::Folder,
    runs::{EXPERIMENT, Started, wait_until},
};

/// The addresses exist only inside the two namespaces, which have no other link.
const SUBNET: &str = "192.0.2";

/// The names of the two namespaces, which go when this is dropped.
struct Network([String; 2]);

fn shell(script: &str) {
    let output = Command::new("sh").args(["-ec", script]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{script}\n{said}");
}

impl Network {
    fn new() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let stem = format!(
            "couplet-{}-{}",
            std::process::id(),
            COUNT.fetch_add(1, Relaxed)
        );
        let network = Self(["a", "b"].map(|host| format!("{stem}-{host}")));
        let [a, b] = &network.0;
        shell(&format!(
            "ip netns add {a}; ip netns add {b}
             ip link add wire netns {a} type veth peer name wire netns {b}"
        ));
        for (name, number) in network.0.iter().zip(1..) {
            shell(&format!(
                "ip -n {name} address add {SUBNET}.{number}/24 dev wire
                 ip -n {name} link set lo up; ip -n {name} link set wire up"
            ));
        }
        network
    }

    /// Starts `mpirun` on the first host. Each bridge's words go to a file of its own, `said.RANK`.
    fn bridges(&self, folder: &Folder) -> Started {
        let [a, b] = &self.0;
        // It stands in for ssh. Open MPI tells hosts apart by their names.
        let agent = folder.path("enter");
        let script = format!(
            "#!/bin/sh\nshift\nexec ip netns exec {b} unshare --uts sh -c \"hostname {b}; $*\"\n"
        );
        fs::write(&agent, script).unwrap();
        fs::set_permissions(&agent, fs::Permissions::from_mode(0o755)).unwrap();
        let options = format!(
            "netns exec {a} mpirun.openmpi --allow-run-as-root --bind-to none --mca pml ob1 \
             --mca btl self,tcp --mca btl_tcp_if_include wire --mca oob_tcp_if_include wire \
             --mca plm_rsh_agent {} --host {SUBNET}.1,{SUBNET}.2 -n 2 sh -c",
            agent.display()
        );
        let bridge =
            format!("exec {COUPLET} bridge {EXPERIMENT} > said.$OMPI_COMM_WORLD_RANK 2>&1");
        let mut command = folder.command("ip");
        Started::new(command.args(options.split_whitespace()).arg(bridge))
    }

    /// The processes on one of the hosts, each with its id and name.
    fn processes(&self, host: usize) -> Vec<(String, String)> {
        let listed = Command::new("ip")
            .args(["netns", "pids", &self.0[host]])
            .output();
        let name = |pid: &str| fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
        let pids = String::from_utf8(listed.unwrap().stdout).unwrap();
        pids.lines()
            .map(|pid| (pid.to_owned(), name(pid)))
            .collect()
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        for (host, name) in self.0.iter().enumerate() {
            // Open MPI's own daemons outlast a lost link.
            for (pid, _) in self.processes(host) {
                let _ = Command::new("sh")
                    .args(["-c", &format!("kill -9 {pid}")])
                    .output();
            }
            let _ = Command::new("ip").args(["netns", "delete", name]).output();
        }
    }
}

fn said(folder: &Folder, rank: usize) -> String {
    fs::read_to_string(folder.path(&format!("said.{rank}"))).unwrap()
}

pub fn when_the_link_goes_down_both_hosts_say_so_and_free_their_memory() {
    let (network, folder) = (Network::new(), Folder::default());
    let air = puppet("air", "a", 1, "grid:r720x360 send:wind get:sst", "");
    let sea = puppet("sea", "b", 1, "grid:r720x360 send:sst get:wind", "");
    folder.experiment(&format!("duration = 100000\nhost_timeout = 3\n{air}{sea}"));
    let _mpirun = network.bridges(&folder);
    wait_until("the first get", || {
        fs::read_to_string(folder.path("logs/b/sea.0.log")).is_ok_and(|log| log.contains("Done"))
    });
    shell(&format!("ip -n {} link set wire down", network.0[0]));
    wait_until("both bridges and their tasks to end", || {
        let mut left = (0..2).flat_map(|host| network.processes(host));
        !left.any(|(_, name)| name.starts_with("couplet") || name.starts_with("bridge"))
    });
    for (rank, other) in [(0, "b"), (1, "a")] {
        let (said, cause) = (
            said(&folder, rank),
            format!("error: host {other} has been silent for 3 s"),
        );
        assert!(said.contains(&cause), "{said}");
    }
    folder.has_left_no_shared_memory();
}

pub fn a_cycle_is_proven_over_a_link_and_a_slow_link_is_no_deadlock() {
    let (network, folder) = (Network::new(), Folder::default());
    let pair = |air: &str| {
        let sea = puppet("sea", "b", 1, "grid:r360x180 get:wind send:sst", "");
        format!("duration = 2\n{}{sea}", puppet("air", "a", 1, air, ""))
    };
    folder.experiment(&pair("grid:r360x180 get:sst send:wind"));
    network.bridges(&folder).fails_with(&[]);
    for rank in 0..2 {
        let said = said(&folder, rank);
        assert!(said.contains("error: deadlock:\n  air[0] waits"), "{said}");
    }
    // Each sample is in flight for a second, during which both tasks are blocked.
    for name in &network.0 {
        shell(&format!(
            "tc -n {name} qdisc add dev wire root tbf rate 4mbit burst 16kb limit 2mb"
        ));
    }
    folder.experiment(&pair("grid:r360x180 send:wind get:sst"));
    network.bridges(&folder).succeeds();
    folder.has_left_no_shared_memory();
}
