//! The Flux Operator against the Flux that it is told to install.

use semver::Version;

use super::located;
use crate::catalog::{LooseVersion, Rule, Shipment, minor_of};
use crate::finding::{Finding, Remedy, Severity};
use crate::inventory::{Image, Install, Method, range_admits};
use crate::rules::Context;
use crate::rules::behaviour::Neighbours;
use crate::yaml::Node;

const NAME: &str = "flux-operator";

/// What a FluxInstance, or the values of its chart, ask for.
struct Distribution<'c> {
    version: &'c str,
    artifact: Option<&'c str>,
}

fn exact(text: &str) -> Option<Version> {
    LooseVersion::parse(text.split('@').next()?).filter(|it| it.has_patch).map(|it| it.version)
}

impl<'c> Distribution<'c> {
    fn of(objects: &Neighbours<'c>, install: &Install) -> Option<Self> {
        let text = |node: &'c Node, key: &str| node.str_at(key).filter(|text| !text.is_empty());
        if let Some(instance) = objects.find(install, "FluxInstance", None).pop() {
            let own: &Node = instance.at("spec.distribution");
            return Some(Self { version: text(own, "version")?, artifact: text(own, "artifact") });
        }
        let is_instance = |release: &&Node| {
            let mut names = ["spec.chart.spec.chart", "spec.chartRef.name"].into_iter();
            names.any(|field| release.str_at(field) == Some("flux-instance")) && release.at("spec.valuesFrom").is_null()
        };
        let own: &Node = objects
            .find(install, "HelmRelease", None)
            .into_iter()
            .find(is_instance)?
            .at("spec.values.instance.distribution");
        // The chart's defaults.
        let artifact = if own.at("artifact").is_null() { Some(":latest") } else { text(own, "artifact") };
        Some(Self { version: text(own, "version").unwrap_or("2.x"), artifact })
    }

    fn floats(&self) -> bool {
        let last_part = self.artifact.and_then(|url| url.rsplit('/').next());
        last_part.is_some_and(|part| part.ends_with(":latest") || !part.contains([':', '@', '$']))
    }

    /// An artifact brings any patch of a minor that the operator holds.
    fn is_met_by(&self, flux: &Version) -> bool {
        match exact(self.version) {
            Some(wanted) if self.artifact.is_some() => minor_of(&wanted) == minor_of(flux),
            Some(wanted) => wanted == *flux,
            None => range_admits(self.version, flux) == Some(true),
        }
    }
}

/// The one that runs, or else the one that Git pins. None if it is not known, or follows a range.
fn operator_version(context: &Context<'_>, objects: &Neighbours<'_>, install: &Install) -> Option<Version> {
    let image_of = |deployment: &Node| {
        let images = deployment.select("spec.template.spec.containers[].image");
        let mut images = images.iter().filter_map(|(_, image)| image.as_str()).map(Image::parse);
        images.find(|image| image.repository.ends_with(NAME))?.version()
    };
    if let Some(position) = install.live {
        return context.inventory.clusters[position].controllers.iter().find_map(image_of);
    }
    let chart_of = |release: &Node| {
        if release.str_at("spec.chart.spec.chart") == Some(NAME) {
            return Some(release.str_at("spec.chart.spec.version").and_then(exact));
        }
        let sources = objects.find(install, "OCIRepository", Some(release.str_at("spec.chartRef.name")?));
        let source = sources.into_iter().find(|it| it.str_at("spec.url").is_some_and(|url| url.ends_with(NAME)))?;
        Some(source.str_at("spec.ref.semver").or(source.str_at("spec.ref.tag")).and_then(exact))
    };
    let charts = objects.find(install, "HelmRelease", None).into_iter().filter_map(chart_of);
    let deployments = objects.find(install, "Deployment", Some(NAME)).into_iter().map(image_of);
    charts.chain(deployments).collect::<Option<Vec<Version>>>()?.into_iter().max()
}

pub fn finding<'c>(context: &'c Context<'c>, objects: &Neighbours<'c>, install: &Install) -> Option<Finding> {
    let distribution = (install.method == Method::Operator).then(|| Distribution::of(objects, install))??;
    let operator: Version = operator_version(context, objects, install)?;
    let installers = context.catalog.installers();
    let shipments: Vec<Shipment<'_>> = installers.operators();
    let lacking = |wanted: &Distribution<'_>| {
        let first = shipments.iter().filter(|it| wanted.is_met_by(it.flux)).map(|it| it.installer).min()?;
        (operator < *first).then(|| Remedy::manual(format!("upgrade the operator to v{first} or later first")))
    };
    let is_guarded: bool = operator >= installers.operator_keeps_to_its_minors;
    let (wanted, target): (&str, String) = (distribution.version, context.target.release.version.to_string());
    let (severity, message, remedy) = if let Some(remedy) = lacking(&distribution) {
        // An older operator tries what an artifact brings, and fails only where the CRDs have changed.
        let severity = if distribution.artifact.is_none() || is_guarded { Severity::Error } else { Severity::Warning };
        (severity, format!("the Flux Operator v{operator} is too old for Flux {wanted}"), remedy)
    } else if distribution.floats() && install.range.is_some() && !is_guarded {
        let message = format!(
            "the Flux Operator is pinned to v{operator}, but its manifests follow `latest` within {wanted}; it stalls on a minor whose CRDs it does not know"
        );
        (
            Severity::Warning,
            message,
            Remedy::manual(format!("give `distribution.artifact` the tag v{operator}, or pin a minor")),
        )
    } else {
        let remedy = lacking(&Distribution { version: &target, ..distribution }).filter(|_| context.target.named)?;
        (Severity::Warning, format!("the Flux Operator v{operator} is too old for the target, Flux {target}"), remedy)
    };
    Some(located(
        context,
        Finding::new(Rule::OperatorSkew, severity, message).remedy(remedy),
        install.location.as_ref(),
    ))
}
