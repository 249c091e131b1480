-- Format 1. Every key of a tenant's table begins with the tenant: uniqueness and foreign keys are checked past
-- row security, so any other key would show, or point at, another tenant's rows.

CREATE SCHEMA bailiwick;
SET LOCAL search_path = bailiwick;

-- One row, which only the owner's functions read.
CREATE TABLE secrets (
    id bytea PRIMARY KEY,
    format integer NOT NULL,
    -- The key below and the runtime role's password, under the master key.
    wrapped_keys bytea NOT NULL,
    -- The key that signs contexts, in the two padded forms that HMAC uses.
    inner_pad bytea NOT NULL,
    outer_pad bytea NOT NULL,
    runtime_role text NOT NULL DEFAULT '',
    -- Of the scripts that made the functions, policies and grants.
    made_with bytea NOT NULL DEFAULT '',
    -- The schema as it was set up, and a keyed hash of that.
    description text[] NOT NULL DEFAULT '{}',
    seal bytea NOT NULL DEFAULT ''
);

CREATE TABLE settings (name text COLLATE "C" PRIMARY KEY, value bytea NOT NULL);

-- The global corpus has the empty name. A removed tenant keeps its row, without a key.
CREATE TABLE tenants (
    name bytea PRIMARY KEY,
    id bytea NOT NULL UNIQUE,
    wrapped_key bytea,
    created_at bigint NOT NULL,
    removed_at bigint,
    -- The sealed address of the tenant's own database, if it has one.
    silo bytea,
    -- The turn of whoever last began or ended a move, and while one lasts, the sealed addresses of its two ends.
    turn bigint NOT NULL DEFAULT 0,
    moving bytea
);

-- A tenant's last commit. Writers lock this row, so the sequence follows the order of commits.
CREATE TABLE heads (
    tenant bytea PRIMARY KEY CHECK (length(tenant) = 16),
    sequence bigint NOT NULL,
    nonce bytea NOT NULL,
    policy_version bigint NOT NULL DEFAULT 0,
    records bigint NOT NULL DEFAULT 0,
    bytes bigint NOT NULL DEFAULT 0,
    state integer NOT NULL DEFAULT 0,
    last_position bigint NOT NULL DEFAULT 0,
    turn bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 50);

CREATE TABLE changes (
    tenant bytea NOT NULL,
    sequence bigint NOT NULL,
    nonce bytea NOT NULL,
    records bytea NOT NULL DEFAULT '',
    entries bytea NOT NULL DEFAULT '',
    PRIMARY KEY (tenant, sequence)
);

-- A fleet is a keyed hash of its name, and zeros outside all fleets.
CREATE TABLE records (
    tenant bytea NOT NULL,
    position bigint NOT NULL,
    fleet bytea NOT NULL,
    id bytea NOT NULL,
    key bytea,
    stamp bigint NOT NULL,
    sealed bytea NOT NULL,
    PRIMARY KEY (tenant, position),
    UNIQUE (tenant, id),
    UNIQUE (tenant, key),
    UNIQUE (tenant, position, fleet)
);

CREATE TABLE parts (
    tenant bytea NOT NULL,
    position bigint NOT NULL,
    part integer NOT NULL,
    fleet bytea NOT NULL,
    sealed bytea NOT NULL,
    PRIMARY KEY (tenant, position, part),
    FOREIGN KEY (tenant, position, fleet) REFERENCES records (tenant, position, fleet) ON DELETE CASCADE
);

CREATE TABLE entries (
    tenant bytea NOT NULL,
    slot bytea NOT NULL,
    stamp bigint NOT NULL,
    sealed bytea NOT NULL,
    PRIMARY KEY (tenant, slot)
);

CREATE TABLE pseudonyms (
    tenant bytea NOT NULL,
    pseudonym bytea NOT NULL,
    lookup bytea NOT NULL,
    sealed bytea NOT NULL,
    PRIMARY KEY (tenant, pseudonym),
    UNIQUE (tenant, lookup)
);

-- How far each chain is indexed, compressed and pruned. Chain 0 is that of the writes.
CREATE TABLE audit_chains (
    tenant bytea NOT NULL,
    chain bigint NOT NULL,
    indexed bigint NOT NULL DEFAULT 0,
    archived bigint NOT NULL DEFAULT 0,
    pruned bigint NOT NULL DEFAULT 0,
    bytes bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, chain)
);

-- A chain's newest events. Its last row always stays, for the next to follow, though perhaps without its event.
CREATE TABLE audit (
    tenant bytea NOT NULL,
    chain bigint NOT NULL,
    number bigint NOT NULL,
    hash bytea NOT NULL,
    event text NOT NULL,
    PRIMARY KEY (tenant, chain, number)
) WITH (toast_tuple_target = 8160);

-- Older events, compressed.
CREATE TABLE audit_blocks (
    tenant bytea NOT NULL,
    chain bigint NOT NULL,
    last bigint NOT NULL,
    first bigint NOT NULL,
    lines bytea NOT NULL,
    PRIMARY KEY (tenant, chain, last)
);

-- The index of events, which is derived from them.
CREATE TABLE audit_terms (
    tenant bytea NOT NULL,
    key bigint NOT NULL,
    at bigint NOT NULL,
    chain bigint NOT NULL,
    number bigint NOT NULL,
    PRIMARY KEY (tenant, key, at, chain, number)
);

-- Ciphertext does not compress.
ALTER TABLE records ALTER sealed SET STORAGE EXTERNAL;
ALTER TABLE parts ALTER sealed SET STORAGE EXTERNAL;
ALTER TABLE entries ALTER sealed SET STORAGE EXTERNAL;
ALTER TABLE audit_blocks ALTER lines SET STORAGE EXTERNAL;

-- By statistics, a tenant that is newer than they are has one row, and then any index that begins with the tenant
-- seems to do for any lookup. That makes its writes quadratic.
DO $$
DECLARE
    name regclass;
BEGIN
    FOR name IN
        SELECT attrelid FROM pg_attribute JOIN pg_class ON oid = attrelid
        WHERE relnamespace = 'bailiwick'::regnamespace AND relkind = 'r' AND attname = 'tenant'
    LOOP
        EXECUTE format('ALTER TABLE %s ALTER tenant SET STATISTICS 0', name);
    END LOOP;
END $$;
