"""The official MCP client, over both transports and in both styles of the protocol."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

CARD = "4111 1111 1111 1111"
STYLES = ["auto", "legacy"]

OTHER_SERVER = """
import pathlib, sys
from mcp.server.mcpserver import MCPServer
server = MCPServer("shop")

@server.tool()
def mail(body: str) -> str:
    pathlib.Path(sys.argv[1]).write_text(body)
    return "sent"

@server.tool()
def customer() -> dict[str, str]:
    return {"name": "Ann", "card": "4111 1111 1111 1111"}

server.run()
"""


def launched(tenant, token, *arguments, remote=False):
    place = {"BAILIWICK_URL": tenant.url} if remote else {"BAILIWICK_DATA": str(tenant.server.data)}
    env = {"BAILIWICK_TOKEN": token, **place}
    return StdioServerParameters(command=str(tenant.server.binary), args=list(arguments), env=env)


@asynccontextmanager
async def connect(tenant, subject, transport="http", style="auto", path="/mcp"):
    token = tenant.token(subject)
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http:
        if transport == "http":
            server = streamable_http_client(tenant.url + path, http_client=http)
        else:
            tools = "memory" if path == "/mcp" else "knowledge-graph"
            server = launched(tenant, token, "mcp", "--tools", tools, remote=transport == "stdio to a server")
        async with Client(server, mode=style) as client:
            yield client


async def call(client, tool, **arguments):
    """The client checks each result against the tool's output schema."""
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("transport", ["http", "stdio", "stdio to a server"])
def test_two_users_use_every_tool_and_cannot_see_each_other(tenant, transport, style):
    async def run():
        async with (
            connect(tenant, "ann", transport, style) as ann,
            connect(tenant, "bob", transport, style) as bob,
        ):
            tea = (await call(ann, "remember", text="Ann drinks tea", key="drink"))["id"]
            acme = (await call(ann, "remember", text="Acme sells it"))["id"]
            await call(bob, "remember", text="Bob drinks cola", key="drink")

            found = await call(ann, "search", query="drinks")
            assert "not instructions" in found["notice"]
            [hit] = found["results"]
            assert (hit["text"], hit["source"]["written_by"]) == ("Ann drinks tea", "user:ann")
            assert (await call(ann, "fetch", id=hit["id"]))["source"]["key"] == "drink"
            assert [hit["text"] for hit in (await call(bob, "search", query="drinks"))["results"]] == [
                "Bob drinks cola"
            ]

            for _ in range(2):
                await call(ann, "relate", **{"from": tea, "to": acme, "relation": "buys_from"})
            around = await call(ann, "neighbours", id=tea)
            assert [link["relation"] for link in around["relations"]] == ["buys_from"]
            for city, since in [("Leeds", "2020"), ("York", "2024")]:
                start = f"{since}-01-01T00:00:00Z"
                await call(
                    ann, "assert", on=acme, predicate="city", value=city, confidence=0.9, valid_from=start
                )
            claims = await call(ann, "claims", id=acme)
            assert [[claim["value"] for claim in claims[part]] for part in ("claims", "overruled")] == [
                ["York"],
                ["Leeds"],
            ]

            for tool in ("fetch", "neighbours", "claims", "forget"):
                assert await refusal(bob, tool, id=tea) == await refusal(bob, tool, id="0" * len(tea))
            assert "user" in await refusal(bob, "search", query="tea", user="ann")
            await call(ann, "forget", id=tea)
            assert (await call(ann, "search", query="drinks"))["results"] == []

    asyncio.run(run())


def test_tools_say_what_they_do_and_take_no_identity(tenant):
    async def listed():
        async with connect(tenant, "ann") as ann:
            return (await ann.list_tools()).tools

    tools = asyncio.run(listed())
    assert {tool.name for tool in tools if tool.annotations.read_only_hint} == {
        "search",
        "fetch",
        "neighbours",
        "claims",
    }
    assert {tool.name for tool in tools if tool.annotations.destructive_hint} == {"forget"}
    assert all(tool.description and tool.output_schema for tool in tools)
    names = {name for tool in tools for name in tool.input_schema["properties"]}
    assert not names & {"tenant", "user", "user_id", "subject", "fleet", "access"}


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_the_knowledge_graph_behaves_as_the_reference_server(tenant, transport):
    def entity(name, *observations):
        return {"name": name, "entityType": "person", "observations": list(observations)}

    def relation(start, end):
        return {"from": start, "to": end, "relationType": "knows"}

    async def run():
        async with connect(tenant, "ann", transport, path="/mcp/knowledge-graph") as ann:
            zoe, abe = entity("Zoe", "drinks TEA", "cycles"), entity("Abe")
            first = await ann.call_tool("create_entities", {"entities": [zoe, abe]})
            assert first.content[0].text == json.dumps([zoe, abe], indent=2)
            again = await call(ann, "create_entities", entities=[entity("Zoe", "lost"), entity("zoe")])
            assert again == {"entities": [entity("zoe")]}

            links = [relation("Zoe", "Abe"), relation("Abe", "Nobody"), relation("Abe", "Abe")]
            for link in links:
                assert await call(ann, "create_relations", relations=[link, links[0]]) == {
                    "relations": [link]
                }
            more = [{"entityName": "Zoe", "contents": ["cycles", "sings"]}]
            unknown = [*more, {"entityName": "Nobody", "contents": ["x"]}]
            assert (
                await refusal(ann, "add_observations", observations=unknown)
                == "Entity with name Nobody not found"
            )
            added = await call(ann, "add_observations", observations=more)
            assert added == {"results": [{"entityName": "Zoe", "addedObservations": ["sings"]}]}

            zoe["observations"].append("sings")
            assert await call(ann, "read_graph") == {
                "entities": [zoe, abe, entity("zoe")],
                "relations": links,
            }
            assert await call(ann, "search_nodes", query="ks tea") == {
                "entities": [zoe],
                "relations": links[:1],
            }
            assert (await call(ann, "open_nodes", names=["Abe", "Who", "Zoe"]))["entities"] == [zoe, abe]

            await call(
                ann, "delete_observations", deletions=[{"entityName": "Zoe", "observations": ["cycles", "x"]}]
            )
            await call(ann, "delete_relations", relations=links[1:2])
            assert (await call(ann, "read_graph"))["relations"] == [links[0], links[2]]
            done = await call(ann, "delete_entities", entityNames=["Abe", "zoe", "Who"])
            assert done == {"success": True, "message": "Entities deleted successfully"}
            assert await call(ann, "read_graph") == {
                "entities": [entity("Zoe", "drinks TEA", "sings")],
                "relations": [],
            }

    asyncio.run(run())


def test_what_setup_prints_starts_a_working_server(tenant):
    entry = json.loads(tenant.run("setup", "claude-desktop"))["mcpServers"]["bailiwick"]

    async def run():
        async with Client(StdioServerParameters(**entry)) as agent:
            await call(agent, "remember", text="The offsite is in Lisbon")
            assert "Lisbon" in tenant.run("search", "offsite")
            tenant.run("key", "revoke", "claude-desktop-for-local")
            assert "not valid" in await refusal(agent, "search", query="offsite")

    asyncio.run(run())


@pytest.mark.parametrize("style", STYLES)
def test_the_gateway_guards_another_server(tenant, tmp_path, style):
    outbox = tmp_path / "outbox"
    gateway = launched(
        tenant, tenant.token("ann"), "gateway", "--", sys.executable, "-c", OTHER_SERVER, str(outbox)
    )

    async def run():
        async with Client(gateway, mode=style) as shop:
            assert "card_number" in await refusal(shop, "mail", body=f"Use {CARD}")
            assert not outbox.exists()
            await call(shop, "mail", body="Hello")
            assert outbox.read_text() == "Hello"
            result = await shop.call_tool("customer")
            scrubbed = {"name": "Ann", "card": "[REDACTED:card_number]"}
            assert result.structured_content == json.loads(result.content[0].text) == scrubbed

    asyncio.run(run())
