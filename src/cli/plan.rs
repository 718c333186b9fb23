//! `fluxaudit plan`.

use std::path::PathBuf;

use anyhow::Result;

use super::inputs::{InputArgs, Inputs, Purpose};
use super::{Exit, write_output};
use crate::plan::{self, Options};
use crate::report;
use crate::rules::{Context, Target};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Markdown,
    Text,
    Json,
    Html,
}

#[derive(clap::Args, Debug)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// Stop at every minor instead of taking the fewest hops
    #[arg(long)]
    every_minor: bool,
    #[arg(long, value_enum, default_value = "markdown")]
    format: Format,
    /// Write the plan to a file
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Exit 0 instead of 3 when something could not be checked
    #[arg(long)]
    allow_incomplete: bool,
}

/// With no input at all, a plan needs `--current`; without that too, it is for the working directory.
pub fn read_inputs(input: &InputArgs) -> Result<Inputs> {
    input.read(if input.current.is_some() { Purpose::Describe } else { Purpose::Audit })
}

pub fn run(args: &Args) -> Result<Exit> {
    let inputs = read_inputs(&args.input)?;
    let inventory = inputs.inventory_with_drift()?;
    let context = Context::new(&inputs.catalog, &inventory, Target { named: true, ..inputs.target() });
    let options = Options {
        every_minor: args.every_minor,
        files: (!inputs.repository.files().is_empty())
            .then(|| args.input.path_words() + &args.input.config.words() + &args.input.build_words())
            .map(|words| if args.input.paths.is_empty() { format!(" .{words}") } else { words }),
        waves: inputs.config.waves.clone(),
    };
    let output = inputs.check(&context);
    let plan = plan::plan(&context, &output, &options)?;
    let text = match args.format {
        Format::Markdown => report::plan::markdown(&plan),
        Format::Text => report::plan::plain(&plan),
        Format::Html => report::plan::html(&plan),
        Format::Json => report::escape::json(&plan),
    };
    write_output(args.output.as_deref(), &text)?;
    Ok(Exit::by_gaps(&plan.unchecked, args.allow_incomplete))
}
