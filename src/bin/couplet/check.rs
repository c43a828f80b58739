//! `couplet check`

use std::{fmt::Write, path::PathBuf, process::ExitCode};

use couplet::{
    Error, ErrorKind, Result,
    experiment::Experiment,
    launch::{Purpose, Summary, Supervisor},
};
use couplet_namcouple::Namcouple;

use crate::launcher::{self, Ending};

/// Takes an experiment's components through registration only, and prints the plan.
///
/// Given the namcouple of OASIS3-MCT, it explains each entry and runs nothing.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  couplet check observed.toml\n  \
                        couplet check observed.toml --dot | dot -Tpng -o plan.png\n  \
                        couplet check namcouple")]
pub struct Args {
    /// The experiment file, or a namcouple
    #[arg(value_name = "EXPERIMENT.toml")]
    file: PathBuf,
    /// Print the plan as JSON
    #[arg(long)]
    json: bool,
    /// Print the plan as a Graphviz graph
    #[arg(long, conflicts_with = "json")]
    dot: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if Namcouple::is_at(&args.file) {
        return explain_namcouple(&args);
    }
    let mut experiment = Experiment::read(&args.file)?;
    let _found = crate::catalog::RunRecording::prepare(&args.file, &mut experiment)?;
    if let Some(logs) = &experiment.run.logs {
        numerics::paths::check_writable(logs)
            .map_err(|cause| Error::io(format_args!("write logs in {}", logs.display()), cause))?;
    }
    // The logs of a real run stay as they are.
    let logs = tempfile::Builder::new().prefix("couplet-check-").tempdir();
    let logs = logs.map_err(|cause| Error::io("make a folder for the logs", cause))?;
    let supervisor = Supervisor::new(&experiment, &args.file, logs.path(), Purpose::Check)?;
    let ending = launcher::launch(&experiment, &supervisor, Purpose::Check)?;
    if let Some(summary) = supervisor.summary()? {
        crate::show(match (args.json, args.dot) {
            (true, _) => serde_json::to_string_pretty(&summary)
                .map_err(|cause| Error::io("write JSON", cause))?,
            (_, true) => graph(&summary),
            _ => summary.to_string(),
        })?;
        if supervisor
            .failure()
            .is_some_and(|(error, _)| error.kind() == ErrorKind::Stopped)
        {
            return Ok(ExitCode::SUCCESS);
        }
    }
    launcher::report(&supervisor);
    if supervisor.failure().is_some_and(|(_, log)| log.is_some()) {
        let _ = logs.keep();
    }
    Ok(match ending {
        Ending::Failed(status) => status,
        Ending::Finished | Ending::Stopped => ExitCode::FAILURE,
    })
}

fn explain_namcouple(args: &Args) -> Result<ExitCode> {
    let file = args.file.display();
    if args.json || args.dot {
        let message = format!("{file} is a namcouple; --json and --dot need an experiment file");
        return Err(Error::invalid(message));
    }
    let namcouple = Namcouple::read(&args.file).map_err(Error::invalid)?;
    crate::show(namcouple.explain(&args.file.with_file_name("")))?;
    Ok(ExitCode::SUCCESS)
}

fn graph(summary: &Summary) -> String {
    let quoted = |text: &str| {
        let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
        format!("\"{}\"", escaped.replace('&', "&amp;").replace('\n', "\\n"))
    };
    let mut graph = "digraph plan {\n  rankdir=LR;\n  node [shape=box];\n".to_owned();
    for component in &summary.components {
        let label = quoted(&format!("{}\ntasks: {}", component.name, component.tasks));
        let _ = writeln!(graph, "  {} [label={label}];", quoted(&component.name));
    }
    for flow in &summary.flows {
        let label = quoted(&format!(
            "{}\n{} every {}\n{}",
            flow.field, flow.time, flow.every, flow.method
        ));
        for from in &flow.from {
            let _ = writeln!(
                graph,
                "  {} -> {} [label={label}];",
                quoted(from),
                quoted(&flow.to)
            );
        }
    }
    graph + "}"
}
