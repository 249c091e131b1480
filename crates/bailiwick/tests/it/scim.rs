//! SCIM: the requests that Entra ID and Okta document, and what they do to what people find.

mod mapping;
mod protocol;
mod providers;

use serde_json::{Value, json};

use crate::support::{Answer, Person, World, escaped};

const USERS: &str = "/scim/v2/Users";
const GROUPS: &str = "/scim/v2/Groups";

/// An identity provider's provisioning service.
struct Provider(Person);

impl Provider {
    fn of(world: &World) -> Self {
        Self(world.admin().with_header("content-type", "application/scim+json"))
    }

    /// Returns the new resource's path.
    #[track_caller]
    fn create(&self, list: &str, resource: Value) -> String {
        let answer = self.0.post(list, resource);
        let location = answer.headers.get("location").cloned();
        let created = body(answer, 201);
        let path = format!("{list}/{}", created["id"].as_str().unwrap());
        assert_eq!(location.unwrap(), path);
        assert_eq!(created["meta"]["location"], path);
        path
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        body(self.0.get(path), 200)
    }

    fn try_patch(&self, path: &str, operations: Value) -> Answer {
        let schemas = ["urn:ietf:params:scim:api:messages:2.0:PatchOp"];
        self.0.patch(path, json!({"schemas": schemas, "Operations": operations}))
    }

    #[track_caller]
    fn patch(&self, path: &str, operations: Value) -> Value {
        body(self.try_patch(path, operations), if path.starts_with(GROUPS) { 204 } else { 200 })
    }

    #[track_caller]
    fn set(&self, path: &str, values: Value) {
        self.patch(path, json!([{"op": "replace", "value": values}]));
    }

    #[track_caller]
    fn delete(&self, path: &str) {
        assert_eq!(body(self.0.delete(path), 204), "");
    }

    /// The paths of the resources that a filter finds.
    #[track_caller]
    fn find(&self, list: &str, filter: &str) -> Vec<String> {
        let page = self.get(&format!("{list}?excludedAttributes=members&filter={}", escaped(filter)));
        assert_eq!(page["schemas"], json!(["urn:ietf:params:scim:api:messages:2.0:ListResponse"]));
        let found = page["Resources"].as_array().unwrap();
        assert_eq!(page["totalResults"], found.len());
        assert!(found.iter().all(|resource| resource.get("members").is_none()));
        found.iter().map(|resource| resource["meta"]["location"].as_str().unwrap().into()).collect()
    }
}

fn id(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

#[track_caller]
fn body(answer: Answer, status: u16) -> Value {
    assert_eq!(answer.status, status, "{}", answer.body);
    assert_eq!(Vec::from_iter(answer.headers.get_all("content-type")), ["application/scim+json"]);
    answer.body
}

/// Asserts a refusal in SCIM's shape, and returns its `scimType`.
#[track_caller]
fn refused(answer: Answer, status: u16, naming: &str) -> Value {
    let mut error = body(answer, status);
    assert_eq!(error["schemas"], json!(["urn:ietf:params:scim:api:messages:2.0:Error"]));
    assert_eq!(error["status"], status.to_string());
    assert!(error["detail"].as_str().unwrap().contains(naming), "{naming:?} is not in {error}");
    error["scimType"].take()
}

/// Files the one memory that [`reads`] looks for.
fn share(world: &World, access: Value) {
    world.curator().remember(json!({"key": "budget", "text": "the budget", "access": access}));
}

#[track_caller]
fn reads(person: &Person) -> bool {
    person.finds("budget") == ["the budget"]
}

#[track_caller]
fn is_locked_out(person: &Person) -> bool {
    let answer = person.post("/v1/search", json!({"query": "budget", "mode": "keyword"}));
    let locked = answer.status != 200;
    if locked {
        answer.refused(401, "deactivated");
    }
    locked
}
