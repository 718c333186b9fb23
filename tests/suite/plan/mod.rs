//! Plans as their readers use them: the commands, the waves, the gate and the pages.

mod facts;
mod gate;
mod installers;
mod pages;
mod pasting;
mod release;
mod terminal;
mod verdicts;
mod waves;

use serde_json::Value;

use crate::support::{Workspace, words};

fn plan(workspace: &Workspace, arguments: &str) -> Value {
    workspace.run(&words(&format!("plan --format json {arguments}"))).json()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn steps(plan: &Value) -> impl Iterator<Item = &Value> {
    list(&plan["hops"]).iter().flat_map(|hop| list(&hop["steps"]))
}

fn steps_of<'p>(plan: &'p Value, kind: &str) -> Vec<&'p Value> {
    steps(plan).filter(|step| step["kind"] == kind).collect()
}

fn commands(step: &Value) -> Vec<&str> {
    list(&step["commands"]).iter().filter_map(Value::as_str).collect()
}

#[track_caller]
fn assert_lacks(value: &Value, text: &str) {
    assert!(!value.to_string().contains(text), "{text:?} in {value:#}");
}
