-- How a transaction gets a context, and how policies read it.
--
-- The server signs a ticket: a claim (a kind, a tenant and a fleet; 33 bytes), an expiry (8) and an HMAC (32). A
-- ticket travels only as a bound parameter, which SQL cannot read. `enter` exchanges it for a context: the claim,
-- the transaction (12 bytes) and another HMAC, in hex. Any SQL can read and overwrite the setting that holds the context,
-- but can sign no other, and a copy is worthless in any other transaction.

CREATE FUNCTION bailiwick.this_transaction() RETURNS bytea LANGUAGE sql STABLE
RETURN int4send(pg_backend_pid()) || timestamptz_send(transaction_timestamp());

CREATE FUNCTION bailiwick.is_this_transaction(named bytea) RETURNS boolean LANGUAGE sql STABLE
RETURN named = bailiwick.this_transaction();

CREATE FUNCTION bailiwick.hmac(inner_pad bytea, outer_pad bytea, message bytea) RETURNS bytea LANGUAGE sql IMMUTABLE
RETURN sha256(outer_pad || sha256(inner_pad || message));

CREATE FUNCTION bailiwick.enter(ticket bytea) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    inner_key bytea;
    outer_key bytea;
    -- The HMAC covers the format, so a server of an earlier release gets nothing done after an upgrade.
    signed bytea;
    context text := encode(substr(ticket, 1, 33) || bailiwick.this_transaction(), 'hex');
BEGIN
    SELECT inner_pad, outer_pad, substr(ticket, 1, 41) || int4send(format)
    INTO inner_key, outer_key, signed FROM bailiwick.secrets;
    IF (length(ticket) = 73 AND substr(ticket, 42) = bailiwick.hmac(inner_key, outer_key, signed))
        IS NOT TRUE
    THEN
        RAISE invalid_authorization_specification USING MESSAGE = 'bailiwick: a forged ticket was refused';
    ELSIF substr(ticket, 34, 8) < int8send(date_part('epoch', clock_timestamp())::bigint) THEN
        RAISE invalid_authorization_specification
        USING MESSAGE = 'bailiwick: an expired ticket was refused; do the clocks agree?';
    END IF;
    context := context || encode(bailiwick.hmac(inner_key, outer_key, convert_to(context, 'UTF8')), 'hex');
    RETURN set_config('bailiwick.context', context, true) <> '';
END $$;

-- All null unless the context holds. The kinds:
--   i  the install's settings and its list of tenants
--   f  a caller: one tenant, and in it what is in one fleet or in none
--   t  work on a whole tenant, such as loading its index, erasure and review
--   k  the same, and removing audit events or the tenant itself
CREATE FUNCTION bailiwick.context(OUT kind "char", OUT tenant bytea, OUT fleet bytea)
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    inner_key bytea;
    outer_key bytea;
    -- It is null on a new connection, and empty once any transaction has set it.
    given text := coalesce(current_setting('bailiwick.context', true), '');
    context bytea;
BEGIN
    IF given = '' THEN
        RAISE WARNING 'bailiwick: a statement without a context was given no rows';
        RETURN;
    END IF;
    SELECT inner_pad, outer_pad INTO inner_key, outer_key FROM bailiwick.secrets;
    IF substr(given, 91) = encode(bailiwick.hmac(inner_key, outer_key, convert_to(left(given, 90), 'UTF8')), 'hex') THEN
        context := decode(given, 'hex');
        IF bailiwick.is_this_transaction(substr(context, 34, 12)) THEN
            kind := chr(get_byte(context, 0));
            tenant := CASE WHEN kind <> 'i' THEN substr(context, 2, 16) END;
            fleet := substr(context, 18, 16);
            RETURN;
        END IF;
    END IF;
    RAISE WARNING 'bailiwick: a statement with a forged context was given no rows';
END $$;

-- What a server needs before it can sign anything.
CREATE FUNCTION bailiwick.about()
RETURNS TABLE (format integer, id bytea, wrapped_keys bytea, description text[], seal bytea)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS 'SELECT format, id, wrapped_keys, description, seal FROM bailiwick.secrets';

-- For a rotation of the master key.
CREATE FUNCTION bailiwick.rewrap(expected bytea, rewrapped bytea) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM bailiwick.context() WHERE kind = 'i') THEN
        RAISE insufficient_privilege USING MESSAGE = 'bailiwick: this needs the install''s context';
    END IF;
    UPDATE bailiwick.secrets SET wrapped_keys = rewrapped WHERE wrapped_keys = expected;
END $$;
