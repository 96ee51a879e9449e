-- Redshift's functions. Those that run for each row name every argument once, so that PostgreSQL inlines them.
SET LOCAL search_path = pg_catalog;

CREATE OR REPLACE FUNCTION standin.zero_if_hex(base integer) RETURNS bigint LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
  IF base = 16 THEN RETURN 0; END IF;
  RAISE 'The stand-in has STRTOL for base 16 only' USING ERRCODE = '0A000';
END $$;
-- Flipping the sign bit and taking it off again overflows exactly when the digits do not fit a BIGINT.
CREATE OR REPLACE FUNCTION strtol(text, integer) RETURNS bigint STABLE PARALLEL SAFE
RETURN (int8(('x' || $1)::"bit") # (1::bigint << 63)) - ((1::bigint << 63) + standin.zero_if_hex($2));

CREATE OR REPLACE FUNCTION standin.hex_if_256(bits integer) RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
  IF bits IN (0, 256) THEN RETURN 'hex'; END IF;
  RAISE 'The stand-in has SHA2 for 256 bits only' USING ERRCODE = '0A000';
END $$;
CREATE OR REPLACE FUNCTION sha2(text, integer) RETURNS text STABLE PARALLEL SAFE
RETURN encode(sha256(convert_to($1, 'UTF8')), standin.hex_if_256($2));

CREATE OR REPLACE FUNCTION len(text) RETURNS integer IMMUTABLE PARALLEL SAFE RETURN length($1);
CREATE OR REPLACE FUNCTION len(bytea) RETURNS integer IMMUTABLE PARALLEL SAFE RETURN length($1);
CREATE OR REPLACE FUNCTION to_hex(bytea) RETURNS varchar IMMUTABLE PARALLEL SAFE RETURN encode($1, 'hex')::varchar(65535);
CREATE OR REPLACE FUNCTION from_hex(text) RETURNS bytea IMMUTABLE PARALLEL SAFE RETURN decode($1, 'hex');
CREATE OR REPLACE FUNCTION charindex(text, text) RETURNS integer IMMUTABLE PARALLEL SAFE RETURN strpos($2, $1);
CREATE OR REPLACE FUNCTION round(float8, integer) RETURNS float8 IMMUTABLE PARALLEL SAFE RETURN round($1::numeric, $2);

CREATE OR REPLACE FUNCTION getdate() RETURNS timestamp STABLE PARALLEL SAFE RETURN date_trunc('second', statement_timestamp()::timestamp);
CREATE OR REPLACE FUNCTION standin.sysdate() RETURNS timestamp STABLE PARALLEL SAFE RETURN now()::timestamp;
CREATE OR REPLACE FUNCTION trunc(timestamp) RETURNS date IMMUTABLE PARALLEL SAFE RETURN $1::date;
CREATE OR REPLACE FUNCTION date_trunc(text, date) RETURNS timestamp IMMUTABLE PARALLEL SAFE RETURN date_trunc($1, $2::timestamp);

CREATE OR REPLACE FUNCTION standin.one(part text) RETURNS interval IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN lower(part) IN ('quarter', 'quarters', 'qtr') THEN '3 months' ELSE '1 ' || part END::interval;
CREATE OR REPLACE FUNCTION dateadd(text, bigint, timestamp) RETURNS timestamp IMMUTABLE PARALLEL SAFE RETURN $3 + $2 * standin.one($1);
-- DATEDIFF counts the boundaries crossed; weeks begin on Sunday.
CREATE OR REPLACE FUNCTION standin.boundaries(step interval, moment timestamp) RETURNS bigint IMMUTABLE PARALLEL SAFE
RETURN floor(CASE
  WHEN step >= interval '1 month' THEN (extract(year FROM moment) * 12 + extract(month FROM moment) - 1)
                                       / (extract(year FROM step) * 12 + extract(month FROM step))
  ELSE extract(epoch FROM moment - timestamp '2000-01-02') / extract(epoch FROM step) END);
CREATE OR REPLACE FUNCTION datediff(text, timestamp, timestamp) RETURNS bigint IMMUTABLE PARALLEL SAFE
RETURN standin.boundaries(standin.one($1), $3) - standin.boundaries(standin.one($1), $2);

CREATE OR REPLACE FUNCTION convert_timezone(text, text, timestamp) RETURNS timestamp IMMUTABLE PARALLEL SAFE
RETURN $3 AT TIME ZONE $1 AT TIME ZONE $2;
CREATE OR REPLACE FUNCTION convert_timezone(text, timestamp) RETURNS timestamp IMMUTABLE PARALLEL SAFE
RETURN convert_timezone('UTC', $1, $2);

CREATE OR REPLACE FUNCTION json_extract_path_text(text, VARIADIC text[]) RETURNS varchar IMMUTABLE PARALLEL SAFE
RETURN $1::json #>> $2;
CREATE OR REPLACE FUNCTION is_valid_json(text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
  RETURN json_typeof($1::json) = 'object';
EXCEPTION WHEN invalid_text_representation THEN
  RETURN false;
END $$;
CREATE OR REPLACE FUNCTION json_extract_path_text(text, text, null_if_invalid boolean) RETURNS varchar IMMUTABLE
RETURN CASE WHEN is_valid_json($1) OR NOT $3 THEN $1::json ->> $2 END;
CREATE OR REPLACE FUNCTION json_parse(text) RETURNS super IMMUTABLE PARALLEL SAFE RETURN $1::jsonb;
CREATE OR REPLACE FUNCTION can_json_parse(text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
  RETURN $1::jsonb IS NOT NULL;
EXCEPTION WHEN data_exception THEN
  RETURN false;
END $$;
CREATE OR REPLACE FUNCTION json_serialize(super) RETURNS varchar IMMUTABLE PARALLEL SAFE RETURN $1::text;

CREATE OR REPLACE FUNCTION pg_last_copy_count() RETURNS bigint STABLE
RETURN coalesce(nullif(current_setting('standin.copy_count', true), ''), '0')::bigint;
CREATE OR REPLACE FUNCTION pg_last_copy_id() RETURNS bigint STABLE
RETURN coalesce(nullif(current_setting('standin.copy_id', true), ''), '-1')::bigint;

CREATE OR REPLACE FUNCTION json_size(super) RETURNS integer IMMUTABLE PARALLEL SAFE RETURN octet_length($1::text);
CREATE OR REPLACE FUNCTION from_varbyte(bytea, text) RETURNS varchar IMMUTABLE PARALLEL SAFE
RETURN replace(encode($1, $2), chr(10), '');
CREATE OR REPLACE FUNCTION to_varbyte(text, text) RETURNS bytea IMMUTABLE PARALLEL SAFE RETURN decode($1, $2);
