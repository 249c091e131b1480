//! What each route does for each caller. Every route needs at least one row.

use super::row::Gate::{Members, Only, Public, Record};
use super::row::{Row, row};
use super::scene::ENTRIES;
use super::scene::Who::*;

pub fn rows() -> Vec<Row> {
    let mut rows = vec![
        row(Public, "GET /health"),
        row(Public, "GET /ready"),
        row(Public, "GET /openapi.json"),
        row(Public, "GET /.well-known/jwks.json"),
        row(Members, "GET /v1/me").but(Aligner, 200),
        row(Only(Delegate), r#"POST /v1/token/exchange {"subject": "dee"}"#),
        row(Only(Operator), "GET /v1/tenants"),
        row(Only(Operator), r#"POST /v1/tenants {"name": "new"}"#),
        row(Only(Operator), "DELETE /v1/tenants/<tenant>"),
        row(Members, r#"POST /v1/search {"query": "planted", "mode": "keyword"}"#),
        row(Members, r#"POST /v1/search {"vector": [1, 2, 3]}"#),
        row(Members, r#"POST /v1/search {"query": "planted", "vector": [1, 2, 3]}"#),
        row(Members, r#"POST /v1/search {"query": "planted", "mode": "keyword", "context": 2}"#),
        row(Members, r#"POST /v1/conversations {"messages": [{"role": "user", "content": "mine"}]}"#),
        row(Record(&[Owner]), "GET /v1/conversations/<conversation>"),
        row(Record(&[Owner, Curator]), "GET /v1/memories/<managed>"),
        row(Record(&[Curator]), r#"PATCH /v1/memories/<managed> {"type": "fact"}"#).but(Owner, 403),
        row(Record(&[Curator]), r#"PUT /v1/memories/<managed>/access {"deny": ["user:x"]}"#).but(Owner, 403),
        row(Record(&[Curator]), "DELETE /v1/memories/<managed>").but(Owner, 403),
        row(Record(&[Operator]), "GET /v1/memories/<global>"),
        row(Record(&[Operator]), "DELETE /v1/memories/<global>"),
        row(Only(Admin), "GET /v1/settings"),
        row(Only(Admin), r#"PUT /v1/settings {"authoritative_directory": true}"#),
        row(Only(Admin), "GET /v1/policy"),
        row(Only(Admin), r#"PUT /v1/policy {"agents": {}}"#),
        row(Only(Admin), "GET /v1/keys"),
        row(Only(Admin), "GET /v1/keys/<keys>"),
        row(Only(Admin), r#"POST /v1/keys/new {"subject": "app"}"#),
        row(Only(Admin), "POST /v1/keys/<keys>/rotation {}"),
        row(Only(Admin), "DELETE /v1/keys/<keys>"),
        row(Only(Admin), r#"PUT /v1/aliases/<aliases>?dry_run=true {"same_as": "eve"}"#),
        row(Only(Admin), r#"POST /v1/explain {"record": "<memories>", "subject": "eve"}"#),
        row(Only(Admin), "GET /v1/records/<documents>/readers"),
        row(Only(Admin), "GET /v1/reports/oversharing"),
        row(Only(Admin), "GET /scim/v2/ServiceProviderConfig"),
        row(Only(Admin), "GET /scim/v2/ResourceTypes"),
        row(Only(Admin), "GET /scim/v2/ResourceTypes/User"),
        row(Only(Admin), "GET /scim/v2/Schemas"),
        row(Only(Admin), "GET /scim/v2/Schemas/urn:ietf:params:scim:schemas:core:2.0:User"),
    ];
    rows.extend(["documents", "memories"].into_iter().flat_map(records));
    rows.extend(ENTRIES.into_iter().flat_map(|(section, _, changed)| entries(section, changed)));
    rows.extend([("Users", "userName"), ("Groups", "displayName")].into_iter().flat_map(provisioned));
    rows
}

fn records(list: &str) -> Vec<Row> {
    let one = format!("/v1/{list}/<{list}>");
    let owners = |request: String| row(Record(&[Owner]), request).but(Reader, 403);
    vec![
        row(Members, format!("GET /v1/{list}")),
        row(Members, format!(r#"POST /v1/{list} {{"{list}": [{{"key": "plan", "text": "mine"}}]}}"#)),
        row(Record(&[Owner, Reader]), format!("GET {one}")),
        owners(format!(r#"PATCH {one} {{"metadata": {{"a": 1}}}}"#)),
        owners(format!(r#"PUT {one}/access {{"readers": ["everyone"]}}"#)),
        owners(format!(r#"POST {one}/shares {{"principal": "everyone", "rights": ["read"]}}"#)),
        owners(format!("DELETE {one}")),
    ]
}

fn entries(section: &str, changed: &str) -> Vec<Row> {
    let one = format!("/v1/{section}/<{section}>");
    [
        format!("GET /v1/{section}"),
        format!("GET {one}"),
        format!("PUT {one} {changed}"),
        format!("DELETE {one}"),
    ]
    .map(|request| row(Only(Admin), request))
    .into()
}

fn provisioned((list, name): (&str, &str)) -> Vec<Row> {
    let one = format!("/scim/v2/{list}/<{list}>");
    let requests = [
        format!("GET /scim/v2/{list}"),
        format!(r#"POST /scim/v2/{list} {{"{name}": "new"}}"#),
        format!("GET {one}"),
        format!(r#"PUT {one} {{"{name}": "new"}}"#),
        format!(r#"PATCH {one} {{"Operations": [{{"op": "add", "path": "displayName", "value": "New"}}]}}"#),
        format!("DELETE {one}"),
    ];
    requests.map(|request| row(Only(Admin), request)).into()
}
