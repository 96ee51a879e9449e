-- Describes the data as Redshift does. Runs at each start, so that an older sandbox gains what is new.
SET LOCAL allow_system_table_mods = on;

-- Names: see names.py.
CREATE OR REPLACE FUNCTION standin.long_name(alias name) RETURNS text LANGUAGE sql STABLE SECURITY DEFINER SET search_path = ''
AS $$ SELECT name FROM standin.long_names WHERE alias = $1 $$;
CREATE OR REPLACE FUNCTION standin.shown(name) RETURNS varchar STABLE
RETURN CASE WHEN $1 LIKE 'long~%' THEN standin.long_name($1) ELSE $1::text END;
UPDATE pg_cast SET castfunc = 'standin.shown'::regproc WHERE castsource = 'name'::regtype AND casttarget = 'varchar'::regtype;

-- Keys and encodings: see tables.py.
CREATE OR REPLACE VIEW standin.marks AS
SELECT conrelid AS relation, conkey[1] AS attnum, conname, pg_get_constraintdef(oid) AS definition,
       split_part(conname, ':', 1) AS kind, substring(conname FROM ':(\d+)')::integer AS position
FROM pg_constraint WHERE contype = 'c' AND conname ~ '^[a-z ]+:\d';

CREATE OR REPLACE FUNCTION standin.drop_marks(target regclass, wanted text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE mark name;
BEGIN
  FOR mark IN SELECT conname FROM standin.marks WHERE relation = target AND kind = wanted LOOP
    EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', target, mark);
  END LOOP;
END $$;

CREATE OR REPLACE FUNCTION standin.inherit_keys(target regclass, parent regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE mark record;
BEGIN
  FOR mark IN
    SELECT * FROM standin.marks WHERE relation = parent AND kind IN ('distkey', 'sortkey', 'interleaved', 'encoding')
    AND kind NOT IN (SELECT kind FROM standin.marks WHERE relation = target)
  LOOP
    EXECUTE format('ALTER TABLE %s ADD CONSTRAINT %I %s', target, mark.conname, mark.definition);
  END LOOP;
END $$;

-- A text column that names no collation gets the database's.
CREATE OR REPLACE FUNCTION standin.collate_columns(target regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE found record;
BEGIN
  IF current_setting('standin.text_collation', true) IS DISTINCT FROM 'case_insensitive' THEN RETURN; END IF;
  FOR found IN
    SELECT attname, format_type(atttypid, atttypmod) AS type FROM pg_attribute JOIN pg_collation c ON c.oid = attcollation
    WHERE attrelid = target AND NOT attisdropped AND collname = 'default'
  LOOP
    EXECUTE format('ALTER TABLE %s ALTER %I TYPE %s COLLATE standin.case_insensitive', target, found.attname, found.type);
  END LOOP;
END $$;
DO $$ BEGIN
  CREATE COLLATION IF NOT EXISTS standin.case_insensitive (provider = icu, locale = '@colStrength=secondary', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN  -- a PostgreSQL without ICU serves for all else
END $$;

-- Redshift would go on, and leave the view unrefreshable, whether it uses the column or not.
CREATE OR REPLACE FUNCTION standin.check_materialized_views(target regclass, wanted name) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM standin.fail(format('changing column "%s" would leave the materialized view %s unrefreshable', wanted, c.relname))
  FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid JOIN pg_class c ON c.oid = ev_class
  WHERE refobjid = target AND relkind = 'm';
END $$;

CREATE OR REPLACE FUNCTION standin.check_not_interleaved(target regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM standin.fail('ALTER DISTSTYLE and ALTER DISTKEY are not supported for a table with an interleaved sort key')
  FROM standin.marks WHERE relation = target AND kind = 'interleaved';
END $$;

CREATE OR REPLACE FUNCTION standin.check_keys(target regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM standin.fail(format('column "%s" has a type that cannot be a %s', attname, kind))
  FROM standin.marks m JOIN pg_attribute a ON attrelid = relation AND a.attnum = m.attnum
  WHERE relation = target AND kind IN ('distkey', 'sortkey') AND atttypid IN ('bytea'::regtype, 'super'::regtype);
END $$;

CREATE OR REPLACE FUNCTION standin.check_drop(target regclass, wanted name) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM standin.check_materialized_views(target, wanted);
  PERFORM standin.fail(format('cannot drop %s column "%s"', kind, attname))
  FROM standin.marks m JOIN pg_attribute a ON attrelid = relation AND a.attnum = m.attnum
  WHERE relation = target AND attname = wanted AND kind IN ('distkey', 'sortkey');
  IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = target AND attnum > 0 AND NOT attisdropped AND attname <> wanted)
  THEN PERFORM standin.fail(format('cannot drop "%s", the only column of the table', wanted));
  END IF;
END $$;

CREATE OR REPLACE FUNCTION standin.check_resize(target regclass, wanted name) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM standin.check_materialized_views(target, wanted);
  PERFORM standin.fail('found unexpected dependency for column', 'XX000')
  FROM standin.marks m JOIN pg_attribute a ON attrelid = relation AND a.attnum = m.attnum
  WHERE relation = target AND attname = wanted AND kind IN ('distkey', 'sortkey');
  PERFORM standin.fail(format('cannot alter column "%s" of relation %s: %s', wanted, target, reason))
  FROM (
    SELECT CASE
      WHEN atttypid NOT IN ('varchar'::regtype, 'text'::regtype) THEN 'only the size of a VARCHAR can change'
      WHEN atthasdef THEN 'it has a default'
      ELSE (SELECT 'its ' || min(kind) || ' forbids it' FROM standin.marks m
            WHERE relation = target AND m.attnum = a.attnum)
    END AS reason
    FROM pg_attribute a WHERE attrelid = target AND attname = wanted
  ) AS checked WHERE reason IS NOT NULL;
END $$;

-- A late-binding view holds nothing in place, so PostgreSQL forgets what it reads. A comment on its rule says that.
CREATE OR REPLACE VIEW standin.late_views AS
SELECT ev_class AS view, description::jsonb AS definition
FROM pg_description JOIN pg_rewrite r ON r.oid = objoid WHERE classoid = 'pg_rewrite'::regclass;

DROP FUNCTION IF EXISTS standin.unbind(regclass);
CREATE OR REPLACE FUNCTION standin.forget_tables(target regclass, definition jsonb) RETURNS void LANGUAGE plpgsql
SECURITY DEFINER SET search_path = '' AS $$
BEGIN
  DELETE FROM pg_catalog.pg_depend d USING pg_catalog.pg_rewrite r
  WHERE classid = r.tableoid AND objid = r.oid AND ev_class = target AND deptype = 'n';
  EXECUTE format('COMMENT ON RULE "_RETURN" ON %s IS %L', target, definition);
END $$;

CREATE OR REPLACE FUNCTION standin.unbind(target regclass, body text, shown text, reads text[]) RETURNS void
RETURN standin.forget_tables(target, jsonb_build_object('body', body, 'shown', shown, 'reads', reads));

CREATE OR REPLACE FUNCTION standin.note_bound(target regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('COMMENT ON RULE "_RETURN" ON %s IS NULL', target);
  PERFORM standin.fail(format('the materialized view %s cannot read the late-binding view %s', target, view::regclass))
  FROM pg_depend d JOIN pg_rewrite r ON r.oid = objid JOIN pg_class c ON c.oid = ev_class
  JOIN standin.late_views ON view = refobjid WHERE ev_class = target AND relkind = 'm';
END $$;

CREATE OR REPLACE FUNCTION standin.hold(names text[]) RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = '' AS $$
DECLARE found record;
BEGIN
  FOR found IN
    SELECT view, nspname || '.' || relname AS name, pg_get_userbyid(relowner) AS owner
    FROM standin.late_views JOIN pg_class c ON c.oid = view JOIN pg_namespace n ON n.oid = relnamespace
    WHERE definition -> 'reads' ?| names ORDER BY view
  LOOP
    PERFORM standin.hold(ARRAY[found.name]) WHERE found.name <> ALL (names);
    -- LOCK would reach its tables too.
    EXECUTE format('ALTER VIEW %s OWNER TO %I', found.view::regclass, found.owner);
  END LOOP;
END $$;

-- One whose query no longer works fails when it is read.
CREATE OR REPLACE FUNCTION standin.rebind(names text[]) RETURNS void LANGUAGE plpgsql SECURITY DEFINER
SET search_path = '' AS $$
DECLARE found record; columns text;
BEGIN
  FOR found IN
    SELECT format('%I.%I', nspname, relname) AS sql, nspname || '.' || relname AS name, definition, relowner, relacl
    FROM standin.late_views JOIN pg_class c ON c.oid = view JOIN pg_namespace n ON n.oid = relnamespace
    WHERE definition -> 'reads' ?| names ORDER BY view
  LOOP
    BEGIN
      BEGIN
        EXECUTE format('CREATE OR REPLACE VIEW %s %s', found.sql, found.definition ->> 'body');
      EXCEPTION WHEN invalid_table_definition THEN  -- its columns have changed
        EXECUTE format('DROP VIEW %1$s; CREATE VIEW %1$s %2$s', found.sql, found.definition ->> 'body');
        EXECUTE format('ALTER VIEW %s OWNER TO %I', found.sql, pg_get_userbyid(found.relowner));
        UPDATE pg_class SET relacl = found.relacl WHERE oid = found.sql::regclass;
      END;
    EXCEPTION WHEN syntax_error_or_access_rule_violation OR invalid_schema_name OR dependent_objects_still_exist THEN
      SELECT string_agg(format('NULL::%s AS %I', format_type(atttypid, atttypmod), attname), ', ' ORDER BY attnum)
      INTO columns FROM pg_catalog.pg_attribute WHERE attrelid = found.sql::regclass AND attnum > 0;
      EXECUTE format('CREATE OR REPLACE VIEW %s AS SELECT %s WHERE standin.fail(%L, %L) IS NULL',
                     found.sql, columns, SQLERRM, SQLSTATE);
    END;
    PERFORM standin.forget_tables(found.sql::regclass, found.definition);
    PERFORM standin.rebind(ARRAY[found.name]) WHERE found.name <> ALL (names);
  END LOOP;
END $$;

CREATE TABLE IF NOT EXISTS standin.policies (kind text, name text, relation regclass);
CREATE OR REPLACE VIEW pg_catalog.svv_rls_attached_policy AS
SELECT nspname::text AS relschema, relname::text, name AS polname
FROM standin.policies JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace WHERE kind = 'rls policy';
CREATE OR REPLACE VIEW pg_catalog.svv_attached_masking_policy AS
SELECT name AS policy_name, nspname::text AS schema_name, relname::text AS table_name
FROM standin.policies JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace WHERE kind = 'masking policy';

CREATE OR REPLACE VIEW standin.columns AS
SELECT c.oid AS relation, a.attnum, standin.shown(nspname) AS schema_name, standin.shown(relname) AS table_name,
       standin.shown(attname) AS column_name, atttypid, attnotnull, attidentity,
       CASE WHEN attidentity <> '' THEN format('"identity"(%s, %s)', c.oid, attnum - 1)
            WHEN atthasdef THEN (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = c.oid AND adnum = attnum)
       END::varchar AS column_default,
       CASE format_type(atttypid, NULL) WHEN 'bytea' THEN 'binary varying' WHEN 'text' THEN 'character varying'
            ELSE format_type(atttypid, NULL) END::varchar AS data_type,
       CASE WHEN atttypid = 'bytea'::regtype THEN coalesce(nullif(atttypmod, -1), 64000)
            WHEN atttypid IN ('varchar'::regtype, 'bpchar'::regtype, 'text'::regtype)
            THEN coalesce(nullif(atttypmod, -1) - 4, 65535) END AS length,
       information_schema._pg_numeric_precision(atttypid, atttypmod) AS precision,
       information_schema._pg_numeric_scale(atttypid, atttypmod) AS scale
FROM pg_class c
JOIN pg_namespace n ON n.oid = relnamespace
-- OFFSET keeps the planner from reading every table's columns and grants before it knows which table is wanted.
CROSS JOIN LATERAL (
  SELECT * FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
  AND has_table_privilege(c.oid, 'SELECT, INSERT, UPDATE, DELETE, REFERENCES') OFFSET 0
) a
WHERE relkind IN ('r', 'v', 'm') AND nspname <> 'standin' AND NOT pg_is_other_temp_schema(n.oid);

CREATE OR REPLACE FUNCTION standin.copy_columns(target regclass) RETURNS TABLE (name varchar, type name, size integer, scale integer)
LANGUAGE plpgsql AS $$
BEGIN
  IF NOT has_table_privilege(target, 'INSERT') THEN
    PERFORM standin.fail(format('permission denied for relation %s', target), '42501');
  END IF;
  RETURN QUERY SELECT column_name, typname, coalesce(length, c.precision), c.scale
  FROM standin.columns c JOIN pg_type t ON t.oid = atttypid WHERE relation = target AND attidentity = '' ORDER BY attnum;
END $$;

CREATE OR REPLACE VIEW pg_catalog.svv_columns AS
SELECT current_database()::varchar AS table_catalog, schema_name AS table_schema, table_name, column_name,
       attnum::integer AS ordinal_position, column_default,
       CASE WHEN attnotnull THEN 'NO' ELSE 'YES' END::varchar AS is_nullable, data_type,
       CASE WHEN atttypid <> 'bytea'::regtype THEN length END AS character_maximum_length,
       precision AS numeric_precision, scale AS numeric_scale,
       col_description(relation, attnum)::varchar AS remarks
FROM standin.columns;

CREATE OR REPLACE VIEW pg_catalog.svv_redshift_columns AS
SELECT current_database()::varchar AS database_name, schema_name, table_name, column_name,
       attnum::integer AS ordinal_position, data_type, column_default,
       CASE WHEN attnotnull THEN 'NO' ELSE 'YES' END::varchar AS is_nullable,
       (SELECT count(*) > 0 FROM standin.marks m
        WHERE m.relation = c.relation AND m.attnum = c.attnum AND kind = 'distkey') AS distkey,
       (SELECT coalesce(min(CASE WHEN kind = 'interleaved' AND position % 2 = 1 THEN -position ELSE position END), 0)
        FROM standin.marks m
        WHERE m.relation = c.relation AND m.attnum = c.attnum AND kind IN ('sortkey', 'interleaved')) AS sortkey
FROM standin.columns c;

CREATE OR REPLACE VIEW pg_catalog.svv_tables AS
SELECT table_catalog::varchar, standin.shown(table_schema) AS table_schema, standin.shown(table_name) AS table_name,
       table_type::varchar
FROM information_schema.tables WHERE table_schema <> 'standin';

-- Only superusers may read it until it is granted. PostgreSQL's counters stand in for Redshift's blocks.
CREATE OR REPLACE VIEW pg_catalog.svv_table_info AS
SELECT current_database()::text AS database, standin.shown(schemaname)::text AS schema, relid AS table_id,
       standin.shown(relname)::text AS "table",
       CASE WHEN EXISTS (SELECT FROM standin.marks WHERE relation = relid AND kind = 'sortkey')
            THEN least(100, 100.0 * n_ins_since_vacuum / (n_live_tup + n_dead_tup)) END::numeric(5, 2) AS unsorted,
       least(100, 100.0 * n_mod_since_analyze / greatest(n_live_tup, 1))::numeric(5, 2) AS stats_off,
       (n_live_tup + n_dead_tup)::numeric(38, 0) AS tbl_rows, n_live_tup::numeric(38, 0) AS estimated_visible_rows
FROM pg_stat_user_tables WHERE schemaname <> 'standin' AND n_live_tup + n_dead_tup > 0;

-- These answer for their namesakes in pg_catalog.
CREATE OR REPLACE VIEW standin.pg_attribute AS
SELECT attrelid, attname, atttypid, attlen, attnum, attnotnull, atthasdef, attisdropped,
       CASE WHEN atttypid = 'bytea'::regtype AND atttypmod > 0 THEN atttypmod + 4 ELSE atttypmod END AS atttypmod
FROM pg_catalog.pg_attribute;
CREATE OR REPLACE VIEW standin.pg_constraint AS
SELECT relname || '_' || coalesce(nullif(split_part(conname, ':', 3), ''), 'pkey') AS conname, relnamespace AS connamespace,
       left(kind, 1) AS contype, relation AS conrelid, array_agg(attnum ORDER BY position) AS conkey
FROM standin.marks JOIN pg_class c ON c.oid = relation WHERE kind IN ('primary key', 'unique', 'foreign key')
GROUP BY 1, 2, 3, 4;
CREATE OR REPLACE VIEW standin.pg_views AS
-- The system's own definitions are slow to print. OFFSET keeps a query's conditions from printing them all the same.
-- Redshift prints a list after IN without an array.
(SELECT nspname AS schemaname, relname AS viewname, pg_get_userbyid(relowner) AS viewowner,
        coalesce(definition ->> 'shown', replace(replace(
          regexp_replace(pg_get_viewdef(c.oid), '(= ANY|<> ALL) \((?:\(ARRAY\[([^]]*)\]\)::\w+\[\]|ARRAY\[([^]]*)\])\)', '\1! (\2\3)', 'g'),
          '= ANY!', 'IN'), '<> ALL!', 'NOT IN')) AS definition
 FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace LEFT JOIN standin.late_views ON view = c.oid
 WHERE relkind = 'v' AND nspname NOT IN ('pg_catalog', 'information_schema', 'standin') OFFSET 0)
UNION ALL
SELECT schemaname, matviewname, matviewowner, format('CREATE MATERIALIZED VIEW %I AS %s', matviewname, definition)
FROM pg_matviews;

-- And these two for theirs in information_schema, which shows a table's keys only to its owner.
CREATE OR REPLACE VIEW standin.key_column_usage AS
SELECT schema_name AS constraint_schema, schema_name AS table_schema, table_name, column_name,
       table_name || '_' || coalesce(nullif(split_part(conname, ':', 3), ''), 'pkey') AS constraint_name,
       position AS ordinal_position, upper(kind) AS constraint_type
FROM standin.marks JOIN standin.columns USING (relation, attnum) JOIN pg_class c ON c.oid = relation
WHERE kind IN ('primary key', 'unique', 'foreign key') AND pg_has_role(relowner, 'USAGE');
CREATE OR REPLACE VIEW standin.table_constraints AS
SELECT constraint_schema, constraint_name, table_schema, table_name, constraint_type
FROM standin.key_column_usage WHERE ordinal_position = 1;

CREATE OR REPLACE VIEW pg_catalog.sys_load_error_detail AS
SELECT usesysid::integer AS user_id, query_id, session_id, current_database()::char(64) AS database_name, start_time,
       file_name::char(256), line_number, column_name::char(127), error_code, error_message::char(512)
FROM standin.load_errors JOIN pg_user ON usename = user_name
WHERE user_name = current_user OR current_setting('is_superuser')::boolean;

-- Users, groups and roles are all PostgreSQL's roles. A comment marks a role, or a user with SYSLOG ACCESS UNRESTRICTED.
CREATE OR REPLACE FUNCTION standin.identity_type(identity oid) RETURNS text STABLE
RETURN CASE WHEN identity = 0 THEN 'public' WHEN shobj_description(identity, 'pg_authid') = 'role' THEN 'role'
            WHEN (SELECT rolcanlogin FROM pg_roles WHERE oid = identity) THEN 'user' ELSE 'group' END;

CREATE OR REPLACE VIEW pg_catalog.svv_user_info AS
SELECT usename::text AS user_name, usesysid::integer AS user_id, usesuper AS superuser,
       upper(coalesce(shobj_description(usesysid, 'pg_authid'), 'restricted')) AS syslog_access
FROM pg_user WHERE usename = current_user OR current_setting('is_superuser')::boolean;

-- An access list names its groups as such, and leaves out roles.
CREATE OR REPLACE FUNCTION pg_catalog.array_to_string(items aclitem[], separator text) RETURNS text STABLE STRICT
RETURN (
  SELECT string_agg(CASE kind WHEN 'group' THEN 'group ' ELSE '' END || item::text, separator)
  FROM unnest(items) AS item, standin.identity_type((SELECT min(grantee) FROM aclexplode(ARRAY[item]))) AS kind
  WHERE kind <> 'role'
);

-- Every load asks, so this is a function: its plan is kept, and it is called only for the tables that are wanted.
CREATE OR REPLACE FUNCTION standin.privileges(target oid, items aclitem[], of_columns boolean)
RETURNS TABLE (column_name text, privilege_type text, identity_id integer, identity_name text, identity_type text, admin_option boolean)
LANGUAGE plpgsql STABLE ROWS 1 AS $$
BEGIN
  RETURN QUERY
  SELECT name, granted.privilege_type, grantee::integer, CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END::text,
         standin.identity_type(grantee), is_grantable
  FROM (SELECT NULL::text, items WHERE NOT of_columns
        UNION ALL
        SELECT standin.shown(attname), attacl FROM pg_attribute
        WHERE of_columns AND attrelid = target AND attacl IS NOT NULL AND NOT attisdropped) AS lists (name, list),
       aclexplode(list) AS granted
  WHERE grantee = 0 OR pg_has_role(grantee, 'MEMBER')
     OR shobj_description(to_regrole(quote_ident(current_user)), 'pg_authid') = 'unrestricted';
END $$;

CREATE OR REPLACE VIEW pg_catalog.svv_relation_privileges AS
SELECT standin.shown(nspname)::text AS namespace_name, standin.shown(relname)::text AS relation_name,
       privilege_type, identity_id, identity_name, identity_type, admin_option
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, standin.privileges(c.oid, relacl, false)
WHERE relacl IS NOT NULL;

CREATE OR REPLACE VIEW pg_catalog.pg_attribute_info AS
SELECT attrelid, attname, attnum, attisdropped, attacl FROM pg_catalog.pg_attribute;

CREATE OR REPLACE VIEW pg_catalog.svv_column_privileges AS
SELECT standin.shown(nspname)::text AS namespace_name, standin.shown(relname)::text AS relation_name,
       column_name, privilege_type, identity_id, identity_name, identity_type
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, standin.privileges(c.oid, NULL, true);

GRANT SELECT ON svv_relation_privileges, svv_column_privileges, pg_attribute_info TO PUBLIC;
GRANT SELECT ON standin.late_views, standin.marks, standin.columns, standin.key_column_usage, standin.table_constraints,
  standin.pg_attribute, standin.pg_constraint, standin.pg_views,
  svv_columns, svv_redshift_columns, svv_tables, sys_load_error_detail TO PUBLIC;
