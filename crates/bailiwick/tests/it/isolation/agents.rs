//! What the interfaces for agents do for each caller: Mem0's routes, the data-loss gate and the MCP tools.

use serde_json::{Value, json};

use super::row::Gate::{self, Members, Only, Public, Record};
use super::row::{Row, row};
use super::scene::Who::*;
use crate::support::tool_call;

pub fn routes() -> Vec<Row> {
    let mem0 =
        |gate, method, rest: &str| row(gate, format!("{method} /compat/mem0{rest}")).but(Operator, 403);
    let naming_the_reader = |method, rest| mem0(Only(Delegate), method, rest).but(Reader, 200);
    vec![
        row(Public, "GET /.well-known/oauth-protected-resource"),
        row(Public, "GET /.well-known/oauth-protected-resource/mcp"),
        row(Public, "GET /.well-known/oauth-protected-resource/mcp/knowledge-graph"),
        row(Members, r#"POST /v1/gate {"tool": "send", "arguments": {"to": "x"}}"#),
        mem0(Members, "GET", "/v1/ping/").but(Aligner, 200),
        mem0(
            Members,
            "POST",
            r#"/v3/memories/add/ {"messages": [{"role": "user", "content": "x"}], "run_id": "r"}"#,
        ),
        mem0(Members, "POST", r#"/v3/memories/search/ {"query": "planted", "filters": {"user_id": "*"}}"#),
        mem0(Members, "POST", r#"/v3/memories/ {"filters": {"user_id": "*"}}"#),
        mem0(Members, "DELETE", "/v1/memories/?user_id=*"),
        naming_the_reader(
            "POST",
            r#"/v3/memories/add/ {"messages": [{"role": "user", "content": "x"}], "user_id": "reader"}"#,
        ),
        naming_the_reader(
            "POST",
            r#"/v3/memories/search/ {"query": "planted", "filters": {"user_id": "reader"}}"#,
        ),
        naming_the_reader("POST", r#"/v3/memories/ {"filters": {"user_id": "reader"}}"#),
        naming_the_reader("DELETE", "/v1/memories/?user_id=reader"),
        mem0(Record(&[Owner]), "GET", "/v1/memories/<mem0>/"),
        mem0(Record(&[Owner]), "GET", "/v1/memories/<mem0>/history/"),
        mem0(Record(&[Owner]), "PUT", r#"/v1/memories/<mem0>/ {"text": "changed"}"#),
        mem0(Record(&[Owner]), "DELETE", "/v1/memories/<mem0>/"),
    ]
}

pub fn tools() -> Vec<Row> {
    let own = |gate, name, arguments| tool(gate, "/mcp", name, arguments);
    let graph = |name, arguments| tool(Members, "/mcp/knowledge-graph", name, arguments);
    let readers = Record(&[Owner, Reader]);
    let relations = json!({"relations": [{"from": "planted", "to": "other", "relationType": "knows"}]});
    vec![
        own(Members, "search", json!({"query": "planted"})),
        own(readers, "fetch", json!({"id": "<documents>"})),
        own(readers, "fetch", json!({"id": "<memories>"})),
        own(readers, "fetch", json!({"id": "<edges>"})),
        // Through MCP, a curator is a member like any other.
        own(Record(&[Owner]), "fetch", json!({"id": "<managed>"})),
        own(Members, "remember", json!({"text": "mine"})),
        own(readers, "remember", json!({"text": "mine", "derived_from": ["<memories>"]})),
        own(Record(&[Owner]), "forget", json!({"id": "<memories>"})).but(Reader, 403),
        own(readers, "relate", json!({"from": "<memories>", "to": "<second>", "relation": "knows"})),
        own(readers, "neighbours", json!({"id": "<memories>"})),
        own(readers, "assert", json!({"on": "<memories>", "predicate": "p", "value": "v", "confidence": 1})),
        own(readers, "claims", json!({"id": "<memories>"})),
        graph(
            "create_entities",
            json!({"entities": [{"name": "planted", "entityType": "t", "observations": ["o"]}]}),
        ),
        graph("create_relations", relations.clone()),
        graph("add_observations", json!({"observations": []})),
        graph("delete_entities", json!({"entityNames": ["planted"]})),
        graph(
            "delete_observations",
            json!({"deletions": [{"entityName": "planted", "observations": ["o"]}]}),
        ),
        graph("delete_relations", relations),
        graph("read_graph", json!({})),
        graph("search_nodes", json!({"query": "planted"})),
        graph("open_nodes", json!({"names": ["planted"]})),
    ]
}

fn tool(gate: Gate, path: &str, name: &str, arguments: Value) -> Row {
    row(gate, format!("POST {path} {}", tool_call(name, arguments))).but(Operator, 403)
}
