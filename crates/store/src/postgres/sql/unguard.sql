-- Lets an upgrade's steps reach every row, within its own transaction.

-- Every transaction of a server begins by reading this table, so none is under way once it is locked.
LOCK TABLE bailiwick.secrets;

DO $$
DECLARE
    name regclass;
BEGIN
    FOR name IN SELECT oid FROM pg_class WHERE relnamespace = 'bailiwick'::regnamespace AND relkind = 'r' LOOP
        EXECUTE format('ALTER TABLE %s NO FORCE ROW LEVEL SECURITY', name);
    END LOOP;
END $$;
