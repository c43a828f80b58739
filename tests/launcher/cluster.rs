//! What batch systems, MPI launchers and systemd do to a run.

use std::{
    fs,
    process::{Command, Output},
};

use rustix::process::geteuid;

use crate::trial::Trial;

/// The section of a component whose puppets Open MPI starts, with its own defaults for cores and slots.
fn under_mpirun(name: &str, tasks: usize, flags: &str, script: &str) -> String {
    let local = "--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo";
    let root = if geteuid().is_root() {
        "--allow-run-as-root"
    } else {
        ""
    };
    let (words, puppet) = (
        format!("mpirun.openmpi {local} {root} {flags} -n {tasks}"),
        std::env::current_exe().unwrap(),
    );
    let command = words.split_whitespace().chain(puppet.to_str());
    let command = Vec::from_iter(command.chain(script.split(' ')));
    format!("[component.{name}]\ntasks = {tasks}\nmpi = true\ncommand = {command:?}\n")
}

pub fn mpirun_keeps_its_ranks_on_their_components_cores() {
    let cores = |trial: &Trial, log| {
        let status = trial.read(log);
        let line = status
            .lines()
            .find(|line| line.starts_with("Cpus_allowed:"));
        line.unwrap().to_owned()
    };
    let (air, sea) = (
        ("air", 1, "send:wind status"),
        ("sea", 1, "get:wind status"),
    );
    let sections = [air, sea].map(|(name, tasks, script)| under_mpirun(name, tasks, "", script));
    let (direct, indirect) = (
        Trial::new(&[air, sea], ""),
        Trial::new(&[], &sections.concat()),
    );
    direct.run().expect(0, &[]);
    indirect.run().expect(0, &[]);
    for log in ["logs/air.0.log", "logs/sea.0.log"] {
        assert_eq!(cores(&indirect, log), cores(&direct, log));
    }
}

pub fn mpirun_starts_its_ranks_in_a_slurm_job_of_one_task() {
    let job = "env = { SLURM_JOBID = '1', SLURM_NODELIST = 'localhost', SLURM_TASKS_PER_NODE = '1', \
               OMPI_MCA_plm = '^slurm', OMPI_MCA_orte_set_default_slots = '2' }\n";
    let trial = Trial::new(&[], &(under_mpirun("air", 2, "", "send:wind") + job));
    trial.run().expect(0, &[]);
}

pub fn mpich_starts_its_ranks_in_a_slurm_job_without_srun() {
    let puppet = std::env::current_exe().unwrap();
    let section = format!(
        "[component.air]\ntasks = 2\nmpi = true\n\
         command = ['mpirun.mpich', '-iface', 'lo', '-n', '2', {puppet:?}, 'send:wind']\n\
         env = {{ SLURM_JOBID = '1', SLURM_NODELIST = 'localhost', SLURM_NNODES = '1', \
         SLURM_TASKS_PER_NODE = '1' }}\n"
    );
    Trial::new(&[], &section).run().expect(0, &["tasks: 2"]);
}

pub fn no_rank_is_blamed_when_mpirun_ends_them_all() {
    let trial = Trial::new(
        &[],
        &under_mpirun("air", 3, "--oversubscribe", "send:wind fail"),
    );
    let ending = trial.run().expect(1, &["error: air ", "about to fail"]);
    assert!(!ending.err.contains("error: air["), "{}", ending.err);
}

/// Starts the puppet as a task of `air`, as a script would, with the shell's words around it.
fn by_script(trial: &Trial, before: &str, script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args([
        "-c",
        &format!("{before} exec timeout 120 \"$0\" air {script}"),
    ]);
    command.arg(std::env::current_exe().unwrap());
    command.current_dir(trial.path(""));
    command
        .env("COUPLET_EXPERIMENT", "x.toml")
        .env("PUPPET", "named");
    command
}

fn together(commands: [Command; 2]) -> [Output; 2] {
    std::thread::scope(|scope| {
        let threads = commands.map(|mut command| scope.spawn(move || command.output().unwrap()));
        threads.map(|thread| thread.join().unwrap())
    })
}

pub fn ranks_come_from_launchers_that_give_no_count() {
    for variable in ["PMIX_RANK", "PMI_ID", "PALS_RANKID"] {
        let trial = Trial::new(&[("air", 2, "")], "");
        let task = |rank| by_script(&trial, &format!("export {variable}={rank};"), "send:wind");
        for output in together([0, 1].map(task)) {
            assert!(output.status.success(), "{variable}: {output:?}");
        }
    }
}

pub fn tasks_that_call_exit_leave_no_shared_memory() {
    let trial = Trial::new(&[("air", 1, "")], "");
    let shm_dir = trial.path("rings");
    fs::create_dir(&shm_dir).unwrap();
    let mut task = by_script(&trial, "export COUPLET_SHM_DIR=rings;", "send:wind fail");
    assert_eq!(task.output().unwrap().status.code(), Some(3));
    assert!(!trial.has_shared_memory());
    assert_eq!(fs::read_dir(shm_dir).unwrap().count(), 0);
}

fn segment(trial: &Trial) -> String {
    format!("/dev/shm/couplet.{}.{}.run", geteuid().as_raw(), trial.name)
}

pub fn the_rings_of_a_job_whose_own_dev_shm_is_gone_are_swept() {
    let trial = Trial::new(&[("air", 1, "")], "");
    let shm_dir = trial.path("rings");
    fs::create_dir(&shm_dir).unwrap();
    let entries = || fs::read_dir(&shm_dir).unwrap().count();
    let job = |script| by_script(&trial, "export COUPLET_SHM_DIR=rings;", script);
    let mut first = job("send:wind dawdle crash").spawn().unwrap();
    crate::trial::wait_until("the stall", || trial.path("stalled").exists());
    // Now it is as invisible as a job with a private /dev/shm.
    fs::remove_file(segment(&trial)).unwrap();
    assert!(job("send:wind").output().unwrap().status.success());
    assert_eq!(entries(), 1, "the first job lives");

    fs::write(trial.path("go"), "").unwrap();
    assert!(!first.wait().unwrap().success());
    assert!(job("send:wind").output().unwrap().status.success());
    assert_eq!(entries(), 0);
}

pub fn files_that_systemd_removes_are_named_as_the_cause() {
    let trial = Trial::new(&[], "");
    let segment = segment(&trial);
    let script = format!(
        "rm {segment} {}; exec \"$0\" send:wind",
        segment.replace(".run", ".data")
    );
    let command = format!(
        "[\"sh\", \"-c\", {script:?}, {:?}]",
        std::env::current_exe().unwrap()
    );
    let text = trial.read("x.toml") + &format!("[component.air]\ncommand = {command}\n");
    fs::write(trial.path("x.toml"), text).unwrap();
    trial
        .run()
        .expect(1, &["RemoveIPC", "loginctl enable-linger"]);
}
