//! Quotes the lines of a finding, without what must not be shown.

use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Snippet};

use crate::catalog::Topic;
use crate::finding::Finding;
use crate::inventory::{Location, SourceFile};
use crate::report::{Report, printable};
use crate::yaml::Span;

/// Longer lines are cut short around the finding.
pub const WIDTH: usize = 120;
/// How far below a finding the other parts of its fix are shown with it.
const NEARBY_LINES: u32 = 100;

pub fn quote<'s>(finding: &Finding, report: &Report<'_>) -> Option<Snippet<'s, Annotation<'s>>> {
    let location = finding.location.as_ref()?;
    let file = report.inventory.repository.file(location.id);
    let mut marks: Vec<(&Location, Option<&str>)> = vec![(location, None)];
    let later = &report.findings[report.findings.partition_point(|other| {
        other.location.as_ref().is_some_and(|at| (at.id, at.line) <= (location.id, location.line))
    })..];
    for other in later.iter().filter(|_| finding.rule.topic() == Topic::Version) {
        let Some(at) =
            other.location.as_ref().filter(|at| at.id == location.id && at.line <= location.line + NEARBY_LINES)
        else {
            break;
        };
        if other.rule.topic() == Topic::Field
            && other.object == finding.object
            && marks.iter().all(|(known, _)| known.line != at.line)
        {
            marks.push((at, Some(&other.message)));
        }
    }
    let mut source = String::new();
    let mut annotations: Vec<Annotation<'s>> = Vec::new();
    for number in location.line..=marks[marks.len() - 1].0.line {
        let mark = marks.iter().find(|(at, _)| at.line == number);
        let (text, range) = excerpt(file, file.line(number)?, mark.map(|(at, _)| at.span));
        if let Some((_, label)) = mark {
            let kind = if label.is_some() { AnnotationKind::Context } else { AnnotationKind::Primary };
            annotations
                .push(kind.span(source.len() + range.start..source.len() + range.end).label(label.map(printable)));
        }
        source += &text;
        source.push('\n');
    }
    Some(
        Snippet::source(source)
            .line_start(location.line as usize)
            .path(printable(&location.file))
            .annotations(annotations),
    )
}

/// The printable text of a line, and where `mark` lies in it.
fn excerpt(file: &SourceFile, line: Span, mark: Option<Span>) -> (String, Range<usize>) {
    let text = &file.text[line.range()];
    let within = |offset: u32| text.floor_char_boundary((offset.saturating_sub(line.start) as usize).min(text.len()));
    let (start, end) =
        mark.map_or((0, 0), |mark| (within(mark.start), within(mark.end.min(mark.start.saturating_add(WIDTH as u32)))));
    let (mut before, mut token, mut after) = (&text[..start], &text[start..end.max(start)], &text[end.max(start)..]);
    let (mut lead, mut tail) = (String::new(), "");
    if file.is_confidential(line) {
        // Blanks keep the column true.
        lead = " ".repeat(before.chars().count().min(WIDTH));
        token = if token.contains("://") { "..." } else { token.split([' ', ',']).next().unwrap_or_default() };
        (before, after) = ("", "");
    } else if text.len() > WIDTH {
        if before.len() > WIDTH {
            (lead, before) = ("...".to_owned(), &before[before.ceil_char_boundary(before.len() - WIDTH / 4)..]);
        }
        if after.len() > WIDTH / 2 {
            (after, tail) = (&after[..after.floor_char_boundary(WIDTH / 2)], "...");
        }
    }
    let shown = |part: &str| printable(&part.replace('\t', " "));
    let (before, token) = (lead + &shown(before), shown(token));
    let range = before.len()..before.len() + token.len();
    (before + &token + &shown(after) + tail, range)
}
