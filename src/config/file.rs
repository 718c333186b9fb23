//! Reads `.fluxaudit.yaml`, and reports all its mistakes at once, each with its line.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use semver::Version;

use super::{Config, Ignore, Patterns, Wave};
use crate::catalog::managers::KnownManager;
use crate::catalog::{Catalog, Rule, nearest};
use crate::finding::{Severity, listed};
use crate::inventory::{Sensitive, SourceFile, is_variable_name};
use crate::yaml::{Node, Span, Style, Value};

const FORMAT: &str = "1";
const KEYS: [&str; 11] = [
    "version",
    "current",
    "target",
    "exclude",
    "severities",
    "ignore",
    "managers",
    "rules",
    "baseline",
    "variables",
    "waves",
];
const IGNORE_KEYS: [&str; 9] =
    ["rule", "reason", "expires", "paths", "cluster", "kind", "namespace", "name", "manager"];
const WAVE_KEYS: [&str; 2] = ["name", "clusters"];
const MANAGER_KEYS: [&str; 4] = ["name", "role", "title", "benign"];

struct ConfigReader<'f> {
    file: &'f SourceFile,
    mistakes: Vec<(Span, String)>,
}

impl Config {
    pub fn parse(file: &SourceFile, catalog: &Catalog) -> Result<Self> {
        let mut reader = ConfigReader { file, mistakes: Vec::new() };
        let mut config = Config::default();
        for (index, document) in file.documents().iter().enumerate() {
            match &document.root {
                _ if index > 0 => reader.mistake(document.span, "the config is one document; remove this `---`"),
                Ok(root) => config = reader.config(root, catalog),
                Err(error) => reader.mistake(Span::new(error.offset..error.offset), &error.cause),
            }
        }
        if reader.mistakes.is_empty() {
            return Ok(Config { path: file.path.to_path_buf(), name: file.name.to_string(), ..config });
        }
        reader.mistakes.sort();
        let describe = |(span, cause): &(Span, String)| format!("{}: {cause}", file.locate(*span));
        bail!("{}", reader.mistakes.iter().map(describe).collect::<Vec<String>>().join("\nerror: "))
    }
}

impl<'f> ConfigReader<'f> {
    fn mistake(&mut self, span: Span, cause: impl ToString) {
        self.mistakes.push((span, cause.to_string()));
    }

    fn checked<T>(&mut self, span: Span, result: Result<T, impl ToString>) -> Option<T> {
        result.map_err(|cause| self.mistake(span, cause)).ok()
    }

    fn config(&mut self, root: &'f Node, catalog: &Catalog) -> Config {
        if let Some(version) = self.text(root.at("version")).filter(|version| *version != FORMAT) {
            // Its keys may be right for that version.
            self.mistake(
                root.at("version").span(),
                format!("its version is {version}, and this fluxaudit reads {FORMAT}"),
            );
            return Config::default();
        }
        self.keys(root, &KEYS, &[]);
        let directory: &Path = self.file.directory();
        let known = |text: &str| -> Result<Version> { Ok(catalog.resolve(text)?.version.clone()) };
        let rules: Vec<PathBuf> = self.texts(root.at("rules")).into_iter().map(|it| directory.join(it)).collect();
        Config {
            current: self.parsed(root.at("current"), |text| catalog.normalise(text)),
            target: self.parsed(root.at("target"), known),
            exclude: self.patterns(root.at("exclude")).unwrap_or_default(),
            severities: self.severities(root.at("severities")).into_iter().collect(),
            ignores: self.list(root.at("ignore")).iter().filter_map(|item| self.ignore(item)).collect(),
            managers: self.list(root.at("managers")).iter().filter_map(|item| self.manager(item)).collect(),
            baseline: self.text(root.at("baseline")).map(|name| directory.join(name)),
            variables: self.variables(root.at("variables")).into_iter().collect(),
            waves: self.waves(root.at("waves")),
            rules,
            ..Config::default()
        }
    }

    /// Whether `node` is a mapping with all that is `required`. Keys that are not `known` are mistakes too.
    fn keys(&mut self, node: &Node, known: &[&str], required: &[&str]) -> bool {
        if !node.is_mapping() {
            self.mistake(node.span(), format!("expected a mapping with keys such as `{}`", known[0]));
            return false;
        }
        for entry in node.entries().iter().filter(|entry| !known.contains(&entry.key.as_str())) {
            let hint = match nearest(&entry.key, known.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the keys here are {}", listed(known, known.len())),
            };
            self.mistake(entry.key_span, format!("unknown key `{}`; {hint}", entry.key));
        }
        let is_missing =
            |key: &&&str| node.at(key).is_null() || node.str_at(key).is_some_and(|it| it.trim().is_empty());
        let missing: Vec<&&str> = required.iter().filter(is_missing).collect();
        missing.iter().for_each(|key| self.mistake(node.span(), format!("this item needs a `{key}`")));
        missing.is_empty()
    }

    /// A scalar as it is written, so that `2.10` is not the number 2.1.
    fn text(&mut self, node: &'f Node) -> Option<&'f str> {
        match &node.value {
            Value::Null => None,
            Value::Number(_) | Value::Bool(_) if node.style() == Style::Plain => {
                self.file.text.get(node.span().range())
            }
            _ => self.checked(node.span(), node.as_str().ok_or("expected a single value")),
        }
    }

    fn parsed<T, E: ToString>(&mut self, node: &'f Node, parse: impl Fn(&str) -> Result<T, E>) -> Option<T> {
        let text = self.text(node)?;
        self.checked(node.span(), parse(text))
    }

    fn list(&mut self, node: &'f Node) -> &'f [Node] {
        if !node.is_sequence() && !node.is_null() {
            self.mistake(node.span(), "expected a list");
        }
        node.items()
    }

    fn texts(&mut self, node: &'f Node) -> Vec<&'f str> {
        self.list(node).iter().filter_map(|item| self.text(item)).collect()
    }

    fn patterns(&mut self, node: &'f Node) -> Option<Patterns> {
        let directory: &Path = self.file.directory();
        let check = |text: &str| Patterns::new(directory, &[text]).map(|_| text.to_owned());
        let patterns: Vec<String> = self.list(node).iter().filter_map(|item| self.parsed(item, check)).collect();
        self.checked(node.span(), Patterns::new(directory, &patterns)).filter(|_| !node.is_null())
    }

    fn severities(&mut self, node: &'f Node) -> Vec<(Rule, Option<Severity>)> {
        if !node.is_mapping() && !node.is_null() {
            self.mistake(node.span(), "expected a mapping from rule ids to severities");
        }
        let settings = node.entries().iter().filter_map(|entry| {
            let level = match entry.value.as_str() {
                Some("error") => Ok(Some(Severity::Error)),
                Some("warning") => Ok(Some(Severity::Warning)),
                Some("info") => Ok(Some(Severity::Info)),
                Some("off") => Ok(None),
                _ => Err("a severity is error, warning, info or off"),
            };
            self.checked(entry.key_span, entry.key.parse::<Rule>()).zip(self.checked(entry.value.span(), level))
        });
        settings.collect()
    }

    fn variables(&mut self, node: &'f Node) -> Vec<(String, Sensitive)> {
        if !node.is_mapping() && !node.is_null() {
            self.mistake(node.span(), "expected a mapping from variable names to values");
        }
        let variables = node.entries().iter().map(|entry| {
            if !is_variable_name(&entry.key) {
                self.mistake(entry.key_span, "a variable's name has only letters, digits and `_`, and no digit first");
            }
            (entry.key.to_string(), Sensitive::new(self.text(&entry.value).unwrap_or_default().to_owned()))
        });
        variables.collect()
    }

    fn ignore(&mut self, item: &'f Node) -> Option<Ignore> {
        self.keys(item, &IGNORE_KEYS, &["rule", "reason"]);
        self.text(item.at("reason"));
        let [cluster, kind, namespace, name, manager] =
            ["cluster", "kind", "namespace", "name", "manager"].map(|key| self.text(item.at(key)).map(str::to_owned));
        let date = |text: &str| text.parse().map_err(|_| format!("`{text}` is not a date such as 2027-03-31"));
        let (paths, expires) = (self.patterns(item.at("paths")), self.parsed(item.at("expires"), date));
        let (rule, span) = (self.parsed(item.at("rule"), str::parse::<Rule>)?, item.at("rule").span());
        let line = self.file.locate(span).line;
        Some(Ignore { rule, paths, cluster, kind, namespace, name, manager, expires, span, line })
    }

    fn waves(&mut self, node: &'f Node) -> Vec<Wave> {
        let mut waves: Vec<Wave> = Vec::new();
        for item in self.list(node) {
            let is_whole: bool = self.keys(item, &WAVE_KEYS, &["name"]);
            let Some(name) = self.text(item.at("name")).filter(|_| is_whole) else { continue };
            let (span, listed) = (item.at("name").span(), item.at("clusters"));
            if waves.iter().any(|earlier| earlier.name == name) {
                self.mistake(span, format!("two waves are called `{name}`"));
            }
            if listed.is_null() || (listed.is_sequence() && listed.items().iter().all(Node::is_null)) {
                self.mistake(span, format!("the wave `{name}` names no cluster; list some under `clusters`"));
            }
            let mut clusters: Vec<String> = Vec::new();
            for entry in self.list(listed) {
                let Some(cluster) = self.text(entry) else { continue };
                if let Some(earlier) = waves.iter().find(|earlier| earlier.clusters.iter().any(|it| it == cluster)) {
                    self.mistake(entry.span(), format!("`{cluster}` is in two waves, `{}` and `{name}`", earlier.name));
                }
                clusters.push(cluster.to_owned());
            }
            waves.push(Wave { name: name.to_owned(), clusters, position: self.file.locate(span).to_string() });
        }
        waves
    }

    fn manager(&mut self, item: &'f Node) -> Option<KnownManager> {
        let mistakes_before = self.mistakes.len();
        if !self.keys(item, &MANAGER_KEYS, &["name", "role"]) || self.mistakes.len() > mistakes_before {
            return None;
        }
        self.checked(item.span(), serde_json::to_value(item).and_then(serde_json::from_value))
    }
}
