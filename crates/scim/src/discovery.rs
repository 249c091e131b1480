//! What the server says about itself.

use bailiwick_model::{Error, Limits, Result};
use serde_json::{Value, json};

use crate::{BASE_PATH, ENTERPRISE_USER, Kind, message};

const CORE: &str = "urn:ietf:params:scim:schemas:core:2.0";

enum Shape {
    Text,
    Flag,
    Complex(&'static [&'static str]),
    List(&'static [&'static str]),
}
use Shape::{Complex, Flag, List, Text};

type Attributes = &'static [(&'static str, Shape)];

const TYPED: &[&str] = &["value", "display", "type", "primary"];
const USER: Attributes = &[
    ("userName", Text),
    (
        "name",
        Complex(&[
            "formatted",
            "familyName",
            "givenName",
            "middleName",
            "honorificPrefix",
            "honorificSuffix",
        ]),
    ),
    ("displayName", Text),
    ("nickName", Text),
    ("title", Text),
    ("userType", Text),
    ("preferredLanguage", Text),
    ("locale", Text),
    ("timezone", Text),
    ("active", Flag),
    ("emails", List(TYPED)),
    ("phoneNumbers", List(TYPED)),
    (
        "addresses",
        List(&[
            "formatted",
            "streetAddress",
            "locality",
            "region",
            "postalCode",
            "country",
            "type",
            "primary",
        ]),
    ),
    ("roles", List(TYPED)),
];
const GROUP: Attributes = &[("displayName", Text), ("members", List(&["value"]))];
const ENTERPRISE: Attributes = &[
    ("employeeNumber", Text),
    ("costCenter", Text),
    ("organization", Text),
    ("division", Text),
    ("department", Text),
    ("manager", Complex(&["value", "displayName"])),
];

#[derive(Clone, Copy, Debug)]
pub enum Topic {
    ServiceProviderConfig,
    ResourceTypes,
    Schemas,
}

/// The document on a topic, or the item of it that has this id.
pub fn describe(topic: Topic, id: Option<&str>, limits: &Limits) -> Result<Value> {
    let items = match topic {
        Topic::ServiceProviderConfig => return Ok(configuration(limits)),
        Topic::ResourceTypes => vec![resource_type(Kind::User), resource_type(Kind::Group)],
        Topic::Schemas => vec![
            schema(Kind::User.schema(), "User", USER),
            schema(Kind::Group.schema(), "Group", GROUP),
            schema(ENTERPRISE_USER, "EnterpriseUser", ENTERPRISE),
        ],
    };
    let total = items.len();
    let Some(id) = id else { return Ok(message::list(items, 0, total)) };
    items
        .into_iter()
        .find(|item| item["id"] == id)
        .ok_or_else(|| Error::not_found("nothing here has that id"))
}

/// Gives a known attribute the spelling of its schema.
pub(crate) fn respell(kind: Kind, name: &mut String) {
    let known = if kind == Kind::User { USER } else { GROUP }.iter().map(|(known, _)| *known);
    if let Some(known) =
        known.chain(["externalId", ENTERPRISE_USER]).find(|known| known.eq_ignore_ascii_case(name))
    {
        *name = known.into();
    }
}

fn configuration(limits: &Limits) -> Value {
    json!({
        "schemas": [format!("{CORE}:ServiceProviderConfig")],
        "patch": {"supported": true},
        "bulk": {"supported": false, "maxOperations": 0, "maxPayloadSize": 0},
        "filter": {"supported": true, "maxResults": limits.hits},
        "changePassword": {"supported": false},
        "sort": {"supported": false},
        "etag": {"supported": false},
        "authenticationSchemes": [{
            "type": "oauthbearertoken",
            "name": "Bearer token",
            "description": "A token or service key with the admin role",
        }],
        "meta": {"resourceType": "ServiceProviderConfig", "location": format!("{BASE_PATH}/ServiceProviderConfig")},
    })
}

fn resource_type(kind: Kind) -> Value {
    let name = kind.name();
    let extension = (kind == Kind::User).then(|| json!({"schema": ENTERPRISE_USER, "required": false}));
    json!({
        "schemas": [format!("{CORE}:ResourceType")],
        "id": name,
        "name": name,
        "endpoint": format!("/{name}s"),
        "schema": kind.schema(),
        "schemaExtensions": Vec::from_iter(extension),
        "meta": {"resourceType": "ResourceType", "location": format!("{BASE_PATH}/ResourceTypes/{name}")},
    })
}

fn schema(id: &str, name: &str, attributes: Attributes) -> Value {
    let is_naming = |attribute| {
        [Kind::User, Kind::Group]
            .iter()
            .any(|kind| kind.schema() == id && kind.naming_attribute() == attribute)
    };
    let attributes: Vec<_> =
        attributes.iter().map(|(name, shape)| attribute(name, shape, is_naming(*name))).collect();
    json!({
        "schemas": [format!("{CORE}:Schema")],
        "id": id,
        "name": name,
        "attributes": attributes,
        "meta": {"resourceType": "Schema", "location": format!("{BASE_PATH}/Schemas/{id}")},
    })
}

fn attribute(name: &str, shape: &Shape, naming: bool) -> Value {
    let mut described = json!({
        "name": name,
        "type": match shape { Text => "string", Flag => "boolean", Complex(_) | List(_) => "complex" },
        "multiValued": matches!(shape, List(_)),
        "required": naming,
        "caseExact": false,
        "mutability": "readWrite",
        "returned": "default",
        "uniqueness": if naming { "server" } else { "none" },
    });
    if let Complex(parts) | List(parts) = shape {
        let part = |part: &&str| attribute(part, if *part == "primary" { &Flag } else { &Text }, false);
        described["subAttributes"] = parts.iter().map(part).collect();
    }
    described
}
