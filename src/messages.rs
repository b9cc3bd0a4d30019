//! Errors and warnings, on standard error.

use std::fmt::Display;
use std::io::Write;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use phid_client::{Diagnostic, Error, Location};

pub fn error(error: &anyhow::Error) {
    plain(Level::ERROR, format_args!("{error:#}"));
}

pub fn warning(message: impl Display) {
    plain(Level::WARNING, message);
}

pub fn all_optnone(input: &Location) {
    warning(format_args!(
        "every function of {} was left alone; if it comes from `clang -O0`, which marks them `optnone`, add `-Xclang -disable-O0-optnone`",
        input.input_name()
    ));
}

/// Says why `input` was not optimised.
pub fn failure(input: &Location, failure: Error) {
    match failure {
        Error::Module(diagnostic) => located(Level::ERROR, input, &diagnostic),
        Error::Read(..) | Error::Write(..) => error(&failure.into()),
        _ => error(&anyhow::Error::from(failure).context(input.input_name())),
    }
}

pub fn warnings(input: &Location, warnings: &[Diagnostic]) {
    for diagnostic in warnings {
        located(Level::WARNING, input, diagnostic);
    }
}

fn plain(level: Level, message: impl Display) {
    print(Group::with_title(level.primary_title(message.to_string())));
}

fn located(level: Level, input: &Location, diagnostic: &Diagnostic) {
    // The place goes in the title: the snippet's own columns are off if it was clipped.
    let (name, line, column) = (input.input_name(), diagnostic.line, diagnostic.column);
    let title = format!("{name}:{line}:{column}: {}", diagnostic.message);
    let text = &diagnostic.snippet;
    let start = text.floor_char_boundary(diagnostic.span_start as usize);
    let end = text.ceil_char_boundary(diagnostic.span_end as usize);
    let snippet = Snippet::source(text)
        .line_start(line as usize)
        .annotation(AnnotationKind::Primary.span(start..end.max(start)));
    let group = Group::with_title(level.primary_title(title));
    print(group.elements((!text.is_empty()).then_some(snippet)));
}

fn print(group: Group) {
    let text = Renderer::styled().render(&[group]);
    // There is nowhere to report that standard error is closed.
    let _ = writeln!(anstream::stderr(), "{text}");
}
