-- All that the runtime role may do. It can neither change nor delete an audit event.

REVOKE ALL ON SCHEMA bailiwick FROM PUBLIC, :runtime;
REVOKE ALL ON ALL TABLES IN SCHEMA bailiwick FROM PUBLIC, :runtime;
REVOKE ALL ON ALL FUNCTIONS IN SCHEMA bailiwick FROM PUBLIC, :runtime;

GRANT CONNECT ON DATABASE :database TO :runtime;
GRANT USAGE ON SCHEMA bailiwick TO :runtime;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA bailiwick TO :runtime;
GRANT SELECT, INSERT, UPDATE, DELETE
    ON bailiwick.settings, bailiwick.records, bailiwick.entries, bailiwick.pseudonyms TO :runtime;
GRANT SELECT, INSERT, UPDATE ON bailiwick.tenants, bailiwick.heads TO :runtime;
GRANT SELECT, INSERT, DELETE ON bailiwick.parts, bailiwick.changes TO :runtime;
GRANT UPDATE (sealed) ON bailiwick.parts TO :runtime;
GRANT SELECT, INSERT ON bailiwick.audit, bailiwick.audit_blocks, bailiwick.audit_terms TO :runtime;
GRANT SELECT, INSERT (tenant, chain), UPDATE (indexed, bytes) ON bailiwick.audit_chains TO :runtime;
