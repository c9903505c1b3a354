//! Any name makes a `[role.NAME]` or a `[models.NAME]`, so a typo shows only as an idle table.

use std::collections::BTreeSet;

use fanout_core::source::{nearest, quoted};
use fanout_provider::{ModelInfo, ModelName};

use super::Config;

impl Config {
    /// A warning for each table that seems meant for one of the `roles` or `models` in use.
    pub fn typo_warnings<'a>(
        &'a self,
        roles: impl Iterator<Item = &'a str>,
        models: impl Iterator<Item = &'a str>,
    ) -> Vec<String> {
        let of_roles = self.roles.names().filter_map(|role| self.roles.get(role)?.model.as_deref());
        let written: BTreeSet<_> = models.chain(of_roles).chain(self.model.as_deref()).collect();
        let in_use: BTreeSet<_> = written.into_iter().map(ModelName::identity).collect();
        let tables: BTreeSet<_> = self.models.iter().map(|(name, _)| name.as_str()).collect();
        let described = tables.iter().map(|name| ModelName::identity(name)).collect();
        let lacking = in_use.difference(&described).flat_map(|model| {
            let aliases = model.split('-').filter(|word| ModelInfo::aliased(word).is_some());
            aliases.chain([model.as_str()])
        });
        let warning = |name: &str| {
            let model = ModelName::identity(name);
            let is_real = in_use.contains(&model) || ModelInfo::of(&model).is_some();
            let meant = nearest(&model, lacking.clone()).filter(|_| !is_real)?;
            let (name, meant) = (quoted(name), quoted(meant));
            Some(format!("no agent has the model {name} of your settings; did you mean {meant}?"))
        };
        self.roles
            .misspelt(roles)
            .into_iter()
            .chain(tables.into_iter().filter_map(warning))
            .collect()
    }
}
