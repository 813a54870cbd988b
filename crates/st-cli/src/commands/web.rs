//! `st web`.

use st_tasks::Environment;

use crate::commands::prelude::*;

/// Serve the review page on this machine, and print its address
///
/// The address holds a secret: whoever has it can merge and approve. Ctrl-C ends it.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  st web")]
pub(crate) struct Args {
    /// The port [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

pub(crate) fn run(args: Args, environment: Environment, ui: &Ui) -> Outcome {
    let server = st_web::Server::bind(environment, args.port.unwrap_or(0))?;
    ui.data(&serde_json::json!({ "url": server.url() }), |_| {
        server.url()
    })?;
    server.serve()?;
    Ok(Exit::Success)
}
