//! The environment of a command that is, or runs under, an MPI launcher.

/// Settings for the `mpirun` of one component, in the words of Open MPI 4 and 5 and of MPICH. They
/// are defaults: the user's environment and `mpirun`'s flags go before them.
pub fn defaults() -> impl Iterator<Item = (&'static str, &'static str)> {
    let settings = [
        // Each `mpirun` would bind its rank 0 to the host's first core. Unbound, ranks inherit the cores
        // of their component.
        ("OMPI_MCA_hwloc_base_binding_policy", "none"),
        ("PRTE_MCA_hwloc_default_binding_policy", "none"),
        // The ranks belong on this host, however few tasks a Slurm job has asked for there.
        ("OMPI_MCA_ras", "^slurm"),
        ("PRTE_MCA_ras", "^slurm"),
        // MPICH would take the job's hosts too, and start its ranks there through `srun`.
        ("HYDRA_RMK", "user"),
        ("HYDRA_LAUNCHER", "fork"),
    ];
    (settings.into_iter()).filter(|(name, _)| std::env::var_os(name).is_none())
}

/// Whether a variable is one by which `mpirun` or `srun` tells a bridge its place in the job. A task
/// would take that place for its own. Settings such as `OMPI_MCA_btl` are not among them.
pub fn describes_mpi_job(name: &str) -> bool {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    match name.strip_prefix("OMPI_MCA_") {
        Some(key) => ["ess", "orte_", "pmix", "initial_wdir", "shmem_RUNTIME"]
            .iter()
            .any(|prefix| key.starts_with(prefix)),
        None if starts(&["OMPI_ALLOW_", "PMIX_MCA_", "PRTE_MCA_"]) => false,
        None => starts(&[
            "OMPI_",
            "PMIX_",
            "PRTE_",
            "PMI_",
            "PALS_",
            "HYDI_",
            "MPI_LOCAL",
            "SLURM_STEP",
            "SLURM_PROCID",
            "SLURM_LOCALID",
        ]),
    }
}
