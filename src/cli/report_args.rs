//! The flags that say which reports to write, and where.

use std::ffi::OsStr;
use std::fs::OpenOptions;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::builder::{EnumValueParser, PossibleValue, TypedValueParser};
use clap::{Arg, Command, ValueEnum};

use super::{stdout_takes_colour, stream_output};
use crate::report::{Format, Presentation, Report};

#[derive(Clone, Debug)]
struct Request {
    format: Format,
    file: Option<PathBuf>,
}

/// Reads `FORMAT` or `FORMAT=FILE`, and lists the formats for help and completion.
#[derive(Clone)]
struct RequestParser;

impl TypedValueParser for RequestParser {
    type Value = Request;

    fn parse_ref(&self, command: &Command, arg: Option<&Arg>, value: &OsStr) -> Result<Request, clap::Error> {
        let parts = value.to_str().and_then(|text| text.split_once('=')).filter(|(_, file)| !file.is_empty());
        let name: &OsStr = parts.map_or(value, |(name, _)| name.as_ref());
        let format = EnumValueParser::<Format>::new().parse_ref(command, arg, name)?;
        Ok(Request { format, file: parts.map(|(_, file)| file.into()) })
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(Format::value_variants().iter().filter_map(Format::to_possible_value)))
    }
}

#[derive(clap::Args, Debug)]
pub struct ReportArgs {
    /// The report's format; each FORMAT=FILE writes a further report [default: text]
    #[arg(long, value_name = "FORMAT[=FILE]", value_parser = RequestParser, help_heading = "Report")]
    format: Vec<Request>,
    /// Write the report to a file instead of standard output
    #[arg(long, short, value_name = "FILE", help_heading = "Report")]
    output: Option<PathBuf>,
    /// Show every finding in full, and the evidence for each cluster's release
    #[arg(long, short, help_heading = "Report")]
    pub verbose: bool,
}

/// Each format with its file; none for standard output.
pub struct Destinations<'a>(Vec<(Format, Option<&'a Path>)>);

impl ReportArgs {
    pub fn destinations(&self) -> Result<Destinations<'_>> {
        let (main, further): (Vec<&Request>, Vec<&Request>) = self.format.iter().partition(|it| it.file.is_none());
        ensure!(main.len() <= 1, "only one --format can go without a file; write the others as --format FORMAT=FILE");
        let mut all: Vec<(Format, Option<&Path>)> = further.iter().map(|it| (it.format, it.file.as_deref())).collect();
        all.push((main.first().map_or(Format::Text, |request| request.format), self.output.as_deref()));
        all.iter_mut().for_each(|(_, file)| *file = file.filter(|file| *file != Path::new("-")));
        for (index, (_, file)) in all.iter().enumerate() {
            let name = file.map_or("standard output".into(), Path::to_string_lossy);
            ensure!(all[..index].iter().all(|(_, earlier)| earlier != file), "two reports would go to {name}");
        }
        Ok(Destinations(all))
    }
}

impl Destinations<'_> {
    pub fn write(&self, report: &Report<'_>, presentation: &Presentation) -> Result<()> {
        for (format, file) in &self.0 {
            let colour = file.is_none() && stdout_takes_colour();
            stream_output(*file, |out| report.write(out, *format, &Presentation { colour, ..presentation.clone() }))?;
        }
        let summary = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty());
        let Some(path) = summary.filter(|_| self.0.iter().any(|(format, _)| *format == Format::Github)) else {
            return Ok(());
        };
        let summary = OpenOptions::new().create(true).append(true).open(&path);
        summary
            .and_then(|mut summary| report.write(&mut summary, Format::Markdown, presentation))
            .with_context(|| format!("cannot write the job summary to {}", path.display()))
    }
}
