//! `helm-change`: what a newer helm-controller does differently with a chart that was rendered.

use std::collections::BTreeSet;

use semver::Version;

use super::ReleaseUnderAudit;
use super::apply::Schemas;
use crate::catalog::{HelmChange, Rule, is_flux_group, short};
use crate::finding::{Finding, Remedy, Severity, listed};
use crate::inventory::{Difference, ObjectKey, ObjectRef, hook_events};
use crate::rules::Output;
use crate::yaml::Node;

/// Since when a change holds for a release.
struct Onset {
    release: &'static Version,
    /// The change lies between the installed release and the target.
    is_ahead: bool,
}

impl ReleaseUnderAudit<'_> {
    fn onset(&self, change: HelmChange) -> Option<Onset> {
        let holds = |release: &Version| change.is_in(release, |gate| self.install.has_helm_gate(gate));
        let target: &Version = &self.context.target.release.version;
        let assumed = (!self.context.target.named).then(|| &self.context.catalog.oldest_supported().version);
        match self.install.version.as_ref().or(assumed).filter(|installed| holds(installed)) {
            Some(installed) => Some(Onset { release: change.start_before(installed), is_ahead: false }),
            None => (holds(target) && self.install.version.as_ref().is_none_or(|installed| installed < target))
                .then(|| Onset { release: change.start_before(target), is_ahead: true }),
        }
    }

    fn report(&self, change: HelmChange, fails: bool, what: String, advice: &str) -> Option<Finding> {
        let Onset { release, is_ahead } = self.onset(change).filter(|onset| fails || onset.is_ahead)?;
        let severity: Severity = match (fails, change) {
            (true, _) if !is_ahead || self.context.target.named => Severity::Error,
            (false, HelmChange::Kstatus) => Severity::Info,
            _ => Severity::Warning,
        };
        let message: String = format!("From Flux {}, {} {what}", short(release), self.name());
        let finding = Finding::new(Rule::HelmChange, severity, message).remedy(Remedy::manual(advice));
        Some(self.own(Finding { breaks_in: is_ahead.then(|| release.clone()), ..finding }, self.by.locate()))
    }

    fn shown(&self, key: &ObjectKey) -> String {
        format!("{} {}", key.kind, self.rendering.conceal(&key.name))
    }
}

pub fn check(release: &ReleaseUnderAudit<'_>, schemas: &Schemas<'_>, output: &mut Output) {
    const KEEP_HOOKS_OUT: &str =
        "set `postRenderStrategy: nohooks` with the upgrade to Flux 2.9, which brings that field";
    let findings = release.rendering.differences.iter().filter_map(|difference| match difference {
        Difference::InvalidSchema => release.report(
            HelmChange::StrictSchema,
            true,
            "fails at its next change: the chart's values.schema.json is not a valid schema".to_owned(),
            "mend the schema, or set `disableSchemaValidation: true` under `install` and `upgrade`",
        ),
        Difference::HooksFail(cause) => release.report(
            HelmChange::PostRenderedHooks,
            true,
            format!("fails at its next change, since its hooks are post-rendered with the other objects: {cause}"),
            KEEP_HOOKS_OUT,
        ),
        Difference::HookPatched(hook) => release.report(
            HelmChange::PostRenderedHooks,
            false,
            format!("has its hook {} changed by a post-renderer, which did not get it before", release.shown(hook)),
            &format!("narrow the patch's target, or {KEEP_HOOKS_OUT}"),
        ),
        Difference::NoCrd(object) => release.report(
            HelmChange::OnlyCrdsInCrds,
            false,
            format!("no longer applies {}, which lies under crds/ and is no CRD", release.shown(object)),
            "move it to the chart's templates, or apply it with a Kustomization",
        ),
    });
    output.findings.extend(findings.chain(awaited(release, schemas)));
}

/// Helm 3 knew how to wait only for built-in kinds.
fn awaited(release: &ReleaseUnderAudit<'_>, schemas: &Schemas<'_>) -> Option<Finding> {
    let definition: &Node = &release.by.kustomization.definition.node;
    let never_waits: bool = ["install", "upgrade"]
        .iter()
        .all(|step| definition.at(&format!("spec.{step}.disableWait")).as_bool() == Some(true));
    if never_waits || !definition.at("spec.waitStrategy").is_null() || !release.by.kustomization.is_real {
        return None;
    }
    let reports_readiness = |object: &ObjectRef| {
        let schema: Option<&&Node> = schemas.get(&(object.api_version.to_string(), &object.kind));
        let is_static: bool = matches!(&*object.kind, "Alert" | "Provider");
        (is_flux_group(object.api_version.split('/').next().unwrap_or_default()) && !is_static)
            || schema.is_some_and(|schema| schema.lookup("properties.status.properties.conditions").is_some())
    };
    let objects = release.by.objects().map(|it| it.node()).filter(|it| hook_events(it).is_none()).map(ObjectRef::of);
    let kinds: BTreeSet<String> = objects.filter(reports_readiness).map(|object| object.kind.to_string()).collect();
    let what = format!(
        "also waits for each {} in it, and fails if one is not Ready in time",
        listed(&Vec::from_iter(&kinds), 4)
    );
    let advice = "raise `timeout` if they are slow, or set `waitStrategy: {name: legacy}` once on Flux 2.8";
    release.report(HelmChange::Kstatus, false, what, advice).filter(|_| !kinds.is_empty())
}
