//! The kustomization file that kustomize-controller builds: found or generated, with Flux's fields merged in.

use semver::Version;
use serde_json::{Map, Value, json};

use super::references::{is_remote, missing, read_documents};
use super::{Entry, Fault};
use crate::build::source::{Artifact, clamp, prefix_of, resolve};
use crate::drift::Feature;
use crate::yaml::Node;

#[rustfmt::skip]
const KNOWN_KEYS: &[&str] = &[
    "apiVersion", "kind", "metadata", "openapi", "namePrefix", "nameSuffix", "namespace", "commonLabels", "labels",
    "commonAnnotations", "patchesStrategicMerge", "patchesJson6902", "patches", "images", "imageTags", "replacements",
    "replicas", "vars", "sortOptions", "resources", "components", "crds", "bases", "configMapGenerator",
    "secretGenerator", "helmGlobals", "helmCharts", "helmChartInflationGenerator", "generatorOptions", "configurations",
    "generators", "transformers", "validators", "buildMetadata",
];
#[rustfmt::skip]
const NOT_TEXT: &[&str] = &[
    "count", "index", "create", "immutable", "disableNameSuffixHash", "includeSelectors", "includeTemplates",
    "allowNameChange", "allowKindChange",
];

const ORIGINS: &str = "originAnnotations";

/// Where Flux's releases differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dialect {
    /// A file without `resources` gets `buildMetadata: [originAnnotations]`.
    pub annotates_origin: bool,
    /// `spec.images` overrides an entry of the same name field by field, and not whole.
    pub merges_images: bool,
}

impl Dialect {
    pub fn of(release: &Version) -> Self {
        Self {
            annotates_origin: Feature::OriginAnnotations.is_in(release),
            merges_images: Feature::MergesImages.is_in(release),
        }
    }
}

/// The fields of a Flux Kustomization that decide what kustomize prints. A fleet has few distinct ones.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recipe {
    pub spec: Value,
    dialect: Dialect,
}

impl Recipe {
    pub fn new(spec: &Node, dialect: Dialect) -> Self {
        #[rustfmt::skip]
        const FIELDS: &[&str] = &[
            "path", "targetNamespace", "namePrefix", "nameSuffix", "buildMetadata", "patches", "patchesStrategicMerge",
            "patchesJson6902", "components", "ignoreMissingComponents", "images",
        ];
        let is_set = |field: &&&str| !spec.at(field).is_null() && spec.str_at(field) != Some("");
        Self { spec: FIELDS.iter().filter(is_set).map(|field| (*field, json!(spec.at(field)))).collect(), dialect }
    }
}

pub struct TopFile {
    pub directory: String,
    pub path: String,
    pub content: Value,
    /// Flux itself asks for origin annotations. Otherwise they are asked for only to find each object's file.
    pub keeps_origin: bool,
}

pub fn top_file(artifact: &Artifact, recipe: &Recipe) -> Result<TopFile, Fault> {
    let (spec, dialect) = (&recipe.spec, recipe.dialect);
    let directory: String = clamp(spec["path"].as_str().unwrap_or_default());
    let existing: Option<String> = artifact.kustomization_in(&directory);
    if artifact.has_file(&directory) {
        return Err(Fault::broken(format!("{directory} is a file, and Flux needs a directory")));
    }
    if !artifact.has_directory(&directory) || (existing.is_none() && artifact.is_sparse_below(&directory)) {
        return Err(missing(artifact, &directory));
    }
    let mut file: Map<String, Value> = match &existing {
        Some(path) => read_leniently(artifact, path)?,
        None => generated(artifact, &directory),
    };
    if existing.is_some() && dialect.annotates_origin && list(&mut file, "resources").is_empty() {
        file.insert("buildMetadata".into(), json!([ORIGINS]));
    }

    let replaced = [("targetNamespace", "namespace"), ("namePrefix", "namePrefix"), ("nameSuffix", "nameSuffix")];
    for (field, key) in replaced.into_iter().chain([("buildMetadata", "buildMetadata")]) {
        file.extend(spec.get(field).filter(|value| **value != json!([])).map(|value| (key.into(), value.clone())));
    }
    let items = |field: &str| spec[field].as_array().into_iter().flatten();
    list(&mut file, "patches").extend(items("patches").cloned());
    list(&mut file, "patchesStrategicMerge").extend(items("patchesStrategicMerge").map(|it| json!(it.to_string())));
    let json_patch = |patch: &Value| json!({"patch": patch["patch"].to_string(), "target": patch["target"]});
    list(&mut file, "patchesJson6902").extend(items("patchesJson6902").map(json_patch));
    for component in items("components").filter_map(Value::as_str) {
        if is_remote(component) || component.starts_with('/') {
            let entry = Some(Entry::Text(component.to_owned()));
            return Err(Fault { entry, ..Fault::broken("a component is not a relative path") });
        }
        let exists: bool = resolve(&directory, component).is_some_and(|path| artifact.has_directory(&path));
        if exists || spec["ignoreMissingComponents"] != true {
            list(&mut file, "components").push(json!(component));
        }
    }
    items("images").for_each(|image| merge_image(list(&mut file, "images"), image, dialect));
    let metadata: &mut Vec<Value> = list(&mut file, "buildMetadata");
    let keeps_origin: bool = metadata.contains(&json!(ORIGINS));
    metadata.extend((!keeps_origin).then(|| json!(ORIGINS)));
    file.retain(|_, value| *value != json!([]));
    let path: String = existing.unwrap_or_else(|| prefix_of(&directory) + "kustomization.yaml");
    Ok(TopFile { directory, path, content: Value::Object(file), keeps_origin })
}

fn list<'f>(file: &'f mut Map<String, Value>, key: &str) -> &'f mut Vec<Value> {
    let value: &mut Value = file.entry(key).or_insert(Value::Null);
    if !value.is_array() {
        *value = json!([]);
    }
    value.as_array_mut().expect("it was just made a list")
}

/// Flux decodes the file into its Go type, which drops unknown keys and takes a number for a string.
fn read_leniently(artifact: &Artifact, path: &str) -> Result<Map<String, Value>, Fault> {
    fn make_text(value: &mut Value) {
        match value {
            Value::Bool(_) | Value::Number(_) => *value = json!(value.to_string()),
            Value::Array(items) => items.iter_mut().for_each(make_text),
            Value::Object(map) => {
                map.iter_mut().filter(|(key, _)| !NOT_TEXT.contains(&key.as_str())).for_each(|(_, it)| make_text(it));
            }
            _ => {}
        }
    }
    let mut root: Value = read_documents(artifact, path)?.into_iter().next().unwrap_or_else(|| json!({}));
    make_text(&mut root);
    let known = |(key, value): (&String, &Value)| {
        Some((KNOWN_KEYS.iter().find(|known| known.eq_ignore_ascii_case(key))?.to_string(), value.clone()))
    };
    Ok(root
        .as_object()
        .ok_or_else(|| Fault { file: Some(path.into()), ..Fault::broken("a kustomization file is not a mapping") })?
        .iter()
        .filter_map(known)
        .collect())
}

fn generated(artifact: &Artifact, directory: &str) -> Map<String, Value> {
    let start: usize = prefix_of(directory).len();
    let resource_for = |path: &'_ str| -> Option<String> {
        let mut parents = path.match_indices('/').map(|(end, _)| &path[..end]).filter(|parent| parent.len() > start);
        let base: Option<&str> = parents.find(|parent| artifact.kustomization_in(parent).is_some());
        let is_manifest: bool = path.ends_with(".yaml") || path.ends_with(".yml");
        base.or(is_manifest.then_some(path)).map(|resource| format!("./{}", &resource[start..]))
    };
    let mut resources: Vec<String> = artifact.below(directory).filter_map(resource_for).collect();
    resources.dedup();
    let entry =
        if resources.is_empty() { ("namespace", json!("_placeholder")) } else { ("resources", json!(resources)) };
    Map::from_iter([(entry.0.to_owned(), entry.1)])
}

fn merge_image(images: &mut Vec<Value>, image: &Value, dialect: Dialect) {
    let is_given = |key: &&str| image[*key].as_str().is_some_and(|text| !text.is_empty());
    match images.iter_mut().find(|known| known.is_object() && known["name"] == image["name"]) {
        None => images.push(image.clone()),
        Some(known) if !dialect.merges_images => *known = image.clone(),
        Some(known) => {
            for keys in [&["newName"][..], &["newTag", "digest"]].into_iter().filter(|keys| keys.iter().any(is_given)) {
                keys.iter().for_each(|key| known[*key] = image[*key].clone());
            }
        }
    }
}
