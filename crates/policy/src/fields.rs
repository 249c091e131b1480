//! Column security: rights on single `fields` of a dataset's memories.

use bailiwick_model::directory::SecuredField;
use bailiwick_model::json::Object;
use bailiwick_model::{Audience, Error, Name, Principal, Result, Role};
use serde_json::Value;

use crate::Standing;

fn stand_in(field: &SecuredField) -> Value {
    field.mask.clone().map_or(Value::Null, Value::String)
}

impl Standing {
    fn secured_fields(&self, dataset: &Name) -> impl Iterator<Item = (&String, &SecuredField)> {
        self.datasets.get(dataset).into_iter().flat_map(|dataset| &dataset.secured_fields)
    }

    fn is_among(&self, principals: &[Principal]) -> bool {
        principals.iter().any(|principal| self.principals.contains(principal))
    }

    /// Hides what the caller may not read, and names it. Absent fields are masked too, and all go last, so
    /// that nothing shows whether one has a value.
    pub fn mask_fields(&self, dataset: &Name, fields: &mut Object) -> Vec<String> {
        let hidden = self.secured_fields(dataset).filter(|(_, field)| !self.is_among(&field.read));
        hidden
            .map(|(name, field)| {
                fields.shift_remove(name);
                fields.insert(name.clone(), stand_in(field));
                name.clone()
            })
            .collect()
    }

    /// Checks the `fields` of a write against `old` (`None` for a new record), and puts back the values that
    /// the caller cannot see and did not set. Returns whether it set one that it cannot see: such a write
    /// must never be reported as unchanged, or guesses could be tested.
    pub fn write_fields(
        &self,
        audience: &Audience,
        old: Option<&Object>,
        fields: &mut Object,
    ) -> Result<bool> {
        let mut blind = false;
        for (name, field) in self.secured_fields(&audience.dataset) {
            let (before, given) = (old.and_then(|old| old.get(name)), fields.get(name));
            let reads = self.is_among(&field.read);
            if !reads && given.is_none_or(|value| value.is_null() || *value == stand_in(field)) {
                match before {
                    Some(value) => fields.insert(name.clone(), value.clone()),
                    None => fields.shift_remove(name),
                };
                continue;
            }
            let creates = field.create.as_ref().is_none_or(|creators| self.is_among(creators));
            let (verb, allowed) = match old {
                None => ("set", creates),
                Some(_) => {
                    // Without `creates`, a second write would get round the limit on the first.
                    let by_default = creates && (reads || (audience.managed && self.holds(Role::Curator)));
                    ("change", field.update.as_ref().map_or(by_default, |updaters| self.is_among(updaters)))
                }
            };
            if !(allowed || (reads && given == before)) {
                return Err(Error::forbidden(format!("column security does not let you {verb} {name:?}"))
                    .at("fields"));
            }
            blind |= !reads;
        }
        Ok(blind)
    }
}
