//! Changes to a resource. A whole resource, as in `POST` and `PUT`, is read as the changes that build it, so
//! there is one way in for every attribute.

use bailiwick_model::json::{self, Object};
use bailiwick_model::{Error, Limits, Result};
use serde_json::Value;

use crate::path::{Path, each, get, key_of};
use crate::resource::check_size;
use crate::{ENTERPRISE_USER, Filter, Kind, Resource, discovery};

/// The server's own attributes, which clients repeat, and the password, which is never kept.
const DROPPED: [&str; 5] = ["id", "meta", "schemas", "groups", "password"];
const MAX_DEPTH: usize = 8;

#[derive(Clone, Debug)]
pub struct Patch {
    kind: Kind,
    /// Whether what it does not mention goes.
    whole: bool,
    operations: Vec<Operation>,
}

#[derive(Clone, Debug)]
struct Operation {
    op: Op,
    path: Path,
    value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Op {
    Add,
    Replace,
    Remove,
}

impl Patch {
    /// From the body of a `POST` or a `PUT`.
    pub fn whole(kind: Kind, body: &Object, limits: &Limits) -> Result<Self> {
        let mut patch = Self { kind, whole: true, operations: Vec::new() };
        patch.push_each(Op::Replace, body, limits).map(|()| patch)
    }

    /// From the body of a `PATCH`.
    pub fn parse(kind: Kind, body: &Object, limits: &Limits) -> Result<Self> {
        let malformed = |message| Error::invalid(message).at("Operations");
        let operations = get(body, "Operations").and_then(Value::as_array).filter(|list| !list.is_empty());
        let mut patch = Self { kind, whole: false, operations: Vec::new() };
        for operation in operations.ok_or_else(|| malformed("expected a list of at least one operation"))? {
            let field = |name| get(operation.as_object()?, name);
            let op = match field("op").and_then(Value::as_str).map(str::to_ascii_lowercase).as_deref() {
                Some("add") => Op::Add,
                Some("replace") => Op::Replace,
                Some("remove") => Op::Remove,
                _ => return Err(malformed("each needs an op of add, replace or remove")),
            };
            match (field("path").filter(|path| !path.is_null()), field("value")) {
                (_, None) if op != Op::Remove => return Err(malformed("add and replace need a value")),
                (Some(Value::String(path)), value) => {
                    let path = Path::parse(path, kind).map_err(|error| error.at("path"))?;
                    patch.push(op, path, value.unwrap_or(&Value::Null), limits)?;
                }
                (Some(_), _) => return Err(Error::invalid("must be text").at("path")),
                (None, _) if op == Op::Remove => {
                    return Err(Error::invalid("remove needs a path").at("target"));
                }
                (None, Some(Value::Object(values))) => patch.push_each(op, values, limits)?,
                (None, _) => return Err(malformed("without a path, the value must be an object")),
            }
        }
        Ok(patch)
    }

    /// Each key is a path: Entra ID sends `name.givenName` and `URN:department`.
    fn push_each(&mut self, op: Op, values: &Object, limits: &Limits) -> Result<()> {
        values.iter().try_for_each(|(key, value)| {
            let schema = key.rsplit_once(':').map(|(schema, _)| schema);
            let known = |schema: &str| {
                [self.kind.schema(), ENTERPRISE_USER].iter().any(|known| known.eq_ignore_ascii_case(schema))
            };
            let path = if self.whole && value.is_object() && schema.is_some_and(|schema| !known(schema)) {
                Path::of(vec![key.clone()])
            } else {
                Path::parse(key, self.kind).map_err(|error| error.at("path"))?
            };
            self.push(op, path, value, limits)
        })
    }

    fn push(&mut self, op: Op, mut path: Path, value: &Value, limits: &Limits) -> Result<()> {
        Limits::check("value", json::depth(value), MAX_DEPTH, "levels")?;
        if path.starts_with(self.kind.schema()) {
            let values = value.as_object().filter(|_| op != Op::Remove);
            let values =
                values.ok_or_else(|| Error::invalid("name an attribute of the schema").at("path"))?;
            return self.push_each(op, values, limits);
        }
        if DROPPED.iter().any(|name| path.starts_with(name)) {
            return Ok(());
        }
        if let Some(first) = path.steps.first_mut() {
            discovery::respell(self.kind, first);
        }
        self.operations.push(Operation { op, path, value: value.clone() });
        Limits::check("Operations", self.operations.len(), limits.batch_items, "operations")
    }

    /// What a resource becomes. One that is being created starts as [`Resource::empty`].
    pub fn apply(&self, old: &Resource) -> Result<Resource> {
        let mut new = if self.whole { Resource::empty(self.kind) } else { old.clone() };
        for operation in &self.operations {
            if self.kind == Kind::Group && operation.path.starts_with("members") {
                operation.change_members(&mut new)?;
            } else {
                check_size(&operation.value)?;
                operation.change(&mut new.attributes, &operation.steps_in(&old.attributes));
                check_size(&new.attributes)?;
            }
        }
        // Okta's `PUT` leaves it out, and it is what tells one person from the next of that name.
        if self.whole && new.external_id().is_none() {
            new.attributes.extend(old.external_id().map(|id| ("externalId".into(), id.into())));
        }
        new.checked()
    }
}

impl Operation {
    fn change_members(&self, group: &mut Resource) -> Result<()> {
        let picked = self.path.filter.as_ref().map(Filter::sole_value);
        if self.path.steps.len() > 1 || self.path.then.is_some() || picked == Some(None) {
            return Err(Error::invalid("write members or members[value eq \"ID\"]").at("path"));
        }
        let listed = if self.value.is_null() { &[] } else { each(&self.value) };
        let id = |member: &Value| Some(get(member.as_object()?, "value")?.as_str()?.to_owned());
        let listed: Option<Vec<String>> = listed.iter().map(id).collect();
        let listed = listed.ok_or_else(|| Error::invalid("each needs an id as its value").at("members"))?;
        match (self.op, picked.flatten()) {
            (Op::Add, _) => {}
            (_, Some(id)) => _ = group.members.remove(id),
            // Entra ID names the members to remove in the value; by the RFC alone, this would empty the group.
            (Op::Remove, None) if !self.value.is_null() => {
                listed.iter().for_each(|id| _ = group.members.remove(id))
            }
            (_, None) => group.members.clear(),
        }
        if self.op != Op::Remove {
            group.members.extend(listed);
        }
        Ok(())
    }

    /// Only the resource can tell an extension with an unusual URN from an attribute of another.
    fn steps_in(&self, attributes: &Object) -> Vec<String> {
        key_of(attributes, &self.path.steps.join(":"))
            .map_or_else(|| self.path.steps.clone(), |urn| vec![urn.clone()])
    }

    fn change(&self, object: &mut Object, steps: &[String]) {
        let Some((name, below)) = steps.split_first() else { return };
        edit(object, name, |slot| match (&self.path.filter, slot) {
            (Some(filter), slot) if below.is_empty() => self.change_picked(slot, filter),
            (None, slot) if below.is_empty() => assign(self.op, slot, &self.value),
            (_, Value::Array(items)) => {
                items.iter_mut().filter_map(Value::as_object_mut).for_each(|item| self.change(item, below));
            }
            (_, Value::Object(inner)) => self.change(inner, below),
            (_, slot) => {
                let mut inner = Object::new();
                self.change(&mut inner, below);
                *slot = inner.into();
            }
        });
    }

    fn change_picked(&self, slot: &mut Value, filter: &Filter) {
        let mut items = if slot.is_null() { Vec::new() } else { each(slot).to_vec() };
        // Entra ID sets a first work address as `emails[type eq "work"].value`.
        if self.op != Op::Remove && !self.value.is_null() && !items.iter().any(|item| filter.picks(item)) {
            items.push(filter.example().into());
        }
        for item in items.iter_mut().filter(|item| filter.picks(item)) {
            match (&self.path.then, item) {
                (Some(name), Value::Object(item)) => {
                    edit(item, name, |slot| assign(self.op, slot, &self.value))
                }
                (_, item) => assign(self.op, item, &self.value),
            }
        }
        items.retain(|item| !item.is_null());
        *slot = items.into();
    }
}

/// Lends an attribute, `null` if it is missing, and takes it out if it is left without a value.
fn edit(object: &mut Object, name: &str, change: impl FnOnce(&mut Value)) {
    let key = key_of(object, name).map_or(name, String::as_str).to_owned();
    let slot = object.entry(&key).or_insert(Value::Null);
    change(slot);
    if slot.is_null()
        || slot.as_array().is_some_and(Vec::is_empty)
        || slot.as_object().is_some_and(Object::is_empty)
    {
        object.shift_remove(&key);
    }
}

fn assign(op: Op, slot: &mut Value, value: &Value) {
    match (op, slot, value) {
        (_, slot, Value::Null) => *slot = Value::Null,
        (Op::Remove, Value::Array(items), _) => {
            let identity =
                |item: &Value| item.as_object().and_then(|it| get(it, "value")).unwrap_or(item).clone();
            let gone: Vec<_> = each(value).iter().map(identity).collect();
            items.retain(|item| !gone.contains(&identity(item)));
        }
        (Op::Remove, slot, _) => *slot = Value::Null,
        (Op::Add, Value::Array(items), _) => {
            let new: Vec<_> = each(value).iter().filter(|item| !items.contains(item)).cloned().collect();
            items.extend(new);
        }
        (_, Value::Object(object), Value::Object(values)) => {
            values.iter().for_each(|(name, value)| edit(object, name, |slot| assign(op, slot, value)));
        }
        (_, slot, _) => *slot = value.clone(),
    }
}
