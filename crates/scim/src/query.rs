//! The query string: which resources, and which of their attributes.

use bailiwick_model::json::Object;
use bailiwick_model::{Limits, Result};
use serde::Deserialize;
use serde_json::Value;
use utoipa::IntoParams;

use crate::path::Path;
use crate::{Filter, Kind};

const DEFAULT_COUNT: i64 = 100;

/// Other parameters are ignored, as SCIM asks; Entra ID's flags are among them.
#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(default, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct Query {
    /// Comparisons with `eq`, joined by `and`.
    pub filter: Option<String>,
    /// Counts from 1.
    pub start_index: Option<i64>,
    /// 100 by default. More than 1,000 is read as 1,000.
    pub count: Option<i64>,
    /// The only attributes to return, separated by commas.
    pub attributes: Option<String>,
    /// Attributes to leave out, separated by commas.
    pub excluded_attributes: Option<String>,
}

impl Query {
    pub fn filter(&self, kind: Kind) -> Result<Option<Filter>> {
        self.filter
            .as_deref()
            .map(|text| Filter::parse(text, kind).map_err(|error| error.at("filter")))
            .transpose()
    }

    /// How many results to skip, and how many to return.
    pub fn window(&self, limits: &Limits) -> (usize, usize) {
        let size = |number: i64| usize::try_from(number).unwrap_or(0);
        let skipped = size(self.start_index.unwrap_or(1)).saturating_sub(1);
        (skipped, size(self.count.unwrap_or(DEFAULT_COUNT)).min(limits.hits))
    }

    pub fn selection(&self, kind: Kind) -> Result<Selection> {
        let paths = |list: &Option<String>, field| -> Result<Vec<Vec<String>>> {
            let names = list.iter().flat_map(|list| list.split(',')).filter(|name| !name.trim().is_empty());
            names.map(|name| Ok(Path::parse(name, kind).map_err(|error| error.at(field))?.steps)).collect()
        };
        Ok(Selection {
            only: paths(&self.attributes, "attributes")?,
            without: paths(&self.excluded_attributes, "excludedAttributes")?,
        })
    }
}

/// The attributes to return.
pub struct Selection {
    /// Empty for all.
    only: Vec<Vec<String>>,
    without: Vec<Vec<String>>,
}

impl Selection {
    /// Whether the client asked for attributes by name.
    pub fn is_explicit(&self) -> bool {
        !self.only.is_empty()
    }

    pub fn has_members(&self) -> bool {
        self.keeps(&["members"])
    }

    pub fn apply(&self, mut resource: Object) -> Value {
        self.prune(&mut resource, &[]);
        resource.into()
    }

    fn keeps(&self, at: &[&str]) -> bool {
        let along =
            |path: &Vec<String>| path.iter().zip(at).all(|(step, name)| step.eq_ignore_ascii_case(name));
        matches!(at, ["id" | "schemas"])
            || (self.only.is_empty() || self.only.iter().any(along))
                && !self.without.iter().any(|path| path.len() <= at.len() && along(path))
    }

    fn prune(&self, object: &mut Object, above: &[&str]) {
        if self.only.iter().chain(&self.without).all(|path| path.len() <= above.len()) {
            return;
        }
        object.retain(|name, value| {
            let at = [above, &[name]].concat();
            let items = match value {
                Value::Array(items) => items.as_mut_slice(),
                value => std::slice::from_mut(value),
            };
            items.iter_mut().filter_map(Value::as_object_mut).for_each(|inner| self.prune(inner, &at));
            self.keeps(&at)
        });
    }
}
