//! A plan as one web page.

use maud::{Markup, html};

use super::sign_off::{self, Row};
use super::{PLACES, sections, title, variables};
use super::{Shown, VARIABLES, done_when, hop_title, introduction, last_line, order_remark, preliminaries};
use crate::plan::{Concern, Hop, Item, Plan};
use crate::report::html::{command, page, prose};
use crate::report::printable;

pub fn html(plan: &Plan) -> String {
    let (rows, variables): (Vec<Row>, Vec<(&str, &str)>) = (sign_off::rows(plan), variables(plan));
    let body = html! {
        header #summary {
            h1 { (title(plan)) }
            (route(plan, &rows))
            @if let Some(remark) = order_remark(plan) { p.remark { (prose(remark)) } }
            dl {
                @for (heading, points) in sign_off::points(plan) {
                    dt { (heading) }
                    dd { @for point in &points { p { (prose(point)) } } }
                }
            }
            p.signature { span { "Approved by" } span { "Date" } }
        }
        section {
            h2 { "Before you start" }
            ul { @for line in preliminaries(plan) { li { (prose(&line)) } } }
            @if !variables.is_empty() {
                p { (VARIABLES) }
                ul.columns { @for (name, cluster) in &variables { li { code { (name) } ", for " (printable(cluster)) } } }
            }
            @if rows.len() < plan.clusters.len() {
                details { summary { "The route of each cluster" } (route(plan, &sign_off::every_row(plan))) }
            }
        }
        @for (hop, number) in plan.hops.iter().zip(1..) {
            section id={ "hop-" (number) } {
                h2 { (hop_title(number, hop)) }
                @for line in introduction(hop) { p { (prose(&line)) } }
                (items(&hop.shared))
                (steps(plan, Some(hop)))
            }
        }
        (steps(plan, None))
        footer { (prose(&last_line(plan))) }
    };
    page(&title(plan), body)
}

/// Clusters against hops: a line for each row, with a dot where it stops.
fn route(plan: &Plan, rows: &[Row]) -> Markup {
    html! {
        .scrolls tabindex="0" {
            table.route {
                thead { tr {
                    th scope="col" { "Clusters" }
                    th scope="col" { "Today" }
                    @for (hop, number) in plan.hops.iter().zip(1..) {
                        th scope="col" {
                            a href={ "#hop-" (number) } { "Hop " (number) }
                            @if !hop.reversible { small { "no way back" } }
                        }
                    }
                } }
                tbody { @for row in rows { tr {
                    th scope="row" {
                        (printable(&row.clusters))
                        small { @if plan.waves.len() > 1 { (printable(&row.wave)) " · " } (row.installed_by) }
                    }
                    td.stop.today { (row.from) }
                    @for (stop, hop) in row.stops.iter().zip(&plan.hops) {
                        @match stop {
                            Some(flux) => td.stop.final[!hop.reversible] { (flux) },
                            None => td {},
                        }
                    }
                } } }
            }
        }
    }
}

fn steps(plan: &Plan, hop: Option<&Hop>) -> Markup {
    html! {
        @for section in sections(plan, hop) {
            @if let Some(heading) = &section.heading { h3 { (printable(heading)) } }
            @if let Some(clusters) = &section.clusters { p.quiet { (printable(clusters)) } }
            @for shown in &section.steps { (step(shown)) }
        }
    }
}

fn items(items: &[Item]) -> Markup {
    let places = |places: &[String]| html! { @for position in places { code { (printable(position)) } " " } };
    html! {
        @if !items.is_empty() {
            ul { @for item in items { li {
                @if item.concern == Concern::Blocks { span.badge.error { "blocks" } " " }
                (prose(&item.text))
                @if item.places.len() > PLACES {
                    details { summary { (item.places.len()) " places" } (places(&item.places)) }
                } @else if !item.places.is_empty() {
                    .quiet { (places(&item.places)) }
                }
            } } }
        }
    }
}

fn step(Shown { step, details, rollback }: &Shown<'_>) -> Markup {
    html! {
        article.error[step.irreversible.is_some()] {
            label.title { input type="checkbox"; span { (prose(&step.title)) } }
            @if !details.is_empty() { p { (prose(details)) } }
            (items(&step.items))
            @for line in &step.commands { (command(&line.to_string())) }
            p.quiet { (done_when(step)) }
            (command(&step.verify.to_string()))
            @if !rollback.is_empty() { p { strong { "Rollback: " } (prose(rollback)) } }
        }
    }
}
