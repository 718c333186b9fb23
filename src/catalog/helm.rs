//! The releases in which helm-controller began to treat charts differently.

use std::collections::HashMap;
use std::sync::LazyLock;

use semver::Version;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HelmChange {
    StrictSchema,
    ServerSideApply,
    Kstatus,
    PostRenderedHooks,
    OnlyCrdsInCrds,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Row {
    since: Version,
    except: Option<[Version; 2]>,
    off_by_gate: Option<String>,
    gate_since: Option<Version>,
}

#[derive(Deserialize)]
struct Table {
    changes: HashMap<HelmChange, Row>,
}

impl HelmChange {
    fn row(self) -> &'static Row {
        static TABLE: LazyLock<Table> = LazyLock::new(|| super::embedded(include_str!("../../rules/helm.yaml")));
        &TABLE.changes[&self]
    }

    /// `is_on` tells whether a feature gate of helm-controller is set.
    pub fn is_in(self, release: &Version, is_on: impl Fn(&str) -> bool) -> bool {
        let Row { since, except, off_by_gate, gate_since } = self.row();
        let is_off: bool = off_by_gate.as_deref().is_some_and(is_on) && gate_since.iter().all(|first| release >= first);
        release >= since && !is_off && !except.as_ref().is_some_and(|[from, until]| (from..until).contains(&release))
    }

    /// The release from which it has held without a break, up to `release`.
    pub fn start_before(self, release: &Version) -> &'static Version {
        let Row { since, except, .. } = self.row();
        except.as_ref().map(|[_, until]| until).filter(|until| *until <= release).unwrap_or(since)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hooks_reach_post_renderers_in_early_2_8_whatever_the_gate_says() {
        let holds =
            |release: &str, gate: bool| HelmChange::PostRenderedHooks.is_in(&release.parse().unwrap(), |_| gate);
        let releases = ["2.7.5", "2.8.5", "2.8.6", "2.9.0"];
        assert_eq!(releases.map(|release| holds(release, false)), [false, true, false, true]);
        assert_eq!(releases.map(|release| holds(release, true)), [false, true, false, false]);
    }
}
