//! A user or a group. Attributes are kept as they were sent; only the few that are used are checked.

use std::collections::BTreeSet;

use bailiwick_model::json::Object;
use bailiwick_model::{Error, Limits, Result, Time};
use serde::Serialize;
use serde_json::{Value, json};

use crate::Kind;
use crate::path::{Path, each, get};

const MAX_ATTRIBUTE_BYTES: usize = 32 << 10;
/// Leaves room for an issuer's prefix within the length of a name.
const MAX_IDENTIFIER_BYTES: usize = 512;

#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    pub kind: Kind,
    /// All but `schemas`, `id`, `meta` and a group's `members`.
    pub attributes: Object,
    /// The ids of a group's members.
    pub members: BTreeSet<String>,
}

/// What the server adds to a resource.
pub struct Meta<'a> {
    pub id: &'a str,
    pub created: Time,
    pub modified: Time,
}

impl Resource {
    pub fn empty(kind: Kind) -> Self {
        Self { kind, attributes: Object::new(), members: BTreeSet::new() }
    }

    /// A user's `userName` or a group's `displayName`.
    pub fn name(&self) -> &str {
        self.text(self.kind.naming_attribute()).unwrap_or_default()
    }

    pub fn external_id(&self) -> Option<&str> {
        self.text("externalId")
    }

    pub fn active(&self) -> Option<bool> {
        get(&self.attributes, "active")?.as_bool()
    }

    pub fn set_active(&mut self, active: bool) {
        self.attributes.insert("active".into(), active.into());
    }

    pub fn is_guest(&self) -> bool {
        self.text("userType").is_some_and(|kind| kind.trim().eq_ignore_ascii_case("guest"))
    }

    /// What to call a person.
    pub fn full_name(&self) -> Option<String> {
        let part = |part| text(get(&self.attributes, "name")?.as_object()?, part);
        let joined =
            || [part("givenName"), part("familyName")].into_iter().flatten().collect::<Vec<_>>().join(" ");
        let name = self.text("displayName").or_else(|| part("formatted")).map_or_else(joined, Into::into);
        Some(name).filter(|name| !name.is_empty())
    }

    /// The primary address, else the one for work, else the first.
    pub fn email(&self) -> Option<&str> {
        let emails = each(get(&self.attributes, "emails")?).iter().filter_map(Value::as_object);
        let rank = |email: &&Object| {
            (get(email, "primary").and_then(boolean) != Some(true), text(email, "type") != Some("work"))
        };
        text(emails.filter(|email| text(email, "value").is_some()).min_by_key(rank)?, "value")
    }

    /// The keys under which an index should hold it. They are stored.
    pub fn lookup_keys(&self) -> Vec<String> {
        let keys = indexed(self.kind).iter().flat_map(|name| {
            let values = Path::of(vec![name.to_string()]).values(&self.attributes).into_iter();
            let texts =
                values.filter_map(|value| value.as_object().map_or(value.as_str(), |it| text(it, "value")));
            texts.map(move |text| lookup_key(name, text))
        });
        keys.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The lookup key that no other resource of its kind may have.
    pub fn unique_key(&self) -> String {
        lookup_key(self.kind.naming_attribute(), self.name())
    }

    /// The lookup keys of a user whose `userName` or `externalId` this is.
    pub fn keys_of_user_named(name: &str) -> [String; 2] {
        ["userName", "externalId"].map(|attribute| lookup_key(attribute, name))
    }

    pub fn render(self, Meta { id, created, modified }: Meta) -> Object {
        let Self { kind, attributes, members } = self;
        let extensions = attributes.keys().map(String::as_str).filter(|key| key.contains(':'));
        let schemas: Vec<_> = [kind.schema()].into_iter().chain(extensions).collect();
        let mut object = Object::from_iter([("schemas".into(), json!(schemas)), ("id".into(), id.into())]);
        object.extend(attributes);
        if kind == Kind::Group {
            object.insert("members".into(), members.iter().map(|id| json!({"value": id})).collect());
        }
        let meta = json!({
            "resourceType": kind.name(), "created": created, "lastModified": modified, "location": kind.location(id),
        });
        object.insert("meta".into(), meta);
        object
    }

    pub(crate) fn checked(mut self) -> Result<Self> {
        let naming = self.kind.naming_attribute();
        for name in [naming, "externalId", "displayName", "userType"] {
            match get(&self.attributes, name) {
                Some(Value::String(text)) => Limits::check(name, text.len(), MAX_IDENTIFIER_BYTES, "bytes")?,
                Some(_) => return Err(Error::invalid("must be text").at(name)),
                None => {}
            }
        }
        if self.name().is_empty() {
            return Err(Error::invalid("is required").at(naming));
        }
        if let Some(active) = get(&self.attributes, "active").filter(|_| self.kind == Kind::User) {
            self.set_active(
                boolean(active).ok_or_else(|| Error::invalid("must be true or false").at("active"))?,
            );
        }
        Ok(self)
    }

    fn text(&self, name: &str) -> Option<&str> {
        text(&self.attributes, name)
    }
}

fn text<'a>(object: &'a Object, name: &str) -> Option<&'a str> {
    get(object, name)?.as_str().filter(|text| !text.trim().is_empty())
}

/// Entra ID sends `"False"`.
fn boolean(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.to_ascii_lowercase().parse().ok())
}

/// The attributes by which clients match their people and groups with ours.
pub(crate) fn indexed(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::User => &["userName", "externalId", "emails", "displayName"],
        Kind::Group => &["displayName", "externalId"],
    }
}

pub(crate) fn lookup_key(attribute: &str, value: &str) -> String {
    format!("{attribute}={}", value.to_lowercase())
}

pub(crate) fn check_size(attributes: &impl Serialize) -> Result<()> {
    let bytes = serde_json::to_vec(attributes).map_err(Error::internal)?.len();
    Limits::check("attributes", bytes, MAX_ATTRIBUTE_BYTES, "bytes")
}
