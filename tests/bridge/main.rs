//! `couplet bridge`, under a real `mpirun`. This program is also the model that it launches.

#![allow(clippy::disallowed_methods, reason = "a test's own files do not fail")]

mod cluster;
#[path = "../common/data.rs"]
mod data;
mod failures;
mod network;
mod processes;
mod puppet;
mod results;
#[path = "../common/runs.rs"]
mod runs;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

macro_rules! trials {
    ($($test:path),* $(,)?) => {
        [$(Trial::test(stringify!($test), || {
            $test();
            Ok(())
        })),*]
    };
}

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    if let Some(("puppet", script)) = arguments
        .split_first()
        .map(|(first, rest)| (&**first, rest))
    {
        let played = puppet::play(script).inspect_err(|error| eprintln!("{error}"));
        return played.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let usual = trials![
        results::the_split_demo_gives_the_same_bits_and_budgets,
        results::a_checkpoint_passes_between_one_host_and_two_in_the_middle_of_a_day,
        results::only_what_a_remote_consumer_wants_crosses_and_each_sample_once,
        results::discovery_sources_vectors_and_optional_fields_reach_across_hosts,
        results::grids_in_parts_cross_and_give_the_bits_of_the_whole,
        results::either_side_may_finish_early,
        results::random_schedules_on_three_hosts_give_the_same_bits,
        results::an_elastic_ring_grows_on_both_hosts,
        results::tasks_that_dawdle_on_two_hosts_are_never_taken_for_a_deadlock,
        results::samples_of_several_messages_cross_in_both_directions_at_once,
        results::a_file_is_read_on_one_host_and_archived_on_another,
        failures::a_killed_component_is_reported_on_the_other_host,
        failures::a_host_whose_tasks_have_finished_still_hears_of_a_failure,
        failures::a_killed_bridge_is_named_by_the_other_which_frees_its_memory,
        failures::a_silent_host_is_named_and_the_other_stops_its_tasks_and_frees_its_memory,
        failures::a_cycle_across_hosts_is_proven_in_the_words_of_one_host,
        failures::a_program_that_cannot_start_stops_the_other_host,
        failures::the_faults_of_all_hosts_are_listed_together,
        failures::a_time_out_catches_a_cycle_across_hosts,
        failures::a_cycle_within_one_host_is_still_proven,
        failures::a_file_that_does_not_fit_the_job_is_refused_before_anything_starts,
        failures::hosts_with_disks_of_their_own_need_the_same_file_and_cannot_checkpoint,
        processes::tasks_inherit_neither_the_rank_of_their_bridge_nor_cores_that_another_has,
        processes::a_component_may_have_an_mpirun_of_its_own,
        processes::an_observer_on_one_host_sees_the_model_time_on_the_other,
    ];
    // These need much memory, or root.
    let demanding = trials![
        results::a_sample_beyond_two_gibibytes_crosses,
        network::when_the_link_goes_down_both_hosts_say_so_and_free_their_memory,
        network::a_cycle_is_proven_over_a_link_and_a_slow_link_is_no_deadlock,
    ];
    let demanding = demanding.map(|trial| trial.with_ignored_flag(true));
    let all = usual.into_iter().chain(demanding).collect();
    libtest_mimic::run(&Arguments::from_args(), all).exit_code()
}
