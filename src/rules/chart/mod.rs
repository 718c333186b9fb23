//! Rules on what a HelmRelease's chart gives.

mod apply;
mod change;
mod refusal;

use super::{Context, Output, applied_by};
use crate::finding::{Finding, Severity};
use crate::inventory::{Applier, Install, Location, Rendering};
use crate::yaml::Node;

pub fn check(context: &Context<'_>, output: &mut Output) {
    let mut checked = apply::Checked::default();
    for tree in &context.inventory.applied.trees {
        let schemas = std::cell::LazyCell::new(|| apply::schemas(tree));
        for (by, rendering) in tree.appliers().filter_map(|by| Some((by, by.rendering()?))) {
            for install in context.installs_behind(by) {
                let release = ReleaseUnderAudit { context, by, rendering, install };
                apply::check_rendered(&release, &schemas, &mut checked, output);
                change::check(&release, &schemas, output);
            }
        }
    }
    apply::check_stored(context, output);
}

#[derive(Clone, Copy)]
struct ReleaseUnderAudit<'r> {
    context: &'r Context<'r>,
    by: Applier<'r>,
    rendering: &'r Rendering,
    install: &'r Install,
}

impl ReleaseUnderAudit<'_> {
    fn name(&self) -> String {
        match self.by.kustomization.is_real {
            true => format!("HelmRelease {}", self.by.kustomization.name),
            false => format!("a release of the chart {}", self.by.tree.name),
        }
    }

    fn own(&self, mut finding: Finding, location: Option<Location>) -> Finding {
        let release = self.by.kustomization;
        if !release.is_exact && finding.severity == Severity::Error {
            finding.severity = Severity::Warning;
            finding.message += applied_by::WITH_KNOWN_VALUES;
        }
        Finding {
            object: release.is_real.then(|| self.by.reference()),
            location,
            applied_by: Some(applied_by::names([self.by].into_iter())),
            clusters: self.context.names_of(self.install),
            ..finding
        }
    }
}

fn named(object: &Node, conceal: &dyn Fn(&str) -> String) -> String {
    format!(
        "{} {}",
        object.str_at("kind").unwrap_or_default(),
        conceal(object.str_at("metadata.name").unwrap_or_default())
    )
}
